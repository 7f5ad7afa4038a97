"""Measure regret against the horizon, beside the paper's theorems.

On the lower-bound problem matched to the horizon, every policy has the slope of Theorem 3, a
random one included. An upper bound is a claim about the worst problem, so that is what is measured.
"""

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from typing_extensions import Unpack

from covbandit_gym import arguments
from covbandit_gym.files import FilePath

from ..reporting.intervals import half_width, mean_interval, standard_error
from ..reporting.presentation import REFERENCE_MARK, Presentable
from ..reporting.tables import rounded
from ..running.experiment import Experiment, check_runs, make_env
from ..running.specs import AgentsLike, AgentSpec, agent_specs
from .runs import ExecutionOptions, execution_for, run_experiments

if TYPE_CHECKING:
    from ..reporting.canvas import Canvas

DEFAULT_AGENTS = ("binned-ucb", "abse", "full-information", "uniform")
DEFAULT_HORIZONS = (10**4, 10**5, 10**6, 10**7)
MAX_HORIZONS = 100
PILOT_ROUNDS = 4 * 10**6  # spent on each candidate, in as many seeds as that allows


class Rates(Presentable):
    """This class holds the results of `rates`: each agent's worst-case regret at each horizon.

    Attributes:
        regrets: for each agent, an array of seeds by horizons.
        cells: for each agent, the worst number of cells per axis at each horizon.
    """

    def __init__(
        self,
        problem: dict[str, Any],
        horizons: list[int],
        regrets: dict[str, np.ndarray],
        cells: dict[str, list[int]],
        references: set[str],
    ) -> None:
        self.problem, self.horizons = problem, np.array(horizons)
        self.regrets, self.cells, self.references = regrets, cells, references

    def theory(self) -> dict[str, np.ndarray]:
        """Return the theorems' curves at the horizons, up to constant factors."""
        alpha, beta, dim = (self.problem[name] for name in ("alpha", "beta", "dim"))
        n = self.horizons.astype(float)
        upper = beta * (1 + min(alpha, 1)) / (2 * beta + dim)
        curves = {"Theorem 2": n * (n / np.log(n)) ** -upper}
        if alpha > 1 and dim == 1:
            coarse = beta * (1 + alpha) / (beta * (1 + alpha) + 1)
            curves["Theorem 2, coarser bins"] = n * (n / np.log(n)) ** -coarse
        return curves | {"Theorem 3": n ** (1 - beta * (1 + alpha) / (2 * beta + dim))}

    def slope(self, agent: str, first: int = 0, last: int = -1) -> tuple[float, float, float]:
        """Fit log regret to log horizon over these horizons, and return (slope, low, high)."""
        chosen = slice(first, last % len(self.horizons) + 1)
        runs = self.regrets[agent][:, chosen]
        if not runs.mean(axis=0).all():
            return np.nan, np.nan, np.nan
        weights = _slope_weights(self.horizons[chosen])
        slope = float(weights @ np.log(runs.mean(axis=0)))
        # Each horizon has seeds of its own, so the errors are independent.
        error = np.linalg.norm(weights * standard_error(runs) / runs.mean(axis=0))
        margin = float(half_width(float(error), len(runs)))
        return slope, slope - margin, slope + margin

    def table(self) -> pd.DataFrame:
        """Return a row per agent and horizon. `local_slope` is from the horizon before."""
        rows = []
        for agent, runs in self.regrets.items():
            for i, horizon in enumerate(self.horizons):
                local = self.slope(agent, i - 1, i) if i else (np.nan,) * 3
                regret = map(float, mean_interval(runs[:, i]))
                worst = horizon, self.cells[agent][i]
                rows.append(
                    (agent, agent in self.references, *worst, *regret, *local, *self.slope(agent))
                )
        columns = ["agent", "reference", "horizon", "cells", "regret", "low", "high"]
        columns += [
            name + end for name in ("local_slope", "slope") for end in ("", "_low", "_high")
        ]
        return pd.DataFrame(rows, columns=columns)

    def summary(self) -> pd.DataFrame:
        spans = [(0, len(self.horizons) - 1), *((i - 1, i) for i in range(1, len(self.horizons)))]
        rows = []
        for agent, runs in self.regrets.items():
            slopes = (self.slope(agent, *ends) for ends in spans)
            texts = [f"{slope:.2f} ± {high - slope:.2f}" for slope, _, high in slopes]
            rows.append([self._name(agent), rounded(runs[:, -1].mean()), *texts])
        for name, curve in self.theory().items():
            fits = (
                _slope_weights(self.horizons[i : j + 1]) @ np.log(curve[i : j + 1])
                for i, j in spans
            )
            rows.append([name, "", *(f"{slope:.2f}" for slope in fits)])
        short = [f"{n:.2g}".replace("e+0", "e").replace("e+", "e") for n in self.horizons]
        local = [f"{short[i]} to {short[j]}" for i, j in spans[1:]]
        return pd.DataFrame(
            rows, columns=["agent", f"regret at {short[-1]}", "fitted slope", *local]
        )

    def draw(self, canvas: "Canvas") -> None:
        curves = {
            f"{self._name(agent)}: {self.slope(agent)[0]:.2f}": (
                self.horizons,
                *mean_interval(runs),
            )
            for agent, runs in self.regrets.items()
        }
        canvas.curves(axes := canvas.axes(), curves)
        starts = [runs[:, 0].mean() for runs in self.regrets.values() if runs[:, 0].any()] or [1]
        for (name, curve), style in zip(
            reversed(self.theory().items()), ("-", "--", ":"), strict=False
        ):
            start = 0.7 * min(starts) if name == "Theorem 3" else starts[0]
            label = f"{name}: {_slope_weights(self.horizons) @ np.log(curve):.2f}"
            axes.plot(
                self.horizons, start * curve / curve[0], style, color="0.3", lw=1, label=label
            )
        canvas.legend()
        title = "α = {alpha:g}, β = {beta:g}, d = {dim}; the legend gives fitted slopes"
        axes.set(xscale="log", yscale="log", xlabel="horizon", ylabel="worst-case regret")
        axes.set_title(title.format(**self.problem))

    def _name(self, agent: str) -> str:
        return agent + REFERENCE_MARK * (agent in self.references)


def rates(
    agents: AgentsLike = DEFAULT_AGENTS,
    alpha: float = 0.5,
    beta: float = 1.0,
    dim: int = 1,
    horizons: Iterable[int] = DEFAULT_HORIZONS,
    seeds: int = 8,
    out: FilePath | None = None,
    **execution: Unpack[ExecutionOptions],
) -> Rates:
    """Measure each agent's worst regret on `LowerBoundBandit-v0` with 1, 2, 4, ... cells per axis.

    The agent is rebuilt for each horizon. Pilot runs find the worst cell count, and fresh seeds
    then measure it, so that taking a maximum does not bias the figure upwards.

    Args:
        execution: `n_jobs`, `replace`, `scheduler` and `progress`, as for `compare`.

    Examples:
        >>> found = agents.rates(["uniform"], horizons=[100, 1000], seeds=2, n_jobs=1)
        >>> slope, low, high = found.slope("uniform")
        >>> round(slope, 1)  # a random arm's regret is linear
        1.0
    """
    how = execution_for(rates, execution)
    specs, seeds = agent_specs(agents), arguments.integer("seeds", seeds, 1, 1000)
    listed = list(islice(horizons, MAX_HORIZONS + 1))
    lengths = sorted(
        {arguments.integer("each of horizons", n, 10, arguments.MAX_HORIZON) for n in listed}
    )
    if len(lengths) < 2 or len(listed) > MAX_HORIZONS:
        raise ValueError(
            f"horizons must hold at least two different values, and at most {MAX_HORIZONS}"
        )
    problem: dict[str, Any] = {"alpha": alpha, "beta": beta, "dim": dim}

    def experiment(n: int, cells: int, chosen: list[AgentSpec], numbers: range) -> Experiment:
        env = make_env("LowerBoundBandit-v0", horizon=n, cells=cells, **problem)
        own_seeds = [2000 * n + number for number in numbers]
        return Experiment(
            env, chosen, own_seeds, {"horizon": n, "cells": cells}, f"horizon={n},cells={cells}"
        )

    candidates = [(n, cells) for n in reversed(lengths) for cells in _cell_counts(n, problem)]
    check_runs(problems=len(candidates), agents=len(specs), seeds=seeds)
    pilots = [
        experiment(n, cells, specs, range(1000, 1000 + min(max(PILOT_ROUNDS // n, 1), seeds)))
        for n, cells in candidates
    ]
    piloted = run_experiments(pilots, out, how).points

    def worst(label: str, n: int) -> int:
        means = {p["cells"]: r.final_regret(label).mean() for p, r in piloted if p["horizon"] == n}
        return int(max(means, key=lambda cells: means[cells]))

    cells = {spec.label: [worst(spec.label, n) for n in lengths] for spec in specs}
    finals = [
        experiment(n, cells[spec.label][i], [spec], range(seeds))
        for spec in specs
        for i, n in enumerate(lengths)
    ]
    measured = (results for _, results in run_experiments(finals, out, how).points)
    regrets = {
        spec.label: np.column_stack([next(measured).final_regret(spec.label) for _ in lengths])
        for spec in specs
    }
    return Rates(problem, lengths, regrets, cells, {s.label for s in specs if s.reference})


def _cell_counts(horizon: int, problem: dict[str, Any]) -> list[int]:
    """List powers of two, to the first past the horizon-matched count; finer bumps cost less."""
    matched: Any = make_env("LowerBoundBandit-v0", horizon=horizon, **problem).problem
    return [2**k for k in range(matched.cells.bit_length() + 1)]


def _slope_weights(horizons: np.ndarray) -> np.ndarray:
    centred = np.log(horizons) - np.log(horizons).mean()
    return centred / (centred @ centred)
