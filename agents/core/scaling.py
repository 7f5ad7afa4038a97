"""Scaling maps observations to points of the unit cube."""

from typing import Any

import numpy as np

from .task import Task

FILLED = 0.5  # data that span less of an axis's bounds are taken as its range instead
TOLERANCE = 5  # how much less will do in a unit cube, which someone has scaled to on purpose
TAILS = 0.02  # beyond these quantiles, values may be outliers
SAMPLE = 1024  # rows that quantiles are taken on


class Scaling:
    """A scaling maps each axis's range to [0, 1]. A value beyond it counts as the nearest edge.

    Attributes:
        frame: the ranges, (2, dim). They start as the space's bounds, which may be far too loose.
        is_fixed: the frame is known to be right.
    """

    _map: tuple[np.ndarray, np.ndarray | None]  # the frame, and its widths unless it is the cube

    def __init__(self, task: Task) -> None:
        self.task, self.is_fixed = task, bool(task.levels or task.has_true_bounds)
        self.frame = task.bounds + np.array([[-0.5], [0.5]]) if task.levels else task.bounds

    @property
    def frame(self) -> np.ndarray:
        return self._map[0]

    @frame.setter
    def frame(self, frame: np.ndarray) -> None:
        if self.task.is_unit_cube and (frame is self.task.bounds or (frame == [[0], [1]]).all()):
            self._map = frame, None
        else:
            self._map = frame, np.where(frame[1] > frame[0], frame[1] - frame[0], 1)

    @property
    def is_identity(self) -> bool:
        return self._map[1] is None

    def unit_cube(self, batch: np.ndarray) -> np.ndarray:
        """Check a batch of observations, and return them as float32 points."""
        return self.scaled(self.task.rows(batch))

    def point(self, obs: Any) -> np.ndarray:
        task = self.task
        if task.levels and isinstance(obs, int | np.integer) and task.low <= obs <= task.high:
            return np.array([(int(obs) - task.low + 0.5) / task.levels], np.float32)
        return self.scaled(task.row(obs))

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Return one checked row, or many, as float32 points."""
        frame, width = self._map
        if width is not None:
            x = (np.minimum(np.maximum(x, frame[0]), frame[1]) - frame[0]) / width
        return np.ascontiguousarray(x, np.float32)

    def frame_for(self, x: np.ndarray) -> np.ndarray:
        """Return each axis's bounds if these rows fill them, else their range without outliers."""
        whole, bounds = np.array([x.min(0), x.max(0)], float), self.task.bounds
        ordered = np.sort(x[:: 1 + len(x) // SAMPLE], 0)
        tail = int(np.ceil(TAILS * len(ordered))) if len(x) >= 8 else 0
        low, high = ordered[[tail, -1 - tail]].astype(float)
        usual = whole.clip(low - (high - low) / 4, high + (high - low) / 4)
        usual = np.where(high > low, usual, whole)  # a rare flag is not an outlier
        # A few rows span little even of tight bounds. Once left, bounds must be well filled.
        least = min(FILLED, (1e-4 / len(x)) ** (1 / max(len(x) - 1, 1))) * (bounds[1] - bounds[0])
        least = least * np.where((self.frame == bounds).all(axis=0), 1, 1.2)
        span = usual[1] - usual[0]
        # Far rows within the bounds are a rare region, unless they dwarf the rest.
        fills = np.minimum(whole[1] - whole[0], TOLERANCE * span) >= least
        fills |= self.task.is_unit_cube & (TOLERANCE * span >= least)
        return np.where((span == 0) | fills, bounds, usual)


class Unscaled(Scaling):
    """This scaling only subtracts an origin, `frame[0]`, for agents that scale for themselves.

    It is 0, unless the first rows lie too far from it for float32 to keep their detail.
    """

    def __init__(self, task: Task) -> None:
        self.task, self.is_fixed = task, task.is_unit_cube
        self.frame = np.zeros((2, task.dim))

    @property
    def is_identity(self) -> bool:
        return self.task.is_unit_cube

    def scaled(self, x: np.ndarray) -> np.ndarray:
        if not self.is_identity:
            x = np.minimum(np.maximum(x - self.frame[0], -1e38), 1e38)
        return np.ascontiguousarray(x, np.float32)

    def frame_for(self, x: np.ndarray) -> np.ndarray:
        middle, origin = np.median(x, axis=0), self.frame[0]
        spread = np.median(abs(x - middle), axis=0)
        is_coarse = (spread > 0) & (abs(middle - origin) > 2**10 * spread)
        return np.tile(np.where(is_coarse, middle, origin), (2, 1))
