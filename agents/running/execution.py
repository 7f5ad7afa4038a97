"""Run what a list of experiments still lacks, on every core or on a cluster."""

import logging
import multiprocessing
import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import get_active_backend
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from covbandit_gym import arguments
from covbandit_gym.extras import needs_extra
from covbandit_gym.files import FilePath

from ..core.loops.tally import Run
from .experiment import Experiment
from .reuse import StoredExperiment
from .serialisation import LazyPickle, context_hash, users_modules
from .specs import AgentSpec
from .store import Store, sole_writer
from .worker import Failure, is_inside_a_run, prepare, work

log = logging.getLogger(__name__)
# This process alone holds the writing end, so workers see it close however the process dies.
_pipe = cache(partial(multiprocessing.Pipe, duplex=False))


class Job(NamedTuple):
    """A job is one run that is to be made."""

    experiment: Experiment
    spec: AgentSpec
    seed: int


@dataclass(frozen=True)
class Execution:
    """These options, which `compare` explains, say how runs are made. None changes a result."""

    n_jobs: int = -1
    replace: bool = False
    scheduler: str | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if arguments.integer("n_jobs", self.n_jobs, -1024, 1024) == 0:
            raise ValueError("n_jobs must be a number of processes, or -1 for every core; got 0")
        arguments.flag("replace", self.replace)

    def complete(self, experiments: list[Experiment], out: FilePath | None = None) -> None:
        """Make the runs that the experiments lack, and keep them in the folder `out`, if any."""
        stores = {e: Store(Path(out, e.folder)) for e in experiments if out is not None}

        def keep(job: Job, run: Run) -> None:
            store, label = stores.get(job.experiment), job.spec.label
            job.experiment.runs[label][job.seed] = store.add(label, job.seed, run) if store else run

        with ExitStack() as stack:
            if self.scheduler is not None:
                with needs_extra("dask"):
                    from distributed import Client
                stack.enter_context(Client(self.scheduler, timeout=10))
                stack.enter_context(joblib.parallel_config(backend="dask"))
            if out is not None:
                stack.enter_context(sole_writer(out, list(stores.values())))
                self._resume({e: StoredExperiment(e, s, self.replace) for e, s in stores.items()})
            jobs = [
                Job(experiment, spec, seed)
                for experiment in experiments
                for seed in experiment.seeds
                for spec in reversed(experiment.specs)  # a list's slowest agent mostly comes last
                if seed not in experiment.runs[spec.label] and not experiment.failures[spec.label]
            ]
            self._run(jobs, "runs", keep)

    def _resume(self, stored: dict[Experiment, StoredExperiment]) -> None:
        """Give the experiments those of their stored runs that are current."""

        def check(job: Job, run: Run) -> None:
            stored[job.experiment].check_replay(job.spec.label, job.seed, run)

        checks = 0
        for part in (slice(1), slice(1, None)):  # the first run mostly shows a change already
            replays = [
                Job(experiment, spec, seed)
                for experiment in stored
                for spec in experiment.specs
                for seed in stored[experiment].to_replay.get(spec.label, [])[part]
                if not experiment.failures[spec.label]
            ]
            checks += len(replays)
            self._run(replays, "checking runs", check)
        for folder in stored.values():
            folder.adopt()
        if reused := sum(experiment.reused for experiment in stored):
            checked = f", after making {checks:,} again as a check" if checks else ""
            log.info("Reused %s stored run%s%s.", f"{reused:,}", "s" * (reused > 1), checked)

    def _run(self, jobs: list[Job], title: str, receive: Callable[[Job, Run], None]) -> None:
        """Run the jobs. As each ends, `receive` gets its run, or its experiment its failure."""
        if not jobs:
            return
        stays_here = self.scheduler is None and (1 in (self.n_jobs, len(jobs)) or is_inside_a_run())
        modules = [] if stays_here else users_modules()
        pickles = {
            id(p): LazyPickle(p, modules) for job in jobs for p in (job[0].setting, job.spec)
        }
        calls = (
            joblib.delayed(work)(
                index, pickles[id(e.setting)], pickles[id(spec)], seed, seed == e.seeds[0]
            )
            for index, (e, spec, seed) in enumerate(jobs)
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
            with closing(parallel(calls)) as outcomes:
                for index, outcome in bar.track(outcomes, len(jobs), description=title):
                    job = jobs[index]
                    if isinstance(outcome, Failure):
                        job.experiment.failures[job.spec.label][job.seed] = outcome
                    else:
                        receive(job, outcome)

    def progress_bar(self) -> Progress:
        console = Console(stderr=True)
        shown = self.progress and (console.is_terminal or console.is_jupyter)
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        return Progress(*columns, console=console, transient=True, disable=not shown)


def shut_down_workers() -> None:
    """Tell the worker processes to end now, so that the program's exit need not wait for them."""
    if multiprocessing.active_children():
        get_reusable_executor(reuse=True).shutdown(wait=False)
