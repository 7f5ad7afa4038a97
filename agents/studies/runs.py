"""Run planned experiments and gather their results, as every study does."""

from typing import Any, TypedDict

from covbandit_gym import arguments
from covbandit_gym.files import FilePath

from ..running.execution import Execution
from ..running.experiment import Experiment
from ..running.worker import Failure
from .grid import Grid
from .results import Results

Point = dict[str, Any]  # what sets an experiment apart from the study's others


class RunsFailed(RuntimeError):
    """Some runs of a study raised an exception; the others finished.

    Attributes:
        results: every run that finished. From `suite`, `sweep` and `rates` it is a `Grid`.
        failures: each message and traceback.
    """

    def __init__(self, failures: list[Failure], results: Results | Grid) -> None:
        super().__init__(failures, results)
        self.failures, self.results = failures, results

    def __str__(self) -> str:
        more = f" (and {len(self.failures) - 1} more failed runs)" if self.failures[1:] else ""
        return f"{self.failures[0].message}{more}. The other runs are kept"


class ExecutionOptions(TypedDict, total=False):
    """The keywords of `compare` that say how to run, which every study takes."""

    n_jobs: int
    replace: bool
    scheduler: str | None
    progress: bool


def execution_for(study: Any, options: ExecutionOptions) -> Execution:
    valid = [*arguments.keywords(study), *arguments.keywords(Execution)]
    arguments.known_keywords(study.__name__, options, valid)
    return Execution(**options)


def run_experiments(
    plan: list[tuple[Point, Experiment]], out: FilePath | None, execution: Execution
) -> list[Results]:
    points = {experiment: point for point, experiment in plan}
    failed = execution.complete(list(points), out)
    results = [
        Results(e.env_record, list(e.agent_records.values()), e.runs, e.reused) for e in points
    ]
    if not failed:
        return results
    failures = []
    for job, failure in failed:
        prefix = "".join(f"{name}={value}: " for name, value in points[job.experiment].items())
        failures.append(failure._replace(message=prefix + failure.message))
    finished = (
        Grid(list(zip(points.values(), results, strict=True)))
        if any(points.values())
        else results[0]
    )
    cause = RuntimeError(f"in the run:\n{failures[0].traceback}")
    raise RunsFailed(failures, finished) from cause
