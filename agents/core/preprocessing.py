"""What stands between an env and a built-in learner: the scaling, and pulls kept for later."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .arrays import with_rows
from .scaling import Scaling, Unscaled
from .task import Task

CHANCE, ARM, REWARD = -3, -2, -1  # the last columns of a `History` that keeps each pull's chance
MAX_KEPT = 2**24  # numbers in a `History`
CONVINCING = 256  # rows that fill the bounds, after which those are taken as true
NOTABLE = 0.05  # a frame's edges must move by this share of its width to be worth starting again


class History:
    """Pulls as they came. A row is the observation, then the arm and the reward."""

    def __init__(self, rows: np.ndarray) -> None:
        self._rows, self.count = rows, len(rows)

    @property
    def rows(self) -> np.ndarray:
        return self._rows[: self.count]

    @property
    def is_full(self) -> bool:
        return self.count * self._rows.shape[1] >= MAX_KEPT

    def add(self, obs: Any, arm: int, reward: float) -> None:
        if self.count == len(self._rows):
            self._rows = with_rows(self._rows, self.count + 1)
        row = self._rows[self.count]
        row[:-2], row[-2], row[-1] = np.ravel(obs), arm, reward
        self.count += 1


class Intake:
    """One agent's.

    Attributes:
        history: every pull, while the learner may yet have to start again from them; else None.
        log: pulls that the learner did not choose. They wait, to be learnt in random order.
    """

    def __init__(self, task: Task, is_raw: bool = False) -> None:
        self.scaling = Unscaled(task) if is_raw else Scaling(task)
        self.log = History(np.zeros((0, task.dim + 2)))
        self.history = None if self.scaling.is_fixed else History(self.log.rows.copy())
        self._keeps_all, self._next_look, self._last_change = False, 2, 0

    def keep_all(self) -> None:
        """For a learner that starts again for reasons of its own."""
        self._keeps_all, self.history = True, History(self.log.rows.copy())

    def remember(self, obs: Any, arm: int, reward: float) -> np.ndarray | None:
        """Add a pull to the history. Returns a frame for the scaling, if the data call for one."""
        scaling, history = self.scaling, self.history
        if history is None or history.is_full or (scaling.is_fixed and not self._keeps_all):
            self.history = None
            return None
        history.add(obs, arm, reward)
        if isinstance(scaling, Unscaled):
            if history.count not in (4, 16, 64):
                scaling.is_fixed = history.count > 64
                return None
            origin = scaling.frame_for(history.rows[:, :-2])
            return None if np.array_equal(origin, scaling.frame) else origin
        if scaling.is_fixed or (count := history.count) < self._next_look:
            return None
        self._next_look = count + 1 + count // 16
        x, bounds = history.rows[:, :-2], scaling.task.bounds
        frame = scaling.frame_for(x)
        if np.array_equal(frame, scaling.frame):
            if count >= CONVINCING and np.array_equal(frame, bounds):
                scaling.is_fixed = bool(((np.ptp(x, axis=0) > 0) | (bounds[0] == bounds[1])).all())
            return None
        width = np.maximum(frame[1] - frame[0], 1e-150)
        moves = np.minimum(abs(frame - scaling.frame).max(axis=0), width) / width
        # Among many axes some always move, so one alone must wait for the data to double.
        if (moves.max() if count >= 2 * self._last_change else moves.mean()) <= NOTABLE:
            return None
        self._last_change = count
        return frame

    def drained_log(self, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, int, float]]:
        """The waiting pulls, shuffled. Each leaves the log only once the caller is done with it."""
        log, task = self.log, self.scaling.task
        if log.count:
            log.rows[:] = rng.permutation(log.rows)
        while log.count:
            row = log.rows[-1]
            yield row[:-2].reshape(task.shape), int(row[-2]), float(row[-1])
            log.count -= 1

    def snapshot(self) -> dict[str, Any]:
        return {
            "frame": self.scaling.frame,
            "is_fixed": self.scaling.is_fixed,
            "history": self.history and self.history.rows.copy(),
            "log": self.log.rows.copy(),
            "next_look": self._next_look,
            "last_change": self._last_change,
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        saved = self.snapshot() | snapshot
        self.scaling.frame, self.scaling.is_fixed = saved["frame"], saved["is_fixed"]
        self.history = None if saved["history"] is None else History(saved["history"])
        self.log = History(saved["log"])
        self._next_look, self._last_change = saved["next_look"], saved["last_change"]
