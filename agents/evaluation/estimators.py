"""A policy's value from logged pulls, each weighted by w = π(arm | x) / p, and its interval."""

import math
from typing import NamedTuple

import numpy as np

from ..reporting.intervals import half_width

METHODS = ("doubly-robust", "inverse-propensity", "self-normalised", "direct")
LEAST_ROWS = 10  # effective ones
MOST_UNSEEN = 0.1  # of the target's decisions
SURE = 4  # standard errors
SURELY_SEEN = 7  # a Poisson count with this mean is 0 once in a thousand times
GROWTH_RATES = np.linspace(0, 1, 21)  # the powers of time with which the variance may grow
FITTED_ROWS = 2**16  # at most so many blocks of rows serve to fit that power


class Unanswerable(ValueError):
    """The log cannot tell what this policy would earn."""


class Estimator(NamedTuple):
    """An estimator is a method, with the corrections that suit the log and the reward model."""

    method: str
    shifts: bool = False  # the model, so that its weighted errors sum to 0
    shrinks: bool = False  # the model, to the least variance
    stabilises: bool = False  # the variance, along an adaptive log


class Pulls(NamedTuple):
    """Logged pulls come with what a target and the reward model say of them, row by row."""

    rewards: np.ndarray  # NaN where missing
    logged: np.ndarray  # the logging policy's probability of the pulled arm
    target: np.ndarray  # the target's
    fitted: np.ndarray  # the model's mean for the pulled arm; 0 for a method with no model
    direct: np.ndarray  # the model's mean under the target
    impossible: float  # the share of the target's decisions on arms that the logger never pulls


class Estimate(NamedTuple):
    """An estimate keeps each row's part in it, so that two can be compared row by row."""

    value: float
    influence: np.ndarray  # its error is about the mean of these, over the rows with a reward
    weights: np.ndarray  # of those rows
    pending: np.ndarray  # the share of the value that rests on each row with no reward
    usual: float  # the reward that such a row is taken to have
    skew: float  # of the rewards about `usual`: the third moment over the second
    margins: np.ndarray  # how much lower and higher it could be for reasons other than noise
    effective_rows: float
    bias: float = 0.0  # of the figure to report, which for the direct method is not `value`
    inflation: float = 1.0  # of the variance, where rows are not independent


def estimated(pulls: Pulls, estimator: Estimator) -> Estimate:
    """Return the target's value, or raise `Unanswerable` if the log has too little overlap."""
    w, rewards, fitted, direct = pulls.target / pulls.logged, pulls.rewards, *pulls[3:5]
    unseen = _unseen_share(w, pulls.logged, pulls.impossible)
    is_missing = np.isnan(rewards)
    pending = w[is_missing] / max(w.sum(), 1e-300)
    if len(pending):
        w, rewards, fitted, direct = (part[~is_missing] for part in (w, rewards, fitted, direct))
        w = w * (1 - is_missing.mean()) / max(1 - pending.sum(), 1e-300)
    _check_rows(w)
    h = _stabilising_weights(w) if estimator.stabilises else np.ones(1)
    modelled, w = direct.mean(), h * w
    if estimator.shifts:
        w = w / w.mean()
        shrinkage = _shrinkage(w, h, rewards, fitted, direct) if estimator.shrinks else 1.0
        shift = np.mean(w * (rewards - shrinkage * fitted))
        fitted, direct = shrinkage * fitted + shift, shrinkage * direct + shift
    terms = h * direct + w * (rewards - fitted)
    value, usual = terms.mean(), w @ rewards / w.sum()
    return Estimate(
        value,
        terms - h * value,
        w,
        pending,
        usual,
        _skew(rewards - usual if estimator.method != "inverse-propensity" else rewards),
        unseen * _reach(rewards - usual) if unseen else np.zeros(2),
        w.sum() ** 2 / (w @ w),
        modelled - value if estimator.method == "direct" else 0.0,
    )


def logging_policy(rewards: np.ndarray) -> Estimate:
    """Return the logging policy's own value, which is the mean reward."""
    known = rewards[~np.isnan(rewards)]
    mean, pending = known.mean(), np.full(len(rewards) - len(known), 1 / len(rewards))
    errors, ones = known - mean, np.ones(len(known))
    return Estimate(mean, errors, ones, pending, mean, _skew(errors), np.zeros(2), len(known))


def interval(
    own: Estimate, extremes: tuple[float, float], other: Estimate | None = None
) -> tuple[float, float, float]:
    """Return the value, or its lead over another on the same rows, with the ends of a 95% interval.

    The log may by chance lack the rare rows with a large weight or reward, and then its variance
    is too small. So this is a score interval, like Wilson's for a count: on the side of the skew,
    the variance grows with the distance from the estimate.

    Args:
        extremes: the least and the most that a missing reward could be.
    """
    zero = np.zeros(1)
    other = other or Estimate(0.0, zero, zero, zero, 0.0, 0.0, np.zeros(2), 0.0)
    n, centre = len(own.influence), own.value - other.value
    variance = (own.influence - other.influence).var(ddof=1) * own.inflation / n
    gaps = own.weights - other.weights
    ahead, behind = np.maximum(gaps, 0), np.minimum(gaps, 0)
    third = own.skew * (ahead * ahead) @ ahead + other.skew * (behind * behind) @ behind
    z = half_width(1.0, n)
    shifts = z * np.maximum([-third, third], 0) / max(gaps @ gaps, 1e-300) / (2 * n)
    below, above = z * (shifts + np.sqrt(variance + shifts**2)) + own.margins + other.margins[::-1]
    if len(own.pending):  # the bounds of Manski (1989), which hold whatever made rewards go missing
        ends = [own.pending * (r - own.usual) - other.pending * (r - other.usual) for r in extremes]
        below -= min(np.minimum(*ends).sum(), 0)
        above += max(np.maximum(*ends).sum(), 0)
    # A model's bias is unknown, so the direct method's interval takes in the unbiased one.
    shown = centre + own.bias - other.bias
    return float(shown), float(min(centre - below, shown)), float(max(centre + above, shown))


def _stabilising_weights(w: np.ndarray) -> np.ndarray:
    """Return h ∝ 1 / √V, with V each row's expected w², as in Zhan et al. (2021).

    A log holds only the pulled arm's probability, so V cannot be computed. It is taken to grow as
    a power of time, as it does under a decaying floor, and that one number is fitted to the w².
    """
    size = 1 + len(w) // FITTED_ROWS
    squares = (w[: len(w) // size * size] ** 2).reshape(-1, size).mean(axis=1)
    times = np.log(np.arange(1, len(squares) + 1))
    deviances = [
        np.log(np.mean(squares * np.exp(-rate * times))) + rate * times.mean()
        for rate in GROWTH_RATES
    ]
    h = np.arange(1.0, len(w) + 1) ** (-GROWTH_RATES[np.argmin(deviances)] / 2)
    return np.asarray(h / h.mean())


def _shrinkage(
    w: np.ndarray, h: np.ndarray, rewards: np.ndarray, fitted: np.ndarray, direct: np.ndarray
) -> float:
    """Return the multiple of the model that, as a control variate, leaves the least variance."""
    noise, control = (w * (part - np.mean(w * part)) for part in (rewards, fitted))
    control = control - h * (direct - np.mean(h * direct))
    return float(np.clip(control @ noise / max(control @ control, 1e-300), 0, 1))


def _skew(errors: np.ndarray) -> float:
    squares = errors * errors
    return float(squares @ errors / max(squares.sum(), 1e-300))


def _reach(errors: np.ndarray) -> np.ndarray:
    """Return how far rewards typically lie below and above. For clicks, that is to 0 and to 1."""
    sides = np.maximum(-errors, 0), np.maximum(errors, 0)
    return np.array([side @ side / max(side.sum(), 1e-300) for side in sides])


def _unseen_share(w: np.ndarray, logged: np.ndarray, impossible: float) -> float:
    """Return the share of the target's decisions that the log surely lacks, unless it is too large.

    Where the logging policy could have made each of them, the weights average 1.
    """
    mean, error = w.mean(), w.std() / math.sqrt(len(w))
    impossible = max(impossible, np.mean((logged > 1 - 1e-9) * (1 - w)))
    # The pulls that would make up the shortfall may be so rare that the log has none by chance.
    would_show = (1 - mean) * len(w) * logged.min() > SURELY_SEEN
    if max((1 - mean - SURE * error) * would_show, impossible) > MOST_UNSEEN:
        raise Unanswerable(
            f"the log has no overlap with about {max(1 - mean, impossible):.0%} of this policy's "
            "decisions: the logging policy never, or too rarely, pulled those arms on such rows"
        )
    if mean - SURE * error > 1 + MOST_UNSEEN:
        raise Unanswerable(
            f"the probabilities do not fit the log: the weights average {mean:.3g}, and should "
            "average 1. Each must be that of the pulled arm, and no row may be left out"
        )
    return float(max(1 - mean - (2 if would_show else SURE) * error, impossible, 0))


def _check_rows(w: np.ndarray) -> None:
    """Refuse if few rows carry the weight. One huge weight only makes the interval wide."""
    capped = np.minimum(w, math.sqrt(len(w)))  # as Ionides (2008) truncates them
    if (effective := capped.sum() ** 2 / max(capped @ capped, 1e-300)) < LEAST_ROWS:
        raise Unanswerable(
            f"the log has too little overlap with this policy: it is worth {effective:.1f} rows"
        )
