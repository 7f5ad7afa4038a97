"""Find the rows of a log without ids that a policy has already been given.

One row cannot show this: a customer who returns often gets the same offer and again buys nothing.
Dropping such rows would raise every estimate. So whole logs are compared, and rows count as
repeats only where the two agree far better than fresh pulls would.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from covbandit_gym.tables.hashing import row_keys

EVIDENCE = 12  # disagreements that fresh pulls would have shown
CORRECTED = 1 / 4  # of those, which rows in the same order may show, as rewards get corrected
STRAY = 1 / 50  # of those, which rows in any order may show
LOG_ODDS = 9  # against two logs holding the same rows by chance
FEWEST = 4  # rows, each unlike any other, that are no coincidence in the same order
PROBE, TRIES = 32, 3  # an overlap is sought by its first rows, at its first few places

Pairs = tuple[np.ndarray, np.ndarray]  # positions among the known rows, and among the new ones
NONE = np.zeros(0, int), np.zeros(0, int)


class Rows(NamedTuple):
    """These rows are compared by a hash of their features, their arms and their rewards."""

    features: np.ndarray
    arms: np.ndarray
    rewards: np.ndarray  # float32, which a CSV file keeps; NaN while missing

    def select(self, rows: np.ndarray) -> "Rows":
        return Rows(*(column[rows] for column in self))

    def keys(self, fields: int) -> np.ndarray:
        """Return a hash of each row's first so many fields."""
        columns = self.features, self.arms, (self.rewards + 0).view(np.uint32)
        return row_keys(np.column_stack([c.astype(np.uint64) for c in columns[:fields]]))


def repeated_rows(known: Rows, new: Rows, logs: Sequence[np.ndarray]) -> np.ndarray:
    """Return, for each new row, the position of the known row that it repeats, or -1.

    Args:
        logs: the positions of the known rows that came together, as from one log.
    """
    found, is_free = np.full(len(new.arms), -1), np.ones(len(known.arms), bool)
    for log in [np.arange(len(is_free)), *(logs if len(logs) > 1 else ())]:
        for match in (_in_order, _in_any_order):
            ours, theirs = log[is_free[log]], np.flatnonzero(found < 0)
            if len(ours) and len(theirs):
                old, again = match(known.select(ours), new.select(theirs))
                found[theirs[again]], is_free[ours[old]] = ours[old], False
    return found


def _in_order(known: Rows, new: Rows) -> Pairs:
    """Pair the rows where one log starts within the other, and runs alike to the end of either."""
    ours, theirs = known.keys(2), new.keys(2)
    for old, again in [*_overlaps(ours, theirs), *(pair[::-1] for pair in _overlaps(theirs, ours))]:
        before, after = known.rewards[old], new.rewards[again]
        is_known = ~np.isnan(before + after)
        differing = np.count_nonzero((before != after) & is_known)
        by_chance = np.count_nonzero(np.diff(before[is_known]))  # as between neighbouring rows
        if by_chance >= EVIDENCE and differing <= CORRECTED * by_chance:
            return old, again
        is_whole = not differing and len(old) >= FEWEST and len(old) in (len(ours), len(theirs))
        if is_whole and np.isin(ours, ours[old]).sum() == len(np.unique(ours[old])):
            return old, again
    return NONE


def _overlaps(outer: np.ndarray, inner: np.ndarray) -> Iterator[Pairs]:
    starts = np.flatnonzero(outer == inner[0])
    for step in range(1, min(PROBE, len(inner))):
        starts = starts[starts + step < len(outer)]
        starts = starts[outer[starts + step] == inner[step]]
    for start in starts[:TRIES].tolist():
        size = min(len(outer) - start, len(inner))
        if np.array_equal(outer[start : start + size], inner[:size]):
            yield start + np.arange(size), np.arange(size)


def _in_any_order(known: Rows, new: Rows) -> Pairs:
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
    is_telling = np.isin(new.features, new.features[theirs]) & ~np.isin(new.features, surplus)
    if is_telling.sum() < EVIDENCE:
        return NONE
    new, shuffle = new.select(is_telling), np.random.default_rng(0).permutation
    arms, rewards = _disagreements(known, new)
    other_arms = _disagreements(known, new._replace(arms=shuffle(new.arms)))[0]
    other_rewards = _disagreements(known, new._replace(rewards=shuffle(new.rewards)))[1]
    agree = arms <= STRAY * other_arms and rewards <= STRAY * other_rewards
    return pairs if agree and other_arms + other_rewards >= EVIDENCE else NONE


def _disagreements(known: Rows, new: Rows) -> tuple[int, int]:
    """Count the rows with known features but another arm, and those with only another reward."""
    features, arms = (len(_paired(known.keys(n), new.keys(n))[0]) for n in (1, 2))
    return features - arms, arms - len(_equal_rows(known, new)[0])


def _equal_rows(known: Rows, new: Rows) -> Pairs:
    """Pair the rows that are equal, and then those of which one lacks its reward."""
    ours, theirs = _paired(known.keys(3), new.keys(3))
    for lacking in (known, new):
        left = np.delete(np.arange(len(known.arms)), ours)
        right = np.delete(np.arange(len(new.arms)), theirs)
        if lacking is known:
            left = left[np.isnan(known.rewards[left])]
        else:
            right = right[np.isnan(new.rewards[right])]
        old, again = _paired(known.select(left).keys(2), new.select(right).keys(2))
        ours, theirs = np.r_[ours, left[old]], np.r_[theirs, right[again]]
    return ours, theirs


def _paired(ours: np.ndarray, theirs: np.ndarray) -> Pairs:
    """Pair the n-th occurrence of each key on one side with its n-th on the other."""
    left, right = np.argsort(ours, kind="stable"), np.argsort(theirs, kind="stable")
    ours, theirs = ours[left], theirs[right]
    occurrence = np.arange(len(theirs)) - theirs.searchsorted(theirs)
    partners = ours.searchsorted(theirs) + occurrence
    has_one = partners < ours.searchsorted(theirs, "right")
    return left[partners[has_one]], right[has_one]
