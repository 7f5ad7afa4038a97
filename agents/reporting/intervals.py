"""Compute 95% intervals over seeds."""

import numpy as np
from scipy.special import stdtrit


def half_width(standard_error: np.ndarray | float, seeds: int) -> np.ndarray:
    """Return the half-width of a 95% interval by Student's t, or NaN for a single seed."""
    return np.asarray(standard_error) * (stdtrit(seeds - 1, 0.975) if seeds > 1 else np.nan)


def standard_error(samples: np.ndarray) -> np.ndarray:
    """Return the standard error of the mean along the first axis."""
    return np.asarray(samples.std(axis=0) / np.sqrt(max(len(samples) - 1, 1)))


def mean_interval(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return (mean, low, high) along the first axis."""
    mean, reach = samples.mean(axis=0), half_width(standard_error(samples), len(samples))
    return mean, mean - reach, mean + reach
