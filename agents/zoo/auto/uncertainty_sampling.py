"""Pull an arm now and then where it is least known, however poor it looks there.

A smooth model carries a falling trend on into a region that it has not seen, and is sure of it.
So optimism alone never finds a pocket inside such a region.
"""

from typing import Any, NamedTuple

import numpy as np

from ...compiler import kernel
from ...kernels.turn import Turn, plays_with_probability
from .tuning import TUNED

SAMPLE = 256  # covariates, on which the least known places are found


class UncertaintySampler(NamedTuple):
    """Each has an entry an arm, for standardised rewards."""

    threshold: np.ndarray  # the posterior variance above which a pull counts as a scout's
    noise: np.ndarray  # its standard deviation
    cusum: np.ndarray  # a running sum of the scouts' surprises; while it is high, more are sent

    @classmethod
    def empty(cls) -> "UncertaintySampler":
        return cls(*np.zeros((3, 1)))

    def renewed(self, variances: np.ndarray, noises: np.ndarray) -> "UncertaintySampler":
        """`variances` is (arms, places), at a sample of the covariates."""
        rank = 1 + int(TUNED.uncertain_share * variances.shape[1])
        highest = np.partition(variances, -rank, axis=None)[-rank].item()
        threshold = np.maximum(highest, noises / TUNED.known_pulls)
        return UncertaintySampler(
            threshold, np.sqrt(noises), self.cusum * (variances.max(axis=1) > threshold)
        )


@kernel
def uncertain_arm(s: UncertaintySampler, variances: np.ndarray, turn: Turn) -> Any:
    """An arm to scout here, or -1."""
    for arm, variance in enumerate(variances):
        if variance > s.threshold[arm]:
            probability = TUNED.sampling_rate / (turn.t + TUNED.sampling_delay)
            if s.cusum[arm] > TUNED.cusum_threshold or plays_with_probability(
                turn, probability, arm
            ):
                return arm
    return -1


@kernel
def may_move_cusum(s: UncertaintySampler, arm: int, residual: float) -> Any:
    return s.cusum[arm] > 0 or residual > TUNED.cusum_slack * s.noise[arm]


@kernel
def update_cusum(s: UncertaintySampler, arm: int, variance: float, residual: float) -> None:
    """Page's cumulative sum: it confirms a real pocket quickly, and soon drops a false one."""
    if variance > s.threshold[arm]:
        cusum = s.cusum[arm] + residual / s.noise[arm] - TUNED.cusum_slack
        s.cusum[arm] = min(max(cusum, 0.0), TUNED.most_cusum)
