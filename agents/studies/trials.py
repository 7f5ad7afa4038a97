"""Run agents on many problems, and keep only the final regrets and times."""

from functools import partial
from typing import Any

import numpy as np

from ..running.execution import Execution
from ..running.experiment import Experiment, check_runs, env_with, named_envs
from ..running.specs import AgentSpec
from ..running.store import safe_name
from .runs import run_experiments
from .suites.definition import Benchmark


def plan_on(
    benchmarks: dict[str, Benchmark], specs: list[AgentSpec], seeds: range
) -> list[Experiment]:
    """Return an experiment for each problem, which an agent may refuse by a `ValueError`."""
    check_runs(problems=len(benchmarks), agents=len(specs), seeds=len(seeds))
    return [
        Experiment(
            benchmark.env,
            specs,
            seeds,
            point={"problem": name},
            folder=name if name.isidentifier() else safe_name(name),
            may_refuse=True,
            **benchmark.options,
        )
        for name, benchmark in benchmarks.items()
    ]


def regrets_and_times(plan: list[Experiment], label: str) -> np.ndarray:
    """Return an agent's regrets and microseconds per round, each an array of seeds by problems.

    Both are NaN where the agent refuses the problem, or its run failed.
    """
    outcome = np.full((2, len(plan[0].seeds), len(plan)), np.nan)
    for column, experiment in enumerate(plan):
        for row, seed in enumerate(experiment.seeds):
            if run := experiment.runs[label].get(seed):
                microseconds = 1e6 * run.seconds / experiment.setting.horizon
                outcome[:, row, column] = run.curve[-1], microseconds
    return outcome


def own_benchmarks(envs: Any, options: dict[str, Any] | None = None) -> dict[str, Benchmark]:
    named = named_envs(envs).items()
    return {name: Benchmark(partial(env_with, env), (), options or {}) for name, env in named}


def random_regrets(benchmarks: dict[str, Benchmark], seeds: range, how: Execution) -> np.ndarray:
    """Return a random arm's mean regret on each problem."""
    plan = plan_on(benchmarks, [AgentSpec.of("uniform")], seeds)
    run_experiments(plan, None, how)
    return np.asarray(regrets_and_times(plan, "uniform")[0].mean(axis=0))


def log_scores(regrets: np.ndarray, random: np.ndarray) -> np.ndarray:
    """Return the mean, along the last axis, of ln(100 · regret / a random arm's).

    A refusal counts as a random arm, and so does a problem with no wrong arm.
    A lower bound on the regret keeps one zero from deciding all.
    """
    is_void, random = random <= 0, np.where(random > 0, random, 1)
    regrets = np.where(np.isnan(regrets) | is_void, random, regrets)
    return np.asarray(
        np.log(100 * np.maximum(regrets, np.minimum(random / 100, 1)) / random).mean(-1)
    )
