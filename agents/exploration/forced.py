"""Forced exploration owes every arm pulls at a falling rate, so that none is given up for good.

An arm that has never varied, or that pays rarely and much, is owed about 1.5·√t. It may have a
rare large reward, which no model of the rewards seen so far can suggest.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler import in_place, kernel
from ..kernels.turn import Turn, plays_with_probability
from ..models.winsorising import HIGH, LOW, Winsoriser, set_limits, track_extremes, winsorised

# The tallies have a row per arm, and these columns. SQUARES is about the MEAN. INTERIOR counts the
# rewards strictly within the limits, and OUTLIERS those above. The arm is owed pulls until it has
# QUOTA, which is at least RETEST. SURPLUS counts unforced pulls, which do not excuse later ones.
PULLS, MEAN, SQUARES, INTERIOR, OUTLIERS, RETEST, SURPLUS, QUOTA = range(8)
ROUNDS = 2  # in `reference`, after LOW and HIGH

RATE, USUAL_SHARE = 1.5, 0.2
SKEWED = 3.0  # how much further an arm's best reward lies from its mean than its worst
MISS_SHARE = 0.1  # of the misses, which forced pulls may add where rewards are binary
UNUSUAL = 1.5  # standard deviations
MAX_PROBABILITY = 0.3
MOVED = 0.3  # of their width: limits that move this far make what was learnt worth learning again


class RewardStats(NamedTuple):
    """These are the winsorising limits of the rewards, and each arm's tallies and quota."""

    winsoriser: Winsoriser
    tallies: np.ndarray  # (arms, columns), as `forced` defines them
    reference: np.ndarray  # (3,): the limits when the agent last learnt its pulls; then the rounds

    @classmethod
    def empty(cls, n_arms: int) -> "RewardStats":
        return cls(Winsoriser.empty(n_arms), np.zeros((n_arms, QUOTA + 1)), np.zeros(3))

    def recounted(self, arms: np.ndarray, rewards: np.ndarray) -> "RewardStats":
        """Return the statistics of these pulls alone, all winsorised by their final limits."""
        fresh = RewardStats.empty(len(self.tallies))
        if len(arms) == self.reference[ROUNDS]:  # no pull was dropped, so what is owed stands
            fresh.tallies[:, OUTLIERS:] = self.tallies[:, OUTLIERS:]
        pulls = np.bincount(arms, minlength=len(self.tallies)).astype(float)
        _recount(fresh, arms.astype(np.int64), rewards, pulls[:, None])
        return fresh

    @property
    def are_binary(self) -> bool:
        """The rewards are binary if each was one of just two values."""
        return not self.tallies[:, INTERIOR].any()

    def winsorised(self, rewards: np.ndarray) -> np.ndarray:
        return np.asarray(rewards.clip(*self.winsoriser.limits))


@kernel
def add_reward(g: RewardStats, arm: int, reward: float) -> float:
    """Add a reward to the statistics, and return it winsorised."""
    g.reference[ROUNDS] = rounds = g.reference[ROUNDS] + 1
    is_due = rounds < 64 or int(rounds) % 16 == 0
    if track_extremes(g.winsoriser, arm, reward) or int(rounds) % 256 == 0:
        set_limits(g.winsoriser, g.tallies[:, PULLS], rounds)
    clipped = winsorised(g.winsoriser, reward)
    _extend_quota(g.tallies, arm, clipped)
    _count(g.tallies, g.winsoriser, arm, clipped)
    if reward > clipped or is_due:
        _set_quotas(g.tallies, g.winsoriser, rounds)
    return clipped


@kernel
def limits_moved(g: RewardStats) -> bool:
    """Return whether the limits are far from those under which the agent learnt its pulls."""
    low, high = g.winsoriser.limits[LOW], g.winsoriser.limits[HIGH]
    shift = abs(low - g.reference[LOW]) + abs(high - g.reference[HIGH])
    return shift > MOVED * (high - low)


@in_place
def _recount(g: RewardStats, arms: np.ndarray, rewards: np.ndarray, pulls: np.ndarray) -> None:
    rounds = float(len(arms))  # with the types that `add_reward` has, the kernels compile only once
    for row in range(len(arms)):
        track_extremes(g.winsoriser, arms[row], rewards[row])
    set_limits(g.winsoriser, pulls[:, 0], rounds)
    for row in range(len(arms)):
        _count(g.tallies, g.winsoriser, arms[row], winsorised(g.winsoriser, rewards[row]))
    _set_quotas(g.tallies, g.winsoriser, rounds)
    g.reference[LOW], g.reference[HIGH] = g.winsoriser.limits[LOW], g.winsoriser.limits[HIGH]
    g.reference[ROUNDS] = rounds


@kernel
def _count(tallies: np.ndarray, g: Winsoriser, arm: int, reward: float) -> None:
    """Add a winsorised reward to the arm's tallies, by Welford's method."""
    row = tallies[arm]
    residual = reward - row[MEAN]
    row[PULLS] += 1
    row[MEAN] += residual / row[PULLS]
    row[SQUARES] += residual * (reward - row[MEAN])
    row[INTERIOR] += g.limits[LOW] < reward < g.limits[HIGH]


@kernel
def _extend_quota(tallies: np.ndarray, arm: int, reward: float) -> None:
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
def _set_quotas(tallies: np.ndarray, g: Winsoriser, rounds: float) -> None:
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
