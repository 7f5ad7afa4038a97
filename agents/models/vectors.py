"""These kernels do vector arithmetic without the temporary arrays that NumPy's would need."""

import numpy as np

from ..compiler import kernel


@kernel
def add_scaled(target: np.ndarray, factor: float | np.float32, source: np.ndarray) -> None:
    """Add factor · source to the start of `target`, as BLAS's axpy does."""
    for i in range(len(source)):
        target[i] += factor * source[i]


@kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """Return the dot product, from four partial sums that the processor adds side by side."""
    s0 = s1 = s2 = s3 = np.float32(0)
    whole = len(a) & -4
    for i in range(0, whole, 4):
        j = np.uint64(i)
        s0, s1 = s0 + a[j] * b[j], s1 + a[j + np.uint64(1)] * b[j + np.uint64(1)]
        s2 += a[j + np.uint64(2)] * b[j + np.uint64(2)]
        s3 += a[j + np.uint64(3)] * b[j + np.uint64(3)]
    for i in range(whole, len(a)):
        s0 += a[i] * b[i]
    return np.float64(s0 + s1 + s2 + s3)
