"""This driver is a bare numba loop, written only to run binned UCB on the default problem."""

import math

import numba
import numpy as np

from benchmarks.problems.default import middle_and_half_gap

_middle_and_half_gap = numba.njit(inline="always")(middle_and_half_gap)


@numba.njit(inline="always")
def _floor(u):
    return np.floor(u)


@numba.njit(error_model="numpy")
def binned_ucb(c, horizon, bins, seed):
    """Return the regret of one run on the problem with coefficients c."""
    np.random.seed(seed)
    pulls, total, regret = np.zeros((bins, 2)), np.zeros((bins, 2)), 0.0
    for t in range(1, horizon + 1):
        x = np.random.random()
        cell, squared = int(x * bins), 2 * math.log(t)
        n0, n1 = pulls[cell, 0], pulls[cell, 1]
        first = total[cell, 0] / n0 + math.sqrt(squared / n0) if n0 else math.inf
        second = total[cell, 1] / n1 + math.sqrt(squared / n1) if n1 else math.inf
        arm = int(second > first)
        middle, half_gap = _middle_and_half_gap(x, c, _floor)
        half_gap *= 1 - 2 * arm
        pulls[cell, arm] += 1
        total[cell, arm] += np.random.random() < middle + half_gap
        regret += abs(half_gap) - half_gap
    return regret
