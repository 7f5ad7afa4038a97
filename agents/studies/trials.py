"""Run agents on many problems, and keep only the final regrets and times."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from covbandit_gym.files import FilePath

from ..running.execution import Execution
from ..running.experiment import Experiment, check_runs, env_with, named_envs
from ..running.specs import AgentSpec
from ..running.store import safe_name
from .runs import Point, run_experiments
from .suites.definition import Benchmark


class Plan:
    """The experiments that run some agents on several problems.

    An agent refuses a problem by raising a `ValueError` when it is built.
    """

    def __init__(
        self,
        benchmarks: dict[str, Benchmark],
        specs: list[AgentSpec],
        seeds: range,
        out: FilePath | None = None,
    ) -> None:
        check_runs(problems=len(benchmarks), agents=len(specs), seeds=len(seeds))
        self.seeds = seeds
        self.refusals: dict[str, dict[str, ValueError]] = {spec.label: {} for spec in specs}
        self.experiments: dict[str, Experiment] = {}
        for name, benchmark in benchmarks.items():
            plain = name if name.isidentifier() else safe_name(name)
            folder, refused = None if out is None else Path(out) / plain, dict[str, ValueError]()
            self.experiments[name] = Experiment(
                benchmark.env, specs, seeds, out=folder, refusals=refused, **benchmark.options
            )
            for label, error in refused.items():
                self.refusals[label][name] = error

    def points(self) -> list[tuple[Point, Experiment]]:
        return [({"problem": name}, experiment) for name, experiment in self.experiments.items()]

    def complete(self, how: Execution) -> dict[str, Any]:
        """Make the runs without storing them, and return a failure for each agent that had one."""
        failed = how.complete(list(self.experiments.values()), None)
        return {job.spec.label: failure for job, failure in reversed(failed)}

    def outcome(self, label: str) -> np.ndarray:
        """Return the regrets and the microseconds per round, each an array of seeds by problems.

        Both are NaN where the agent refuses the problem, or its run failed.
        """
        outcome = np.full((2, len(self.seeds), len(self.experiments)), np.nan)
        for column, experiment in enumerate(self.experiments.values()):
            for seed, run in experiment.runs.get(label, {}).items():
                microseconds = 1e6 * run.seconds / experiment.setting.horizon
                outcome[:, self.seeds.index(seed), column] = run.curve[-1], microseconds
        return outcome


def own_benchmarks(envs: Any, options: dict[str, Any] | None = None) -> dict[str, Benchmark]:
    named = named_envs(envs).items()
    return {name: Benchmark(partial(env_with, env), (), options or {}) for name, env in named}


def random_regrets(benchmarks: dict[str, Benchmark], seeds: range, how: Execution) -> np.ndarray:
    """Return a random arm's mean regret on each problem."""
    plan = Plan(benchmarks, [AgentSpec.of("uniform")], seeds)
    run_experiments(plan.points(), None, how)
    return np.asarray(plan.outcome("uniform")[0].mean(axis=0))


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
