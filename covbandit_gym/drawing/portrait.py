"""A portrait pictures a problem's means, as plain data and on Matplotlib axes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..problem import Problem
from ..stream import draw

if TYPE_CHECKING:  # Matplotlib is slow to import, and a portrait is often made without being drawn
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
DASHES = ("-", "--", "-.", ":")
MAX_CURVES = 32


def arm_colours(n_arms: int) -> np.ndarray:
    from matplotlib import colormaps
    from matplotlib.colors import to_rgb

    if n_arms <= len(PALETTE):
        return np.array([to_rgb(colour) for colour in PALETTE[:n_arms]])
    return colormaps["turbo"](np.linspace(0.05, 0.95, n_arms))[:, :3]


def literal(text: object) -> str:
    """Escape text so that Matplotlib neither reads it as mathematics nor hides it from a legend."""
    escaped = str(text).replace("$", r"\$")
    return " " + escaped if escaped.startswith("_") else escaped


@dataclass
class Portrait:
    """A portrait shows mean curves along one coordinate, or the best arm over the first two.

    `kind` is "curves" or "levels" with `values` (points, arms); "regions" with the best arm on a
    grid, the other coordinates at 1/2; or "rows" with (x₁, x₂, class) for a table's rows.
    """

    kind: str
    values: Any
    feature_names: list[str]
    arm_names: list[str]
    note: str

    @classmethod
    def of(cls, problem: Problem, t: int = 0, resolution: int = 128) -> "Portrait":
        space: Any = problem.observation_space()
        layout, note = problem.layout, ""
        names = layout.names(problem.feature_names)
        if space.shape == ():
            kind, values = "levels", problem.means(np.arange(space.n)[:: -(-space.n // 512)], t)
        elif layout.dim == 1:
            x = layout.outer(np.linspace(0, 1, 4 * resolution)[:, None])
            kind, values = "curves", problem.means(x, t)
        elif problem.tabular:
            block = draw(problem, 0, 0, min(problem.horizon, 1000))
            kind, values = "rows", np.column_stack([block.obs[:, :2], block.best_arm])
        else:
            x = np.full((resolution, layout.dim), 0.5)
            x[:, 0] = centres = (np.arange(resolution) + 0.5) / resolution
            kind, values = "regions", np.empty((resolution, resolution), np.int64)
            for row, height in enumerate(centres):
                x[:, 1] = height
                values[row] = problem.evaluate(layout.outer(x), np.full(resolution, t)).argmax(
                    axis=1
                )
            note = "other coordinates at 0.5" if layout.dim > 2 else ""
        if kind in ("levels", "curves"):
            values = values[:, :MAX_CURVES]
        return cls(kind, values, names[:2], problem.arm_names, note)

    def fields(self) -> dict[str, Any]:
        """Return the constructor's arguments in a form that JSON can store."""
        return vars(self) | {"values": self.values.tolist()}

    def draw(self, axes: "Axes") -> list[Any]:
        """Draw the picture, and return the artists that show the values."""
        values, colours = np.asarray(self.values), arm_colours(len(self.arm_names))
        axes.set(xlim=(0, 1), xlabel=literal(self.feature_names[0]))
        artists: list[Any] = []
        if self.kind in ("levels", "curves"):
            edges = np.linspace(0, 1, len(values) + 1)
            for arm, means in enumerate(values.T):
                style = {"color": colours[arm], "linestyle": DASHES[arm % 4], "linewidth": 1.6}
                if self.kind == "levels":
                    artists.append(axes.stairs(means, edges, baseline=None, **style))
                else:
                    artists += axes.plot(np.linspace(0, 1, len(means)), means, **style)
            if self.kind == "levels" and len(values) <= 16:
                axes.set_xticks(edges[1:] - 0.5 / len(values), map(str, range(len(values))))
            axes.set_ylabel("mean reward")
        else:
            if self.kind == "regions":
                tint = 0.55 + 0.45 * colours[values]
                square = (0, 1, 0, 1)
                artists.append(axes.imshow(tint, origin="lower", extent=square, aspect="auto"))
            else:
                tint = 0.4 + 0.6 * colours[values[:, 2].astype(int)]
                artists.append(axes.scatter(values[:, 0], values[:, 1], s=14, c=tint, marker="s"))
            axes.set(ylim=(0, 1), ylabel=literal(self.feature_names[1]))
            axes.set_title(", ".join(filter(None, ["best arm", self.note])), fontsize=10)
        self._legend(axes, colours)
        return artists

    def _legend(self, axes: "Axes", colours: np.ndarray) -> None:
        from matplotlib.lines import Line2D

        if len(colours) > 12:
            return
        lines = self.kind in ("levels", "curves")
        handles = [
            Line2D([], [], color=colour, lw=2 if lines else 7, ls=DASHES[arm % 4 * lines])
            for arm, colour in enumerate(colours)
        ]
        names = [literal(name[:24]) for name in self.arm_names]
        axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
