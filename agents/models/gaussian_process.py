"""A Gaussian process for each arm is approximated by ridge regression on Nyström features."""

import math
from typing import Any

import numpy as np
from scipy.linalg.lapack import dsytrd, dtrtri
from scipy.spatial.distance import cdist, pdist

from ..compiler import compiled, kernel
from .ridge import Ridges, Sums
from .training import TrainingSet
from .vectors import add_scaled

NOISES = 2.0 ** np.arange(-10, 6)  # the noise's variance over the process's, to choose from
STEP, JUDGED_ROWS = 1.6, 2048  # of the search for a length scale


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


def fitted_process(
    data: TrainingSet,
    n_arms: int,
    most_points: int,
    length_scale: float,
    is_scale_fixed: bool,
    noise: float | None,
    rng: np.random.Generator,
) -> tuple[Ridges, np.ndarray, float, float]:
    """Draw inducing points, and choose the length scale and the noise by marginal likelihood.

    The length scale moves at most one step from the one given. A noise that is given stays.
    Return the regressions, the points, the length scale and the noise's standard deviation.
    """
    rows = rng.permutation(len(data.x))[:JUDGED_ROWS]
    sample = TrainingSet(*(part[rows] for part in data))
    points = rng.permutation(np.unique(sample.x, axis=0))[:most_points].astype(float)
    noises = NOISES if noise is None else np.array([noise])
    scales = np.array([length_scale])
    if not is_scale_fixed and len(points) > 1:
        usual = np.median(pdist(points))
        scales = np.clip(length_scale * STEP ** np.array([0, -1, 1]), usual / 64, 4 * usual)
    judged = {scale: _sums_of(sample, n_arms, points, scale) for scale in scales.tolist()}
    fits = {scale: _likeliest_noise(sums, sample.y, noises) for scale, sums in judged.items()}
    scale = min(fits, key=lambda scale: fits[scale][0])
    sums = judged[scale] if len(rows) == len(data.x) else _sums_of(data, n_arms, points, scale)
    _, ridge, deviation = fits[scale]
    return sums.solved(ridge), points, scale, deviation


def _sums_of(data: TrainingSet, n_arms: int, points: np.ndarray, length_scale: float) -> Sums:
    """Return each arm's sufficient statistics."""
    whitener = whitener_of(points, length_scale)
    return Sums.of(lambda x: matern(cdist(x, points) / length_scale) @ whitener, *data, n_arms)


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


def _likeliest_noise(sums: Sums, y: np.ndarray, noises: np.ndarray) -> tuple[float, float, float]:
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
