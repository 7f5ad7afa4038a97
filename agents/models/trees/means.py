"""A per-arm forest's predictions are computed here for many rows at once."""

import numpy as np

from ...compiler import compiled
from .forest import Forest
from .growth import AXIS, CHILD

BLOCK = 2048  # rows, which stay in the cache while every tree sees them


def forest_means(forest: Forest, at: np.ndarray, n_arms: int) -> np.ndarray:
    """Return (rows, arms) means, from a forest with equally many trees for each arm in turn."""
    means = np.zeros((len(at), n_arms))
    _average(tuple(forest), at, means)
    return means


@compiled
def _average(forest: tuple[np.ndarray, ...], at: np.ndarray, means: np.ndarray) -> None:
    """Take the rows down each tree level by level, with no branch that could be mispredicted."""
    links, cuts, values, trees = forest
    each = trees.shape[1] // means.shape[1]
    rows, nodes = np.empty((2, min(len(at), BLOCK)), np.uint32)
    for first in range(0, len(at), BLOCK):
        block, sums = at[first : first + BLOCK], means[first : first + BLOCK]
        for tree in range(trees.shape[1]):
            for i in range(len(block)):
                rows[i], nodes[i] = i, trees[0, tree]
            left = len(block) if links[trees[0, tree], CHILD] else 0
            while left:
                kept = np.uint64(0)
                for i in range(left):
                    row = rows[i]
                    node = nodes[row]
                    is_above = block[row, links[node, AXIS]] > cuts[node]
                    node = np.uint32(links[node, CHILD] + is_above)
                    rows[kept], nodes[row] = row, node
                    kept += np.uint64(links[node, CHILD] != 0)
                left = int(np.int64(kept))
            arm = tree // each
            for i in range(len(block)):
                sums[i, arm] += values[links[nodes[i], AXIS], 0]
    means /= each
