"""These tests detect drift from the residuals, which are the rewards minus their predictions."""

import math

import numpy as np

from ...compiler import compiled
from ...exploration.forced import MEAN, PULLS, SQUARES
from .tuning import TUNED

SPANS = np.geomspace(TUNED.shortest_span, 2**30, 128).astype(np.int64)


def since_change(
    arms: np.ndarray, residuals: np.ndarray, tallies: np.ndarray, largest_batch: int
) -> int:
    """Return how many of the last pulls came after an abrupt change, or 0 if none is found.

    This is a scan statistic: a z-test of the mean residual, over the latest spans of many lengths.

    Args:
        tallies: the statistics of all the rewards that the models have learnt from.
        largest_batch: how many rewards may have arrived at once, in any order.
    """
    pulls, means, squares = tallies[:, [PULLS, MEAN, SQUARES]].T
    total, within = pulls.sum(), squares.sum()
    variance = (within + pulls @ (means - pulls @ means / total) ** 2) / total
    spans = SPANS[: SPANS.searchsorted(len(arms) // 2, "right")]
    if not (variance and len(spans)):
        return 0
    variances = np.concatenate([squares / np.maximum(pulls, 1), [within / total]]) / variance / 2
    edges = np.minimum((1 + TUNED.look_back) * spans, len(arms))
    known = np.concatenate([pulls, [np.inf]]), variances
    # A longer window is tested more often, and has more to lose. Learning itself looks like a rise.
    fall = math.sqrt(
        TUNED.z_threshold**2 + TUNED.z_growth * math.log1p(total / TUNED.z_growth_from)
    )
    thresholds = fall, TUNED.rise * fall, TUNED.batch_allowance * largest_batch
    return int(_strongest_shift(arms, residuals, *known, variance**0.5, spans, edges, *thresholds))


@compiled
def _strongest_shift(
    arms: np.ndarray,
    residuals: np.ndarray,
    pulls: np.ndarray,
    variances: np.ndarray,
    sd: float,
    spans: np.ndarray,
    edges: np.ndarray,
    fall: float,
    rise: float,
    allowance: float,
) -> int:
    """Return the span whose z-score most exceeds its threshold, for one arm or for all together.

    The span's mean residual must differ both from 0 and from the mean just before it, since a
    bias that was already there is the model's own.
    """
    n_arms = len(pulls) - 1
    late, whole = np.zeros((n_arms + 1, 3)), np.zeros((n_arms + 1, 3))
    in_late = in_whole = found = 0
    strongest = 1.0
    for test in range(len(spans)):
        for sums, start, end in ((late, in_late, spans[test]), (whole, in_whole, edges[test])):
            for age in range(start, end):
                residual = residuals[len(arms) - 1 - age] / sd
                for group in (np.int64(arms[len(arms) - 1 - age]), n_arms):
                    sums[group, 0] += 1
                    sums[group, 1] += residual
                    sums[group, 2] += residual * residual
        in_late, in_whole = spans[test], edges[test]
        usual = max((whole[n_arms, 2] - late[n_arms, 2]) / (in_whole - in_late), TUNED.least_sd**2)
        for group in range(n_arms + 1):
            n, before = late[group, 0], whole[group, 0] - late[group, 0]
            if min(n, before) < TUNED.least_tested or pulls[group] < TUNED.least_known + n:
                continue
            shift, earlier = late[group, 1] / n, (whole[group, 1] - late[group, 1]) / before
            # The largest of four estimates, as rare rewards make each too small now and then.
            before_variance = (whole[group, 2] - late[group, 2]) / before
            variance = max(
                late[group, 2] / n - shift**2 / 2, before_variance, variances[group], usual
            )
            error_variance = 1 / n + TUNED.unknowns / max(pulls[group] - n, 1)
            jump = math.copysign(1, shift) * (shift - earlier)
            strength = min(
                abs(shift) / error_variance**0.5, TUNED.jump * jump / (1 / n + 1 / before) ** 0.5
            )
            strength *= max(1 - allowance * math.sqrt(variance) / (n * abs(shift) + 1e-9), 0)
            strength /= math.sqrt(variance) * (rise if shift > 0 else fall)
            if strength > strongest and abs(shift) > TUNED.least_shift:
                strongest, found = strength, spans[test]
    return found


def trend_evidence(
    features: np.ndarray, arms: np.ndarray, residuals: np.ndarray, priors: np.ndarray
) -> float:
    """Return the log Bayes factor for residuals that are linear in the features, against noise.

    A model that lags behind drifting means leaves such residuals, for one arm or for all.

    Args:
        residuals: in standard deviations of the noise.
        priors: (arms, features), the prior variance of each coefficient.
    """
    factors = []
    for arm in np.flatnonzero(np.bincount(arms) >= TUNED.least_trend_pulls):
        rows = arms == arm
        scaled, errors = features[rows] * np.sqrt(priors[arm]), residuals[rows]
        # Each pull's own error gives its noise, which may differ between covariates.
        noises = (errors**2 + max(np.mean(errors**2), 1)) / 2
        eigenvalues, directions = np.linalg.eigh((scaled.T * noises) @ scaled)
        scores = (errors @ scaled @ directions) ** 2
        factors.append(np.sum(scores / (1 + eigenvalues) - np.log1p(eigenvalues)) / 2)
    return max(sum(factors), max(factors) - math.log(len(priors))) if factors else 0.0
