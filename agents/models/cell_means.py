"""A regressogram holds each arm's mean reward in each cell of a regular grid.

The kernels take any state with the fields `bins`, and `pulls` and `total` of shape (cells, arms).
"""

import math
from typing import Any

import numpy as np

from covbandit_gym.binning import cell_of

from ..compiler import kernel


@kernel
def update(s: Any, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    """Count a pull in its cell."""
    cell = cell_of(x, s.bins)
    s.pulls[cell, arm] += 1
    s.total[cell, arm] += reward


@kernel
def spread(s: Any, x: np.ndarray, arm: int) -> float:
    """Return the standard error of the cell's mean, as a multiple of the noise's deviation."""
    return 1 / math.sqrt(s.pulls[cell_of(x, s.bins), arm])
