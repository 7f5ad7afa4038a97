"""Belief propagation is exact in a tree where a child's mean is its parent's plus a Gaussian step.

Variances are in units of the noise's. Each node sums what its subtree says about each arm, so an
update and a posterior each cost one walk along a path.
"""

from typing import NamedTuple

import numpy as np

from ...compiler import compiled, kernel

TREES = 4
PADDING = TREES  # a node that changes nothing; it evens out the paths, so trees go in lockstep
MAX_DEPTH = 160  # never reached: a leaf that deep would wait for 10^18 pulls
LEVELS = 24  # halvings of an axis that float32 can tell apart
LEVEL_PRIOR = 12.0  # a level's variance follows the level above until it has this much evidence

AXIS, CHILD, PARENT, LEVEL = range(4)  # a leaf has CHILD 0; the right child follows the left
CUT, VARIANCE, DEFAULT_VARIANCE, SPLIT_AT, PULLS, LEADER_PULLS = range(6)
# From the parent's posterior mean m and variance V, the node's are KEEP·m + SHIFT and
# KEEP·(KEEP·V + the step's variance).
PRECISION, EVIDENCE, KEEP, SHIFT = range(4)
MEAN, SQUARES, ROUNDS, NODES = range(4)


class PartitionForest(NamedTuple):
    """The forest holds the nodes of all its trees, and each node's belief about each arm."""

    links: np.ndarray  # (nodes, 4) uint32; the first TREES nodes are the roots
    sizes: np.ndarray  # (nodes, 6)
    beliefs: np.ndarray  # (nodes, arms, 4)
    cuts: np.ndarray  # (nodes, candidates, 2): the axis and value of each cut that a leaf tries
    below: np.ndarray  # (nodes, arms, candidates, 2): count and sum of the pulls below each cut
    axes: np.ndarray  # (4, dim): each axis's relevance, then scratch
    totals: np.ndarray  # (4 + LEVELS,): then each level's factor on its default variance
    paths: np.ndarray  # (MAX_DEPTH + 2, TREES) uint32 scratch
    variances: np.ndarray  # (arms,) scratch
    key: int


@kernel
def find_paths(f: PartitionForest, x: np.ndarray) -> int:
    """Fill `paths` with each tree's nodes down to x, then padding, then the leaves themselves."""
    a, b, c, d = np.uint32(0), np.uint32(1), np.uint32(2), np.uint32(3)
    for root in range(TREES):
        f.paths[0, root] = root
    length = 1
    while f.links[a, CHILD] | f.links[b, CHILD] | f.links[c, CHILD] | f.links[d, CHILD]:
        a, b = _descend(f, a, x, length, 0), _descend(f, b, x, length, 1)
        c, d = _descend(f, c, x, length, 2), _descend(f, d, x, length, 3)
        length += 1
    f.paths[length, 0], f.paths[length, 1], f.paths[length, 2], f.paths[length, 3] = a, b, c, d
    return length


@kernel
def _descend(
    f: PartitionForest, node: np.uint32, x: np.ndarray, level: int, root: int
) -> np.uint32:
    left = f.links[node, CHILD]
    child = np.uint32(left + (x[f.links[node, AXIS]] > f.sizes[node, CUT]))
    f.paths[level, root] = child if left else np.uint32(PADDING)
    return child if left else node


@kernel
def posterior(f: PartitionForest, length: int, arm: int) -> tuple[float, float]:
    """Return the arm's mean and variance at the end of `paths`, averaged over the trees."""
    a = b = c = d = f.totals[MEAN], 0.0
    for level in range(length):
        a, b = _refine(f, f.paths[level, 0], arm, a), _refine(f, f.paths[level, 1], arm, b)
        c, d = _refine(f, f.paths[level, 2], arm, c), _refine(f, f.paths[level, 3], arm, d)
    return (a[0] + b[0] + c[0] + d[0]) / TREES, (a[1] + b[1] + c[1] + d[1]) / TREES


@kernel
def _refine(
    f: PartitionForest, node: int, arm: int, parent: tuple[float, float]
) -> tuple[float, float]:
    """Return a node's posterior mean and variance, given its parent's."""
    keep, step = f.beliefs[node, arm, KEEP], f.sizes[node, VARIANCE]
    return keep * parent[0] + f.beliefs[node, arm, SHIFT], keep * (keep * parent[1] + step)


@kernel
def observe(f: PartitionForest, length: int, arm: int, reward: float) -> None:
    """Add one reward to the leaves at the end of `paths`, and pass the messages to the roots."""
    a = b = c = d = 1.0, reward
    for level in range(length - 1, -1, -1):
        a, b = _absorb(f, f.paths[level, 0], arm, a), _absorb(f, f.paths[level, 1], arm, b)
        c, d = _absorb(f, f.paths[level, 2], arm, c), _absorb(f, f.paths[level, 3], arm, d)
    f.beliefs[PADDING, arm, PRECISION] = f.beliefs[PADDING, arm, EVIDENCE] = 0.0


@kernel
def propagate(f: PartitionForest, node: int, arm: int, count: float, total: float) -> None:
    """Add `count` rewards that sum to `total` to any node, and pass the message to its root."""
    here, message = np.uint32(node), (count, total)
    while here >= TREES:
        here, message = f.links[here, PARENT], _absorb(f, here, arm, message)
    _absorb(f, here, arm, message)


@kernel
def _absorb(
    f: PartitionForest, node: np.uint32, arm: int, message: tuple[float, float]
) -> tuple[float, float]:
    """Add to a node's precision and evidence, and return the change in its message upwards."""
    belief, step = f.beliefs[node, arm], f.sizes[node, VARIANCE]
    sent = belief[KEEP] * belief[PRECISION], belief[KEEP] * belief[EVIDENCE]
    precision, evidence = belief[PRECISION] + message[0], belief[EVIDENCE] + message[1]
    keep = 1 / (1 + step * precision)
    belief[PRECISION], belief[EVIDENCE] = precision, evidence
    belief[KEEP], belief[SHIFT] = keep, keep * step * evidence
    return keep * precision - sent[0], keep * evidence - sent[1]


@compiled
def learn_variances(f: PartitionForest) -> None:
    """Make one empirical-Bayes update (MacKay's) of the steps' variance at each level."""
    nodes, n_arms, noise = (
        int(f.totals[NODES]),
        f.beliefs.shape[1],
        f.totals[SQUARES] / f.totals[ROUNDS],
    )
    if noise == 0:
        return
    means, variances = np.empty((nodes, n_arms)), np.empty((nodes, n_arms))
    seen, expected = np.zeros(LEVELS), np.zeros(LEVELS)
    for node in range(nodes):  # parents come first
        parent, level, step = f.links[node, PARENT], f.links[node, LEVEL], f.sizes[node, VARIANCE]
        for arm in range(n_arms):
            mean = means[parent, arm] if node >= TREES else f.totals[MEAN]
            variance = variances[parent, arm] if node >= TREES else 0.0
            means[node, arm], variances[node, arm] = _refine(f, node, arm, (mean, variance))
            if node > PADDING:
                keep = f.beliefs[node, arm, KEEP]
                seen[level] += (means[node, arm] - mean) ** 2 / noise / step
                expected[level] += (1 - keep) * (1 - (1 - keep) * variance / step)
    factors, factor = f.totals[4:], 1.0
    for level in range(LEVELS):
        factor = (seen[level] * factors[level] + LEVEL_PRIOR * factor) / (
            expected[level] + LEVEL_PRIOR
        )
        factors[level] = factor = min(max(factor, 1e-3), 1e3)
    for node in range(PADDING + 1, nodes):
        f.sizes[node, VARIANCE] = f.sizes[node, DEFAULT_VARIANCE] * factors[f.links[node, LEVEL]]
        for arm in range(n_arms):
            propagate(f, node, arm, 0.0, 0.0)
