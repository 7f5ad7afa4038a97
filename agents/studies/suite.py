"""Score agents on a suite, beside the stored results of the built-in ones."""

import logging
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from typing_extensions import Unpack

from covbandit_gym import arguments
from covbandit_gym.files import FilePath

from ..running.experiment import check_runs
from ..running.libraries import core_versions
from ..running.specs import AgentsLike, EnvLike, EnvsLike, agent_specs
from .runs import ExecutionOptions, execution_for, run_experiments
from .scores import Entry, SuiteResults
from .suites import LATEST, SUITES, stored
from .suites.definition import FIRST_SEED, Benchmark, Suite
from .trials import own_benchmarks, plan_on, random_regrets, regrets_and_times

log = logging.getLogger(__name__)
SEEDS, QUICK_SEEDS = 10, 3


def suite(
    agents: AgentsLike = (),
    split: str = "test",
    seeds: int | None = None,
    out: FilePath | None = None,
    *,
    version: str = LATEST,
    problems: EnvLike | EnvsLike | None = None,
    quick: bool = False,
    horizon: int | None = None,
    **execution: Unpack[ExecutionOptions],
) -> SuiteResults:
    """Run the agents on every problem of the suite; with none, just show the leaderboard.

    Args:
        split: "tune" while you choose settings, "test" for the figure that you report.
        seeds: 10, or 3 with `quick`.
        problems: some of the suite's names or aspects. Or envs of your own, in a list or a dict
            from names; then only your agents are scored.
        quick: ten of the test problems.
        horizon: for envs of your own, as in `compare`.
        execution: `n_jobs`, `replace`, `scheduler` and `progress`, as for `compare`.

    Examples:
        >>> round(agents.suite().score("uniform")[0])  # from the stored leaderboard
        100
        >>> own = {"line": gym.make("NonparamBandit-v0", horizon=2000)}
        >>> scores = agents.suite(["binned-ucb"], problems=own, seeds=3, n_jobs=1)
        >>> round(scores.score("binned-ucb")[0])
        50
    """
    how, definition = (
        execution_for(suite, execution),
        SUITES[arguments.one_of("version", version, SUITES)],
    )
    first = FIRST_SEED[arguments.one_of("split", split, FIRST_SEED)]
    if arguments.flag("quick", quick) and (problems is not None or split != "test"):
        raise ValueError("quick picks test problems itself, so leave out problems and split")
    seeds = (QUICK_SEEDS if quick else SEEDS) if seeds is None else seeds
    numbers = range(first, first + arguments.integer("seeds", seeds, 1, 100))
    wanted: Any = definition.quick if quick else problems
    wanted = [wanted] if isinstance(wanted, str | gym.Env) else wanted
    is_own = isinstance(wanted, Mapping) or not all(map(_is_name, wanted or ()))
    specs = agent_specs(agents) if agents or is_own else []
    if is_own:
        benchmarks, entries = own_benchmarks(wanted, {"horizon": horizon}), {}
        check_runs(problems=len(benchmarks), agents=len(specs), seeds=len(numbers))
        random = random_regrets(benchmarks, numbers, how)
    elif horizon is not None:
        raise ValueError("the suite's problems have their own horizons; leave out horizon")
    else:
        benchmarks = _picked(definition, split, wanted)
        columns = [list(definition.splits[split]).index(name) for name in benchmarks]
        board = stored(version)
        entries = {label: _entry(e, columns) for label, e in board[split].items()}
        random = np.array(board["random"][split])[columns]
    plan = plan_on(benchmarks, specs, numbers) if specs else []
    for spec in specs:
        refusing = [experiment for experiment in plan if spec.label in experiment.refusals]
        if refusing == plan:
            raise plan[0].refusals[spec.label]
        for e in refusing:
            log.warning(
                "%s counts as a random arm's: %s", e.point["problem"], e.refusals[spec.label]
            )
    loaded = run_experiments(plan, out, how).versions if plan else {}
    for spec in specs:
        if spec.label in entries and entries[spec.label].trials:
            entries[f"{spec.label} (tuned)"] = entries[spec.label]
        regrets, microseconds = regrets_and_times(plan, spec.label)
        entries[spec.label] = Entry(regrets, spec.reference, microseconds)
    about = {
        "version": "of your own" if is_own else version,
        "split": split,
        "aspects": definition.aspects,
        "first seed": first,
        "versions": core_versions() | loaded,
    }
    return SuiteResults(about, benchmarks, random, entries, [spec.label for spec in specs])


def _is_name(problem: Any) -> bool:
    return isinstance(problem, str) and "-v" not in problem  # as an env's id has


def _picked(definition: Suite, split: str, wanted: Any) -> dict[str, Benchmark]:
    benchmarks = definition.splits[split]
    if wanted is None:
        return benchmarks
    marks = {name: (name, *benchmark.aspects) for name, benchmark in benchmarks.items()}
    valid = dict.fromkeys(mark for own in marks.values() for mark in own)
    for name in wanted or [wanted]:
        arguments.one_of("each of problems", name, valid)
    return {
        name: benchmark for name, benchmark in benchmarks.items() if set(marks[name]) & set(wanted)
    }


def _entry(fields: dict[str, Any], columns: list[int]) -> Entry:
    kept = {name: fields[name] for name in Entry._fields if name in fields}
    arrays: Any = {
        k: np.array(v, float)[:, columns] for k, v in kept.items() if isinstance(v, list)
    }
    return Entry(**kept | arrays)
