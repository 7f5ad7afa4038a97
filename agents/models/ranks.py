"""A quantile transform maps covariates in any units to the unit cube.

An axis maps linearly while the data spread over it, and by rank where they crowd into a part.
"""

from typing import NamedTuple

import numpy as np

from ..compiler import in_place, kernel
from ..core.scaling import Scaling

QUANTILES, SAMPLE = 30, 2048
# The largest distance between the data's distribution and the uniform one: ranks begin to count
# at the first, and are all that counts at the second.
CROWDED, PACKED = 0.25, 0.45


class Ranks(NamedTuple):
    """The transform is piecewise linear along each axis, between its knots."""

    knots: np.ndarray  # (dim, 2, knots): values in order, and what they map to
    point: np.ndarray  # (dim,) float32 scratch

    @classmethod
    def linear(cls, frame: np.ndarray) -> "Ranks":
        """Return the linear transform of a `frame`, which is (2, dim): the lows, then the highs."""
        knots = np.stack([frame.T, np.broadcast_to([0.0, 1.0], frame.T.shape)], 1)
        return cls(np.ascontiguousarray(knots), np.zeros(len(knots), np.float32))

    @classmethod
    def fitted(cls, x: np.ndarray, frame: np.ndarray) -> "Ranks":
        """Return a transform of the frame that follows the ranks of x on axes where x crowds."""
        ordered = np.sort(x[:: 1 + len(x) // SAMPLE].T).astype(float)
        n, low, width = ordered.shape[1], frame[:1].T, np.diff(frame.T)
        quantiles = ordered[:, np.linspace(0, n - 1, QUANTILES).round().astype(int)]
        values = np.sort(np.hstack([quantiles, frame.T]))
        linear = ((values - low) / np.where(width > 0, width, 1)).clip(0, 1)
        ranks = np.array(
            [
                np.searchsorted(sample, knots) + np.searchsorted(sample, knots, "right")
                for sample, knots in zip(ordered, values, strict=True)
            ]
        ) / (2 * n)
        distance = abs(ranks - linear).max(axis=1, keepdims=True) - n**-0.5
        share = ((distance - CROWDED) / (PACKED - CROWDED)).clip(0, 1)
        if not share.any():
            return cls.linear(frame)
        knots = np.stack([values, share * ranks + (1 - share) * linear], 1)
        return cls(np.ascontiguousarray(knots), np.zeros(len(knots), np.float32))

    @classmethod
    def for_agent(cls, scaling: Scaling, x: np.ndarray) -> "Ranks":
        """Return the transform for an agent that scales itself, whose kernels have seen `x`."""
        declared = Scaling(scaling.task)
        if scaling.task.levels:
            return cls.linear(np.array([[0.0], [1.0]]))
        origin, is_known = scaling.frame[0], declared.is_fixed or not len(x)
        frame = (declared.frame if is_known else declared.frame_for(x + origin)) - origin
        return cls.fitted(x, frame) if len(x) else cls.linear(frame)

    def transformed(self, x: np.ndarray) -> np.ndarray:
        """Return the rows of x as points of the unit cube."""
        points = np.empty(x.shape, np.float32)
        _transform_rows(self, np.ascontiguousarray(x), points)
        return points


@kernel
def transform(r: Ranks, x: np.ndarray) -> None:
    """Fill `point` with the image of x. A value beyond the knots takes the nearest edge."""
    for axis in range(len(x)):
        below, above = 0, r.knots.shape[2] - 1
        while above - below > 1:
            middle = (below + above) // 2
            is_past = x[axis] >= r.knots[axis, 0, middle]
            below, above = (middle, above) if is_past else (below, middle)
        low, high = r.knots[axis, 0, below], r.knots[axis, 0, above]
        share = min(max((x[axis] - low) / (high - low), 0.0), 1.0) if high > low else 0.0
        r.point[axis] = (1 - share) * r.knots[axis, 1, below] + share * r.knots[axis, 1, above]


@in_place
def _transform_rows(r: Ranks, x: np.ndarray, points: np.ndarray) -> None:
    for row in range(len(x)):
        transform(Ranks(r.knots, points[row]), x[row])
