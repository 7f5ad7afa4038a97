"""No arm is given up for good: each is owed pulls at a falling rate.

An arm that has never varied, or that pays rarely and much, is owed about 1.5·√t. It may hide a
jackpot, which no model of the rewards seen so far can suggest.
"""

import math
from typing import Any

import numpy as np

from ..compiler import kernel
from ..kernels.turn import Turn, plays_with_probability
from ..models.winsorising import HIGH, LOW, Winsoriser

# The columns of the tallies, which have a row an arm.
# SPARE counts pulls beyond the floor, which do not excuse later ones.
PULLS, MEAN, SQUARES, INTERIOR, OUTLIERS, RETEST, SURPLUS, QUOTA = range(8)

RATE, USUAL_SHARE = 1.5, 0.2
SKEWED = 3.0  # how much further an arm's best reward lies from its mean than its worst
MISS_SHARE = 0.1  # of the misses, which the floor may add where each reward is a hit or a miss
UNUSUAL = 1.5  # standard deviations
MAX_PROBABILITY = 0.3


def empty_tallies(n_arms: int) -> np.ndarray:
    return np.zeros((n_arms, QUOTA + 1))


@kernel
def count(tallies: np.ndarray, g: Winsoriser, arm: int, reward: float) -> None:
    """Add a tamed reward."""
    row = tallies[arm]
    residual = reward - row[MEAN]
    row[PULLS] += 1
    row[MEAN] += residual / row[PULLS]
    row[SQUARES] += residual * (reward - row[MEAN])
    row[INTERIOR] += g.limits[LOW] < reward < g.limits[HIGH]


@kernel
def extend_quota(tallies: np.ndarray, arm: int, reward: float) -> None:
    """An owed pull that pays unusually well earns two more, so an arm that improves is noticed."""
    row = tallies[arm]
    was_owed = row[QUOTA] - row[PULLS] >= 1 and row[PULLS] >= max(row[RETEST], 10)
    if was_owed and reward - row[MEAN] > UNUSUAL * math.sqrt(row[SQUARES] / row[PULLS]):
        row[SURPLUS] += 2
        row[QUOTA] += 2


@kernel
def _retest_outliers(tallies: np.ndarray, g: Winsoriser) -> None:
    """After a reward too high to believe, owe the arm enough pulls to repeat it."""
    for arm, row in enumerate(tallies):
        outliers = 0
        for reward in g.extremes[arm, HIGH]:
            outliers += reward > g.limits[HIGH]
        if outliers > row[OUTLIERS]:
            row[RETEST] = row[PULLS] + min(80 + 3 * row[PULLS], 150 * outliers**2)
        row[OUTLIERS] = outliers


@kernel
def set_quotas(tallies: np.ndarray, g: Winsoriser, rounds: float) -> None:
    _retest_outliers(tallies, g)
    low, high, crowding = g.limits[LOW], g.limits[HIGH], min(2 / len(tallies), 1.0)
    interior = squares = shortfall = 0.0
    for row in tallies:
        interior, squares = interior + row[INTERIOR], squares + row[SQUARES] * (not row[OUTLIERS])
        shortfall += row[PULLS] * (high - row[MEAN])
    most, are_binary = math.inf, squares > 0 and not interior
    if are_binary:  # hits and misses: an agent that seldom misses has little to find
        most = 0.25 * math.log(rounds) + MISS_SHARE * shortfall / (high - low) / len(tallies)
    for arm, row in enumerate(tallies):
        best, worst = min(g.extremes[arm, HIGH, 0], high), max(-g.extremes[arm, LOW, 0], low)
        is_skewed = best - row[MEAN] >= SKEWED * (row[MEAN] - worst)
        may_hide = row[OUTLIERS] > 0 or not row[SQUARES] or (is_skewed and not are_binary)
        share = math.sqrt(crowding) if may_hide else USUAL_SHARE * crowding
        due = min(RATE * share * math.sqrt(rounds), most)
        row[SURPLUS] = max(row[SURPLUS], row[PULLS] - due - 1)
        row[QUOTA] = max(due + row[SURPLUS], row[RETEST])


@kernel
def forced_arm(tallies: np.ndarray, turn: Turn) -> Any:
    """An arm to pull for the floor's sake, or -1. By chance, as feedback may be on its way."""
    for arm, row in enumerate(tallies):
        owed = row[QUOTA] - row[PULLS]
        if owed >= 1 and plays_with_probability(
            turn, min(owed / math.sqrt(turn.t), MAX_PROBABILITY), arm
        ):
            return arm
    return -1
