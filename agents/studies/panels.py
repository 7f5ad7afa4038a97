"""The results of one comparison on several envs."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from ..reporting.tables import rounded
from .grid import Grid
from .results import Results

if TYPE_CHECKING:
    from ..reporting.canvas import Canvas


class Panels(Grid):
    """What `compare` returns for several envs. `panels["name"]` is that env's `Results`."""

    def __init__(self, by_env: dict[str, Results]) -> None:
        super().__init__([({"env": name}, results) for name, results in by_env.items()])
        self.by_env = by_env

    def __getitem__(self, env: str) -> Results:
        if env not in self.by_env:
            raise KeyError(f"there is no env {env!r}; they are {list(self.by_env)}")
        return self.by_env[env]

    def summary(self) -> pd.DataFrame:
        """Agents by envs: the mean regret ± the half-width of its 95% interval."""
        rows: dict[str, list[Any]] = {}
        for column, results in enumerate(self.by_env.values()):
            table = results.table()
            for label in results.agents:
                regret, high, seeds = table.loc[label, ["regret", "high", "seeds"]]
                row = rows.setdefault(results.name(label), [""] * len(self.by_env))
                row[column] = rounded(regret) + f" ± {rounded(high - regret)}" * int(seeds > 1)
        return pd.DataFrame([[a, *row] for a, row in rows.items()], columns=["agent", *self.by_env])

    def draw(self, canvas: "Canvas") -> None:
        from ..reporting.plots import short

        panels = canvas.panels(len(self.by_env))
        for axes, (name, results) in zip(panels, self.by_env.items(), strict=True):
            results.draw_curves(canvas, axes)
            axes.set_title(short(name, 28))
            if (place := axes.get_subplotspec()) and not place.is_first_col():
                axes.set_ylabel("")
        canvas.legend()
