"""Compare agents over a grid of env or agent parameters."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace as renamed
from typing import Any

import gymnasium as gym
from typing_extensions import Unpack

from covbandit_gym import arguments
from covbandit_gym.files import FilePath

from ..core.parameters import labelled, named
from ..running.experiment import Experiment, check_runs, env_with, seed_list
from ..running.specs import AgentsLike, AgentSpec, EnvLike, agent_specs
from ..running.store import safe_name
from .grid import Grid
from .runs import ExecutionOptions, execution_for, run_experiments

MAX_POINTS = 10_000
FEEDBACK = ("delay", "batch")
Point = dict[str, Any]


def sweep(
    env: EnvLike | Callable[..., gym.Env[Any, Any]],
    agents: AgentsLike,
    grid: Mapping[str, Any],
    seeds: int | Iterable[int] = 10,
    out: FilePath | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    **execution: Unpack[ExecutionOptions],
) -> Grid:
    """Compare the agents at every combination of the grid's values.

    Args:
        env: an id, a made env with any wrappers, or a function from parameters to an env.
        grid: from names to values. A name is one of the env's parameters, "delay", "batch", or
            "agent.NAME" for a parameter of every agent. An agent's label maps to a grid for that
            agent alone, as in {"binned-ucb": {"width": [0.1, 1]}, "dqn": {"batch_size": [8, 64]}}.
        settings: values that stay fixed, under the same names.
        execution: `n_jobs`, `replace`, `scheduler` and `progress`, as for `compare`.

    Examples:
        >>> env, grid = gym.make("NonparamBandit-v0", horizon=2000), {"agent.bins": [1, 8, 512]}
        >>> swept = agents.sweep(env, ["binned-ucb"], grid, seeds=3, n_jobs=1)
        >>> swept.table()["regret"].round().tolist()  # too few bins, enough, too many
        [256.0, 121.0, 232.0]
    """
    how = execution_for(sweep, execution)
    if not isinstance(grid, Mapping) or not grid:
        raise ValueError(arguments.refusal("grid", "a dict from names to lists of values", grid))
    specs = {spec.label: spec for spec in agent_specs(agents)}
    own = {name: part for name, part in grid.items() if isinstance(part, Mapping)}
    for label in own:
        arguments.one_of("a name that has a grid of its own", label, specs)
    shared = {name: part for name, part in grid.items() if name not in own}
    grids = {label: _points(own.get(label, {}), "agent.") for label in specs}
    total = len(outer := _points(shared)) * max(map(len, grids.values()))
    arguments.integer("the number of grid points", total, 1, MAX_POINTS)
    seeds = seed_list(seeds)
    check_runs(grid_points=len(outer), agents=sum(map(len, grids.values())), seeds=len(seeds))

    plan: list[Experiment] = []
    for point, names in outer:
        chosen = {**(settings or {}), **point}
        feedback = {name: chosen.pop(name) for name in FEEDBACK if name in chosen}
        tuned = {name: chosen.pop(name) for name in list(chosen) if name.startswith("agent.")}
        made = env_with(env, **chosen)
        groups: dict[str, tuple[Point, list[AgentSpec]]] = {}  # agents that share their point
        for label, points in grids.items():
            for more, more_names in points:
                if twice := more.keys() & tuned.keys():
                    raise ValueError(f"{', '.join(twice)} is set twice for {label}")
                named_point = more_names | names
                shown = {k: named_point[k] if callable(v) else v for k, v in (more | point).items()}
                group = groups.setdefault(labelled(named_point), (shown, []))
                group[1].append(_varied(specs[label], tuned | more))
        plan += [
            Experiment(made, variants, seeds, shown, safe_name(name), **feedback)
            for name, (shown, variants) in groups.items()
        ]
    return run_experiments(plan, out, how)


def _points(grid: Mapping[str, Any], prefix: str = "") -> list[tuple[Point, Point]]:
    """List each combination of the grid's values, with their names."""
    axes = {}
    for name, values in grid.items():
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        axes[prefix + name.removeprefix(prefix)] = list(
            itertools.islice(values if is_list else [values], MAX_POINTS + 1)
        )
    arguments.integer(
        "the number of grid points", math.prod(map(len, axes.values())), 1, MAX_POINTS
    )
    names = {name: _distinct_names(values) for name, values in axes.items()}
    return list(zip(_combinations(axes), _combinations(names), strict=True))


def _varied(spec: AgentSpec, settings: Point) -> AgentSpec:
    parameters = {name.removeprefix("agent."): value for name, value in settings.items()}
    if fixed := set(spec.parameters) & set(parameters):
        raise ValueError(f"{spec.label} fixes {', '.join(fixed)}, which the sweep varies")
    return renamed(spec.with_parameters(parameters), label=spec.label)


def _combinations(axes: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _distinct_names(values: list[Any]) -> list[str]:
    """Name each value apart, as two lambdas or arrays that print alike must not share a folder."""
    seen: Counter[str] = Counter()
    names = []
    for name in map(named, values):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return names
