"""Winsorising clips a lone outlying reward as a mistake, but keeps one that an arm repeats.

An arm confirms a size once it has paid that much twice, or a few times more if it has had many
pulls. A reward far beyond all that is confirmed is clipped to the most extreme one that is not.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler import kernel

KEPT = 8  # each arm's most extreme rewards on either side
REACH = 2.0  # how far beyond the confirmed range a reward may lie, in widths of that range
FIRST_ROUNDS = 16  # too few to call anything an outlier

LOW, HIGH = range(2)


class Winsoriser(NamedTuple):
    """A winsoriser holds each arm's most extreme rewards, and the limits that they give."""

    extremes: np.ndarray  # (arms, 2, KEPT), most extreme first; the lowest are negated
    limits: np.ndarray  # (2,): the least and greatest reward that is not clipped

    @classmethod
    def empty(cls, n_arms: int) -> "Winsoriser":
        return cls(np.full((n_arms, 2, KEPT), -np.inf), np.zeros(2))


@kernel
def track_extremes(g: Winsoriser, arm: int, reward: float) -> bool:
    """Keep the reward if it is among the arm's most extreme, and return whether it is."""
    is_extreme = False
    for side in range(2):
        value, at = reward if side == HIGH else -reward, KEPT
        while at and value > g.extremes[arm, side, at - 1]:
            at -= 1
            if at + 1 < KEPT:
                g.extremes[arm, side, at + 1] = g.extremes[arm, side, at]
            g.extremes[arm, side, at], is_extreme = value, True
    return is_extreme


@kernel
def set_limits(g: Winsoriser, pulls: np.ndarray, rounds: float) -> None:
    """Set the limits to the most extreme rewards within reach of the confirmed range."""
    low = high = -math.inf
    for arm in range(len(pulls)):
        rank = min(1 + int(math.log2(1 + pulls[arm] / 250)), KEPT - 1)
        low, high = (
            max(low, g.extremes[arm, LOW, rank]),
            max(high, g.extremes[arm, HIGH, rank]),
        )
    # With no spread at all, as before the first clicks, nothing can be called far.
    reach = REACH * (high + low) if high + low > 0 and rounds > FIRST_ROUNDS else math.inf
    for side in range(2):
        farthest = (high if side == HIGH else low) + reach if reach < math.inf else reach
        limit = -math.inf
        for arm in range(len(pulls)):
            for value in g.extremes[arm, side]:
                limit = max(limit, value) if value <= farthest else limit
        g.limits[side] = limit if side == HIGH else -limit


@kernel
def winsorised(g: Winsoriser, reward: float) -> float:
    return min(max(reward, g.limits[LOW]), g.limits[HIGH])
