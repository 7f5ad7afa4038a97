"""The exact Gaussian posterior of f_a = loading_a · g + h_a, for a shared g and an h for each arm.

Coefficients are whitened by their prior standard deviations. The arms are independent given g,
so the work is one small factorisation for each arm and one for g.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack


class SufficientStatistics(NamedTuple):
    """Each arm's sufficient statistics."""

    gram: np.ndarray  # (arms, terms, terms)
    moment: np.ndarray  # (arms, terms)
    squares: np.ndarray  # (arms,)


class Posterior(NamedTuple):
    means: np.ndarray  # (arms, terms)
    roots: np.ndarray  # (arms, terms, terms) float32, lower triangular: R·Rᵀ is the covariance
    gradient: np.ndarray  # (arms + 1, terms), of the log evidence in each log variance
    curvature: np.ndarray  # a diagonal bound on the Fisher information in them
    loading_slope: np.ndarray  # (arms,): the log evidence is about pull·λ - weight·λ²/2
    loading_curvature: np.ndarray
    residuals: np.ndarray  # (arms,): sums of squares
    fitted: np.ndarray  # (arms + 1,): degrees of freedom spent


def posterior(
    sums: SufficientStatistics, variances: np.ndarray, loadings: np.ndarray, noises: np.ndarray
) -> Posterior:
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
    own_covariance = _transposed(own_root) @ own_root  # given g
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
    # How doubt about g carries into h.
    leak = _times_upper(coupling * loading[..., None], shared_root.T)
    shared_part = (loading * shared_sd)[..., None] * shared_root.T - own_sd[..., None] * leak
    shared_part -= shared_part.mean(axis=0)  # what moves all arms alike cannot change the choice
    shared_part /= own_sd[..., None]
    covariance = own_covariance + shared_part @ _transposed(shared_part)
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
    """W with Wᵀ·W = matrix⁻¹."""
    return np.asarray(lapack.dtrtri(_root(matrix).T, overwrite_c=True)[0].T)


def _times_upper(matrices: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """`matrices @ upper` for a triangular one, in half the time. It may overwrite `matrices`."""
    rows = matrices.reshape(-1, len(upper))
    product = blas.dtrmm(1.0, upper, rows.T, trans_a=True, overwrite_b=True)
    return np.asarray(product.T.reshape(matrices.shape))


def _transposed(matrices: np.ndarray) -> np.ndarray:
    return matrices.transpose(0, 2, 1)


def _row_squares(matrices: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("...ij,...ij->...i", matrices, matrices))
