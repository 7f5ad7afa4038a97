"""Pull an arm now and then where it is least known, however poor it looks there.

A smooth model carries a falling trend on into a region that it has not seen, and is sure of it.
So optimism alone never finds a pocket inside such a region.
"""

from typing import Any, NamedTuple

import numpy as np

from ....compiler import kernel
from ....kernels.turn import Turn, plays_by_chance
from ..tuning import TUNED

SAMPLE = 256  # covariates, on which the least known places are found


class Scouts(NamedTuple):
    """Each has an entry an arm, for standardised rewards."""

    unknown: np.ndarray  # the posterior variance above which a pull counts as a scout's
    noise: np.ndarray  # its standard deviation
    hope: np.ndarray  # a running sum of the scouts' surprises; while it is high, more are sent

    @classmethod
    def empty(cls) -> "Scouts":
        return cls(*np.zeros((3, 1)))

    def renewed(self, variances: np.ndarray, noises: np.ndarray) -> "Scouts":
        """`variances` is (arms, places), at a sample of the covariates."""
        rank = 1 + int(TUNED.scouted_share * variances.shape[1])
        highest = np.partition(variances, -rank, axis=None)[-rank].item()
        unknown = np.maximum(highest, noises / TUNED.scouted_pulls)
        return Scouts(unknown, np.sqrt(noises), self.hope * (variances.max(axis=1) > unknown))


@kernel
def scouted_arm(s: Scouts, variances: np.ndarray, turn: Turn) -> Any:
    """An arm to scout here, or -1."""
    for arm, variance in enumerate(variances):
        if variance > s.unknown[arm]:
            chance = TUNED.scouting / (turn.t + TUNED.scouting_delay)
            if s.hope[arm] > TUNED.hopeful or plays_by_chance(turn, chance, arm):
                return arm
    return -1


@kernel
def may_report(s: Scouts, arm: int, surprise: float) -> Any:
    return s.hope[arm] > 0 or surprise > TUNED.usual_luck * s.noise[arm]


@kernel
def report(s: Scouts, arm: int, variance: float, surprise: float) -> None:
    """Page's cumulative sum: it confirms a real pocket quickly, and soon drops a false one."""
    if variance > s.unknown[arm]:
        hope = s.hope[arm] + surprise / s.noise[arm] - TUNED.usual_luck
        s.hope[arm] = min(max(hope, 0.0), TUNED.most_hope)
