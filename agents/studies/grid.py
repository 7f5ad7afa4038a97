"""Present the results of comparisons in several settings, or on several envs."""

from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..reporting.presentation import Presentable
from ..reporting.tables import rounded, short
from ..running.libraries import merged
from .results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..reporting.canvas import Canvas


class Grid(Presentable):
    """A grid holds the results of `sweep`. Its `points` pair each grid point with its `Results`."""

    def __init__(self, points: list[tuple[dict[str, Any], Results]]) -> None:
        self.points = points
        self.parameters = list(dict.fromkeys(name for point, _ in points for name in point))
        self.agents = list(dict.fromkeys(a for _, results in points for a in results.agents))

    @property
    def versions(self) -> dict[str, str]:
        """The versions of Python and of each library that was loaded, over all points."""
        return merged(results.versions for _, results in self.points)

    def table(self) -> pd.DataFrame:
        """Return a row for each point and agent, with the columns of `Results.table`."""
        return self._stacked(lambda results: results.table().reset_index())

    def summary(self) -> pd.DataFrame:
        return self._stacked(Results.summary, "")

    def _stacked(
        self, part: Callable[[Results], pd.DataFrame], blank: float | str = np.nan
    ) -> pd.DataFrame:
        frames = []
        for point, results in [pair for pair in self.points if pair[1].agents] or self.points:
            frame = part(results)
            for column, name in enumerate(self.parameters, 1):
                frame.insert(column, name, [point.get(name, blank)] * len(frame))
            frames.append(frame)
        return pd.concat(frames, ignore_index=True)

    def draw(self, canvas: "Canvas") -> None:
        """Draw regret against each point's first parameter, with a panel per such parameter."""
        firsts = [name for name in self.parameters if self._along(name)]
        panels = canvas.panels(len(firsts))
        for axes, along in zip(panels, firsts, strict=True):
            self._draw_along(along, canvas, axes)
        top = max(axes.get_ylim()[1] for axes in panels)
        for axes in () if "y" in canvas.log else panels:
            axes.set_ylim(0, top)
        canvas.legend()

    def _along(self, name: str) -> list[tuple[dict[str, Any], Results]]:
        return [pair for pair in self.points if next(iter(pair[0]), None) == name]

    def _draw_along(self, along: str, canvas: "Canvas", axes: "Axes") -> None:
        """Draw a line per agent and setting of the other parameters, level if it has no grid."""
        values = [point[along] for point, _ in self._along(along)]
        numeric = all(isinstance(value, Real) for value in values)
        ticks = list(dict.fromkeys(map(str, values)))
        positions = values if numeric else [ticks.index(str(value)) for value in values]
        positioned = list(zip(positions, self._along(along), strict=True))
        positioned += [
            (end(positions), pair) for pair in self.points if not pair[0] for end in (min, max)
        ]
        lines: dict[str, list[Any]] = {}
        for x, (point, results) in positioned:
            table = results.table()[["regret", "low", "high"]]
            others = [f"{name}={value}" for name, value in point.items() if name != along]
            for label in results.agents:
                name = ", ".join([results.name(label), *others])
                lines.setdefault(name, []).append((x, *table.loc[label]))
        canvas.curves(axes, {name: np.array(sorted(rows)).T for name, rows in lines.items()})
        axes.set(xlabel=short(along), ylabel="final regret")
        if not numeric:
            axes.set_xscale("linear")
            axes.set_xticks(range(len(ticks)), [short(tick, 16) for tick in ticks])
        elif min(values) <= 0 < max(values) and "x" in canvas.log:
            axes.set_xscale("symlog", linthresh=min(value for value in values if value > 0))
        elif min(values) > 0 and (max(values) >= 16 * min(values) or "x" in canvas.log):
            axes.set_xscale("log")
            if len(ticks) <= 8:
                axes.set_xticks(values, [f"{value:.3g}" for value in values])
                axes.minorticks_off()


class Panels(Grid):
    """Panels hold the results of `compare` on several envs. `panels["name"]` is one's `Results`."""

    def __init__(self, by_env: dict[str, Results]) -> None:
        super().__init__([({"env": name}, results) for name, results in by_env.items()])
        self.by_env = by_env

    def __getitem__(self, env: str) -> Results:
        if env not in self.by_env:
            raise KeyError(f"there is no env {env!r}; they are {list(self.by_env)}")
        return self.by_env[env]

    def summary(self) -> pd.DataFrame:
        """Return agents by envs: the mean regret ± the half-width of its 95% interval."""
        rows: dict[str, list[Any]] = {}
        for column, results in enumerate(self.by_env.values()):
            table = results.table()
            for label in results.agents:
                regret, high, seeds = table.loc[label, ["regret", "high", "seeds"]]
                row = rows.setdefault(results.name(label), [""] * len(self.by_env))
                row[column] = rounded(regret) + f" ± {rounded(high - regret)}" * int(seeds > 1)
        return pd.DataFrame([[a, *row] for a, row in rows.items()], columns=["agent", *self.by_env])

    def draw(self, canvas: "Canvas") -> None:
        panels = canvas.panels(len(self.by_env))
        for axes, (name, results) in zip(panels, self.by_env.items(), strict=True):
            results.draw_curves(canvas, axes)
            axes.set_title(short(name, 28))
            if (cell := axes.get_subplotspec()) and not cell.is_first_col():
                axes.set_ylabel("")
        canvas.legend()
