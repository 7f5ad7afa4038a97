"""Exact inference in a tree where a child's mean is its parent's plus a Gaussian step.

Variances are in units of the noise's. Each node sums what its subtree says about each arm, so an
update and a posterior each cost one walk along a path.
"""

from typing import NamedTuple

import numpy as np

from covbandit_gym.jit import compiled, kernel

TREES = 4
LEVELS = 24  # halvings of an axis that float32 can tell apart
LEVEL_PRIOR = 12.0  # a level's variance follows the level above until it has this much evidence

AXIS, CHILD, PARENT, LEVEL = range(4)  # a leaf has CHILD 0; the right child follows the left
CUT, VARIANCE, DEFAULT_VARIANCE, PATIENCE, PULLS, LEADER_PULLS = range(6)
# From the parent's posterior mean m and variance V, the node's are KEEP·m + SHIFT and
# KEEP·(KEEP·V + the step's variance).
PRECISION, EVIDENCE, KEEP, SHIFT = range(4)
MEAN, SQUARES, ROUNDS, NODES = range(4)


class Forest(NamedTuple):
    links: np.ndarray  # (nodes, 4) uint32; the first TREES nodes are the roots
    sizes: np.ndarray  # (nodes, 6)
    beliefs: np.ndarray  # (nodes, arms, 4)
    trials: np.ndarray  # (nodes, candidates, 2): the axis and place of each cut that a leaf tries
    below: np.ndarray  # (nodes, arms, candidates, 2): count and sum of the pulls below each cut
    axes: np.ndarray  # (4, dim): each axis's relevance, then scratch
    totals: np.ndarray  # (4 + LEVELS,): then each level's factor on its default variance
    posterior: np.ndarray  # (3, arms) scratch
    key: int


@kernel
def child_at(f: Forest, node: int, x: np.ndarray) -> int:
    return np.uint32(f.links[node, CHILD] + (x[f.links[node, AXIS]] > f.sizes[node, CUT]))  # type: ignore[return-value]


@kernel
def inform(f: Forest, node: int, arm: int, precision: float, evidence: float) -> None:
    """Add to what a node knows, and pass the change in its message up to the root."""
    here = np.uint32(node)
    while True:
        belief, variance = f.beliefs[here, arm], f.sizes[here, VARIANCE]
        sent = belief[KEEP] * belief[PRECISION], belief[KEEP] * belief[EVIDENCE]
        precision, evidence = belief[PRECISION] + precision, belief[EVIDENCE] + evidence
        keep = 1 / (1 + variance * precision)
        belief[PRECISION], belief[EVIDENCE] = precision, evidence
        belief[KEEP], belief[SHIFT] = keep, keep * variance * evidence
        if here < TREES:
            return
        precision, evidence = keep * precision - sent[0], keep * evidence - sent[1]
        here = f.links[here, PARENT]


@compiled
def learn_variances(fields: tuple) -> None:
    """One empirical-Bayes update (MacKay's) of how large the steps are at each level."""
    f = Forest(*fields)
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
            keep = f.beliefs[node, arm, KEEP]
            means[node, arm] = keep * mean + f.beliefs[node, arm, SHIFT]
            variances[node, arm] = keep * (keep * variance + step)
            if node >= TREES:
                seen[level] += (means[node, arm] - mean) ** 2 / noise / step
                expected[level] += (1 - keep) * (1 - (1 - keep) * variance / step)
    factors, factor = f.totals[4:], 1.0
    for level in range(LEVELS):
        factor = (seen[level] * factors[level] + LEVEL_PRIOR * factor) / (
            expected[level] + LEVEL_PRIOR
        )
        factors[level] = factor = min(max(factor, 1e-3), 1e3)
    for node in range(TREES, nodes):
        f.sizes[node, VARIANCE] = f.sizes[node, DEFAULT_VARIANCE] * factors[f.links[node, LEVEL]]
        for arm in range(n_arms):
            inform(f, node, arm, 0.0, 0.0)
