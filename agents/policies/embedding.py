"""An embedding maps the columns' values to a point of the unit cube."""

from typing import Any, NamedTuple

import numpy as np

from ..compiler import compiled
from ..core.scaling import Scaling
from ..core.task import Task

MAX_COORDINATES = 64  # for a column's categories; rarer ones look like an unseen one
RARE = 1 / 2000  # of the rows: rarer categories and missing values get no coordinate
TOLERANCE = 0.15  # a range may move by this share of its width before the pulls are relearnt
NUMBER, MISSING, CATEGORY, PAIR = range(4)  # PAIR: two categories are 0 and 1, and others 1/2


class Embedding(NamedTuple):
    """An embedding says how each coordinate is made. Every field has one entry per coordinate."""

    sources: np.ndarray  # the column
    kinds: np.ndarray
    codes: np.ndarray  # a category's; for a number, the median, which replaces a missing value
    lows: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, are_categories: list[bool]) -> "Embedding":
        coordinates: list[tuple[Any, ...]] = []
        for source, (column, is_category) in enumerate(zip(values.T, are_categories, strict=True)):
            known = column[~np.isnan(column)]
            if is_category and known.max(initial=0) == 1:
                coordinates.append((source, PAIR, 0, 0, 1))
                continue
            if is_category:
                coordinates += [(source, CATEGORY, code, 0, 1) for code in _common(known)]
                continue
            coordinates.append((source, NUMBER, *_median_and_range(known)))
            if len(known) and len(column) - len(known) > RARE * len(column):
                coordinates.append((source, MISSING, 0, 0, 1))
        sources, kinds, *rest = np.array(coordinates or [(0, NUMBER, 0, 0, 1)], float).T.copy()
        return cls(sources.astype(int), kinds.astype(int), *rest)

    def points(self, values: np.ndarray) -> np.ndarray:
        """Embed one row of values, or an array of rows."""
        if not values.shape[-1]:
            values = np.zeros((*values.shape[:-1], 1))
        if values.shape[-1] <= self.sources[-1]:  # the compiled loop checks no bounds
            raise IndexError("the embedding is for more columns than these")
        points = np.empty((*values.shape[:-1], len(self.kinds)), np.float32)
        _embed(np.atleast_2d(values), *self, np.atleast_2d(points))
        return points

    def differs(self, other: "Embedding") -> bool:
        """Say whether the other embedding differs enough to be worth relearning all the pulls."""
        if not (
            np.array_equal(self.sources, other.sources) and np.array_equal(self.kinds, other.kinds)
        ):
            return True
        moves = abs(self.lows - other.lows) + abs(self.widths - other.widths)
        is_new = (self.codes != other.codes) & (self.kinds == CATEGORY)
        return bool((is_new | (moves > TOLERANCE * np.minimum(self.widths, other.widths))).any())


@compiled
def _embed(
    values: np.ndarray,
    sources: np.ndarray,
    kinds: np.ndarray,
    codes: np.ndarray,
    lows: np.ndarray,
    widths: np.ndarray,
    points: np.ndarray,
) -> None:
    for row in range(len(values)):
        for axis in range(len(kinds)):
            value = values[row, sources[axis]]
            if kinds[axis] == NUMBER:
                scaled = ((value if value == value else codes[axis]) - lows[axis]) / widths[axis]
                points[row, axis] = min(max(scaled, 0.0), 1.0)
            elif kinds[axis] == PAIR:
                points[row, axis] = value if value == 0 or value == 1 else 0.5
            else:
                points[row, axis] = (
                    value != value if kinds[axis] == MISSING else value == codes[axis]
                )


def _common(codes: np.ndarray) -> list[int]:
    counts = np.bincount(codes.astype(int), minlength=1)
    common = np.argsort(-counts, kind="stable")[:MAX_COORDINATES]
    return sorted(common[counts[common] > RARE * len(codes)].tolist()) or [0]


def _median_and_range(known: np.ndarray) -> tuple[float, float, float]:
    """Return the median, low end and width. The range leaves out outliers, but not a long tail."""
    if not len(known) or known.min() == known.max():
        return (value := known[0] if len(known) else 0.0), value - 0.5, 1.0
    unbounded = Task(1, 0, (1,), [-np.inf], [np.inf], None, None)
    [low], [high] = Scaling(unbounded).frame_for(np.sort(known)[:, None])
    reach = 3 * (high - low)
    low, high = known[known >= low - reach].min(), known[known <= high + reach].max()
    return float(np.median(known)), low, high - low
