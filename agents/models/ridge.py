"""These ridge regressions on (1, x) learn one row at a time, or many at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..compiler import kernel
from .vectors import add_scaled

CHUNK = 2048  # rows whose features are held at once


class Ridges(NamedTuple):
    """This holds several ridge regressions. The kernels take any state with these fields."""

    inverse: np.ndarray  # (models, size, size), of the regularised Gram matrix A
    weights: np.ndarray  # (models, size); the intercept comes first
    leverage: np.ndarray  # (size,) scratch

    @classmethod
    def untrained(cls, models: int, size: int, ridge: float) -> "Ridges":
        inverse = np.tile(np.eye(size) / ridge, (models, 1, 1))
        return cls(inverse, np.zeros((models, size)), np.zeros(size))


class Sums(NamedTuple):
    """These are the sufficient statistics of each arm's regression."""

    grams: np.ndarray  # (arms, size, size): Σ φφᵀ
    moments: np.ndarray  # (arms, size): Σ φy

    @classmethod
    def of(
        cls,
        features: Callable[[np.ndarray], np.ndarray],
        x: np.ndarray,
        arms: np.ndarray,
        y: np.ndarray,
        n_arms: int,
    ) -> "Sums":
        """Return the statistics for regressing y on (1, features(x)), for each arm."""
        size = features(x[:1]).shape[1] + 1
        sums = cls(np.zeros((n_arms, size, size)), np.zeros((n_arms, size)))
        for rows in np.array_split(np.argsort(arms, kind="stable"), len(x) // CHUNK + 1):
            phi = np.column_stack([np.ones(len(rows)), features(x[rows])])
            for arm in np.unique(arms[rows]):
                own = slice(*np.searchsorted(arms[rows], [arm, arm + 1]))
                sums.grams[arm] += phi[own].T @ phi[own]
                sums.moments[arm] += y[rows[own]] @ phi[own]
        return sums

    def solved(self, ridge: float) -> Ridges:
        """Return the regressions that these statistics give under this ridge penalty."""
        size = self.moments.shape[1]
        inverse = np.linalg.inv(self.grams + ridge * np.eye(size))
        inverse = np.ascontiguousarray(inverse + inverse.swapaxes(1, 2)) / 2
        return Ridges(inverse, np.einsum("aij,aj->ai", inverse, self.moments), np.zeros(size))


@kernel
def linear(weights: np.ndarray, x: np.ndarray) -> float:
    """Return the dot product of the weights with (1, x)."""
    value = weights[0]
    for axis in range(len(x)):
        value += weights[axis + 1] * x[axis]
    return value


@kernel
def variance(s: Any, x: np.ndarray, model: int) -> float:
    """Return φᵀA⁻¹φ for φ = (1, x), and leave A⁻¹φ in `leverage`."""
    for j in range(len(s.leverage)):
        s.leverage[j] = s.inverse[model, 0, j]
    for axis in range(len(x)):
        if x[axis]:
            add_scaled(s.leverage, np.float64(x[axis]), s.inverse[model, axis + 1])
    return max(linear(s.leverage, x), 0.0)


@kernel
def regress(s: Any, x: np.ndarray, model: int, y: float) -> float:
    """Learn a row by recursive least squares; return the growth in penalised squared error."""
    error, damping = y - linear(s.weights[model], x), 1 / (1 + variance(s, x, model))
    for i in range(len(s.leverage)):
        gain = damping * s.leverage[i]
        s.weights[model, i] += gain * error
        add_scaled(s.inverse[model, i], -gain, s.leverage)
    return damping * error * error
