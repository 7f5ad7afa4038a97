"""An agent takes no weights, so weighted rows reach it by systematic resampling."""

import numpy as np

DISTINCT = 0.1  # the share of rows with features of their own, from which copies would mislead
MOST_PULLS = 200_000  # that copies may add up to; larger counts are scaled down


def copies(
    weights: np.ndarray, features: np.ndarray, arms: np.ndarray, rewards: np.ndarray
) -> np.ndarray:
    """Return how often to learn each row: in proportion to its weight, on average.

    Where features repeat, as in a table of counts, a weight of 3 is three pulls. Elsewhere an agent
    would take a row's copies for a signal without noise, so the copies add up to Kish's effective
    sample size instead.

    Args:
        features: a hash of each row's features.
    """
    if not weights.any():
        return np.zeros(len(weights), int)
    unit = (weights / weights.max()) @ weights / (weights / weights.max()).sum()
    if (np.unique(features, return_counts=True)[1] == 1).sum() < DISTINCT * len(features):
        unit = min(unit, max(1, weights.sum() / max(MOST_PULLS, len(weights))))
    # In this order the rounding keeps each arm's weighted mean, whatever order the rows came in.
    order, counts = np.lexsort((weights, features, rewards, arms)), np.zeros(len(weights), int)
    counts[order] = np.diff(np.floor((weights[order] / unit).cumsum() + 0.5), prepend=0)
    return counts
