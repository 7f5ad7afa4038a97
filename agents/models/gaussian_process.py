"""A Gaussian process for each arm is approximated by ridge regression on Nyström features."""

import math
from typing import Any

import numpy as np
from scipy.linalg.lapack import dsytrd, dtrtri
from scipy.spatial.distance import cdist

from ..compiler import compiled, kernel
from .ridge import Sums
from .vectors import add_scaled


@kernel
def matern(r: Any) -> Any:
    """Return the Matérn 3/2 kernel at a distance of r length scales, for a number or an array."""
    return (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)


@kernel
def features_at(
    points: np.ndarray, whitener: np.ndarray, length_scale: float, x: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with x's covariances with the inducing points, whitened."""
    out[:] = 0
    for i, point in enumerate(points):
        square = 0.0
        for axis in range(len(x)):
            square += (point[axis] - x[axis]) ** 2
        covariance = matern(math.sqrt(square) / length_scale)
        add_scaled(out[i:], covariance, whitener[i, i:])


def whitener_of(points: np.ndarray, length_scale: float) -> np.ndarray:
    """Return the upper triangular W for which W·Wᵀ inverts the points' kernel matrix."""
    covariance = matern(cdist(points, points) / length_scale) + 1e-8 * np.eye(len(points))
    return np.ascontiguousarray(dtrtri(np.linalg.cholesky(covariance).T)[0])


def sums_of(
    rows: tuple[np.ndarray, np.ndarray, np.ndarray],
    n_arms: int,
    points: np.ndarray,
    length_scale: float,
) -> Sums:
    """Return each arm's sufficient statistics, from `rows` of covariates, arms and rewards."""
    whitener = whitener_of(points, length_scale)
    return Sums.of(lambda x: matern(cdist(x, points) / length_scale) @ whitener, *rows, n_arms)


@compiled
def _add_evidence(
    diagonal: np.ndarray,
    off_diagonal: np.ndarray,
    noises: np.ndarray,
    explained: np.ndarray,
    log_determinants: np.ndarray,
) -> None:
    """Add mᵀ(G + λ)⁻¹m and ln |1 + G/λ|, from the tridiagonal form of [[0, mᵀ], [m, G]]."""
    for index, noise in enumerate(noises):
        carried = 0.0
        for i in range(len(off_diagonal), 0, -1):
            pivot = noise + max(diagonal[i] - carried, 0.0)
            log_determinants[index] += math.log(pivot / noise)
            carried = off_diagonal[i - 1] ** 2 / pivot
        explained[index] += carried


def likeliest_noise(sums: Sums, y: np.ndarray, noises: np.ndarray) -> tuple[float, float, float]:
    """Choose the relative noise among `noises` that has the highest marginal likelihood.

    Returns -2 ln(likelihood) up to a constant, that noise, and the noise's standard deviation.
    """
    bordered = np.pad(sums.grams, [(0, 0), (1, 0), (1, 0)])
    bordered[:, 0, 1:] = sums.moments
    explained, log_determinants = np.zeros((2, len(noises)))
    for matrix in bordered:  # its tridiagonal form serves every noise, at a fifth of eigh's cost
        diagonal, off_diagonal = dsytrd(matrix.T, lower=True)[1:3]
        _add_evidence(diagonal, off_diagonal, noises, explained, log_determinants)
    # One more pull of unit variance keeps the first fits from being sure of anything.
    variances = (1 + y @ y - explained) / (len(y) + 1)
    losses = len(y) * np.log(variances) + log_determinants
    best = losses.round(6).argmin()
    return round(losses[best], 6), float(noises[best]), math.sqrt(variances[best])
