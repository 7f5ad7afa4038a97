"""Choose an agent's settings, on seeds and instances that are not reported."""

import logging
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from inspect import Parameter
from pathlib import Path
from typing import Any

import numpy as np
import optuna

from covbandit_gym import arguments
from covbandit_gym.problem import Problem, family_of

from ..envs import bandit_in, instances_of
from ..loops.schedule import Schedule
from ..parameters import defaults_of
from ..running.execution import Execution
from ..running.experiment import env_with, named_envs
from ..running.records import agent_record
from ..running.specs import AgentSpec
from ..running.store import sole_writer
from .conduct import execution_for
from .journal import Journal
from .spaces import Space
from .suites import LATEST, suite_named
from .suites.definition import FIRST_SEED, Bench
from .trials import Plan, log_scores, own_benches, random_regrets
from .tuned import Tuned

log = logging.getLogger(__name__)
TRIALS, SEEDS, SUITE_SEEDS = 30, 8, 1
HELD_OUT = 10**9  # the first seed and instance; a count of seeds stops far short of it
AT_ONCE, RANDOM_TRIALS = 4, 8  # fixed, so that the search does not depend on the cores


def tune(
    agent: Any,
    env: Any = "NonparamBandit-v0",
    trials: int = TRIALS,
    seeds: int | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    space: Mapping[str, Any] | None = None,
    start: Mapping[str, Any] | None = None,
    horizon: int | None = None,
    instances: Any = None,
    delay: int = 0,
    batch: Any = 1,
    **execution: Any,
) -> Tuned:
    """Search for the least regret, with Optuna's TPE. The result does not depend on `n_jobs`.

    Args:
        agent: as for `compare`. Parameters that it is given stay fixed.
        env: as for `compare`; over several, the geometric mean counts. "suite" is the suite's
            tuning split, where the defaults give the budget that its baselines had.
        seeds: runs of a trial on each env: 8, or 1 on the suite.
        out: a folder that keeps the trials. The same call then goes on, or adds more.
        space: in place of the agent's `search_space`, as in {"bins": (2, 64), "rule": ["a", "b"]}.
        start: the first trial's settings, in place of the agent's defaults.
        instances: those to tune on. By default, in a family that has instances, each seed gets a
            new one that is not among the env's.
        horizon, delay, batch: as for `compare`.
        execution: `n_jobs`, `replace`, `scheduler` and `progress`, likewise.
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
        benches, numbers = suite_named(LATEST).splits["tune"], range(seeds)
        random = np.array([bench.random_regret for bench in benches.values()])
    else:
        envs = named_envs(env) if isinstance(env, Mapping | list | tuple) else {"env": env}
        benches = own_benches({k: _held_out(e, seeds, instances) for k, e in envs.items()}, options)
        numbers = range(HELD_OUT, HELD_OUT + seeds)
        random = random_regrets(benches, numbers, how)
    defaults = {k: v for k, v in defaults_of(spec.factory).items() if k in searched.distributions}
    first = {k: v for k, v in defaults.items() if v is not Parameter.empty} | dict(start or {})
    record = agent_record(spec)
    subject = {key: record[key] for key in ("label", "revision", "source")} | options
    subject |= {"seeds": str(numbers), "envs": [float(f"{regret:.9g}") for regret in random]}
    scored = partial(_scores, spec, benches, numbers, random, replace(how, progress=False))
    with ExitStack() as stack:
        if out is not None:
            stack.enter_context(sole_writer(Path(out), []))
        journal = Journal(out, subject, how.replace)
        made = _search(
            searched, first, trials if searched.distributions else 1, scored, journal, how
        )
    return Tuned(spec, searched, made, numbers)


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


def _scores(
    spec: AgentSpec,
    benches: dict[str, Bench],
    seeds: range,
    random: np.ndarray,
    how: Execution,
    settings: list[dict[str, Any]],
) -> list[Any]:
    """For each setting its score, or the error that it met."""
    specs = [spec.with_parameters(values) for values in settings]
    specs = [replace(one, label=one.label + " " * i) for i, one in enumerate(specs)]  # all distinct
    plan = Plan(benches, specs, seeds)
    failures, scores = plan.complete(how), list[Any]()
    for one in specs:
        if failure := failures.get(one.label):
            scores.append(error := RuntimeError(failure.message))
            error.__cause__ = RuntimeError(f"in the run:\n{failure.traceback}")
        else:
            logs = log_scores(plan.outcome(one.label).regrets.mean(axis=0), random)
            scores.append(plan.total_refusal(one.label) or math.exp(logs))
    return scores


def _search(
    space: Space, first: dict[str, Any], trials: int, scored: Any, journal: Journal, how: Execution
) -> list[tuple[dict[str, Any], float]]:
    """The sampler is seeded, so a resumed search asks again for the trials in the journal."""
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=RANDOM_TRIALS, constant_liar=True)
    made: list[tuple[dict[str, Any], float]] = []
    is_checked = not journal.scores
    with _quiet_optuna(), how.progress_bar() as bar:
        study, task = optuna.create_study(sampler=sampler), bar.add_task("trials", total=trials)
        while len(made) < trials:
            is_first = not made
            count = min(AT_ONCE, trials - len(made)) - is_first
            asked = [study.ask(space.distributions) for _ in range(count)]
            settings = [first] * is_first + [space.values(trial.params) for trial in asked]
            keys = [space.key(values) for values in settings]
            if not is_checked and (known := [k for k in keys if k in journal.scores]):
                is_checked, [again] = True, scored([settings[keys.index(known[-1])]])
                if isinstance(again, Exception) or not math.isclose(
                    again, journal.scores[known[-1]]
                ):
                    journal.outdate(
                        "trials that no longer repeat: the agent or the env has changed"
                    )
            new = {k: v for k, v in zip(keys, settings, strict=True) if k not in journal.scores}
            found = dict(zip(new, scored(list(new.values())), strict=True)) if new else {}
            errors = {key: error for key, error in found.items() if isinstance(error, Exception)}
            if is_first and set(keys) <= set(errors):
                raise errors[keys[0]]
            for error in errors.values():
                log.warning("A trial failed: %s", error)
            journal.add({key: score for key, score in found.items() if key not in errors})
            scores = [journal.scores.get(key, math.nan) for key in keys]
            made += zip(settings, scores, strict=True)
            losses = [math.inf if math.isnan(score) else math.log(score) for score in scores]
            for trial, loss in zip(asked, losses[is_first:], strict=True):
                study.tell(trial, loss)
            if is_first and (place := space.place_of(first)):
                laws = space.distributions
                study.add_trial(
                    optuna.create_trial(params=place, distributions=laws, value=losses[0])
                )
            best = np.nanmin([score for _, score in made])
            bar.update(task, completed=len(made), description=f"trials, best score {best:.1f}")
            if bar.disable and how.progress and new:
                log.info("%d of %d trials; the best score is %.1f", len(made), trials, best)
    return made


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
