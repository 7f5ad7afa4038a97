"""A Nadaraya-Watson estimate is kept as weighted sums at the nodes of a regular grid.

The kernels take any state with the fields `bins`, `sums` of shape (nodes, arms, 2), and the
scratch arrays `nodes` and `shares`, with an entry for each corner of a cell.
"""

from typing import Any

import numpy as np

from covbandit_gym.binning import bin_of

from ..compiler import in_place, kernel


@kernel
def surround(s: Any, x: np.ndarray) -> None:
    """Find the corners of x's cell, and x's multilinear weight on each."""
    s.nodes[0], s.shares[0] = 0, 1.0
    for axis in range(len(x)):
        position, below = np.float64(x[axis]) * s.bins, bin_of(x[axis], s.bins)
        for corner in range(1 << axis):
            node, share = s.nodes[corner] * (s.bins + 1) + below, s.shares[corner]
            upper = corner + (1 << axis)
            s.nodes[corner], s.shares[corner] = node, share * (below + 1 - position)
            s.nodes[upper], s.shares[upper] = node + 1, share * (position - below)


@kernel
def weighted_sums(s: Any, arm: int) -> tuple[float, float]:
    """Return the sums of the arm's weights and weighted rewards, at the last `surround`."""
    weight = total = 0.0
    for corner in range(len(s.nodes)):
        weight += s.shares[corner] * s.sums[s.nodes[corner], arm, 0]
        total += s.shares[corner] * s.sums[s.nodes[corner], arm, 1]
    return weight, total


@kernel
def accumulate(s: Any, x: np.ndarray, arm: int, reward: float) -> None:
    """Share a pull among the corners of its cell."""
    surround(s, x)
    for corner in range(len(s.nodes)):
        s.sums[s.nodes[corner], arm, 0] += s.shares[corner]
        s.sums[s.nodes[corner], arm, 1] += s.shares[corner] * reward


@in_place
def accumulate_history(s: Any) -> None:
    """Add every pull in the state's `history`."""
    for row in range(s.history.used[0]):
        accumulate(s, s.history.x[row], s.history.arms[row], s.history.rewards[row])
