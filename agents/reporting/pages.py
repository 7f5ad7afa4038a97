"""Write self-contained HTML reports."""

import base64
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from covbandit_gym.drawing.portrait import PALETTE, Portrait, literal
from covbandit_gym.files import FilePath, write_atomically

from ..core.loops.tally import Run
from .canvas import Canvas, figure_bytes, new_figure, tidy
from .tables import rows


def write_page(template: str, path: FilePath, **content: Any) -> Path:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["rows"] = rows
    return write_atomically(path, pages.get_template(template).render(**content).encode())


def pictures(draw: Callable[[Canvas], None]) -> dict[str, str]:
    """Draw one figure twice, for a wide screen and for a phone, and return both as data URLs."""
    figures = {"wide": new_figure(8.5), "narrow": new_figure(4.2)}
    for figure in figures.values():
        draw(Canvas(figure))
    return {name: _embedded(figure) for name, figure in figures.items()}


def means_picture(portrait: dict[str, Any]) -> str:
    figure = new_figure(5.2, 3.4)
    Portrait(**portrait).draw(figure.add_subplot())
    return _embedded(figure)


def _embedded(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(figure_bytes(figure, "svg")).decode()


def error_map(runs: list[Run], names: list[str]) -> str:
    where = np.mean([run.where for run in runs], axis=0)
    cells = np.array(next((run.cells for run in runs if run.cells), []))
    figure = new_figure(3.9, 2.6 if where.ndim == 1 else 3.2)
    axes = figure.add_subplot(xlim=(0, 1), xlabel=literal(names[0]))
    if where.ndim == 1:
        tidy(axes).grid(False)
        axes.stairs(where, np.linspace(0, 1, len(where) + 1), fill=True, color=PALETTE[0])
        axes.set_ylabel("regret")
        if cells.size:
            along = axes.get_xaxis_transform()
            axes.vlines(np.unique(cells), 0.92, 1, transform=along, color="black", linewidth=0.6)
            axes.set_ylim(0, 1.15 * where.max())
    else:
        image = axes.imshow(
            where.T, "cividis", origin="lower", extent=(0, 1, 0, 1), vmin=0, aspect="auto"
        )
        figure.colorbar(image, label="regret")
        axes.set_ylabel(literal(names[-1]))
        outlines = [[(a, b), (c, b), (c, d), (a, d)] for (a, b), (c, d) in cells]
        axes.add_collection(
            PolyCollection(outlines, facecolors="none", edgecolors="white", linewidths=0.4)
        )
    return _embedded(figure)
