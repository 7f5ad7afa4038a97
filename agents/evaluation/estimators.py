"""A policy's value from logged pulls, each weighted by w = π(arm | x) / p."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..reporting.intervals import half_width
from ..reporting.tables import rounded, span

METHODS = ("doubly-robust", "inverse-propensity", "self-normalised", "direct")
LEAST_ROWS = 10  # effective ones
MOST_UNSEEN = 0.1  # of the target's decisions
SURE = 4  # standard errors


class Unanswerable(ValueError):
    """The log cannot tell what this policy would earn."""


class LoggedPulls(NamedTuple):
    """Logged pulls come with the target's probabilities and the reward model's means."""

    arms: np.ndarray
    rewards: np.ndarray
    logged: np.ndarray  # the probabilities of those arms
    target: np.ndarray  # (rows, arms), like the next
    fitted: np.ndarray  # the reward model's means, from other rows; 0 for a method with none

    def at_arms(self, table: np.ndarray) -> np.ndarray:
        return np.asarray(table[np.arange(len(table)), self.arms])


@dataclass(frozen=True)
class Evaluation:
    """An evaluation is a target's estimated mean reward per decision, with 95% intervals.

    Attributes:
        value, low, high: the estimate and its interval.
        difference, difference_low, difference_high: its lead over the logging policy, paired
            by row.
        effective_rows: how many rows of the target's own would be as informative.
        rows: how many were scored; those that a policy was fitted to are not.
        replayed: for a learner, how many pulls it was given. Its value is its mean over those.
    """

    value: float
    low: float
    high: float
    difference: float
    difference_low: float
    difference_high: float
    effective_rows: float
    rows: int
    replayed: int | None = None

    def __str__(self) -> str:
        lead = f"{rounded(self.difference)} ({span(self.difference_low, self.difference_high)})"
        return (
            f"{rounded(self.value)} ({span(self.low, self.high)}) a decision; against the logging "
            f"policy, {lead}. "
            f"{self.effective_rows:,.0f} effective rows of {self.rows:,}"
            + f"; it learnt from {self.replayed or 0:,} as it went"
            * (self.replayed is not None)
        )


def estimated(pulls: LoggedPulls, method: str, levels: bool) -> Evaluation:
    """Return the target's value. With `levels`, the model is shifted and shrunk to the weights."""
    w, rewards = pulls.at_arms(pulls.target) / pulls.logged, pulls.rewards
    effective, unseen = _overlap(w, np.mean((pulls.logged > 1 - 1e-9) * (1 - w)))
    fitted, direct = pulls.at_arms(pulls.fitted), (pulls.target * pulls.fitted).sum(axis=1)
    modelled = direct.mean()
    if method == "self-normalised" or (levels and method != "inverse-propensity"):
        w = w / w.mean()
        fitted, direct = _levelled(w, rewards, fitted, direct)
    terms = direct + w * (rewards - fitted)
    # The log may by chance lack the rare rows with a large weight or reward, and then its variance
    # is too small. So each side allows for such rows, as the score interval of a count does.
    usual, heavy = np.average(fitted, weights=w), (w**3).sum() / (w**2).sum()
    reach = np.maximum([usual - rewards.min(), rewards.max() - usual], 0)
    value, low, high = _interval(terms, heavy * reach, unseen * reach)
    lead, *ends = _interval(terms - rewards, heavy * reach, unseen * reach)
    if method == "direct":  # a model's bias is unknown, so the interval takes in the unbiased one
        value, lead = modelled, modelled - rewards.mean()
    ends = [min(ends[0], lead), max(ends[1], lead)]
    figures: Any = map(float, (value, min(low, value), max(high, value), lead, *ends, effective))
    return Evaluation(*(*figures, len(w)))


def _levelled(
    w: np.ndarray, rewards: np.ndarray, fitted: np.ndarray, direct: np.ndarray
) -> np.ndarray:
    """Return the model shrunk to the least variance, and shifted so that its errors sum to 0."""
    noise, control = (w * (part - np.mean(w * part)) for part in (rewards, fitted))
    control = control - (direct - direct.mean())
    shrinkage = np.clip(control @ noise / max(control @ control, 1e-300), 0, 1)
    return np.asarray(
        shrinkage * np.array([fitted, direct]) + np.mean(w * (rewards - shrinkage * fitted))
    )


def _overlap(w: np.ndarray, impossible: float) -> tuple[float, float]:
    """Return the effective rows, and the share of the target's decisions that the log surely lacks.

    Where the logging policy could have made each of them, the weights average 1. The share
    `impossible` is known outright: it departs from pulls that had probability 1.
    """
    mean, error = w.mean(), w.std() / math.sqrt(len(w))
    lacking = max(1 - mean, impossible)
    if max(1 - mean - SURE * error, impossible) > MOST_UNSEEN:
        raise Unanswerable(
            f"the log has no overlap with about {lacking:.0%} of this policy's decisions: the "
            "logging policy never, or too rarely, pulled those arms on such rows"
        )
    if mean - SURE * error > 1 + MOST_UNSEEN:
        raise Unanswerable(
            f"the probabilities do not fit the log: the weights average {mean:.3g}, and should "
            "average 1. Each must be that of the pulled arm, and no row may be left out"
        )
    if (effective := w.sum() ** 2 / max((w**2).sum(), 1e-300)) < LEAST_ROWS:
        raise Unanswerable(
            f"the log has too little overlap with this policy: it is worth {effective:.1f} rows"
        )
    return effective, max(1 - mean - 2 * error, impossible, 0)


def _interval(terms: np.ndarray, jumps: np.ndarray, margins: np.ndarray) -> tuple[float, ...]:
    n, mean = len(terms), terms.mean()
    z = half_width(1.0, n)
    shifts = z * jumps / (2 * n)
    below, above = z * (shifts + np.sqrt(terms.var(ddof=1) / n + shifts**2)) + margins
    return mean, mean - below, mean + above
