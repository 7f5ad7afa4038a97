"""Permutation importance tells which features a model of the means uses."""

from collections.abc import Callable

import numpy as np

MOST_ROWS = 500


def importances(means_at: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """Return each column's share of the squared change in the means when it is shuffled."""
    if len(x) < 2:
        raise ValueError(f"importances need at least two rows to compare, got {len(x)}")
    x = x[np.random.default_rng(0).permutation(len(x))[:MOST_ROWS]]
    means, changes = means_at(x), []
    for axis in range(x.shape[1]):
        shuffled = x.copy()
        shuffled[:, axis] = np.roll(x[:, axis], 1)
        changes.append(np.nansum((means_at(shuffled) - means) ** 2))
    return np.array(changes) / (sum(changes) or 1)
