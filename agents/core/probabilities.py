"""Probabilities over the arms: restricting them to some arms, mixing them, drawing from them.

`barred` is a mask with 1 for each arm that is not allowed, or None if every arm is.
Each row of a batch may have its own.
"""

from bisect import bisect_right
from itertools import accumulate
from typing import Any

import numpy as np

ROUNDING = 1e-12  # a probability below this is what rounding left over


class NoModel(TypeError):
    """The agent has no model of the rewards, so it cannot estimate their means."""


def drawn(probabilities: list[float], rng: np.random.Generator) -> int:
    """Return an arm drawn with these probabilities."""
    totals = list(accumulate(probabilities))
    return bisect_right(totals, rng.random() * totals[-1])


def with_exploration(
    probabilities: np.ndarray, share: float, barred: np.ndarray | None
) -> np.ndarray:
    """Return the probabilities if this share of the decisions goes to a random allowed arm."""
    if barred is None:
        return (1 - share) * probabilities + share / probabilities.shape[-1]
    return np.asarray((1 - share) * probabilities + share * evenly(barred))


def evenly(barred: np.ndarray) -> np.ndarray:
    """Return equal probabilities for the allowed arms."""
    allowed = 1 - barred
    return np.asarray(allowed / allowed.sum(axis=-1, keepdims=True))


def redistributed(probabilities: np.ndarray, barred: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the probabilities with those of the barred arms handed on in these shares."""
    moved = probabilities * barred
    return np.asarray(probabilities - moved + moved.sum(axis=-1, keepdims=True) * shares)


def substitutes(agent: Any, batch: np.ndarray, barred: np.ndarray) -> np.ndarray:
    """Return the shares, (rows, arms), in which the allowed arms stand in for a barred choice.

    Those with the highest estimate share equally, or all of them if the agent has no estimates.
    """
    try:
        means = np.nan_to_num(agent.estimate(batch)[0], nan=-1e300)
    except NoModel:
        means = np.zeros((len(batch), barred.shape[-1]))
    means = np.where(barred, -np.inf, means)
    leaders = means == means.max(axis=1, keepdims=True)
    return np.asarray(leaders / leaders.sum(axis=1, keepdims=True))
