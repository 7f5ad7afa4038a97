"""A result draws itself on a canvas: a new figure, or the user's axes in the user's style.

No line is told apart by its colour alone.
"""

import io
import math
import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context, rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from covbandit_gym import arguments
from covbandit_gym.drawing.fonts import fit_fonts
from covbandit_gym.drawing.portrait import DASHES, PALETTE
from covbandit_gym.files import write_atomically

from .tables import rounded, short

SIZE = 7.2, 4.4
MARKERS = "osD^vPX*<>hp"
LOGS = {False: "", True: "xy", "x": "x", "y": "y"}


class Canvas:
    """A canvas holds the panels and line styles of one figure.

    `Presentable.plot` explains the arguments. With `is_fixed` the figure keeps its height.
    """

    def __init__(
        self,
        figure: Figure,
        ax: Any = None,
        log: bool | str = False,
        colors: Any = None,
        is_fixed: bool = False,
    ) -> None:
        if not isinstance(log, bool | str) or log not in LOGS:
            raise ValueError(arguments.refusal("log", 'True, False, "x" or "y"', log))
        self.figure, self.log, self.is_fixed = figure, LOGS[log], is_fixed or ax is not None
        self._given = None if ax is None else axes_in(ax)
        self._chosen = dict(colors) if isinstance(colors, Mapping) else {}
        self._cycle: Any = None
        if colors is not None and not isinstance(colors, Mapping):
            self._cycle = [colors] if isinstance(colors, str) else list(colors)
        if not self._cycle and ax is None:
            usual, theirs = rcParamsDefault["axes.prop_cycle"], rcParams["axes.prop_cycle"]
            self._cycle = (theirs != usual and theirs.by_key().get("color")) or PALETTE
        self._styles: dict[str, dict[str, Any]] = {}
        self._panels: list[Axes] = []

    def panels(self, count: int) -> list[Axes]:
        if self._given is None:
            width, height = self.figure.get_size_inches()
            across = (
                round((count * width / height) ** 0.5 + 0.4) if self.is_fixed else int(width / 2.1)
            )
            rows = math.ceil(count / max(across, 1))
            columns = math.ceil(count / rows)
            self._panels = [
                tidy(self.figure.add_subplot(rows, columns, i + 1)) for i in range(count)
            ]
            self.set_height(max(0.52 * width, 3.0) if count == 1 else 2.3 * rows)
        elif len(self._given) < count:
            raise ValueError(f"this figure has {count} panels, so ax must be {count} axes")
        else:
            self._panels = self._given[:count]
        return self._panels

    def axes(self) -> Axes:
        return self.panels(1)[0]

    def set_height(self, inches: float) -> None:
        if not self.is_fixed:
            self.figure.set_figheight(inches)

    def style(self, label: str) -> dict[str, Any]:
        """Return a label's line style, the same in every panel. They are given out in order."""
        if label not in self._styles:
            i = len(self._styles)
            self._styles[label] = {
                "color": self.colour(label, self._next_colour(i)),
                "linestyle": DASHES[(i + i // len(PALETTE)) % len(DASHES)],
                "marker": MARKERS[i % len(MARKERS)],
                "markevery": (0.03 * (i % 5 + 1), 0.18),
            }
        return self._styles[label]

    def colour(self, label: str, otherwise: Any) -> Any:
        """Return the user's colour for the label, or for the agent that it starts with."""
        starts = [key for key in self._chosen if re.match(re.escape(key) + r"($|[,:]| \()", label)]
        return self._chosen[max(starts, key=len)] if starts else otherwise

    def _next_colour(self, i: int) -> Any:
        if self._cycle:
            return self._cycle[i % len(self._cycle)]
        [line] = self._panels[0].plot([], [])  # the next of the axes' own colours
        line.remove()
        return line.get_color()

    def curves(self, axes: Axes, curves: dict[str, Any], order: Iterable[str] = ()) -> None:
        """Draw lines with bands, from {label: (x, mean, low, high)}, styled in `order`."""
        for label in order:
            self.style(label)
        for label, (x, mean, low, high) in curves.items():
            style: Any = self.style(label) | ({} if len(x) > 20 else {"markevery": 1})
            axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
            size = rcParams["lines.markersize"] * (5 if len(self._panels) == 1 else 4) / 6
            axes.plot(x, mean, label=short(label), markersize=size, **style)
        if "x" in self.log:
            axes.set_xscale("log")
        shown = np.concatenate([np.zeros(0), *(mean for _, mean, *_ in curves.values())])
        if "y" in self.log and (shown > 0).any():
            axes.set_yscale("log")
            axes.set_ylim(max(shown[shown > 0].min(), 1e-6 * shown.max()) / 1.5, 1.5 * shown.max())

    def crop(self, axes: Axes, curves: dict[str, Any], top: float) -> None:
        """On a linear scale, let rising curves leave the frame, each marked with where it ends."""
        if "y" in self.log:
            return
        top = max([top, *(1.05 * y[-1] for _, y, *_ in curves.values() if y[-1] < 1.3 * top)])
        if not axes.get_autoscaley_on():  # the axes hold an earlier plot, or the user's limits
            top = max(top, axes.get_ylim()[1])
        axes.set_ylim(-0.02 * top, top)
        beyond = [(label, x, y) for label, (x, y, *_) in curves.items() if y[-1] > top]
        for rank, (label, x, y) in enumerate(beyond):
            leaves_at = np.interp(top, y, x)
            side = 1 if leaves_at < 0.5 * x[-1] and "x" not in self.log else -1
            axes.annotate(
                f"to {rounded(y[-1])}",
                (leaves_at, top),
                (9 * side, -2 - 10 * rank),
                textcoords="offset points",
                color=self.style(label)["color"],
                fontsize="x-small",
                ha="left" if side > 0 else "right",
                va="top",
            )

    def legend(self) -> None:
        """Add a legend below the panels or, in the user's axes, inside the first."""
        entries: dict[str, Any] = {}
        for axes in self._panels:
            handles, labels = axes.get_legend_handles_labels()
            entries |= dict(zip(labels, handles, strict=True))
        if not entries:
            return
        if self._given is not None:
            self._panels[0].legend(entries.values(), entries, frameon=False)
            return
        size, width = 0.9 * rcParams["font.size"], self.figure.get_figwidth()
        size = min(size, 9 * width / (0.65 + 0.075 * max(map(len, entries))))
        columns = max(1, min(4, int(9 * width / size / (0.65 + 0.075 * max(map(len, entries))))))
        self.set_height(self.figure.get_figheight() + 0.22 * math.ceil(len(entries) / columns))
        options: Any = {"loc": "outside lower center", "frameon": False, "fontsize": size}
        self.figure.legend(entries.values(), entries, ncols=columns, **options)


def axes_in(ax: Any) -> list[Axes]:
    found = list(np.ravel(np.array(list(ax.values()) if isinstance(ax, Mapping) else ax, object)))
    if not found or not all(isinstance(axes, Axes) for axes in found):
        raise TypeError(arguments.refusal("ax", "Matplotlib axes, or an array of them", ax))
    return found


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


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes
