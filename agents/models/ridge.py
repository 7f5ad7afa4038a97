"""Ridge regressions on (1, x), which learn one row at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..compiler import kernel

CHUNK = 2048  # rows whose features are held at once


class Ridges(NamedTuple):
    """The kernels take any state with these fields."""

    inverse: np.ndarray  # (models, size, size), of the regularised Gram matrix A
    weights: np.ndarray  # (models, size); the intercept comes first
    leverage: np.ndarray  # (size,) scratch

    @classmethod
    def untrained(cls, models: int, size: int, ridge: float) -> "Ridges":
        inverse = np.tile(np.eye(size) / ridge, (models, 1, 1))
        return cls(inverse, np.zeros((models, size)), np.zeros(size))


class Sums(NamedTuple):
    """All that each arm's regression needs of the pulls."""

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
        size = self.moments.shape[1]
        inverse = np.linalg.inv(self.grams + ridge * np.eye(size))
        inverse = np.ascontiguousarray(inverse + inverse.swapaxes(1, 2)) / 2
        return Ridges(inverse, np.einsum("aij,aj->ai", inverse, self.moments), np.zeros(size))


@kernel
def linear(weights: np.ndarray, x: np.ndarray) -> float:
    value = weights[0]
    for axis in range(len(x)):
        value += weights[axis + 1] * x[axis]
    return value


@kernel
def variance(s: Any, x: np.ndarray, model: int) -> float:
    """φᵀA⁻¹φ for φ = (1, x); leaves A⁻¹φ in `leverage`."""
    for j in range(len(s.leverage)):
        s.leverage[j] = s.inverse[model, 0, j]
    for axis in range(len(x)):
        row, coordinate = s.inverse[model, axis + 1], x[axis]
        if coordinate:
            for j in range(len(row)):
                s.leverage[j] += coordinate * row[j]
    return max(linear(s.leverage, x), 0.0)


@kernel
def regress(s: Any, x: np.ndarray, model: int, y: float) -> float:
    """Recursive least squares. Returns how much the penalised squared error grows."""
    error, damping = y - linear(s.weights[model], x), 1 / (1 + variance(s, x, model))
    for i in range(len(s.leverage)):
        row, gain = s.inverse[model, i], damping * s.leverage[i]
        s.weights[model, i] += gain * error
        for j in range(len(row)):
            row[j] -= gain * s.leverage[j]
    return damping * error * error
