"""A tally keeps what a comparison needs of a run, in a size that the horizon does not affect."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.binning import bin_of

from ...compiler import in_place
from ..scaling import Scaling
from ..task import Task


class Run(NamedTuple):
    """A run is what is kept of one agent's play on one seed."""

    curve: np.ndarray  # cumulative regret at `checkpoints(horizon)`
    wrong: int  # pulls with positive regret
    seconds: float
    where: np.ndarray  # regret on a grid over the first one or two coordinates
    cells: list[Any] | None  # the agent's final partition
    versions: dict[str, str] | None = None  # of the libraries that were loaded
    rounds: Any = None  # if they were recorded: their columns, or `StoredRounds`


@lru_cache(maxsize=32)
def checkpoints(horizon: int) -> np.ndarray:
    """Return the rounds at which regret is recorded, dense on linear and logarithmic axes."""
    rounds = np.r_[np.geomspace(1, horizon, 41).round(), np.arange(1, 101) * horizon // 100]
    return np.unique(rounds.clip(1, horizon)).astype(np.int64)


class Tally:
    """A tally sums a run's regret, by round and by covariate. Either loop feeds it."""

    def __init__(self, task: Task, horizon: int) -> None:
        self._scaling, self._checkpoints = Scaling(task), checkpoints(horizon)
        self._curve = np.zeros(len(self._checkpoints))
        self._where = np.zeros((64,) if task.dim == 1 else (16, 16))
        self._t, self._total, self._wrong = 0, 0.0, 0
        self._steps: list[tuple[Any, Any]] = []

    def add(self, obs: np.ndarray, means: np.ndarray, best: np.ndarray, arms: np.ndarray) -> None:
        if not (self._t or self._scaling.is_fixed):
            self._scaling.frame = self._scaling.frame_for(self._scaling.task.rows(obs))
        x, grid = self._scaling.unit_cube(obs), (len(self._where), self._where.reshape(-1))
        coming = slice(self._checkpoints.searchsorted(self._t + 1), None)
        curve = self._checkpoints[coming], self._curve[coming]
        self._total, wrong = _count(x, means, best, arms, self._t, self._total, *curve, *grid)
        self._t += len(arms)
        self._wrong += wrong

    def add_step(self, obs: Any, info: dict[str, Any]) -> None:
        if "regret" not in info:
            raise ValueError('compare needs the env to report info["regret"] at each step')
        self._steps.append((obs, info["regret"]))
        if len(self._steps) == 4096 or self._t + len(self._steps) == self._checkpoints[-1]:
            seen, regrets = zip(*self._steps, strict=True)
            best = np.zeros(len(seen), np.int64)  # as if arm 0 led the pulled one by the regret
            means = np.column_stack([arguments.numbers("regret", regrets), 0.0 * best])
            self.add(np.array(seen), means, best, best + 1)
            self._steps = []

    def finish(self, seconds: float, cells: list[Any] | None) -> Run:
        return Run(self._curve, int(self._wrong), seconds, self._where.round(4), cells)


@in_place
def _count(
    x: np.ndarray,
    means: np.ndarray,
    best: np.ndarray,
    arms: np.ndarray,
    t: int,
    total: float,
    checkpoints: np.ndarray,
    curve: np.ndarray,
    bins: int,
    where: np.ndarray,
) -> tuple[float, int]:
    """Sum the regrets in order, so that the total equals a hand-written loop's to the last bit."""
    point = wrong = start = 0
    while start < len(arms):
        end = min(checkpoints[point] - t, len(arms))
        for row in range(np.uint64(start), np.uint64(end)):
            regret = means[row, np.uint64(best[row])] - means[row, np.uint64(arms[row])]
            total += regret
            wrong += regret > 0
            cell = bin_of(x[row, 0], bins)
            if x.shape[1] > 1:
                cell = cell * bins + bin_of(x[row, 1], bins)
            where[np.uint64(cell)] += regret
        curve[point] = total  # the next block corrects this, if the checkpoint lies in it
        point, start = point + 1, end
    return total, wrong
