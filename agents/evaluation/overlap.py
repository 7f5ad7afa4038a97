"""Which rows of a log a policy has learnt. Equal rows may also be different pulls."""

from itertools import pairwise

import numpy as np
import pandas as pd

from ..policies.learner import Learner, chunks, fingerprints

SHORTEST_SEGMENT = 50  # rows; a shorter one may match by chance
GRAIN = 0.002  # of a column's deviation: an export may have rounded the numbers by less
FEW_TWINS, MANY_TWINS, SURE = 0.002, 0.25, 4


def were_learnt(
    learner: Learner, values: np.ndarray, arms: np.ndarray, rewards: np.ndarray
) -> np.ndarray:
    """Return whether each row was learnt. All are set if those cannot be told from the others."""
    history = learner.history.select()
    ours = np.column_stack([history.x, history.rewards, history.arms])
    theirs = np.column_stack([values, rewards, arms])
    were = _segments(_keys(ours), _keys(theirs), learner.logs)
    known = np.ma.masked_invalid(ours)
    centre, grain = known.mean(axis=0).filled(0), GRAIN * known.std(axis=0).filled(0)
    for offset in (None, 0.0, 0.5):
        if were.all():
            break
        grid = None if offset is None else (centre, np.where(grain, grain, 1), offset)
        were[~were] = _matches(_keys(ours, grid), _keys(theirs, grid)[~were])
    return were


def _keys(rows: np.ndarray, grid: tuple[np.ndarray, np.ndarray, float] | None = None) -> np.ndarray:
    """Return a hash of each row. `grid` is the origin, the step and the offset to round by."""
    keys = np.empty(len(rows), np.uint64)
    for part in chunks(len(rows)):
        own = rows[part] if grid is None else np.floor((rows[part] - grid[0]) / grid[1] + grid[2])
        keys[part] = fingerprints(own[:, :-2], own[:, -1], own[:, -2])
    return keys


def _matches(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Flag the rows that equal a learnt one, if more do than the learnt ones' repeats explain."""
    found = pd.Index(theirs).isin(ours)  # by hashing, where NumPy would sort
    counts = np.unique(ours, return_counts=True)[1]
    twins = counts[counts > 1].sum() / len(ours)
    error = np.sqrt((twins * (1 - twins) + 1 / len(ours)) * (2 / len(ours) + 1 / len(theirs)))
    if found.mean() <= twins + SURE * error and (twins > FEW_TWINS or len(ours) < SHORTEST_SEGMENT):
        return np.zeros(len(theirs), bool)
    return found if twins < MANY_TWINS else np.ones(len(theirs), bool)


def _segments(ours: np.ndarray, theirs: np.ndarray, logs: list[tuple[int, int]]) -> np.ndarray:
    """Flag where the log holds, in any order, all that was fitted at once or learnt in between."""
    were, sums = np.zeros(len(theirs), bool), np.r_[np.uint64(0), np.cumsum(theirs)]
    edges = sorted({0, len(ours), *(edge for span in logs for edge in span)})
    for start, end in {(0, len(ours)), *pairwise(edges)}:
        if min(SHORTEST_SEGMENT, len(theirs)) <= (size := end - start) <= len(theirs):
            for first in np.flatnonzero(sums[size:] - sums[:-size] == ours[start:end].sum())[:1]:
                were[first : first + size] = True
    return were
