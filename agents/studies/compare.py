"""The main job: several agents on one env, with common random numbers."""

import os
from collections.abc import Iterable
from typing import Any

from ..running.execution import Execution
from ..running.experiment import Experiment
from .conduct import conduct
from .results import Results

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
    batch: int = 1,
    replace: bool = False,
    scheduler: str | None = None,
    progress: bool = True,
) -> Results:
    """Run each agent for exactly `horizon` pulls on each seed's covariates and noise.

    Run s equals the loop `env.reset(seed=s)`, `agents.make(name, env, seed=s)`, then `act`,
    `step` and `update` until truncated. The results do not depend on `n_jobs`.

    Args:
        env: an id or a made env. One that you wrapped is stepped through its wrappers.
        agents: names ("binned-ucb:bins=32", "mine.py:MyAgent"), classes, or a dict from
            labels to those.
        seeds: a count n, for seeds 0 to n - 1, or the seeds themselves.
        n_jobs: processes; -1 uses every core.
        out: a folder that keeps each run as it ends. Stored runs that are shown to be current
            are reused.
        horizon: overrides the env's.
        instances: overrides the env's. Seed s meets number s of them, counted round and round,
            so the results pool over instances.
        delay, batch: feedback comes after every `batch` rounds, `delay` rounds late.
        replace: move aside stored runs that a changed env or agent outdates, instead of refusing.
        scheduler: the address of a Dask scheduler to run on.

    Raises:
        RunsFailed: after all other runs have ended, if an agent raised.
    """
    experiment = Experiment(env, agents, seeds, horizon, delay, batch, out, instances)
    return conduct([({}, experiment)], out, Execution(n_jobs, replace, scheduler, progress))[0]
