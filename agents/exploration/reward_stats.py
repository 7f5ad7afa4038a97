"""`auto` and `adaptive-partition` keep these statistics to winsorise and to force exploration."""

from typing import NamedTuple

import numpy as np

from ..compiler import in_place, kernel
from ..models.winsorising import HIGH, LOW, Winsoriser, set_limits, track_extremes, winsorised
from .forced import INTERIOR, OUTLIERS, PULLS, QUOTA, count, extend_quota, set_quotas

ROUNDS = 2  # in `settled`, after LOW and HIGH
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
    extend_quota(g.tallies, arm, clipped)
    count(g.tallies, g.winsoriser, arm, clipped)
    if reward > clipped or is_due:
        set_quotas(g.tallies, g.winsoriser, rounds)
    return clipped


@kernel
def limits_moved(g: RewardStats) -> bool:
    """Return whether the limits are far from those under which the agent learnt its pulls."""
    low, high = g.winsoriser.limits[LOW], g.winsoriser.limits[HIGH]
    shift = abs(low - g.reference[LOW]) + abs(high - g.reference[HIGH])
    return shift > MOVED * (high - low)


@in_place
def _recount(g: RewardStats, arms: np.ndarray, rewards: np.ndarray, pulls: np.ndarray) -> None:
    rounds = float(len(arms))  # with the types that `admit` has, the kernels compile only once
    for row in range(len(arms)):
        track_extremes(g.winsoriser, arms[row], rewards[row])
    set_limits(g.winsoriser, pulls[:, 0], rounds)
    for row in range(len(arms)):
        count(g.tallies, g.winsoriser, arms[row], winsorised(g.winsoriser, rewards[row]))
    set_quotas(g.tallies, g.winsoriser, rounds)
    g.reference[LOW], g.reference[HIGH] = g.winsoriser.limits[LOW], g.winsoriser.limits[HIGH]
    g.reference[ROUNDS] = rounds
