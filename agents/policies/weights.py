"""An agent takes no weights, so weighted rows reach it by systematic resampling."""

import numpy as np

DISTINCT = 0.1  # if this share of the rows have features that no other has, copies mislead
SMALL = 100  # with fewer such rows than this, copies do no harm
FEWEST_PULLS, MOST_PULLS = 2000, 200_000  # fractions are scaled up, and counts down, to these


def are_counts(features: np.ndarray) -> bool:
    """Return whether rows with these hashes of their features may be a table of counts."""
    singles = (np.unique(features, return_counts=True)[1] == 1).sum()
    return bool(singles < max(DISTINCT * len(features), SMALL))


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
    relative = weights / weights.max()  # so that the squares cannot overflow
    unit = relative @ weights / relative.sum()  # the weight of one pull
    if are_counts(features):
        unit = min(unit, max(1, weights.sum() / max(MOST_PULLS, len(weights))))
        if (weights % 1).any():  # a few pulls could not give these proportions
            unit = min(unit, weights.sum() / FEWEST_PULLS)
    # In this order the rounding keeps each arm's weighted mean, whatever order the rows came in.
    order, counts = np.lexsort((weights, features, rewards, arms)), np.zeros(len(weights), int)
    counts[order] = np.diff(np.floor((weights[order] / unit).cumsum() + 0.5), prepend=0)
    return counts
