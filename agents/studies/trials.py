"""Run agents on many problems, and keep only the final regrets and times."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..running.execution import Execution
from ..running.experiment import Experiment, check_runs, env_with, named_envs
from ..running.specs import AgentSpec
from ..running.store import safe_name
from .runs import Point, conduct
from .suites.definition import Bench


class Outcome(NamedTuple):
    """Seeds by problems. NaN where the agent refuses the problem, or its run failed."""

    regrets: np.ndarray
    microseconds: np.ndarray  # a round


class Plan:
    """An agent refuses a problem by raising a `ValueError` when it is built."""

    def __init__(
        self, benches: dict[str, Bench], specs: list[AgentSpec], seeds: range, out: Any = None
    ) -> None:
        check_runs(problems=len(benches), agents=len(specs), seeds=len(seeds))
        self.seeds = seeds
        self.refusals: dict[str, dict[str, ValueError]] = {spec.label: {} for spec in specs}
        self.experiments: dict[str, Experiment] = {}
        for name, bench in benches.items():
            plain = name if name.isidentifier() else safe_name(name)
            folder, refused = None if out is None else Path(out) / plain, dict[str, ValueError]()
            self.experiments[name] = Experiment(
                bench.env, specs, seeds, out=folder, refusals=refused, **bench.options
            )
            for label, error in refused.items():
                self.refusals[label][name] = error

    def total_refusal(self, label: str) -> ValueError | None:
        errors = list(self.refusals[label].values())
        return errors[0] if len(errors) == len(self.experiments) else None

    def points(self) -> list[tuple[Point, Experiment]]:
        return [({"problem": name}, experiment) for name, experiment in self.experiments.items()]

    def complete(self, how: Execution) -> dict[str, Any]:
        """Without storing anything. Returns a failure for each agent that had one."""
        failed = how.complete(list(self.experiments.values()), None)
        return {job.spec.label: failure for job, failure in reversed(failed)}

    def outcome(self, label: str) -> Outcome:
        outcome = Outcome(*np.full((2, len(self.seeds), len(self.experiments)), np.nan))
        for column, experiment in enumerate(self.experiments.values()):
            for seed, run in experiment.runs.get(label, {}).items():
                place = self.seeds.index(seed), column
                outcome.regrets[place] = run.curve[-1]
                outcome.microseconds[place] = 1e6 * run.seconds / experiment.setting.horizon
        return outcome


def own_benches(envs: Any, options: dict[str, Any] | None = None) -> dict[str, Bench]:
    named = named_envs(envs).items()
    return {name: Bench(partial(env_with, env), (), options or {}) for name, env in named}


def random_regrets(benches: dict[str, Bench], seeds: range, how: Execution) -> np.ndarray:
    """A random arm's mean regret on each problem."""
    plan = Plan(benches, [AgentSpec.of("uniform")], seeds)
    conduct(plan.points(), None, how)
    return np.asarray(plan.outcome("uniform").regrets.mean(axis=0))


def log_scores(regrets: np.ndarray, random: np.ndarray) -> np.ndarray:
    """The mean, along the last axis, of ln(100 · regret / a random arm's).

    A refusal counts as a random arm, and so does a problem with no wrong arm.
    A floor keeps one zero from deciding all.
    """
    is_void, random = random <= 0, np.where(random > 0, random, 1)
    regrets = np.where(np.isnan(regrets) | is_void, random, regrets)
    return np.asarray(
        np.log(100 * np.maximum(regrets, np.minimum(random / 100, 1)) / random).mean(-1)
    )
