"""Replay a log to a learner, so that it learns from pulls that fall as its own would.

The method is rejection sampling, as in Dudík et al. (2012). A row is handed over with probability
c·π(arm | x) / p. That is exact as long as c is no more than the probability p of any arm.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from covbandit_gym.stream import seed_key

from ..core.decision import Decision
from ..policies.access import Feed, Probabilities
from .estimators import Unanswerable
from .sample import Sample

MOST_LOST = 0.02  # of a learner's pulls, on arms whose probability is below c
SHORT_RUN = 100  # pulls


def acceptance(logged: np.ndarray) -> float:
    """Return c, the share of the rows that a learner is handed.

    It is the largest logged probability at which no learner can lose more than 2% of its pulls.
    One that always asks for the rarest arms loses the mean of (1/p - 1/c)⁺.
    """
    inverses = np.sort(1 / logged)[::-1]
    lost = (inverses.cumsum() - inverses * np.arange(1, len(logged) + 1)) / len(logged)
    return float(1 / inverses[np.searchsorted(lost, MOST_LOST, "right") - 1])


def expected_pulls(sample: Sample, rows: np.ndarray) -> int:
    """Return the length of a replay on these rows, or refuse one that skew has cut to a stub."""
    pulls = len(rows) * acceptance(sample.logged[rows])
    if pulls < min(SHORT_RUN, len(rows) / len(sample.arms) / 4):
        raise Unanswerable(
            f"the logging policy pulled some arms so rarely that {len(rows):,} rows replay to only "
            f"about {pulls:.0f} pulls. Use a log that is longer or explores more, or fit a Policy "
            "to this one and score that"
        )
    return max(int(pulls), 1)


def replayed(
    sample: Sample,
    rows: np.ndarray,
    arms: list[Any],
    steps: tuple[Probabilities, Feed],
    seed: int,
) -> tuple[np.ndarray, int]:
    """Return a learner's probabilities for these arms on each row, and how many pulls it was given.

    Each row is decided before it may be learnt. Rows other than `rows` are passed over.
    """
    expected_pulls(sample, rows)
    (probabilities_at, feed), flags = steps, sample.flags_for(arms)
    pulled, rewards = sample.columns_among(arms)[sample.pulled], sample.log.rewards
    probabilities, count = np.zeros((len(sample), len(arms))), 0
    draws = np.random.default_rng(seed_key(seed, "replay")).random(len(sample))
    thresholds = draws * sample.logged / acceptance(sample.logged[rows])
    thresholds[np.isnan(rewards)] = np.inf
    if not sample.is_adaptive:
        rows = np.random.default_rng(seed_key(seed, "order")).permutation(rows)
    # Only a threshold below 1 can be passed, so all rows up to the next such are decided at once.
    ends = np.flatnonzero(thresholds[rows[:-1]] < 1) + 1
    for start, end in pairwise([0, *ends.tolist(), len(rows)]):
        part = rows[start:end]
        found = probabilities_at(part, None if flags is None else flags[part])
        probabilities[part, : found.shape[1]] = found
        row = int(part[-1])
        if probabilities[row, arm := int(pulled[row])] > thresholds[row]:
            feed(row, Decision(arm, probabilities.item(row, arm)), float(rewards[row]))
            count += 1
    return probabilities, count
