"""From planned experiments to their results: the step that every study shares."""

from dataclasses import fields
from typing import Any

from covbandit_gym import arguments

from ..running.execution import Execution
from ..running.experiment import Experiment
from ..running.worker import Failure
from .grid import Grid
from .results import Results

Point = dict[str, Any]  # what sets an experiment apart from the study's others


class RunsFailed(RuntimeError):
    """Some runs raised.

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


def execution_for(study: Any, options: dict[str, Any]) -> Execution:
    valid = [*arguments.keywords(study), *(field.name for field in fields(Execution))]
    arguments.known_keywords(study.__name__, options, valid)
    return Execution(**options)


def conduct(plan: list[tuple[Point, Experiment]], out: Any, execution: Execution) -> list[Results]:
    points = {experiment: point for point, experiment in plan}
    failed = execution.complete(list(points), out)
    results = [
        Results(e.env_record, list(e.agent_records.values()), e.runs, e.reused) for e in points
    ]
    if not failed:
        return results
    failures = []
    for job, failure in failed:
        place = "".join(f"{name}={value}: " for name, value in points[job.experiment].items())
        failures.append(failure._replace(message=place + failure.message))
    finished = (
        Grid(list(zip(points.values(), results, strict=True)))
        if any(points.values())
        else results[0]
    )
    cause = RuntimeError(f"in the run:\n{failures[0].traceback}")
    raise RunsFailed(failures, finished) from cause
