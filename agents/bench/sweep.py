"""Comparisons over a grid of env or agent parameters."""

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace as renamed
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from covbandit_gym import arguments

from ..specs import agent_specs
from .execute import execute
from .experiment import Experiment, make_env
from .presentation import Presentable
from .results import Results
from .store import safe_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_POINTS = 10_000
FEEDBACK = ("delay", "batch")


class Sweep(Presentable):
    """`points` pairs each setting of the grid with its `Results`."""

    def __init__(self, points: list[tuple[dict[str, Any], Results]]) -> None:
        self.points = points
        self.parameters = list(points[0][0])

    def table(self) -> pd.DataFrame:
        return self._stacked(lambda results: results.table().reset_index())

    def summary(self) -> pd.DataFrame:
        return self._stacked(Results.summary)

    def _stacked(self, part: Any) -> pd.DataFrame:
        frames = []
        for point, results in self.points:
            frame = part(results)
            for column, (name, value) in enumerate(point.items(), 1):
                frame.insert(column, name, [value] * len(frame))
            frames.append(frame)
        return pd.concat(frames, ignore_index=True)

    def draw(self, figure: "Figure") -> None:
        """Regret against the first parameter: a line for each agent and setting of the others."""
        from .plots import draw_curves, short

        along, *others = self.parameters
        values = [point[along] for point, _ in self.points]
        numeric = all(isinstance(value, Real) for value in values)
        ticks = list(dict.fromkeys(map(str, values)))
        lines: dict[str, list[Any]] = {}
        for point, results in self.points:
            x = point[along] if numeric else ticks.index(str(point[along]))
            table = results.table()[["regret", "low", "high"]]
            for label in results.agents:
                name = ", ".join([results.name(label), *(f"{k}={point[k]}" for k in others)])
                lines.setdefault(name, []).append((x, *table.loc[label]))
        axes = draw_curves(figure, {name: np.array(sorted(rows)).T for name, rows in lines.items()})
        axes.set(xlabel=short(along), ylabel="final regret", ylim=(0, None))
        if not numeric:
            axes.set_xticks(range(len(ticks)), [short(tick, 16) for tick in ticks])
        elif min(values) > 0 and max(values) >= 16 * min(values):
            axes.set_xscale("log")


def sweep(
    env: str,
    agents: Any,
    grid: Mapping[str, Iterable[Any]],
    seeds: int | Iterable[int] = 10,
    out: str | os.PathLike[str] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    **execution: Any,
) -> Sweep:
    """Compare the agents at every combination of the grid's values.

    Args:
        env: an id.
        grid: from names to values. A name is one of the env's parameters, "delay", "batch", or
            "agent.NAME" for a parameter of every agent.
        settings: values that stay fixed, under the same names.
        execution: `n_jobs`, `replace`, `scheduler` and `progress`, as for `compare`.
    """
    if not isinstance(env, str):
        raise TypeError(arguments.refusal("env", "an id; give its parameters in settings", env))
    if not isinstance(grid, Mapping) or not grid:
        raise ValueError(arguments.refusal("grid", "a dict from names to lists of values", grid))
    axes = {
        name: list(v) if isinstance(v, Iterable) and not isinstance(v, str) else [v]
        for name, v in grid.items()
    }
    size = np.prod([float(len(values)) for values in axes.values()])
    arguments.integer("the number of grid points", size, 1, MAX_POINTS)
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]

    specs, experiments = agent_specs(agents), []
    for point in points:
        chosen = {**(settings or {}), **point}
        feedback = {name: chosen.pop(name) for name in FEEDBACK if name in chosen}
        tuned = {
            n.removeprefix("agent."): chosen.pop(n) for n in list(chosen) if n.startswith("agent.")
        }
        for spec in specs:
            if fixed := set(spec.parameters) & set(tuned):
                raise ValueError(f"{spec.label} fixes {', '.join(fixed)}, which the sweep varies")
        variants = [renamed(spec.with_parameters(tuned), label=spec.label) for spec in specs]
        name = safe_name(",".join(f"{k}={getattr(v, '__name__', v)}" for k, v in point.items()))
        folder = None if out is None else Path(out) / name
        experiments.append(
            Experiment(make_env(env, **chosen), variants, seeds, out=folder, **feedback)
        )
    return Sweep(list(zip(points, execute(experiments, **execution), strict=True)))
