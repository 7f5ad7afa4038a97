"""Optimism or Thompson sampling turns each arm's estimate and spread into a decision."""

import math
from typing import Any

import numpy as np

from ..compiler import kernel, long_kernel
from ..kernels.turn import Turn, bar_arms, best_arm, random, random_normal

REACH = 7.0  # deviations, beyond which a normal law has nothing left
NODES, WEIGHTS = np.polynomial.legendre.leggauss(5)


@kernel
def explored_arm(turn: Turn, spreads: np.ndarray, draws: bool) -> int:
    """Return the best arm once each score has gained its spread, or a normal draw times that."""
    if turn.explore and draws and len(turn.probabilities):
        bar_arms(turn)
        _probabilities_of_leading(turn.scores, spreads, turn.probabilities)
    elif turn.explore:
        for arm in range(len(spreads)):
            turn.scores[arm] += spreads[arm] * (random_normal(turn) if draws else 1.0)
    return best_arm(turn)


@kernel
def unit_spread(s: Any, x: np.ndarray, arm: int) -> float:
    """Return an arm's standard deviation, for a state whose `spreads` are `width` times that."""
    return s.spreads[arm] / s.width


@long_kernel
def _probabilities_of_leading(means: np.ndarray, spreads: np.ndarray, out: np.ndarray) -> None:
    """Integrate each arm's density times the others' distribution functions."""
    top, widest = -math.inf, 0.0
    for arm in range(len(means)):
        top, widest = max(top, means[arm]), max(widest, spreads[arm])
    if not widest:
        return
    u = -math.inf  # counted from the top mean; below its start some arm is sure to be higher
    for arm in range(len(means)):
        spreads[arm] = max(spreads[arm] / widest, 1e-9)
        u = max(u, (means[arm] - top) / widest - REACH * spreads[arm])
    total = 0.0
    while True:
        step = math.inf
        for arm in range(len(means)):
            if u < (means[arm] - top) / widest + REACH * spreads[arm]:
                step = min(step, spreads[arm])
        if step == math.inf:
            break
        for node in range(len(NODES)):
            at, mass = u + step * (NODES[node] + 1) / 2, step * WEIGHTS[node]
            for arm in range(len(means)):
                mass *= math.erfc(((means[arm] - top) / widest - at) / spreads[arm] / 2**0.5) / 2
            for arm in range(len(means)):
                z = (at - (means[arm] - top) / widest) / spreads[arm]
                share = mass * math.exp(-z * z / 2) / spreads[arm] / math.erfc(-z / 2**0.5)
                out[arm], total = out[arm] + share, total + share
        u += step
    for arm in range(len(means)):
        out[arm] /= total


@kernel
def random_gamma(turn: Turn, shape: float) -> float:
    """Return a gamma draw with a shape of at least 1, by Marsaglia and Tsang's method."""
    d = shape - 1 / 3
    while True:
        z = random_normal(turn)
        v = (1 + z / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(random(turn)) < z * z / 2 + d * (1 - v + math.log(v)):
            return d * v
