"""Squashing scales covariates robustly: it centres them, evens their sizes and shortens tails."""

import math

import numpy as np

from ..compiler import in_place, kernel

MEDIAN, WIDTH, CENTRE, SCALE = range(4)  # the rows of a squash, which has a column per axis
SAMPLE, FARTHEST = 1024, 12.0
KNEE = 3.0  # typical deviations, past which a feature grows like a square root


def squash_for(x: np.ndarray) -> np.ndarray:
    """Return the (4, dim) parameters that squash covariates like these."""
    sample = x[:: 1 + len(x) // SAMPLE]
    ordered, axes = np.sort(sample, axis=0).astype(float), np.arange(x.shape[1])
    median = ordered[len(sample) // 2]
    # Among the values that deviate at all, so that a column of mostly zeros has a width too.
    deviations = np.sort(abs(ordered - median), axis=0)
    width = deviations[-1 - (deviations > 0).sum(axis=0) // 4, axes]
    width = np.where(width > 0, width, np.ptp(x, axis=0).astype(float))
    squash = np.array([median, 1 / (KNEE * width + 1e-30), 0 * median, 1 + 0 * median])
    z = features_of(squash, sample)
    span, is_flag = np.ptp(z, axis=0), (np.diff(ordered, axis=0) > 0).sum(axis=0) <= 1
    span = np.where(span > 0, span, np.where(width > 0, 1 / KNEE, FARTHEST))
    # Between standardising, which inflates what seldom varies, and scaling by the range.
    size = np.where(is_flag, span / 2, np.sqrt(0.3 * span * (z.std(axis=0) + 0.05 * span)))
    squash[CENTRE], squash[SCALE] = z.mean(axis=0), 1 / size
    return squash


def features_of(squash: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the rows of x squashed, as float32."""
    features = np.empty(x.shape, np.float32)
    _squash_rows(squash, np.ascontiguousarray(x), features)
    return features


@kernel
def find_features(squash: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with one covariate squashed."""
    for axis in range(len(x)):
        u = (x[axis] - squash[MEDIAN, axis]) * squash[WIDTH, axis]
        z = min(max(u / math.sqrt(1 + abs(u)), -FARTHEST), FARTHEST)
        out[axis] = (z - squash[CENTRE, axis]) * squash[SCALE, axis]


@in_place
def _squash_rows(squash: np.ndarray, x: np.ndarray, features: np.ndarray) -> None:
    for row in range(len(x)):
        find_features(squash, x[row], features[row])
