"""Takagi sums are functions of one variable with an exact Hölder exponent.

A sum is Σ_j weight_j · triangle(frequency_j · u + phase_j). It is held as an array of three rows:
the weights, the frequencies and the phases.
"""

import numpy as np

from ..jit import kernel, long_kernel

RATIO = 3.3  # between frequencies; not a whole number, so no step size hides the finer terms
TERMS = 13  # the last one is about as fine as a float32 covariate


def takagi(exponent: float, height: float, frequency: float, phases: np.ndarray) -> np.ndarray:
    """Return a Takagi sum that stays within ±height. Exponent 1 needs only one term."""
    frequencies = frequency * RATIO ** np.arange(1 if exponent == 1 else TERMS)
    weights = frequencies**-exponent
    return np.stack([height * weights / weights.sum(), frequencies, phases[: len(weights)]])


def modulus(terms: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Bound how much a Takagi sum changes when u moves by at most `step`."""
    return np.minimum(2, 4 * step[:, None] * terms[1]) @ terms[0]


@kernel
def triangle(u: float) -> float:
    """Evaluate the triangle wave of period 1 between -1 and 1."""
    return 1 - 4 * abs(u - np.floor(u) - 0.5)


@long_kernel
def add_takagi(total: np.ndarray, u: np.ndarray, n: int, terms: np.ndarray) -> None:
    """Add the Takagi sum at `u` to `total`, for the first n entries."""
    for j in range(terms.shape[1]):
        weight, frequency, phase = terms[0, j], terms[1, j], terms[2, j]
        for row in range(n):
            total[row] += weight * triangle(frequency * u[row] + phase)
