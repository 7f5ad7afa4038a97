"""Drawing that the figures share."""

import io
import warnings
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from covbandit_gym.drawing.fonts import fit_fonts
from covbandit_gym.drawing.portrait import literal
from covbandit_gym.files import write_atomically

SIZE = 7.2, 4.4


def new_figure(width: float = SIZE[0], height: float = SIZE[1], in_pyplot: bool = False) -> Figure:
    if in_pyplot:
        from matplotlib import pyplot

        return pyplot.figure(figsize=(width, height), layout="constrained")
    return Figure((width, height), layout="constrained")


def figure_bytes(figure: Figure, suffix: str) -> bytes:
    content, kind = io.BytesIO(), suffix.lstrip(".").lower()
    # TrueType fonts, because many venues refuse Matplotlib's default Type 3.
    settings: Any = {"pdf.fonttype": 42, "svg.hashsalt": "covbandit"}
    if not fit_fonts(figure, warn=kind != "svg"):
        settings["svg.fonttype"] = "none"  # the reader's machine may have the font
    with rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(content, format=kind, dpi=150)
    return content.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    write_atomically(path, figure_bytes(figure, path.suffix))


def short(label: object, length: int = 44) -> str:
    text = " ".join(str(label).split())
    return literal(
        text if len(text) <= length else text[: length // 2] + "…" + text[-length // 2 :]
    )


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes
