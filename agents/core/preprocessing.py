"""What stands between an env and an agent's model: the scaling, and pulls kept to learn later."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays import writeable
from .history import NO_DECISION, History, Pending
from .ordering import ReorderBuffer
from .scaling import Scaling, Unscaled
from .task import Task

MAX_KEPT = 2**24  # numbers in a history or a log, counting dim + 2 for each pull
CONVINCING = 256  # rows that fill the bounds, after which those are taken as true
NOTABLE = 0.05  # the share of its width by which a range must move to be worth learning again


class Preprocessing:
    """Preprocessing scales an agent's observations, and keeps the pulls that it may need later.

    An agent learns its history again when the map from observations to its model's inputs changes.
    So the history is kept for as long as that can happen.

    Attributes:
        scaling: the map from observations to points of the unit cube.
        history: every pull in the env's own units, or None once the map is final.
        keeps_all: keeps the history after the scaling is final, for an agent whose grid may change.
        pending: the decisions that await their rewards, from which the history has its order.
        log: pulls that the agent did not choose. They wait, to be learnt in random order.
        buffer: puts late feedback in order, for an agent that asks for it. Otherwise None.
        held: by their decisions' order, the pulls that wait in the buffer.
    """

    def __init__(self, scaling: Scaling) -> None:
        self.scaling, self.task = scaling, scaling.task
        self.history = None if scaling.is_fixed else History.empty(self.task.dim)
        self.keeps_all, self.pending, self.log = False, Pending(), History.empty(self.task.dim)
        self.buffer: ReorderBuffer | None = None
        self.held: dict[int, tuple[np.ndarray, int, float, float]] = {}
        self._next_review, self._last_change = 2, 0

    def keep_all(self) -> None:
        """Keep the history from now on, even if the scaling is final."""
        self.keeps_all, self.history = True, History.empty(self.task.dim)

    def keep(
        self,
        obs: ArrayLike,
        arm: int,
        reward: float,
        order: int = NO_DECISION,
        probability: float = math.nan,
    ) -> np.ndarray | None:
        """Add a pull to the history. Return a new range for the scaling, if the data need one."""
        scaling, history = self.scaling, self.history
        if history is None or _is_full(history) or (scaling.is_fixed and not self.keeps_all):
            self.history = None
            return None
        history = self.history = history.added(np.ravel(obs), arm, reward, order, probability)
        if isinstance(scaling, Unscaled):
            return self._new_origin(history)
        if scaling.is_fixed or history.size < self._next_review:
            return None
        return self._new_range(history.x[: history.size], self.task)

    def defer(self, obs: ArrayLike, arm: int, reward: float) -> bool:
        """Add a pull to the log, and return whether the log is full."""
        self.log = self.log.added(np.ravel(obs), arm, reward, NO_DECISION, math.nan)
        if self.buffer:
            self.buffer.observe([reward])
        return _is_full(self.log)

    def shuffled_log(self, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, int, float]]:
        """Yield the log's pulls in random order. Each leaves it once the caller is done with it."""
        if size := self.log.size:
            log = self.log = self.log.select(rng.permutation(size))
            for row in reversed(range(size)):
                yield log.x[row].reshape(self.task.shape), log.arms.item(row), log.rewards.item(row)
                log.used[0] = row

    def snapshot(self) -> dict[str, Any]:
        return {
            "frame": self.scaling.frame,
            "is_fixed": self.scaling.is_fixed,
            "history": self.history and self.history.snapshot(),
            "log": self.log.snapshot(),
            "pending": self.pending.snapshot(),
            "buffer": self.buffer and self.buffer.snapshot(),
            "held": {order: (x.tolist(), *rest) for order, (x, *rest) in self.held.items()},
            "next_review": self._next_review,
            "last_change": self._last_change,
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Take back a snapshot. What it lacks stays as it is."""
        saved = self.snapshot() | snapshot
        self.scaling.frame, self.scaling.is_fixed = saved["frame"], saved["is_fixed"]
        self.history = saved["history"] and History(**saved["history"])
        self.log, self.pending = History(**saved["log"]), Pending(**saved["pending"])
        self.buffer = saved["buffer"] and ReorderBuffer.restored(saved["buffer"])
        self.held = {order: (np.array(x), a, r, p) for order, (x, a, r, p) in saved["held"].items()}
        self._next_review, self._last_change = saved["next_review"], saved["last_change"]

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        # Arrays that were mapped from a file, as joblib's are, may be read-only.
        vars(self).update({name: writeable(value) for name, value in attributes.items()})

    def _new_origin(self, history: History) -> np.ndarray | None:
        if history.size not in (4, 16, 64):
            self.scaling.is_fixed = history.size > 64
            return None
        origin = self.scaling.frame_for(history.x[: history.size])
        return None if np.array_equal(origin, self.scaling.frame) else origin

    def _new_range(self, x: np.ndarray, task: Task) -> np.ndarray | None:
        scaling, count, bounds = self.scaling, len(x), task.bounds
        self._next_review = count + 1 + count // 16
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


def _is_full(history: History) -> bool:
    return history.size * (history.x.shape[1] + 2) >= MAX_KEPT
