"""Each arm's noise estimate allows for skewed rewards, whose sample variance is mostly low."""

import numpy as np

from .posterior import Posterior

POOLED_PULLS = 30.0  # an arm's noise is the pooled one until it has about this many
QUIET_PULLS = 200.0  # the same, for an arm that seems less noisy
SKEW_ALLOWANCE = 0.5  # extra copies of the greatest reward, in each arm's noise
LONG_TAIL = 4.0  # an arm is skewed if its greatest reward is this times its mean
SKEW_POWER = 3.0  # its noise then grows like this power of the best mean over its own
ENOUGH_PAYOUTS = 40.0  # halve that power


def fitted_noises(fit: Posterior, pulls: np.ndarray, highest: float) -> tuple[float, np.ndarray]:
    """Return the pooled noise variance and each arm's.

    `highest` is the greatest standardised reward.
    """
    free = np.maximum(pulls - fit.fitted[:-1] - fit.fitted[-1] / len(pulls), 0)
    # Four pseudo-residuals of unit size keep an early, exact fit from being trusted.
    pooled = max(float(fit.residuals.sum() + 4) / (free.sum() + 4), 1e-4)
    # An arm that pays rarely and much has mostly been seen too seldom to show it.
    squares = fit.residuals + SKEW_ALLOWANCE * max(highest - 3, 0) ** 2
    own = (squares + POOLED_PULLS * pooled) / (free + POOLED_PULLS)
    # An arm may just not have paid yet, so a low noise takes many more pulls to establish.
    least = pooled * np.maximum(QUIET_PULLS / (free + QUIET_PULLS), 0.1)
    return pooled, np.maximum(own, least)


def skew_factors(arms: np.ndarray, rewards: np.ndarray, n_arms: int) -> np.ndarray:
    """Return how much noisier each arm would be if it were as good as the best.

    With a long upper tail, an unlucky sample lowers an arm's mean and its variance together, so the
    arm would look surely poor. The factor falls to 1 as the arm's payouts grow in number.
    """
    sizes = rewards - rewards.min()
    pulls, totals = np.bincount(arms, minlength=n_arms), np.bincount(arms, sizes, n_arms)
    highest = np.zeros(n_arms)
    np.maximum.at(highest, arms, sizes)
    means = (totals + POOLED_PULLS * sizes.mean()) / (pulls + POOLED_PULLS)
    is_skewed = highest > LONG_TAIL * means
    if not is_skewed.any():
        return np.ones(n_arms)
    has_sizes = np.bincount(arms, (sizes > 0) & (sizes < highest[arms]), n_arms) > 0
    payouts = totals**2 / (np.bincount(arms, sizes**2, n_arms) + 1e-300)
    strength = is_skewed * has_sizes * ENOUGH_PAYOUTS / (ENOUGH_PAYOUTS + payouts)
    return np.asarray((means.max() / means) ** (SKEW_POWER * strength))
