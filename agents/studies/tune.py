"""Choose an agent's settings, on seeds and instances that are not reported."""

import logging
import math
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from inspect import Parameter
from typing import Any

import numpy as np
from typing_extensions import Unpack

from covbandit_gym import arguments
from covbandit_gym.files import FilePath
from covbandit_gym.problem import Problem, family_of

from ..core.envs import bandit_in, instances_of
from ..core.loops.schedule import Schedule
from ..core.parameters import defaults_of
from ..running.execution import Execution
from ..running.experiment import check_runs, env_with, named_envs
from ..running.records import agent_record
from ..running.sources import source_digest
from ..running.specs import AgentLike, AgentSpec, EnvLike, EnvsLike
from ..running.store import sole_writer
from .runs import ExecutionOptions, execution_for
from .search import Journal, Search, Trial
from .spaces import Space
from .suites import LATEST, SUITES, stored
from .suites.definition import FIRST_SEED, Benchmark
from .trials import log_scores, own_benchmarks, plan_on, random_regrets, regrets_and_times
from .tuned import Tuned

log = logging.getLogger(__name__)
TRIALS, SEEDS, SUITE_SEEDS = 30, 16, 1
HELD_OUT = 10**9  # the first seed and instance; a count of seeds stops far short of it
FINAL = 4  # one trial in so many is run again, on so many times the seeds


def tune(
    agent: AgentLike,
    env: EnvLike | EnvsLike = "NonparamBandit-v0",
    trials: int = TRIALS,
    seeds: int | None = None,
    out: FilePath | None = None,
    *,
    space: Mapping[str, Any] | None = None,
    start: Mapping[str, Any] | None = None,
    horizon: int | None = None,
    instances: int | Iterable[int] | None = None,
    delay: int = 0,
    batch: int | Iterable[int] = 1,
    **execution: Unpack[ExecutionOptions],
) -> Tuned:
    """Search for an agent's settings with the least regret, by Optuna's TPE.

    The best quarter of the trials then run on four times as many new seeds, which decide. The
    suite, whose many problems even out the luck, has no such final. The result does not depend
    on `n_jobs`.

    Args:
        agent: as for `compare`. Parameters that it is given stay fixed.
        env: as for `compare`; over several, the geometric mean counts. "suite" is the suite's
            tuning split, where the defaults give the budget that its baselines had.
        seeds: runs of a trial on each env: 16, or 1 on the suite.
        out: a folder that keeps the trials. The same call then goes on, or adds more.
        space: in place of the agent's `search_space`, as in {"bins": (2, 64), "rule": ["a", "b"]}.
        start: the first trial's settings, in place of the agent's defaults. Those are left out if
            they lie outside `space`.
        instances: those to tune on. By default, in a family that has instances, each seed gets a
            new one that is not among the env's.
        horizon, delay, batch: as for `compare`.
        execution: `n_jobs`, `replace`, `scheduler` and `progress`, likewise.

    Examples:
        >>> env, space = gym.make("NonparamBandit-v0", horizon=1000), {"width": [0.3, 10.0]}
        >>> best = agents.tune("binned-ucb", env, trials=4, seeds=2, space=space, n_jobs=1)
        >>> best.params
        {'width': 0.3}
    """
    how, spec = execution_for(tune, execution), AgentSpec.of(agent)
    searched, trials = Space(spec, space), arguments.integer("trials", trials, 1, 10**4)
    is_suite = isinstance(env, str) and env == "suite"
    seeds = (SUITE_SEEDS if is_suite else SEEDS) if seeds is None else seeds
    seeds = arguments.integer("seeds", seeds, 1, FIRST_SEED["test"] if is_suite else 10**4)
    options = {"horizon": horizon} | Schedule(delay, batch).fields()
    if is_suite:
        if instances is not None or options != {"horizon": None, "delay": 0, "batch": 1}:
            raise ValueError("the suite sets its own horizon, instances, delay and batch")
        benchmarks, numbers = SUITES[LATEST].splits["tune"], range(seeds)
        random = np.array(stored(LATEST)["random"]["tune"])
    else:
        envs = named_envs(env) if isinstance(env, Mapping | list | tuple) else {"env": env}
        check_runs(envs=len(envs), trials=trials, seeds=seeds)  # the final holds so many at once
        benchmarks = own_benchmarks(
            {k: _held_out(e, (1 + FINAL) * seeds, instances) for k, e in envs.items()}, options
        )
        numbers = range(HELD_OUT, HELD_OUT + seeds)
        random = random_regrets(benchmarks, numbers, how)
    first = _starting_point(spec, searched, space is None, start)
    record = agent_record(spec)
    subject = {key: record[key] for key in ("label", "revision")} | options
    subject |= {"seeds": str(numbers), "envs": [float(f"{regret:.9g}") for regret in random]}
    with nullcontext() if out is None else sole_writer(out, []):
        run = partial(_scores, spec, benchmarks, random, is_suite, replace(how, progress=False))
        source = source_digest(spec.factory, spec.parameters | searched.choices) if out else None
        search = Search(searched, run, Journal(out, subject, source, how.replace))
        made = search.trials(first, trials if searched.distributions else 1, numbers, how)
        finalists, retried = [] if is_suite else _finalists(made, searched), {}
        if len(finalists) > 1:
            if how.progress:
                log.info("Running the best %d again, on new seeds", len(finalists))
            fresh = range(numbers.stop, numbers.stop + FINAL * seeds)
            again = search.scored([made[i].settings for i in finalists], fresh, must_succeed=True)
            retried = {i: trial.score for i, trial in zip(finalists, again, strict=True)}
            numbers = range(numbers.start, fresh.stop)
    return Tuned(spec, searched, made, retried, numbers)


def _finalists(made: list[Trial], space: Space) -> list[int]:
    """Pick the best trials to run again, as a few seeds favour settings that explore too little."""
    ranked = sorted((trial.score, i) for i, trial in enumerate(made) if not math.isnan(trial.score))
    distinct = {space.key(made[i].settings): i for _, i in ranked}
    return list(distinct.values())[: len(made) // FINAL]


def _held_out(env: Any, count: int, instances: Any) -> Any:
    made = env_with(env)
    if instances is None:
        family = (bandit := bandit_in(made)) and bandit.given["problem"]
        if not family or isinstance(family, Problem):
            return made
        if "instance" not in arguments.keywords(family_of(family)):
            return made
        reported = instances_of(made) or [bandit.given.get("instance", 0)]  # type: ignore[union-attr]
        last = max((reported[0], reported[-1]) if isinstance(reported, range) else reported)
        instances = range(first := max(HELD_OUT, last + 1), first + count)
    return env_with(made, instances=instances)


def _starting_point(spec: AgentSpec, space: Space, is_declared: bool, start: Any) -> Any:
    """Return the agent's defaults, unless it lacks one or the caller's space leaves them out."""
    first = {k: v for k, v in defaults_of(spec.factory).items() if k in space.distributions}
    first |= dict(start or {})
    if any(value is Parameter.empty for value in first.values()):
        return None
    return first if is_declared or start or space.to_optuna(first) is not None else None


def _scores(
    spec: AgentSpec,
    benchmarks: dict[str, Benchmark],
    random: np.ndarray,
    may_refuse: bool,
    how: Execution,
    settings: list[dict[str, Any]],
    seeds: range,
    first_only: bool = False,
) -> list[Any]:
    """Run each of the settings, as the `run` function of a `Search`."""
    if not settings:
        return []
    if first_only:
        benchmarks, random, seeds = dict(list(benchmarks.items())[:1]), random[:1], seeds[:1]
    specs = [spec.with_parameters(values) for values in settings]
    specs = [replace(one, label=one.label + " " * i) for i, one in enumerate(specs)]  # all distinct
    plan = plan_on(benchmarks, specs, seeds)
    how.complete(plan)
    scores: list[Any] = []
    for label in (one.label for one in specs):
        failures = [failure for e in plan for _, failure in sorted(e.failures[label].items())]
        refusals = [e.refusals[label] for e in plan if label in e.refusals]
        if failures:
            scores.append(error := RuntimeError(failures[0].message))
            error.__cause__ = RuntimeError(f"in the run:\n{failures[0].traceback}")
        elif refusals and not first_only and (not may_refuse or len(refusals) == len(benchmarks)):
            scores.append(refusals[0])
        else:
            regrets = regrets_and_times(plan, label)[0]
            score = math.exp(log_scores(regrets.mean(axis=0), random))
            scores.append([score, float(np.nan_to_num(regrets[0, 0]))])
    return scores
