"""Self-contained HTML reports."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from covbandit_gym.portrait import PALETTE, Portrait, literal

from ..storage import write_atomically
from .plots import figure_bytes, new_figure, tidy
from .presentation import Presentable
from .results import Results
from .tables import rounded, rows, span

MAX_MAPS = 24


def write_page(template: str, path: Path, **content: Any) -> Path:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["rows"] = rows
    write_atomically(path, pages.get_template(template).render(**content).encode())
    return path


def pictures(result: Presentable) -> dict[str, str]:
    """The result's figure, laid out for a wide screen and for a phone."""
    figures = {"wide": new_figure(8.5), "narrow": new_figure(4.2)}
    for figure in figures.values():
        result.draw(figure)
    return {name: _embedded(figure) for name, figure in figures.items()}


def write_comparison(results: Results, path: Path) -> Path:
    if not results.agents:
        raise ValueError("there are no finished runs to report")
    differences = [
        [
            results.name(label),
            rounded(row["difference"]),
            span(row["low"], row["high"]),
            "worse" if row["low"] > 0 else "better" if row["high"] < 0 else "not distinguished",
        ]
        for label, row in results.differences().to_dict("index").items()
    ]
    portrait, means = results.config["portrait"], None
    if portrait:
        figure = new_figure(5.2, 3.4)
        Portrait(**portrait).draw(figure.add_subplot())
        means = _embedded(figure)
    return write_page(
        "comparison.html",
        path,
        results=results,
        config=results.config,
        differences=pd.DataFrame(
            differences, columns=["agent", "difference", "95% interval", "verdict"]
        ),
        curves=pictures(results),
        means=means,
        maps={
            results.name(label): _embedded(_error_map(results, label))
            for label in results.table().query("regret > 0").index[:MAX_MAPS]
        },
    )


def _embedded(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(figure_bytes(figure, "svg")).decode()


def _error_map(results: Results, label: str) -> Figure:
    runs = results.runs[label].values()
    where = np.mean([run.where for run in runs], axis=0)
    cells = np.array(next((run.cells for run in runs if run.cells), []))
    names = (results.config["portrait"] or {}).get("feature_names", ["x1", "x2"])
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
    return figure
