"""These functions decide when and where a leaf of the partition splits."""

import math

import numpy as np

from covbandit_gym.stream.draws import uniform

from ...compiler import kernel
from .beliefs import (
    AXIS,
    CHILD,
    CUT,
    DEFAULT_VARIANCE,
    KEEP,
    LEADER_PULLS,
    LEVEL,
    LEVELS,
    MAX_DEPTH,
    NODES,
    PADDING,
    PARENT,
    PULLS,
    ROUNDS,
    SPLIT_AT,
    SQUARES,
    TREES,
    VARIANCE,
    PartitionForest,
    propagate,
)

CANDIDATES = 8  # axes that a leaf tries, so that its size does not grow with the dimension
RELEVANCE, LOW, HIGH, PRIORITY = range(4)  # rows of `PartitionForest.axes`

# Tuned on generated problems.
ROOT_VARIANCE, STEP_VARIANCE = 0.15, 0.16
FIRST_SPLIT, SPLIT_GROWTH = 2.0, 1.5
LEADER_DISCOUNT = 0.78  # pulls of a leaf's most pulled arm count this much less towards a split
CUT_SCATTER = 0.4  # cuts fall at random in this middle share of a side, so the trees differ
RELEVANCE_PRIOR = 13.0


def new_forest(dim: int, n_arms: int, rng: np.random.Generator) -> PartitionForest:
    """Return a forest whose trees are single leaves, with staggered candidate cuts."""
    nodes, candidates = 32, min(dim, CANDIDATES)
    f = PartitionForest(
        links=np.zeros((nodes, 4), np.uint32),
        sizes=np.zeros((nodes, 6)),
        beliefs=np.zeros((nodes, n_arms, 4)),
        cuts=np.zeros((nodes, candidates + 1, 2)),
        below=np.zeros((nodes, n_arms, candidates + 1, 2)),
        axes=np.zeros((4, dim)),
        totals=np.r_[0, 0, 0, PADDING + 1, np.ones(LEVELS)],
        paths=np.zeros((MAX_DEPTH + 2, TREES), np.uint32),
        variances=np.zeros(n_arms),
        key=int(rng.integers(2**62)),
    )
    f.sizes[:TREES, VARIANCE] = ROOT_VARIANCE
    f.sizes[:TREES, SPLIT_AT] = FIRST_SPLIT * (n_arms / 2) ** 0.4
    f.beliefs[: PADDING + 1, :, KEEP] = 1
    staggered = (np.arange(TREES)[:, None] / TREES + rng.random(candidates)) % 1
    f.cuts[:TREES, :-1, 0] = [rng.permutation(dim)[:candidates] for _ in range(TREES)]
    f.cuts[:TREES, :-1, 1] = 0.5 + CUT_SCATTER * (staggered - 0.5)
    f.cuts[:TREES, -1, 1] = 1  # the last candidate is no cut: every pull falls below it
    return f


@kernel
def should_split(f: PartitionForest, leaf: int, x: np.ndarray, arm: int, reward: float) -> bool:
    """Count a pull on each side of the leaf's candidate cuts, and return whether to split now.

    A leaf splits soonest while its pulls are shared among the arms.
    """
    below, sizes = f.below[leaf, arm], f.sizes[leaf]
    for candidate in range(len(below)):
        is_below = x[np.uint32(f.cuts[leaf, candidate, 0])] <= f.cuts[leaf, candidate, 1]
        below[candidate, 0] += is_below
        below[candidate, 1] += is_below * reward
    sizes[PULLS] += 1
    sizes[LEADER_PULLS] = max(sizes[LEADER_PULLS], below[-1, 0])
    return sizes[PULLS] - LEADER_DISCOUNT * sizes[LEADER_PULLS] >= sizes[SPLIT_AT]


@kernel
def split(f: PartitionForest, leaf: int) -> None:
    """Split a leaf at its best candidate cut, and move its pulls down to the two children."""
    _find_box(f, leaf)
    candidate = _best_candidate(f, leaf)
    axis, cut = int(f.cuts[leaf, candidate, 0]), f.cuts[leaf, candidate, 1]
    low, high = f.axes[LOW, axis], f.axes[HIGH, axis]
    level = int(0.5 - math.log2(high - low))
    if level >= LEVELS:
        f.sizes[leaf, SPLIT_AT] = math.inf
        return
    all_relevance = 0.0
    for other in range(f.axes.shape[1]):
        all_relevance += _relevance(f, other)
    step = STEP_VARIANCE * (high - low) ** 0.9 * (_relevance(f, axis) / all_relevance) ** 0.75

    left = int(f.totals[NODES])
    f.totals[NODES] += 2
    f.links[leaf, AXIS], f.links[leaf, CHILD], f.sizes[leaf, CUT] = axis, left, cut
    for child in range(left, left + 2):
        f.links[child, PARENT], f.links[child, LEVEL] = leaf, level
        f.sizes[child, DEFAULT_VARIANCE], f.sizes[child, VARIANCE] = (
            step,
            step * f.totals[4 + level],
        )
        f.sizes[child, SPLIT_AT] = SPLIT_GROWTH * f.sizes[leaf, SPLIT_AT]
        f.axes[LOW, axis], f.axes[HIGH, axis] = (low, cut) if child == left else (cut, high)
        _choose_candidates(f, child)
        for arm in range(f.below.shape[1]):  # the leaf's own pulls move down to their side
            count, total = f.below[leaf, arm, candidate, 0], f.below[leaf, arm, candidate, 1]
            if child > left:
                count, total = f.below[leaf, arm, -1, 0] - count, f.below[leaf, arm, -1, 1] - total
            f.beliefs[child, arm, KEEP] = 1.0
            if count:
                propagate(f, leaf, arm, -count, -total)
                propagate(f, child, arm, count, total)


@kernel
def _relevance(f: PartitionForest, axis: int) -> float:
    return RELEVANCE_PRIOR + max(f.axes[RELEVANCE, axis], 0.0)


@kernel
def _priority(f: PartitionForest, axis: int) -> float:
    """Return an axis's log priority, which is high for long sides that have mattered elsewhere."""
    return 1.6 * math.log(_relevance(f, axis)) + 1.4 * math.log(
        f.axes[HIGH, axis] - f.axes[LOW, axis]
    )


@kernel
def _best_candidate(f: PartitionForest, leaf: int) -> int:
    """Return the candidate cut with the best score, and update its axes' relevance."""
    noise, best, chosen = f.totals[SQUARES] / f.totals[ROUNDS], -math.inf, 0
    for candidate in range(f.cuts.shape[1] - 1):
        axis, excess = (
            int(f.cuts[leaf, candidate, 0]),
            0.0,
        )  # of the squared z-scores over their expectation
        for arm in range(f.below.shape[1]):
            count, total = f.below[leaf, arm, -1, 0], f.below[leaf, arm, -1, 1]
            lower, lower_total = f.below[leaf, arm, candidate, 0], f.below[leaf, arm, candidate, 1]
            if 0 < lower < count and noise > 0:
                weight = lower * (count - lower) / count
                contrast = lower_total / lower - (total - lower_total) / (count - lower)
                excess += (weight * contrast**2 / noise - 1) * weight / (weight + 5)
        f.axes[RELEVANCE, axis] += excess * (f.axes[HIGH, axis] - f.axes[LOW, axis])
        score = excess / 3 + _priority(f, axis) + 1e-6 * candidate
        if score > best:
            best, chosen = score, candidate
    return chosen


@kernel
def _choose_candidates(f: PartitionForest, leaf: int) -> None:
    """Draw axes without replacement, in proportion to their priority, and a cut on each."""
    dim, key = f.axes.shape[1], np.uint64(f.key + leaf)
    for axis in range(dim):
        f.axes[PRIORITY, axis] = _priority(f, axis) - math.log(-math.log(uniform(key, axis)))
    for candidate in range(f.cuts.shape[1] - 1):
        best = 0
        for axis in range(dim):
            best = axis if f.axes[PRIORITY, axis] > f.axes[PRIORITY, best] else best
        f.axes[PRIORITY, best] = -math.inf
        share = 0.5 + CUT_SCATTER * (uniform(key, dim + candidate) - 0.5)
        cut = f.axes[LOW, best] + share * (f.axes[HIGH, best] - f.axes[LOW, best])
        f.cuts[leaf, candidate, 0], f.cuts[leaf, candidate, 1] = best, cut
    f.cuts[leaf, -1, 1] = 1


@kernel
def _find_box(f: PartitionForest, node: int) -> None:
    """Fill the LOW and HIGH rows of `axes` with the corners of the node's cell."""
    f.axes[LOW], f.axes[HIGH] = 0.0, 1.0
    here = np.uint32(node)
    while here >= TREES:
        parent = f.links[here, PARENT]
        axis, cut = f.links[parent, AXIS], f.sizes[parent, CUT]
        if here == f.links[parent, CHILD]:
            f.axes[HIGH, axis] = min(f.axes[HIGH, axis], cut)
        else:
            f.axes[LOW, axis] = max(f.axes[LOW, axis], cut)
        here = parent


def leaves_of(f: PartitionForest, root: int) -> np.ndarray:
    """Return one tree's cells, as (cells, 2, dim) lower and upper corners."""
    cells, pending = [], [(root, np.array([[0.0], [1.0]]).repeat(f.axes.shape[1], axis=1))]
    while pending:
        node, box = pending.pop()
        if left := int(f.links[node, CHILD]):
            lower, upper, axis = box.copy(), box, f.links[node, AXIS]
            lower[1, axis] = upper[0, axis] = f.sizes[node, CUT]
            pending += [(left, lower), (left + 1, upper)]
        else:
            cells.append(box)
    return np.array(cells)
