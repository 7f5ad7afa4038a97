"""A column's range leaves out outliers, which would squeeze the other values together."""

import numpy as np

from .cells import FEW

LARGEST = 1e150  # a larger value counts as this one, so that differences stay finite
TAILS = 0.02  # beyond these quantiles, values may be outliers
GAP = 5  # a placeholder lies this many times the other values' range away from them
PLACEHOLDERS = 10  # distinct ones at most, on either side
ENOUGH = 8  # values, to call any of them an outlier


def without_placeholders(ordered: np.ndarray) -> np.ndarray:
    """Drop the few sorted values, such as 99999999, that a wide gap parts from all the others."""
    if len(ordered) < ENOUGH:
        return ordered
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
    count = len(starts) - 1
    # Try dropping every number of distinct values below, with every number above.
    below, above = np.indices([min(PLACEHOLDERS + 1, count)] * 2).reshape(2, -1)
    first, end, kept = starts[below], starts[count - above], count - below - above
    low, high = ordered[first], ordered[end - 1]
    reach = GAP * (high - low)
    is_apart = (below == 0) | (low - ordered[first - 1] > reach)
    is_apart &= (above == 0) | (ordered[end % len(ordered)] - high > reach)
    # Among few distinct values, one that is common is a level like the others.
    are_rare = np.maximum(first, len(ordered) - end) <= np.ceil(TAILS * len(ordered))
    is_valid = is_apart & (kept >= np.maximum(below + above, 2)) & (are_rare | (kept > FEW))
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
    ordered = np.sort(values[~np.isnan(values)].clip(-LARGEST, LARGEST))
    ordered = without_placeholders(ordered if len(ordered) else np.zeros(1))
    median = (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
    low, high = (without_far_tails(ordered) if is_growing else ordered)[[0, -1]]
    room = 0.5 * (is_growing and low == high)
    return float(low - room), float(high + room), float(median)
