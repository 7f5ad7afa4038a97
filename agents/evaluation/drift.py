"""Test whether a log's world stays the same along its rows.

Stabilising weights favour the early rows. That estimates the same value only if it does.
"""

import numpy as np

from .estimators import SURE
from .sample import Sample

CLOCK_VALUES = 50  # a sorted feature with more values than this is taken for the time itself
MOST_ROWS = 2**14  # evenly spaced, on which the features are tested


def has_drift(sample: Sample) -> bool:
    """Return whether any arm's value, or any feature, has a linear or quadratic trend."""
    rows = np.flatnonzero(~np.isnan(sample.log.rewards))
    times = np.linspace(-1, 1, len(sample))
    arms, w, rewards = sample.pulled[rows], 1 / sample.logged[rows], sample.log.rewards[rows]
    totals = np.maximum(np.bincount(arms, w), 1e-300)

    def centred(values: np.ndarray) -> np.ndarray:
        return np.asarray(values - (np.bincount(arms, w * values) / totals)[arms])

    step = 1 + len(sample) // MOST_ROWS
    x = sample.points[::step].astype(float)
    steps = np.diff(x, axis=0)
    x = x[:, (steps < 0).any(axis=0) | ((steps > 0).sum(axis=0) < CLOCK_VALUES)]
    x -= x.mean(axis=0)
    for trend in (times, times**2 - 1 / 3):
        scores = w * centred(rewards) * centred(trend[rows])
        if (np.bincount(arms, scores) ** 2 > SURE**2 * np.bincount(arms, scores**2)).any():
            return True
        if ((trend[::step] @ x) ** 2 > SURE**2 * (trend[::step] ** 2 @ x**2) + 1e-9).any():
            return True
    return False
