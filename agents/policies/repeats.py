"""Find the rows of a log without ids that a policy has already been given.

One row cannot show this: a customer who returns often gets the same offer and again buys nothing.
Dropping such rows would raise every estimate. So whole logs are compared, and rows count as
repeats only where the two agree far better than fresh pulls would.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from covbandit_gym.tables.hashing import row_keys

EVIDENCE = 12  # rows on which two logs must have disagreed, had their pulls been different ones
CORRECTED = 1 / 4  # the share of that disagreement that logs in the same order may show
STRAY = 1 / 50  # the same for logs in any order
LOG_ODDS = 9  # against two logs holding the same rows by chance
FEWEST = 4  # rows, each unlike any other, that are no coincidence in the same order
PROBE, TRIES = 32, 3  # an overlap is sought by its first rows, at its first few places

Pairs = tuple[np.ndarray, np.ndarray]  # positions among the known rows, and among the new ones
NONE = np.zeros(0, int), np.zeros(0, int)


class Pulls(NamedTuple):
    """Pulls are compared by a hash of their features, their arms and their rewards."""

    features: np.ndarray
    arms: np.ndarray
    rewards: np.ndarray  # float32, which a CSV file keeps; NaN while missing

    def select(self, rows: np.ndarray) -> "Pulls":
        return Pulls(*(column[rows] for column in self))

    def keys(self, fields: int) -> np.ndarray:
        """Return a hash of each row's first so many fields."""
        columns = self.features, self.arms, (self.rewards + 0).view(np.uint32)
        return row_keys(np.column_stack([c.astype(np.uint64) for c in columns[:fields]]))


def repeated_rows(known: Pulls, new: Pulls, logs: Sequence[np.ndarray]) -> np.ndarray:
    """Return, for each new row, the position of the known row that it repeats, or -1.

    Args:
        logs: the positions of the known rows that came together, as from one log.
    """
    found, is_free = np.full(len(new.arms), -1), np.ones(len(known.arms), bool)
    is_shared = np.isin(known.features, new.features)
    for log in [np.arange(len(is_free)), *(logs if len(logs) > 1 else ())]:
        if not is_shared[log].any():
            continue
        for match in (_in_order, _in_any_order):
            ours, theirs = log[is_free[log]], np.flatnonzero(found < 0)
            if len(ours) and len(theirs):
                old, again = match(known.select(ours), new.select(theirs))
                found[theirs[again]], is_free[ours[old]] = ours[old], False
    return found


def _in_order(known: Pulls, new: Pulls) -> Pairs:
    """Pair the rows where one log starts within the other, and runs alike to the end of either."""
    ours, theirs = known.keys(2), new.keys(2)
    swapped = ((old, again, is_only) for again, old, is_only in _overlaps(theirs, ours))
    for old, again, is_only in [*_overlaps(ours, theirs), *swapped]:
        before, after = known.rewards[old], new.rewards[again]
        by_chance = _two_way_changes(before, np.roll(after, 1))
        if by_chance >= EVIDENCE and _two_way_changes(before, after) <= CORRECTED * by_chance:
            return old, again
        # Where the rewards hardly vary, the features and arms must show that it is no chance.
        if not (abs(before - after) > 0).any() and is_only and len(old) >= FEWEST:
            occurrences = sum(np.isin(keys, ours[old]).sum() for keys in (ours, theirs))
            if len(old) >= PROBE or occurrences == 2 * len(np.unique(ours[old])):
                return old, again
    return NONE


def _overlaps(outer: np.ndarray, inner: np.ndarray) -> Iterator[tuple[Any, Any, bool]]:
    """Yield the positions in each where they overlap, and whether only there the start fits."""
    starts = np.flatnonzero(outer == inner[0])
    for step in range(1, min(PROBE, len(inner))):
        starts = starts[starts + step < len(outer)]
        starts = starts[outer[starts + step] == inner[step]]
    for start in starts[:TRIES].tolist():
        size = min(len(outer) - start, len(inner))
        if np.array_equal(outer[start : start + size], inner[:size]):
            yield start + np.arange(size), np.arange(size), len(starts) == 1


def _in_any_order(known: Pulls, new: Pulls) -> Pairs:
    """Pair equal rows, if equal features have equal outcomes and would not after a shuffle."""
    pairs = _equal_rows(known, new)
    if len(pairs[0]) == len(known.arms) == len(new.arms):
        counts = np.unique(new.keys(3), return_counts=True)[1]
        # This is the multinomial probability of the same counts, by Stirling's formula.
        if np.log(2 * np.pi * counts).sum() - np.log(2 * np.pi * counts.sum()) > 2 * LOG_ODDS:
            return pairs
    # Where the known rows outnumber the new ones, any outcome is found among them.
    ours, theirs = _paired(known.features, new.features)
    surplus = np.delete(known.features, ours)
    is_evidence = np.isin(new.features, new.features[theirs]) & ~np.isin(new.features, surplus)
    if is_evidence.sum() < EVIDENCE:
        return NONE
    whole, new, shuffle = new, new.select(is_evidence), np.random.default_rng(0).permutation
    arms, rewards = _disagreements(known, new)
    other_arms = _disagreements(known, new._replace(arms=shuffle(new.arms)))[0]
    other_rewards = _disagreements(known, new._replace(rewards=shuffle(new.rewards)))[1]
    agree = arms <= STRAY * other_arms and rewards <= STRAY * other_rewards
    if not (agree and other_arms + other_rewards >= EVIDENCE):
        return NONE
    return _with_corrections(known, whole, pairs) if other_rewards >= EVIDENCE else pairs


def _disagreements(known: Pulls, new: Pulls) -> tuple[int, int]:
    """Count the rows with known features but another arm, and those with only another reward."""
    old, again = _with_corrections(known, new, _equal_rows(known, new))
    arms = len(_paired(known.features, new.features)[0]) - len(old)
    return arms, _two_way_changes(known.rewards[old], new.rewards[again])


def _two_way_changes(before: np.ndarray, after: np.ndarray) -> int:
    """Count the rises and falls that balance each other.

    Fresh rewards move both ways, while corrections mostly move one way, as late purchases do.
    """
    return 2 * int(min((after > before).sum(), (after < before).sum()))


def _with_corrections(known: Pulls, new: Pulls, pairs: Pairs) -> Pairs:
    """Add pairs among the other rows that differ only in their rewards."""
    return _extended(
        known, new, pairs, np.ones(len(known.arms), bool), np.ones(len(new.arms), bool)
    )


def _extended(
    known: Pulls, new: Pulls, pairs: Pairs, ours: np.ndarray, theirs: np.ndarray
) -> Pairs:
    """Add pairs with equal features and arms, among the flagged rows that have no partner yet."""
    ours[pairs[0]] = theirs[pairs[1]] = False
    left, right = np.flatnonzero(ours), np.flatnonzero(theirs)
    old, again = _paired(known.select(left).keys(2), new.select(right).keys(2))
    return np.r_[pairs[0], left[old]], np.r_[pairs[1], right[again]]


def _equal_rows(known: Pulls, new: Pulls) -> Pairs:
    """Pair the rows that are equal, and then those of which one lacks its reward."""
    pairs = _paired(known.keys(3), new.keys(3))
    pairs = _extended(known, new, pairs, np.isnan(known.rewards), np.ones(len(new.arms), bool))
    return _extended(known, new, pairs, np.ones(len(known.arms), bool), np.isnan(new.rewards))


def _paired(ours: np.ndarray, theirs: np.ndarray) -> Pairs:
    """Pair the n-th occurrence of each key on one side with its n-th on the other."""
    left, right = np.argsort(ours, kind="stable"), np.argsort(theirs, kind="stable")
    ours, theirs = ours[left], theirs[right]
    occurrence = np.arange(len(theirs)) - theirs.searchsorted(theirs)
    partners = ours.searchsorted(theirs) + occurrence
    has_one = partners < ours.searchsorted(theirs, "right")
    return left[partners[has_one]], right[has_one]
