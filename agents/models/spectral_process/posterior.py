"""Arm a's mean is loading_a · g + h_a, for a shared g; this is the exact Gaussian posterior.

Coefficients are whitened by their prior standard deviations. The arms are independent given g,
so the work is one small factorisation for each arm and one for g.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack


class SufficientStatistics(NamedTuple):
    """These are each arm's sums of φφᵀ, φy and y², for features φ and rewards y."""

    gram: np.ndarray  # (arms, terms, terms)
    moment: np.ndarray  # (arms, terms)
    squares: np.ndarray  # (arms,)


class Posterior(NamedTuple):
    """This holds the coefficients' posterior, and the derivatives of the log evidence."""

    means: np.ndarray  # (arms, terms)
    roots: np.ndarray  # (arms, terms, terms) float32, lower triangular: R·Rᵀ is the covariance
    gradient: np.ndarray  # (arms + 1, terms), of the log evidence in each log variance
    curvature: np.ndarray  # a diagonal bound on the Fisher information in them
    loading_slope: np.ndarray  # (arms,): the log evidence is about slope·λ - curvature·λ²/2
    loading_curvature: np.ndarray
    residuals: np.ndarray  # (arms,): sums of squares
    fitted: np.ndarray  # (arms + 1,): degrees of freedom spent


def posterior(
    sums: SufficientStatistics, variances: np.ndarray, loadings: np.ndarray, noises: np.ndarray
) -> Posterior:
    """Return the posterior for these prior variances, with a row for each h and then one for g."""
    noise = noises[:, None]
    own_sd, shared_sd = np.sqrt(variances[:-1]), np.sqrt(variances[-1])
    identity, loading = np.eye(len(shared_sd)), loadings[:, None]
    scaled = own_sd / np.sqrt(noise)
    own_root = np.array(
        [
            _inverse_root(identity + gram * np.outer(sd, sd))
            for gram, sd in zip(sums.gram, scaled, strict=True)
        ]
    )
    own_covariance = own_root.swapaxes(1, 2) @ own_root  # given g
    alone = np.einsum("aij,aj->ai", own_covariance, own_sd * sums.moment / noise)  # if g = 0
    learnt = identity - own_covariance

    # What each arm's data say about g, once its h is integrated out.
    ratio = shared_sd / own_sd
    coupling = learnt * ratio[:, None, :]
    precisions, evidence = coupling * ratio[:, :, None], alone * ratio
    shared_root = _inverse_root(identity + np.tensordot(loadings**2, precisions, 1))
    shared_covariance = shared_root.T @ shared_root
    shared = shared_covariance @ (loadings @ evidence)

    own = alone - loading * (coupling @ shared)
    means = own_sd * own + loading * shared_sd * shared
    # How uncertainty about g carries into h.
    leak = _times_upper(coupling * loading[..., None], shared_root.T)
    shared_part = (loading * shared_sd)[..., None] * shared_root.T - own_sd[..., None] * leak
    shared_part -= shared_part.mean(axis=0)  # only the contrasts between the arms are kept
    shared_part /= own_sd[..., None]
    covariance = own_covariance + shared_part @ shared_part.swapaxes(1, 2)
    roots = np.array([_root(matrix) for matrix in covariance]) * own_sd[..., None]

    shared_learnt = identity - shared_covariance
    own_fitted = np.einsum("aii->ai", learnt) - _row_squares(leak)
    fitted = np.vstack([own_fitted, shared_learnt.diagonal()])
    predicted = (sums.gram @ means[..., None])[..., 0]
    return Posterior(
        means=means,
        roots=roots.astype(np.float32),
        gradient=(np.vstack([own, shared]) ** 2 - fitted) / 2,
        curvature=np.vstack([_row_squares(learnt), _row_squares(shared_learnt)]) / 2,
        loading_slope=evidence @ shared,
        loading_curvature=np.tensordot(precisions, shared_covariance + np.outer(shared, shared), 2),
        residuals=sums.squares + (means * (predicted - 2 * sums.moment)).sum(axis=1),
        fitted=fitted.sum(axis=1),
    )


def _root(matrix: np.ndarray) -> np.ndarray:
    # LAPACK directly: at these sizes the wrappers' checks cost as much as the work.
    upper, failed = lapack.dpotrf(matrix.T)
    if failed:
        raise np.linalg.LinAlgError("not positive definite")
    return np.asarray(upper.T)


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """Return the W for which Wᵀ·W is the inverse of the matrix."""
    return np.asarray(lapack.dtrtri(_root(matrix).T, overwrite_c=True)[0].T)


def _times_upper(matrices: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return `matrices @ upper` in half the usual time. It may overwrite `matrices`."""
    rows = matrices.reshape(-1, len(upper))
    product = blas.dtrmm(1.0, upper, rows.T, trans_a=True, overwrite_b=True)
    return np.asarray(product.T.reshape(matrices.shape))


def _row_squares(matrices: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("...ij,...ij->...i", matrices, matrices))
