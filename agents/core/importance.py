"""Permutation importance tells which features a model of the means uses."""

from collections.abc import Callable

import numpy as np

MOST_ROWS = 500


def importances(
    means_at: Callable[[np.ndarray], np.ndarray], x: np.ndarray, features: np.ndarray | None = None
) -> np.ndarray:
    """Return each feature's share of the squared change in the means when it is shuffled.

    Args:
        features: for each column of `x`, the index of its feature. By default each is its own.
    """
    features = np.arange(x.shape[1]) if features is None else features
    if len(x) < 2:
        raise ValueError(f"importances need at least two rows to compare, got {len(x)}")
    x = x[np.random.default_rng(0).permutation(len(x))[:MOST_ROWS]]
    means, changes = means_at(x), []
    for feature in range(features.max() + 1):
        shuffled = np.where(features == feature, np.roll(x, 1, axis=0), x)
        changes.append(np.nansum((means_at(shuffled) - means) ** 2))
    return np.array(changes) / (sum(changes) or 1)
