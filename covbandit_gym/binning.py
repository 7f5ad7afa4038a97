"""Cut the unit cube into a regular grid, and average a problem's means over its cells."""

import numpy as np

from . import arguments
from .jit import compiled, kernel
from .problem import Problem
from .stream import block_length, draw
from .stream.draws import seed_key


def count_cells(bins: int, dim: int, n_arms: int) -> int:
    """Count the cells of a grid, and refuse if a table with a row for each would not fit."""
    cells: int = arguments.integer("bins", bins, 1, arguments.MAX_TABLE) ** dim
    arguments.table_fits(
        f"bins={bins} in {dim} dimensions with {n_arms} arms",
        cells * n_arms,
        "Use fewer bins, or adaptive-partition, which stores only the cells it makes.",
    )
    return cells


@kernel
def bin_of(coordinate: float, bins: int) -> int:
    """Return the index of the coordinate's bin. 1.0 belongs to the last."""
    return min(int(np.float64(coordinate) * bins), bins - 1)


@kernel
def cell_of(x: np.ndarray, bins: int) -> int:
    """Return the index of the point's cell, with the last axis running fastest."""
    cell = 0
    for axis in range(len(x)):
        cell = cell * bins + bin_of(x[axis], bins)
    return np.uint64(cell)  # type: ignore[return-value]  # unsigned indices are checked less


@compiled
def cells_of(x: np.ndarray, bins: int) -> np.ndarray:
    cells = np.empty(len(x), np.int64)
    for row in range(len(x)):
        cells[row] = cell_of(x[row], bins)
    return cells


def bin_averages(problem: Problem, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Estimate each cell's mean rewards and its probability, under the problem's own covariates.

    Monte Carlo takes 256 draws per cell, within 2^17 to 2^24 in all. An empty cell gets the
    overall means.
    """
    if problem.time_varying or problem.observation_space().shape == ():
        raise ValueError("bin averages need continuous covariates and means fixed in time")
    cells = count_cells(bins, problem.dim, problem.n_arms)
    sums, counts = np.zeros((cells, problem.n_arms)), np.zeros(cells)
    length = min(block_length(problem), problem.horizon)
    for episode in range(-(-int(np.clip(256 * cells, 2**17, 2**24)) // length)):
        key = seed_key(episode, "bin averages")
        # Covariates that shift must be drawn from all through the run.
        start = key % (problem.horizon + length) - length if problem.covariates.time_varying else 0
        end = min(start + length, problem.horizon)
        block = draw(problem, key, max(start, 0), max(end - max(start, 0), 1))
        where = cells_of(block.obs, int(bins))
        np.add.at(sums, where, block.means)
        np.add.at(counts, where, 1)
    overall = sums.sum(axis=0) / counts.sum()
    averages = np.where(counts[:, None] > 0, sums / np.maximum(counts, 1)[:, None], overall)
    return averages, counts / counts.sum()
