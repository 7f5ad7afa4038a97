"""Uncertainty sampling now and then pulls an arm where it is least known, however poor it looks.

A smooth model extrapolates a falling trend into a region that it has not seen, with confidence.
So optimism alone never finds a small part of that region in which the arm is best.
"""

from typing import NamedTuple

import numpy as np

from ...compiler import kernel
from ...kernels.turn import Turn, plays_with_probability
from .tuning import TUNED

SAMPLE = 256  # covariates, on which the highest posterior variances are found


class UncertaintySampler(NamedTuple):
    """The sampler holds one number per arm in each field, for standardised rewards."""

    threshold: np.ndarray  # the posterior variance above which a pull is an uncertainty sample
    noise: np.ndarray  # the noise's standard deviation
    cusum: np.ndarray  # of those pulls' residuals; while it is high, the arm is always sampled

    @classmethod
    def empty(cls) -> "UncertaintySampler":
        return cls(*np.zeros((3, 1)))

    def renewed(self, variances: np.ndarray, noises: np.ndarray) -> "UncertaintySampler":
        """Return a sampler for posterior `variances`, (arms, rows), at sampled covariates."""
        rank = 1 + int(TUNED.uncertain_share * variances.shape[1])
        highest = np.partition(variances, -rank, axis=None)[-rank].item()
        threshold = np.maximum(highest, noises / TUNED.known_pulls)
        cusum = self.cusum * (variances.max(axis=1) > threshold)
        return UncertaintySampler(threshold, np.sqrt(noises), cusum)


@kernel
def uncertain_arm(s: UncertaintySampler, variances: np.ndarray, turn: Turn) -> int:
    """Return an arm to sample for its high posterior variance here, or -1 for none."""
    for arm, variance in enumerate(variances):
        if variance > s.threshold[arm]:
            probability = TUNED.sampling_rate / (turn.t + TUNED.sampling_delay)
            if s.cusum[arm] > TUNED.cusum_threshold or plays_with_probability(
                turn, probability, arm
            ):
                return arm
    return -1


@kernel
def may_move_cusum(s: UncertaintySampler, arm: int, residual: float) -> bool:
    """Return whether `update_cusum` could have an effect, without computing a variance."""
    return s.cusum[arm] > 0 or residual > TUNED.cusum_slack * s.noise[arm]


@kernel
def update_cusum(s: UncertaintySampler, arm: int, variance: float, residual: float) -> None:
    """Add a residual to Page's CUSUM, which confirms a real gain quickly and drops a false one."""
    if variance > s.threshold[arm]:
        cusum = s.cusum[arm] + residual / s.noise[arm] - TUNED.cusum_slack
        s.cusum[arm] = min(max(cusum, 0.0), TUNED.most_cusum)
