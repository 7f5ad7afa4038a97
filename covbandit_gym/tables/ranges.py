"""A column's range leaves out outliers, which would squeeze the other values together."""

import numpy as np

from .cells import FEW

LARGEST = 1e150  # a larger value counts as this one, so that differences stay finite
TAILS = 0.02  # beyond these quantiles, values may be outliers
GAP = 5  # a placeholder lies this many times the other values' range away from them
LEVEL_GAPS = 100, 1000  # or this many among few distinct values, if it is rare or common
PLACEHOLDERS = 10  # distinct ones at most, on either side
SAMPLE = 2**16  # values at most, evenly spaced, that give a long table's median
ENOUGH = 8  # values, to call any of them an outlier


def without_placeholders(ordered: np.ndarray) -> np.ndarray:
    """Drop the few sorted values, such as 99999999, that a wide gap parts from all the others."""
    if len(ordered) < ENOUGH:
        return ordered
    starts = np.r_[_run_starts(ordered), len(ordered)]
    count = len(starts) - 1
    # Try dropping every number of distinct values below, with every number above.
    below, above = np.indices([min(PLACEHOLDERS + 1, count)] * 2).reshape(2, -1)
    first, end, kept = starts[below], starts[count - above], count - below - above
    low, high = ordered[first], ordered[end - 1]
    are_rare = np.maximum(first, len(ordered) - end) <= np.ceil(TAILS * len(ordered))
    reach = np.where(kept > FEW, GAP, np.where(are_rare, *LEVEL_GAPS)) * (high - low)
    is_valid = kept >= np.maximum(below + above, 2)
    is_valid &= (below == 0) | (low - ordered[first - 1] > reach)
    is_valid &= (above == 0) | (ordered[end % len(ordered)] - high > reach)
    best = np.argmax(is_valid * (below + above))
    return ordered[first[best] : end[best]]


def without_far_tails(ordered: np.ndarray) -> np.ndarray:
    """Drop the sorted values that lie far beyond the usual ones. A long tail stays."""
    tail = int(np.ceil(TAILS * len(ordered))) if len(ordered) >= ENOUGH else 0
    low, high = ordered[tail], ordered[-1 - tail]
    if low == high:  # a rare flag is not an outlier
        return ordered
    low, high = ordered[[0, -1]].clip(low - (high - low) / 4, high + (high - low) / 4)
    reach = 3 * (high - low)
    return ordered[ordered.searchsorted(low - reach) : ordered.searchsorted(high + reach, "right")]


def range_of(values: np.ndarray, is_growing: bool) -> tuple[float, float, float]:
    """Return the low end, the high end and the median of the values that are not NaN.

    Data that are still growing get a narrower range, which a rare value does not move. If they
    are constant, they get room on either side.
    """
    present = values[~np.isnan(values)]
    if not is_growing and len(present) > SAMPLE:  # a sample may rule out a gap, and save the sort
        low, high = np.clip([present.min(), present.max()], -LARGEST, LARGEST)
        sample = np.sort(present[:: 1 + len(present) // SAMPLE].clip(low, high))
        inner = sample[_run_starts(sample)][PLACEHOLDERS:-PLACEHOLDERS]
        if len(inner) and (1 + GAP) * (inner[-1] - inner[0]) >= high - low:
            return float(low), float(high), _median(sample)
    ordered = np.sort(present.clip(-LARGEST, LARGEST))
    ordered = without_placeholders(ordered if len(ordered) else np.zeros(1))
    low, high = (without_far_tails(ordered) if is_growing else ordered)[[0, -1]]
    room = 0.5 * (is_growing and low == high)
    return float(low - room), float(high + room), _median(ordered)


def count_distinct(values: np.ndarray) -> int:
    """Count the different values, NaN aside."""
    return len(_run_starts(np.sort(values[~np.isnan(values)])))


def _run_starts(ordered: np.ndarray) -> np.ndarray:
    """Return the index at which each distinct value of a sorted array first occurs."""
    return np.flatnonzero(np.r_[len(ordered) > 0, ordered[1:] != ordered[:-1]])


def _median(ordered: np.ndarray) -> float:
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
