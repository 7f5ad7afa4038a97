"""Forced exploration owes every arm pulls at a falling rate, so that none is given up for good.

An arm that has never varied, or that pays rarely and much, is owed about 1.5·√t. It may have a
rare large reward, which no model of the rewards seen so far can suggest.
"""

import math

import numpy as np

from ..compiler import kernel
from ..kernels.turn import Turn, plays_with_probability
from ..models.winsorising import HIGH, LOW, Winsoriser

# The tallies have a row per arm, and these columns. SQUARES is about the MEAN. INTERIOR counts the
# rewards strictly within the limits, and OUTLIERS those above. The arm is owed pulls until it has
# QUOTA, which is at least RETEST. SURPLUS counts unforced pulls, which do not excuse later ones.
PULLS, MEAN, SQUARES, INTERIOR, OUTLIERS, RETEST, SURPLUS, QUOTA = range(8)

RATE, USUAL_SHARE = 1.5, 0.2
SKEWED = 3.0  # how much further an arm's best reward lies from its mean than its worst
MISS_SHARE = 0.1  # of the misses, which forced pulls may add where rewards are binary
UNUSUAL = 1.5  # standard deviations
MAX_PROBABILITY = 0.3


@kernel
def count(tallies: np.ndarray, g: Winsoriser, arm: int, reward: float) -> None:
    """Add a winsorised reward to the arm's tallies, by Welford's method."""
    row = tallies[arm]
    residual = reward - row[MEAN]
    row[PULLS] += 1
    row[MEAN] += residual / row[PULLS]
    row[SQUARES] += residual * (reward - row[MEAN])
    row[INTERIOR] += g.limits[LOW] < reward < g.limits[HIGH]


@kernel
def extend_quota(tallies: np.ndarray, arm: int, reward: float) -> None:
    """Owe two more pulls for a forced one that paid unusually well, in case the arm improved."""
    row = tallies[arm]
    was_owed = row[QUOTA] - row[PULLS] >= 1 and row[PULLS] >= max(row[RETEST], 10)
    if was_owed and reward - row[MEAN] > UNUSUAL * math.sqrt(row[SQUARES] / row[PULLS]):
        row[SURPLUS] += 2
        row[QUOTA] += 2


@kernel
def _retest_outliers(tallies: np.ndarray, g: Winsoriser) -> None:
    """Owe an arm whose reward was clipped from above enough pulls to repeat that reward."""
    for arm, row in enumerate(tallies):
        outliers = 0
        for reward in g.extremes[arm, HIGH]:
            outliers += reward > g.limits[HIGH]
        if outliers > row[OUTLIERS]:
            row[RETEST] = row[PULLS] + min(80 + 3 * row[PULLS], 150 * outliers**2)
        row[OUTLIERS] = outliers


@kernel
def set_quotas(tallies: np.ndarray, g: Winsoriser, rounds: float) -> None:
    """Set how many pulls each arm should have had after this many rounds."""
    _retest_outliers(tallies, g)
    low, high, crowding = g.limits[LOW], g.limits[HIGH], min(2 / len(tallies), 1.0)
    interior = squares = shortfall = 0.0
    for row in tallies:
        interior, squares = interior + row[INTERIOR], squares + row[SQUARES] * (not row[OUTLIERS])
        shortfall += row[PULLS] * (high - row[MEAN])
    most, are_binary = math.inf, squares > 0 and not interior
    if are_binary:  # an agent that seldom misses has little to find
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
def forced_arm(tallies: np.ndarray, turn: Turn) -> int:
    """Return an arm that is owed pulls, or -1. It is random, as feedback may be on its way."""
    for arm, row in enumerate(tallies):
        owed = row[QUOTA] - row[PULLS]
        if owed >= 1 and plays_with_probability(
            turn, min(owed / math.sqrt(turn.t), MAX_PROBABILITY), arm
        ):
            return arm
    return -1
