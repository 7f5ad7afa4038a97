"""Run what a list of experiments still lacks, on every core or on a cluster."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import joblib
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from covbandit_gym import arguments
from covbandit_gym.env import BanditEnv
from covbandit_gym.extras import needs_extra

from ..user_code import pack
from .experiment import Experiment
from .results import Results
from .worker import Failure, work


class RunsFailed(RuntimeError):
    """Some runs raised. `results` holds the others, and `failures` each message and traceback."""

    def __init__(self, failures: list[Failure], results: Results) -> None:
        more = f" (and {len(failures) - 1} more failed runs)" if len(failures) > 1 else ""
        super().__init__(f"{failures[0].message}{more}. The other runs are kept")
        self.failures, self.results = failures, results


def execute(
    experiments: list[Experiment],
    n_jobs: int = -1,
    progress: bool = True,
    replace: bool = False,
    scheduler: str | None = None,
) -> list[Results]:
    if arguments.integer("n_jobs", n_jobs, -1024, 1024) == 0:
        raise ValueError("n_jobs must be a number of processes, or -1 for every core; got 0")
    if not arguments.flag("replace", replace):
        for experiment in experiments:
            experiment.refuse_conflict()

    failures: dict[int, Failure] = {}
    with _backend(scheduler), ExitStack() as stack:
        for experiment in experiments:
            experiment.resume()
            stack.callback(experiment.close)
        missing = [
            (experiment, label, seed)
            for experiment in experiments
            for seed in experiment.seeds
            for label, runs in experiment.runs.items()
            if seed not in runs
        ]
        if scheduler is None and len(missing) <= 1:
            n_jobs = 1
        bar = stack.enter_context(_progress_bar(progress))
        task = bar.add_task("runs", total=len(missing))
        for ticket, outcome in stack.enter_context(_outcomes(missing, n_jobs)):
            experiment, label, seed = missing[ticket]
            if isinstance(outcome, Failure):
                failures[ticket] = outcome
            else:
                experiment.add(label, seed, outcome)
            bar.advance(task)
    if failures:
        ordered = [failures[ticket] for ticket in sorted(failures)]
        cause = RuntimeError(f"in the run:\n{ordered[0].traceback}")
        raise RunsFailed(ordered, missing[min(failures)][0].results()) from cause
    return [experiment.results() for experiment in experiments]


@contextmanager
def _outcomes(missing: list[tuple[Experiment, str, int]], n_jobs: int) -> Iterator[Any]:
    parts: dict[Any, Any] = {}
    for experiment in {experiment for experiment, _, _ in missing}:
        for key, part in [(None, experiment.env), *((s.label, s) for s in experiment.specs)]:
            if n_jobs != 1:
                part = pack(part, experiment.user_modules)
            elif type(part) is BanditEnv:  # leave the caller's env where it is
                part = copy.copy(part)
            parts[experiment, key] = part
    calls = (
        joblib.delayed(work)(
            ticket, parts[e, None], parts[e, label], seed, e.schedule, seed == e.seeds[0]
        )
        for ticket, (e, label, seed) in enumerate(missing)
    )
    # One run a task, so that each is stored as soon as it ends.
    parallel = joblib.Parallel(
        n_jobs, batch_size=1, pre_dispatch="4*n_jobs", return_as="generator_unordered"
    )
    with warnings.catch_warnings():
        # joblib takes torch's import for a leak and restarts the worker, which loses nothing.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        outcomes = parallel(calls)
        try:
            yield outcomes
        finally:
            warnings.simplefilter("ignore")  # after Ctrl-C, joblib remarks on the dropped tasks
            outcomes.close()


@contextmanager
def _backend(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    with needs_extra("dask"):
        from distributed import Client
    with Client(scheduler, timeout=10), joblib.parallel_config(backend="dask"):
        yield


def _progress_bar(wanted: bool) -> Progress:
    console = Console(stderr=True)
    shown = wanted and (console.is_terminal or console.is_jupyter)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(*columns, console=console, transient=True, disable=not shown)
