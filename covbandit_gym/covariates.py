"""These distributions draw the covariates of given rounds."""

from collections.abc import Callable, Sized
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arguments import one_of, refusal, result_of, takes
from .jit import compiled, sized
from .stream.chunks import CHUNK, chunks_of, generator_of
from .stream.draws import CHOICE_SLOT, Rounds, coordinate_slot, locate, uniform

Sampler = Callable[..., np.ndarray]
TILT = 6.0  # under a shift, a coordinate's density at its two ends is this and 1/this


@dataclass
class Covariates:
    """Covariates are uniform on the unit cube; subclasses draw otherwise."""

    dim: int
    grain = 1  # drawing fewer consecutive rounds than this saves no time
    time_varying = False

    def draw(self, rounds: Rounds) -> np.ndarray:
        points = np.empty((len(rounds.key), self.dim), np.float32)
        _scatter(sized(self.dim), rounds.key, points.ravel())
        return points


class Clusters(Covariates):
    """Covariates come from a mixture of boxes, each with a triangular density along every axis.

    A uniform component keeps the density above a constant, as the theory asks.
    """

    def __init__(self, centres: np.ndarray, radius: float, shares: np.ndarray) -> None:
        super().__init__(centres.shape[1])
        self.low, self.high = np.maximum(centres - radius, 0), np.minimum(centres + radius, 1)
        self.peak = centres  # (clusters, dim)
        self.shares = shares  # what they leave of 1 is uniform

    def draw(self, rounds: Rounds) -> np.ndarray:
        points = super().draw(rounds)
        cluster = pick(rounds.key, np.cumsum(self.shares))
        _move_into_clusters(points, cluster, self.low, self.peak, self.high)
        return points


@dataclass
class Levels(Covariates):
    """Covariates are the integers 0, 1, ... with given probabilities."""

    thresholds: np.ndarray  # cumulative probabilities, without the final 1

    def draw(self, rounds: Rounds) -> np.ndarray:
        return pick(rounds.key, self.thresholds)


@dataclass
class Sampled(Covariates):
    """Covariates come from a user's `sampler(rng, n)`, or `sampler(rng, n, t)` given the rounds."""

    sampler: Sampler
    horizon: int
    grain = CHUNK

    def __post_init__(self) -> None:
        if not callable(self.sampler):
            raise TypeError(refusal("sampler", "a function of (rng, n)", self.sampler))
        with suppress(ValueError):  # a built-in function may have no signature
            self.time_varying = takes(self.sampler, 2, "t")
        self.draw(locate(np.zeros(1, np.uint64), np.zeros(1, np.int64), 1, self.horizon))

    def draw(self, rounds: Rounds) -> np.ndarray:
        points = np.empty((len(rounds.t), self.dim), np.float32)
        for rows, chunk, indices in chunks_of(rounds, self.horizon):
            points[rows] = self._sample(chunk)[indices]
        return points

    def _sample(self, chunk: Rounds) -> np.ndarray:
        inputs = (generator_of(chunk), CHUNK, chunk.t)[: 2 + self.time_varying]
        points = result_of("sampler", self.sampler, *inputs)
        if points.shape != (self.grain, self.dim):
            raise ValueError(
                f"sampler(rng, n) must return shape (n, dim) = {(self.grain, self.dim)}, "
                f"got {points.shape}"
            )
        if points.min() < 0 or points.max() > 1:
            raise ValueError(
                f"sampler must return points in [0, 1], got values from {points.min():g} "
                f"to {points.max():g}"
            )
        return points


@dataclass
class Shifting(Covariates):
    """The base covariates are crowded towards 0 on each axis at first and towards 1 in the end."""

    base: Covariates
    shift: str
    horizon: int
    time_varying = True

    def __post_init__(self) -> None:
        one_of("shift", self.shift, ("gradual", "abrupt"))
        self.grain = self.base.grain

    def draw(self, rounds: Rounds) -> np.ndarray:
        progress = (2 * rounds.t + 1) / self.horizon - 1
        if self.shift == "abrupt":
            progress = np.where(progress < 0, -1.0, 1.0)
        return _tilt(self.base.draw(rounds), progress)


def named_covariates(name: str, dim: int, rng: Any) -> Covariates:
    one_of("covariates", name, ("uniform", "centred", "skewed", "clustered"))
    if name == "uniform":
        return Covariates(dim)
    if name == "clustered":
        return Clusters(rng.uniform(0.15, 0.85, (3, dim)), 0.2, np.array([0.4, 0.25, 0.15]))
    peak = np.full((1, dim), 0.5 if name == "centred" else 0.0)
    return Clusters(peak, 1.0, np.array([0.8]))


@compiled
def pick(keys: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Count, for each round, how many of the ascending thresholds its draw exceeds."""
    chosen = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        chosen[row] = np.searchsorted(thresholds, uniform(keys[row], CHOICE_SLOT))
    return chosen


@compiled
def _scatter(axes: Sized, keys: np.ndarray, points: np.ndarray) -> None:
    dim = len(axes)
    for row in range(len(keys)):
        for axis in range(dim):
            points[np.uint64(row * dim + axis)] = uniform(keys[row], coordinate_slot(axis))


@compiled
def _tilt(points: np.ndarray, progress: np.ndarray) -> np.ndarray:
    """Multiply each coordinate's odds by TILT^progress."""
    for row in range(len(points)):
        factor = TILT ** progress[row]
        for axis in range(points.shape[1]):
            u = np.float64(points[row, axis])
            points[row, axis] = factor * u / (factor * u + 1 - u)
    return points


@compiled
def _move_into_clusters(
    points: np.ndarray, cluster: np.ndarray, low: np.ndarray, peak: np.ndarray, high: np.ndarray
) -> None:
    """Apply the inverse distribution function of each point's triangular density."""
    for row, c in enumerate(cluster):
        if c == len(peak):
            continue
        for axis in range(points.shape[1]):
            u, width = np.float64(points[row, axis]), high[c, axis] - low[c, axis]
            rise = peak[c, axis] - low[c, axis]
            if u * width < rise:
                points[row, axis] = low[c, axis] + np.sqrt(u * width * rise)
            else:
                fall = high[c, axis] - peak[c, axis]
                points[row, axis] = max(high[c, axis] - np.sqrt((1 - u) * width * fall), 0.0)
