"""Grow extremely randomised trees (after Geurts, Ernst and Wehenkel 2006).

A row gives a value to one column. With several columns it also gives minus its share of that to
all, so that they sum to 0. A node tries one random cut on each of a run of neighbouring axes,
which the processor does at once, and judges them on a sample of its rows.
"""

from typing import NamedTuple

import numpy as np

from covbandit_gym.stream.draws import scramble

from ...compiler import compiled, kernel
from ...compiler.lanes import LANES, filled, load, store, where_less

AXIS, CHILD = range(2)
SAMPLE, MAX_DEPTH, DRAWS = 48, 64, 4096
CUT, GAIN = range(2)  # rows of the lanes' scratch
CUT_JITTER = 0.5  # how much randomness weighs in the choice of a cut
F = np.float32


class Rows(NamedTuple):
    """These are the training rows, laid out so that a node can try many axes at once."""

    table: np.ndarray  # (rows, axes + LANES) float32: the axes that vary, shuffled and wrapped
    axes: np.ndarray  # which axis each of those is
    columns: np.ndarray
    values: np.ndarray  # times the weights
    weights: np.ndarray
    draws: np.ndarray  # uniform numbers, read at random indices

    @classmethod
    def of(
        cls, z: np.ndarray, columns: np.ndarray, values: np.ndarray, weights: np.ndarray, key: int
    ) -> "Rows":
        rng, varying = np.random.default_rng(key), np.flatnonzero((z != z[0]).any(axis=0))
        axes = rng.permutation(varying if len(varying) else np.zeros(1, np.int64))
        axes = np.resize(axes, len(axes) + LANES)
        parts = columns.astype(np.uint32), (values * weights).astype(F), weights.astype(F)
        return cls(z.take(axes, axis=1), axes, *parts, rng.random(DRAWS + 2 * LANES, F))


@compiled
def grow(
    forest: tuple[np.ndarray, ...],
    r: Rows,
    spans: np.ndarray,
    prior: float,
    shrinkage: float,
    least: float,
    key: int,
    explained: np.ndarray,
) -> tuple[int, int]:
    """Grow one tree for each span of rows, and return how many nodes and leaves they use.

    A node's estimate is its parent's, moved towards its own rows' mean as `shrinkage` allows.
    Nodes that weigh no more than `least` are not split.
    """
    links, cuts, values, trees = forest
    width = values.shape[1] - 1
    rows, spare = np.empty(len(r.table), np.uint32), np.empty(len(r.table), np.uint32)
    pending, estimates = np.empty((MAX_DEPTH + 1, 3), np.int64), np.empty((MAX_DEPTH + 1, width))
    sums, lanes = np.empty(width), np.empty((2, LANES), F)
    below, sample = np.zeros((width, LANES + 1), F), np.empty(SAMPLE, np.uint32)
    nodes = leaves = 0
    for tree in range(len(spans)):
        first, last = spans[tree, 0], spans[tree, 1]
        for row in range(first, last):
            rows[row] = row
        trees[0, tree], pending[0, 0], pending[0, 1], pending[0, 2] = nodes, nodes, first, last
        estimates[0] = prior
        nodes, top = nodes + 1, 0
        while top >= 0:
            node, start, end = pending[top, 0], pending[top, 1], pending[top, 2]
            weight, error = _estimate(r, rows[start:end], sums, shrinkage, estimates[top])
            has_room = top < MAX_DEPTH and leaves + top + 1 + len(spans) - tree <= len(values)
            gain, index, cut = -1.0, 0, F(0)
            if error > 1e-5 * weight and weight > least and has_room:
                node_key = scramble(np.uint64(key), node)
                gain, index, cut = _best_cut(r, rows[start:end], sample, lanes, below, node_key)
            if gain < 0:
                links[node, AXIS], links[node, CHILD] = leaves, 0
                for column in range(width):
                    values[leaves, column] = estimates[top, column]
                values[leaves, width] = weight + shrinkage
                leaves, top = leaves + 1, top - 1
                continue
            explained[index] += gain * max((end - start) / SAMPLE, 1)
            middle = start + _divide(r.table[:, index], cut, rows[start:end], spare)
            links[node, AXIS], links[node, CHILD], cuts[node] = r.axes[index], nodes, cut
            pending[top, 0], pending[top, 2] = nodes, middle
            pending[top + 1, 0], pending[top + 1, 1], pending[top + 1, 2] = nodes + 1, middle, end
            for column in range(width):
                estimates[top + 1, column] = estimates[top, column]
            nodes, top = nodes + 2, top + 1
    return nodes, leaves


@kernel
def _estimate(
    r: Rows, rows: np.ndarray, sums: np.ndarray, shrinkage: float, estimate: np.ndarray
) -> tuple[float, float]:
    """Move the estimate; return the rows' weight, and their squared error about their mean."""
    share = 1 / len(sums) if len(sums) > 1 else 0.0
    sums[:] = 0
    weight, total, squares = 1e-9, 0.0, 0.0
    for row in rows:
        sums[r.columns[row]] += r.values[row]
        weight, total = weight + r.weights[row], total + r.values[row]
        squares += r.values[row] * r.values[row] / r.weights[row]
    error = squares * (1 - share)
    for column in range(len(sums)):
        own = sums[column] - share * total
        error -= own * own / weight
        estimate[column] += (own - weight * estimate[column]) / (weight + shrinkage)
    return weight, error


@kernel
def _best_cut(
    r: Rows,
    rows: np.ndarray,
    sample: np.ndarray,
    lanes: np.ndarray,
    below: np.ndarray,
    node_key: np.uint64,
) -> tuple[float, int, F]:
    """Return the best cut's gain on a sample (-1 if there is none), its column and its value."""
    size, axes = min(len(rows), SAMPLE), len(r.axes) - LANES
    for i in range(size):
        jitter = r.draws[(node_key + np.uint64(i)) % np.uint64(DRAWS)] if size < len(rows) else 0.5
        sample[i] = rows[min(int((i + jitter) * len(rows) / size), len(rows) - 1)]
    first = np.int64((node_key >> np.uint64(32)) % np.uint64(axes))
    best, chosen = -1.0, (-1.0, 0, F(0))
    for run in range(-(-axes // LANES)):
        if best >= 0 and run * LANES >= 2 * axes**0.5 + 8:
            break
        start = (first + run * LANES) % axes
        draws = r.draws[np.int64(scramble(node_key, run) % np.uint64(DRAWS)) :]
        _try_cuts(r, sample[:size], np.uint64(start), draws, lanes, below)
        for lane in range(min(LANES, axes - run * LANES)):
            gain = lanes[GAIN, lane]
            score = gain * (1 - CUT_JITTER * draws[LANES + lane])
            if gain >= 0 and score > best:
                best, chosen = score, (float(gain), int(start + lane), lanes[CUT, lane])
    return chosen


@kernel
def _try_cuts(
    r: Rows,
    sample: np.ndarray,
    start: np.uint64,
    draws: np.ndarray,
    lanes: np.ndarray,
    below: np.ndarray,
) -> None:
    """Leave each lane's cut and gain in `lanes`. The gain is -1 where a cut divides nothing."""
    low, high = filled(np.inf), filled(-np.inf)
    for row in sample:
        z = load(r.table[row], start)
        low, high = where_less(z, low, z, low), where_less(high, z, z, high)
    cuts, weights = low + load(draws, 0) * (high - low), filled(0)
    weight = total = whole = F(0)
    for row in sample:
        own, w, value = below[r.columns[row]], r.weights[row], r.values[row]
        weight, total, own[LANES] = weight + w, total + value, own[LANES] + value
        is_below = where_less(cuts, load(r.table[row], start), 0, 1)
        weights += is_below * w
        store(own, 0, load(own, 0) + is_below * value)
    totals, left, right, is_sparse = filled(0), filled(0), filled(0), len(sample) < len(below)
    for i in range(min(len(sample), len(below))):
        own = below[r.columns[sample[i]] if is_sparse else np.uint32(i)]
        both, part, own[LANES] = own[LANES], load(own, 0), 0
        store(own, 0, filled(0))
        whole += both * both
        totals += part
        left += part * part
        right += (both - part) * (both - part)
    share = F(1 / len(below) if len(below) > 1 else 0)
    gains = (left - share * totals * totals) / weights - (whole - share * total * total) / weight
    gains += (right - share * (total - totals) * (total - totals)) / (weight - weights)
    store(lanes[CUT], 0, cuts)
    store(lanes[GAIN], 0, where_less(cuts, high, where_less(gains, 0, 0, gains), -1))


@kernel
def _divide(z: np.ndarray, cut: F, rows: np.ndarray, spare: np.ndarray) -> int:
    """Put the rows at or below the cut first, and count them."""
    left = right = np.uint64(0)
    for i in range(len(rows)):
        row = rows[left] = spare[right] = rows[i]
        is_below = np.uint64(z[row] <= cut)
        left, right = left + is_below, right + np.uint64(1) - is_below
    for i in range(right):
        rows[left + np.uint64(i)] = spare[i]
    return int(np.int64(left))
