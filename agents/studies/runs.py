"""Run planned experiments and gather their results, as every study does."""

from typing import Any, TypedDict

from covbandit_gym import arguments
from covbandit_gym.files import FilePath

from ..running.execution import Execution
from ..running.experiment import Experiment
from ..running.worker import Failure
from .grid import Grid
from .results import Results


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
    """Every study takes these keywords of `compare`, which say how to run."""

    n_jobs: int
    replace: bool
    scheduler: str | None
    progress: bool


def execution_for(study: Any, options: ExecutionOptions) -> Execution:
    valid = [*arguments.keywords(study), *arguments.keywords(Execution)]
    arguments.known_keywords(study.__name__, options, valid)
    return Execution(**options)


def run_experiments(
    experiments: list[Experiment], out: FilePath | None, execution: Execution
) -> Grid:
    """Complete the experiments and return their results, or raise `RunsFailed`."""
    execution.complete(experiments, out)
    grid = Grid(
        [
            (e.point, Results(e.env_record, list(e.agent_records.values()), e.runs, e.reused))
            for e in experiments
        ]
    )
    failures = [
        Failure("".join(f"{k}={v}: " for k, v in e.point.items()) + message, traceback)
        for e in experiments
        for by_seed in e.failures.values()
        for _, (message, traceback) in sorted(by_seed.items())
    ]
    if failures:
        cause = RuntimeError(f"in the run:\n{failures[0].traceback}")
        raise RunsFailed(failures, grid if grid.parameters else grid.points[0][1]) from cause
    return grid
