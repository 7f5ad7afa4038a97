"""A forest is stored as flat arrays, and its leaves go on learning after it is grown."""

from typing import NamedTuple

import numpy as np

from ...compiler import compiled, kernel
from .growth import AXIS, CHILD, Rows, grow

MOST_VALUES = 2**23
BLOCK = 2048  # rows, which stay in the cache while every tree sees them


class Forest(NamedTuple):
    """A forest holds the nodes and leaves of all its trees, one tree's after another's."""

    links: np.ndarray  # (nodes, 2) uint32; a leaf has CHILD 0, and its row of `values` as AXIS
    cuts: np.ndarray  # (nodes,) float32
    values: np.ndarray  # (leaves, columns + 1) float32: the estimates, then their weight
    trees: np.ndarray  # (2, trees) uint32: each root; and scratch for the leaf last found

    @classmethod
    def empty(cls) -> "Forest":
        links, cuts = np.zeros((0, 2), np.uint32), np.zeros(0, np.float32)
        return cls(links, cuts, np.zeros((0, 2), np.float32), np.zeros((2, 0), np.uint32))


def grown_by_arm(
    z: np.ndarray,
    arms: np.ndarray,
    y: np.ndarray,
    n_arms: int,
    each: int,
    key: int,
    shrinkage: float,
    least: float,
) -> tuple[Forest, np.ndarray]:
    """Grow `each` trees on arm 0's pulls, then as many on arm 1's, and so on, as `grown` does."""
    order = np.argsort(arms, kind="stable")
    edges = np.searchsorted(arms[order], np.arange(n_arms + 1))
    spans = np.repeat(np.column_stack([edges[:-1], edges[1:]]), each, axis=0)
    rows = Rows.of(z[order], np.zeros(len(y)), y[order], np.ones(len(y)), key)
    return grown(rows, spans, 1, float(y.mean()), key, shrinkage, least)


def grown(
    rows: Rows,
    spans: np.ndarray,
    columns: int,
    prior: float,
    key: int,
    shrinkage: float,
    least: float,
) -> tuple[Forest, np.ndarray]:
    """Return a forest, and how much each axis explained. `grow` explains the arguments."""
    leaves = int(np.diff(spans).sum()) + len(spans)
    room = min(leaves, MOST_VALUES // (columns + 1) + len(spans))
    forest = Forest(
        np.empty((2 * room, 2), np.uint32),
        np.zeros(2 * room, np.float32),
        np.empty((room, columns + 1), np.float32),
        np.zeros((2, len(spans)), np.uint32),
    )
    explained, least = np.zeros(len(rows.axes)), max(least, 2 * (leaves / room - 1))
    nodes, leaves = grow(tuple(forest), rows, spans, prior, shrinkage, least, key, explained)
    trimmed = forest.links[:nodes].copy(), forest.cuts[:nodes].copy(), forest.values[:leaves].copy()
    return Forest(*trimmed, forest.trees), np.bincount(rows.axes, explained)


@kernel
def leaf_of(f: Forest, tree: int, z: np.ndarray) -> int:
    """Return the row of `values` for the leaf of this tree that holds z."""
    node = f.trees[0, tree]
    while f.links[node, CHILD]:
        node = np.uint32(f.links[node, CHILD] + (z[f.links[node, AXIS]] > f.cuts[node]))
    return f.links[node, AXIS]


@kernel
def learn_mean(leaf: np.ndarray, y: float) -> None:
    """Add a reward to a leaf's running mean."""
    leaf[1] += 1
    leaf[0] += (y - leaf[0]) / leaf[1]


def forest_means(forest: Forest, at: np.ndarray, n_arms: int) -> np.ndarray:
    """Return (rows, arms) means, from a forest with equally many trees for each arm in turn."""
    means = np.zeros((len(at), n_arms))
    _average(tuple(forest), at, means)
    return means


@compiled
def _average(forest: tuple[np.ndarray, ...], at: np.ndarray, means: np.ndarray) -> None:
    """Take the rows down each tree level by level, with no branch that could be mispredicted.

    On many rows that is up to four times as fast as `leaf_of`.
    """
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
