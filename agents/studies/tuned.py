"""Present the results of a search for an agent's settings."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..core.parameters import named
from ..reporting.presentation import Presentable
from ..reporting.tables import rounded, short
from ..running.specs import AgentSpec
from .search import Trial
from .spaces import Space

if TYPE_CHECKING:
    from ..reporting.canvas import Canvas

SHOWN = 10


class Tuned(Presentable):
    """This class holds the results of `tune`: the best settings, and every trial.

    Attributes:
        params: the best parameters, with any that were fixed.
        agent: the agent with those parameters, for `compare`, `suite`, `sweep` and `make`.
        score: 100 × its regret / a random arm's, where it was tuned. Being a minimum, it flatters.
        trials: a DataFrame of all trials. A failed one scores NaN.
            `final` is the score of the best few on new seeds.
        seeds: the seeds that were tuned on.
    """

    def __init__(
        self,
        spec: AgentSpec,
        space: Space,
        trials: list[Trial],
        finals: dict[int, float],
        seeds: range,
    ) -> None:
        self.seeds, self._space = seeds, space
        self.trials = pd.DataFrame([trial.settings for trial in trials]).rename_axis("trial")
        self.trials = self.trials.rename(columns={n: f"{n}_" for n in ("trial", "score", "final")})
        self._parameters = list(self.trials)
        self.trials["score"], self.trials["final"] = [t.score for t in trials], pd.Series(finals)
        best = self.table().index[0]
        self.score = float(finals.get(best, trials[best].score))
        self.agent = spec.with_parameters(trials[best].settings)
        self.params = dict(self.agent.parameters)

    def table(self) -> pd.DataFrame:
        """Return a row per trial, best first."""
        return self.trials.sort_values(["final", "score"], kind="stable")

    def summary(self) -> pd.DataFrame:
        """Return the best few trials and the first one, as text."""
        table = self.table()
        table = table[(np.arange(len(table)) < SHOWN) | (table.index == 0)]
        text = table[self._parameters].map(named).replace(["nan", "None"], "default")
        text["score"] = table["score"].map(rounded).replace("n/a", "failed")
        if table["final"].notna().any():
            text["final"] = table["final"].map(rounded).replace("n/a", "")
        return text.reset_index()

    def draw(self, canvas: "Canvas") -> None:
        """Draw each trial's score against each parameter."""
        names, table = self._parameters or ["trial"], self.table().reset_index()
        for axes, name in zip(canvas.panels(len(names)), names, strict=True):
            distribution = self._space.distributions.get(name)
            is_choice = distribution is not None and not hasattr(distribution, "log")
            x = table[name].map(lambda v: short(named(v), 12)) if is_choice else table[name]
            x = x if is_choice else pd.to_numeric(x, errors="coerce")
            axes.plot(x, table["score"], "o", ms=3, c=canvas.style("trial")["color"], label="trial")
            best = canvas.style("best")["color"]
            axes.plot(x[:1], table["score"][:1], "*", ms=11, c=best, label="best")
            axes.set(xlabel=short(name), ylabel="score")
            if getattr(distribution, "log", False):
                axes.set_xscale("log")
            axes.set(**{"yscale": "log"} if "y" in canvas.log else {"ylim": (0, None)})
        canvas.legend()

    def notes(self) -> list[str]:
        return [f"Best of {len(self.trials)} trials: {self.agent.label}"]
