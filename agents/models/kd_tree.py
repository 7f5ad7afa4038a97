"""This k-d tree grows one point at a time, and finds the k nearest neighbours exactly.

The functions take any state with the fields that `empty_tree` makes. Points must be distinct.
"""

import math
from typing import Any

import numpy as np

from ..compiler import kernel
from ..core.arrays import doubled

PAGE = 48  # points in a leaf
AXIS, CHILD, COUNT = range(3)  # a leaf has AXIS -1, and its page's number as CHILD


def empty_tree(dim: int, k: int) -> dict[str, Any]:
    """Return the fields of a tree with no points."""
    links = np.zeros((16, 3), np.int64)
    links[0, AXIS] = -1
    return {
        "links": links,
        "cuts": np.zeros(16),
        "pages": np.zeros((8, PAGE, dim + 2)),  # a point, then two numbers that go with it
        "leaves": np.ones(1, np.int64),
        "stack": np.zeros((16, 2)),  # nodes still to search, with a lower bound on their distance
    } | room_for(k)


def room_for(k: int) -> dict[str, Any]:
    """Return the scratch fields that a search for k neighbours needs."""
    return {
        "distances": np.zeros((2, 2 * k + PAGE)),  # squared; row 1 is for sorting, as below
        "found": np.zeros((2, 2 * k + PAGE), np.int64),  # page · PAGE + slot
        "buckets": np.zeros(2 * k + PAGE + 1, np.int64),
        "k": k,
    }


@kernel
def is_full(s: Any) -> bool:
    return s.leaves[0] == len(s.pages)


def with_more_pages(s: Any) -> Any:
    return doubled(s, ("links", "cuts", "pages", "stack"))


@kernel
def insert(s: Any, row: np.ndarray) -> None:
    """Add a row, which is a point and two numbers, to a tree that is not full."""
    node = 0
    while s.links[node, AXIS] >= 0:
        node = s.links[node, CHILD] + (row[s.links[node, AXIS]] > s.cuts[node])
    _copy(row, s.pages[s.links[node, CHILD], s.links[node, COUNT]])
    s.links[node, COUNT] += 1
    if s.links[node, COUNT] == PAGE:
        _split(s, node)


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for column in range(len(source)):
        target[column] = source[column]


@kernel
def _split(s: Any, node: int) -> None:
    """Split a leaf at the middle of its widest axis."""
    page, widest = s.pages[s.links[node, CHILD]], -1.0
    for axis in range(page.shape[1] - 2):
        low, high = math.inf, -math.inf
        for slot in range(PAGE):
            low, high = min(low, page[slot, axis]), max(high, page[slot, axis])
        if high - low > widest:
            widest, s.links[node, AXIS], s.cuts[node] = high - low, axis, (low + high) / 2
    left = 2 * s.leaves[0] - 1
    s.links[left, CHILD], s.links[left + 1, CHILD] = s.links[node, CHILD], s.leaves[0]
    s.links[left, AXIS] = s.links[left + 1, AXIS] = -1
    s.links[node, CHILD] = left
    s.leaves[0] += 1
    for slot in range(PAGE):
        child = left + (page[slot, s.links[node, AXIS]] > s.cuts[node])
        _copy(page[slot], s.pages[s.links[child, CHILD], s.links[child, COUNT]])
        s.links[child, COUNT] += 1


@kernel
def nearest(s: Any, x: np.ndarray) -> int:
    """Put the k nearest points in order in `found[0]` and `distances[0]`; return how many."""
    count, reach, pending = 0, math.inf, 1
    s.stack[0, 0] = s.stack[0, 1] = 0
    while pending:
        pending -= 1
        node, bound = np.uint64(s.stack[pending, 0]), s.stack[pending, 1]
        if bound >= reach:
            continue
        while s.links[node, AXIS] >= 0:
            offset = x[s.links[node, AXIS]] - s.cuts[node]
            s.stack[pending, 0] = s.links[node, CHILD] + (offset <= 0)
            s.stack[pending, 1] = max(bound, offset * offset)
            pending += 1
            node = np.uint64(s.links[node, CHILD] + (offset > 0))
        count = _scan(s, x, node, count, reach)
        if count >= 2 * s.k or (count >= s.k and reach == math.inf):
            count, reach = _trim(s, count)
    if count > s.k:
        count, _ = _trim(s, count)
    return _sort(s, count)


@kernel
def _scan(s: Any, x: np.ndarray, leaf: np.uint64, count: int, reach: float) -> int:
    """Append the leaf's points that are within reach."""
    page, end = s.links[leaf, CHILD], np.uint64(count)
    points, dim = s.pages[page], s.pages.shape[2] - 2
    for slot in range(s.links[leaf, COUNT]):
        distance = (points[slot, 0] - x[0]) ** 2
        if dim == 2:  # the usual case, without a loop
            distance += (points[slot, 1] - x[1]) ** 2
        else:
            for axis in range(1, dim):
                distance += (points[slot, axis] - x[axis]) ** 2
        s.distances[0, end], s.found[0, end] = distance, page * PAGE + slot
        end += np.uint64(distance < reach)
    return np.int64(end)  # type: ignore[return-value]


@kernel
def _count_buckets(s: Any, count: int) -> tuple[float, float]:
    """Share the distances among `count` buckets; `buckets[i]` becomes where bucket i starts."""
    low, high = math.inf, 0.0
    for i in range(count):
        low, high = min(low, s.distances[0, i]), max(high, s.distances[0, i])
    s.buckets[: count + 1] = 0
    scale = (count - 1) / max(high - low, 1e-300)
    for i in range(count):
        s.buckets[np.uint64(int((s.distances[0, i] - low) * scale) + 1)] += 1
    for i in range(count):
        s.buckets[i + 1] += s.buckets[i]
    return low, scale


@kernel
def _trim(s: Any, count: int) -> tuple[int, float]:
    """Drop most of the points beyond the k nearest; return the count and the farthest."""
    low, scale = _count_buckets(s, count)
    beyond = 0
    while s.buckets[beyond] < s.k:
        beyond += 1
    if s.buckets[beyond] >= 2 * s.k:  # too clumped for buckets
        return _sort(s, count), s.distances[0, s.k - 1]
    kept, reach = np.uint64(0), 0.0
    for i in range(count):
        distance = s.distances[0, i]
        keep = (distance - low) * scale < beyond
        s.distances[0, kept], s.found[0, kept] = distance, s.found[0, i]
        kept += np.uint64(keep)
        reach = max(reach, distance * keep)
    return np.int64(kept), reach  # type: ignore[return-value]


@kernel
def _sort(s: Any, count: int) -> int:
    """Sort by buckets, then by insertion. It takes linear time, as squared distances are even."""
    distances, found, staged, staged_found = s.distances[0], s.found[0], s.distances[1], s.found[1]
    low, scale = _count_buckets(s, count)
    for i in range(count):
        bucket = np.uint64(int((distances[i] - low) * scale))
        index = np.uint64(s.buckets[bucket])
        staged[index], staged_found[index] = distances[i], found[i]
        s.buckets[bucket] += 1
    for i in range(count):
        j = i
        while j > 0 and distances[j - 1] > staged[i]:
            distances[j], found[j] = distances[j - 1], found[j - 1]
            j -= 1
        distances[j], found[j] = staged[i], staged_found[i]
    return min(count, s.k)
