"""Run what a list of experiments still lacks, on every core or on a cluster."""

import logging
import multiprocessing
import warnings
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple

import joblib
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import get_active_backend
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from covbandit_gym import arguments
from covbandit_gym.extras import needs_extra

from ..core.loops.tally import Run
from .experiment import Experiment
from .reuse import Holdings
from .serialisation import Parcel, context_hash, users_modules
from .specs import AgentSpec
from .store import sole_writer
from .worker import Failure, is_inside_a_run, prepare, work

log = logging.getLogger(__name__)
Outcome = tuple[int, Run | Failure]  # with the job's index in the list
# This process alone holds the writing end, so workers see it close however the process dies.
_pipe = cache(partial(multiprocessing.Pipe, duplex=False))


class Job(NamedTuple):
    experiment: Experiment
    spec: AgentSpec
    seed: int


@dataclass(frozen=True)
class Execution:
    """How to run; `compare` explains the fields. None of them changes a result."""

    n_jobs: int = -1
    replace: bool = False
    scheduler: str | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if arguments.integer("n_jobs", self.n_jobs, -1024, 1024) == 0:
            raise ValueError("n_jobs must be a number of processes, or -1 for every core; got 0")
        arguments.flag("replace", self.replace)

    def complete(self, experiments: list[Experiment], out: Any) -> list[tuple[Job, Failure]]:
        """Fill in the experiments' `runs`; return those that raised. `out` holds the stores."""
        with ExitStack() as stack:
            if self.scheduler is not None:
                with needs_extra("dask"):
                    from distributed import Client
                stack.enter_context(Client(self.scheduler, timeout=10))
                stack.enter_context(joblib.parallel_config(backend="dask"))
            failures = []
            if out is not None:
                stores = [e.store for e in experiments if e.store]
                stack.enter_context(sole_writer(out, stores))
                failures = self._resume(experiments)
            blocked = {(job.experiment, job.spec.label) for job, _ in failures}
            jobs = [
                Job(experiment, spec, seed)
                for experiment in experiments
                for seed in experiment.seeds
                for spec in experiment.specs
                if seed not in experiment.runs[spec.label]
                if (experiment, spec.label) not in blocked
            ]
            failed = {}
            for ticket, outcome in stack.enter_context(closing(self._outcomes(jobs, "runs"))):
                experiment, spec, seed = jobs[ticket]
                if isinstance(outcome, Failure):
                    failed[ticket] = outcome
                else:
                    experiment.add(spec.label, seed, outcome)
        return failures + [(jobs[ticket], failed[ticket]) for ticket in sorted(failed)]

    def _resume(self, experiments: list[Experiment]) -> list[tuple[Job, Failure]]:
        folders = [Holdings(e, e.store) for e in experiments if e.store]
        self._refuse_outdated(folders)
        failures, checks = [], 0
        for part in (slice(1), slice(1, None)):  # the first run mostly shows a change already
            doubts = [
                (Job(folder.experiment, shelf.spec, seed), shelf)
                for folder in folders
                for shelf in folder.shelves
                if not (shelf.outdated or shelf.is_blocked)
                for seed in shelf.to_replay[part]
            ]
            checks += len(doubts)
            for ticket, outcome in self._outcomes([job for job, _ in doubts], "checking runs"):
                job, shelf = doubts[ticket]
                if isinstance(outcome, Failure):
                    shelf.is_blocked = True
                    failures.append((job, outcome))
                else:
                    shelf.judge(job.seed, outcome)
        self._refuse_outdated(folders)
        for folder in folders:
            folder.take_over()
        if reused := sum(experiment.reused for experiment in experiments):
            checked = f", after making {checks:,} again as a check" if checks else ""
            log.info("Reused %s stored run%s%s.", f"{reused:,}", "s" * (reused > 1), checked)
        return failures

    def _refuse_outdated(self, folders: list[Holdings]) -> None:
        for folder in () if self.replace else folders:
            folder.refuse_outdated()

    def _outcomes(self, jobs: list[Job], title: str) -> Generator[Outcome, None, None]:
        """As each job ends."""
        if not jobs:
            return
        stays_here = self.scheduler is None and (1 in (self.n_jobs, len(jobs)) or is_inside_a_run())
        modules = [] if stays_here else users_modules()
        parcels = {id(p): Parcel(p, modules) for job in jobs for p in (job[0].setting, job.spec)}
        tickets = list(enumerate(jobs))
        calls = (
            joblib.delayed(work)(
                ticket, parcels[id(e.setting)], parcels[id(spec)], seed, seed == e.seeds[0]
            )
            for ticket, (e, spec, seed) in (tickets if stays_here else _last_agents_first(tickets))
        )
        options: dict[str, Any] = {"n_jobs": 1, "backend": "sequential"}
        if not stays_here:
            options = {
                "n_jobs": self.n_jobs,
                "initializer": prepare,
                "initargs": (_pipe()[0], context_hash(modules)),
            }
            if not get_active_backend()[0].supports_return_generator:
                options["backend"] = "loky"
        # One run a task, so that each is stored as soon as it ends.
        parallel = joblib.Parallel(
            batch_size=1, pre_dispatch="4*n_jobs", return_as="generator_unordered", **options
        )
        with self.progress_bar() as bar, warnings.catch_warnings():
            # joblib takes torch's import for a leak and restarts the worker, which loses nothing.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            # After Ctrl-C, it remarks on the dropped tasks.
            warnings.filterwarnings("ignore", r"\d+ tasks", module="joblib")
            task = bar.add_task(title, total=len(jobs))
            with closing(parallel(calls)) as outcomes:
                for outcome in outcomes:
                    yield outcome
                    bar.advance(task)

    def progress_bar(self) -> Progress:
        console = Console(stderr=True)
        shown = self.progress and (console.is_terminal or console.is_jupyter)
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        return Progress(*columns, console=console, transient=True, disable=not shown)


def dismiss_workers() -> None:
    """Let them end meanwhile, or the program would wait for that as it exits."""
    if multiprocessing.active_children():
        get_reusable_executor(reuse=True).shutdown(wait=False)


def _last_agents_first(tickets: list[tuple[int, Job]]) -> list[tuple[int, Job]]:
    """Within each seed. Lists mostly end with their heaviest agent, which should start early."""
    groups = groupby(tickets, lambda pair: (pair[1].experiment, pair[1].seed))
    return [pair for _, group in groups for pair in reversed(list(group))]
