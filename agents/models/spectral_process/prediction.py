"""These kernels give a fitted spectral process's posterior mean and variance at one point."""

from typing import NamedTuple

import numpy as np

from ...compiler import kernel
from .basis import Basis, evaluate
from .posterior import Posterior

ROWS = 4  # of the roots, taken at once


class SpectralPredictor(NamedTuple):
    """A predictor holds a posterior, laid out for fast evaluation at one point at a time."""

    basis: Basis
    means: np.ndarray  # (terms, arms)
    roots: np.ndarray  # float32: the arms' triangular roots, interleaved and packed by `_packed`
    table: np.ndarray  # scratch, like the next three
    features: np.ndarray
    projections: np.ndarray
    variances: np.ndarray
    offset: float  # a prediction is offset + gain · the standardised one
    gain: float

    @classmethod
    def of(cls, basis: Basis, fit: Posterior, offset: float, gain: float) -> "SpectralPredictor":
        padded = -(-len(basis.factors) // ROWS) * ROWS
        return cls(
            basis=basis,
            means=np.array(fit.means.T, order="C"),
            roots=_packed(fit.roots, padded),
            table=basis.scratch(),
            features=np.zeros(padded, np.float32),
            projections=np.zeros(padded * len(fit.means), np.float32),
            variances=np.zeros(len(fit.means)),
            offset=float(offset),
            gain=float(gain),
        )

    @classmethod
    def empty(cls, dim: int) -> "SpectralPredictor":
        basis, nothing = Basis.of(np.zeros((1, dim), np.int64)), np.zeros(0, np.float32)
        roots = np.zeros((ROWS, 0), np.float32)
        scratch = np.ones(1), nothing, nothing, np.zeros(1)
        return cls(basis, np.zeros((0, 1)), roots, *scratch, 0.0, 0.0)


@kernel
def predict(w: SpectralPredictor, point: np.ndarray, means: np.ndarray) -> None:
    """Fill `means` with each arm's posterior mean at a point of the unit cube."""
    evaluate(w.basis, w.table, point, w.features)
    for arm in range(len(means)):
        mean = 0.0
        for term in range(len(w.means)):
            mean += w.means[term, arm] * w.features[term]
        means[arm] = w.offset + w.gain * mean


@kernel
def find_variances(w: SpectralPredictor) -> None:
    """Fill `variances` with each arm's ‖Rᵀφ‖² at the point last predicted, before the gain.

    All arms are done at once, in long runs that the processor vectorises.
    """
    n_arms, out, start = len(w.variances), w.projections, 0
    out[:] = 0
    for i in range(0, len(w.features), ROWS):
        length = (i + ROWS) * n_arms
        f0, f1, f2, f3 = w.features[i], w.features[i + 1], w.features[i + 2], w.features[i + 3]
        r0, r1 = w.roots[0, start : start + length], w.roots[1, start : start + length]
        r2, r3 = w.roots[2, start : start + length], w.roots[3, start : start + length]
        for j in range(length):
            out[j] += (f0 * r0[j] + f1 * r1[j]) + (f2 * r2[j] + f3 * r3[j])
        start += length
    for arm in range(n_arms):
        variance = 1e-30
        for j in range(len(w.features)):
            variance += out[j * n_arms + arm] ** 2
        w.variances[arm] = variance


def _packed(roots: np.ndarray, size: int) -> np.ndarray:
    """Pack the roots so that row i holds their rows i, i + ROWS, ..., cut after the diagonal."""
    n_arms, terms, _ = roots.shape
    full = np.zeros((size, size, n_arms), np.float32)
    full[:terms, :terms] = roots.transpose(1, 2, 0)
    blocks = [full[i : i + ROWS, : i + ROWS].reshape(ROWS, -1) for i in range(0, size, ROWS)]
    return np.concatenate(blocks, axis=1)
