"""Choose the decisions that are old enough to be scored, where some rewards are still missing.

Clicks are often reported before misses, so the rewards that have come for recent decisions are no
fair sample. Those decisions are all left out, with a reward or without.
"""

import numpy as np
import pandas as pd

from ..policies.logs import Log
from .estimators import SURE, Unanswerable

MOST_MISSING = 0.5  # of the rewards of the decisions that are scored


def decision_order(log: Log) -> np.ndarray:
    """Return the rows in the order of the decisions: by a policy's ids, or else as they stand."""
    order = np.arange(len(log.rewards))
    if log.ids is not None and log.is_from_policy:
        sources, _, numbers = zip(*(id.partition("-") for id in log.ids), strict=True)
        codes = pd.factorize(np.array(sources, object))[0]
        # Each process numbers its own decisions, so each is sorted within the rows that it has.
        order[np.argsort(codes, kind="stable")] = np.lexsort((list(map(int, numbers)), codes))
    return order


def old_enough(rewards: np.ndarray, is_in_order: bool) -> int:
    """Return how many of the first decisions to score."""
    is_missing, count = np.isnan(rewards), len(rewards)
    if not is_missing.any():
        return count
    if is_in_order and not is_missing.all():
        count = _before_backlog(is_missing)
    known = rewards[:count][~is_missing[:count]]
    if len(known) < count and (len(known) < (1 - MOST_MISSING) * count or not np.ptp(known)):
        raise Unanswerable(
            f"{is_missing.sum():,} of the {len(rewards):,} rewards are missing, not only the "
            "latest, and those that came may be the good ones. If no reward means none was earned, "
            "fill in 0, as a Policy does with wait= and default_reward=; if rewards were lost at "
            "random, leave out those rows; otherwise wait for them"
        )
    return count


def _before_backlog(is_missing: np.ndarray) -> int:
    """Return the cut that makes the interval narrowest, if more rewards are missing after it."""
    rows, missing = np.arange(1, len(is_missing) + 1), is_missing.cumsum()
    # In units of the rewards' range, missing ones add their share, and noise adds up to 2 / √n.
    cut = int(np.argmin(missing / rows + 2 / np.sqrt(rows))) + 1
    if cut == len(rows):
        return cut
    share, rise = is_missing.mean(), is_missing[cut:].mean() - is_missing[:cut].mean()
    error = np.sqrt(share * (1 - share) * (1 / cut + 1 / (len(rows) - cut)))
    return cut if rise > SURE * error or not missing[cut - 1] else len(rows)
