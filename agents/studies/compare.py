"""The main job: several agents on one env or several, with common random numbers."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..core.loops.schedule import Schedule
from ..running.execution import Execution
from ..running.experiment import Experiment, check_runs, named_envs, seed_list
from ..running.specs import agent_specs
from ..running.store import safe_name
from .panels import Panels
from .runs import conduct

DEFAULT_AGENTS = ("oracle", "uniform", "epsilon-greedy", "binned-ucb", "adaptive-partition", "auto")


def compare(
    env: Any = "NonparamBandit-v0",
    agents: Any = DEFAULT_AGENTS,
    seeds: int | Iterable[int] = 10,
    n_jobs: int = -1,
    out: str | os.PathLike[str] | None = None,
    *,
    horizon: int | None = None,
    instances: Any = None,
    delay: int = 0,
    batch: int | Iterable[int] = 1,
    record: bool = False,
    replace: bool = False,
    scheduler: str | None = None,
    progress: bool = True,
) -> Any:
    """Run each agent for exactly `horizon` pulls on each seed's covariates and noise.

    Run s equals the loop `env.reset(seed=s)`, `agents.make(name, env, seed=s)`, then `act`,
    `step` and `update` until truncated. The results do not depend on `n_jobs`.

    Args:
        env: an id or a made env. One that you wrapped is stepped through its wrappers. A list
            of them, or a dict from names, gives `Panels` in place of `Results`.
        agents: names ("binned-ucb:bins=32", "mine.py:MyAgent"), classes, or a dict from
            labels to those.
        seeds: a count n, for seeds 0 to n - 1, or the seeds themselves.
        n_jobs: processes; -1 uses every core.
        out: a folder that keeps each run as it ends. Stored runs that are shown to be current
            are reused.
        horizon: overrides the env's.
        instances: overrides the env's. Seed s meets number s of them, counted round and round,
            so the results pool over instances.
        delay, batch: feedback comes after every `batch` rounds, `delay` rounds late. A list as
            `batch` gives the rounds after which it comes.
        record: keep every round, for `Results.rounds_of`.
        replace: move aside stored runs that a changed env or agent outdates, instead of refusing.
        scheduler: the address of a Dask scheduler to run on.
        progress: False hides the progress bar.

    Raises:
        RunsFailed: after all other runs have ended, if an agent raised.

    Examples:
        >>> env = gym.make("NonparamBandit-v0", horizon=2000)
        >>> results = agents.compare(env, ["uniform", "binned-ucb", "oracle"], seeds=3, n_jobs=1)
        >>> results.table()["regret"].round().to_dict()
        {'oracle': 0.0, 'binned-ucb': 121.0, 'uniform': 254.0}
    """
    how = Execution(n_jobs, replace, scheduler, progress)
    specs, seeds, batch = agent_specs(agents), seed_list(seeds), Schedule(delay, batch).batch

    is_one = not isinstance(env, Mapping | list | tuple)
    check_runs(envs=1 if is_one else len(env), agents=len(specs), seeds=len(seeds))

    def on(one: Any, folder: Any) -> Experiment:
        return Experiment(one, specs, seeds, horizon, delay, batch, folder, instances, record)

    if is_one:
        return conduct([({}, on(env, out))], out, how)[0]
    envs = named_envs(env)
    folders = {name: None if out is None else Path(out) / safe_name(name) for name in envs}
    plan = [({"env": name}, on(one, folders[name])) for name, one in envs.items()]
    for place, (name, (_, experiment)) in enumerate(zip(envs, plan, strict=True)):
        experiment.env_record["panel"] = place, name
    return Panels(dict(zip(envs, conduct(plan, out, how), strict=True)))
