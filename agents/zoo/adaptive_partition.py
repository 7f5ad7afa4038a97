"""Trees that refine where the best arm is in doubt."""

import math
from typing import Any

import numpy as np

from ..forest.beliefs import (
    CHILD,
    KEEP,
    MEAN,
    NODES,
    ROUNDS,
    SHIFT,
    SQUARES,
    TREES,
    VARIANCE,
    Forest,
    child_at,
    inform,
    learn_variances,
)
from ..forest.growth import is_ripe, leaves_of, new_forest, split
from ..kernels import CompiledAgent, Kernels, Turn, best_arm, kernel
from ..kernels.agent import grown

NODE_TABLES = ("links", "sizes", "beliefs", "trials", "below")


@kernel
def act(f: Forest, x: np.ndarray, turn: Turn) -> int:
    means, variances, mean_variances = f.posterior[0], f.posterior[1], f.posterior[2]
    for arm in range(len(means)):
        turn.scores[arm] = mean_variances[arm] = 0.0
    for root in range(TREES):
        for arm in range(len(means)):
            means[arm], variances[arm] = f.totals[MEAN], 0.0
        node: Any = np.uint32(root)
        while True:
            step = f.sizes[node, VARIANCE]
            for arm in range(len(means)):
                keep = f.beliefs[node, arm, KEEP]
                means[arm] = keep * means[arm] + f.beliefs[node, arm, SHIFT]
                variances[arm] = keep * (keep * variances[arm] + step)
            if not f.links[node, CHILD]:
                break
            node = child_at(f, node, x)
        for arm in range(len(means)):
            turn.scores[arm] += means[arm] / TREES
            mean_variances[arm] += variances[arm] / TREES
    if turn.explore:
        noise, least = f.totals[SQUARES] / turn.t or 1.0, math.inf
        for variance in mean_variances:
            least = min(least, variance)
        for arm, variance in enumerate(mean_variances):
            z_squared = 1.1 + 0.3 * math.log(variance / least)
            turn.scores[arm] += math.sqrt(z_squared * noise * variance)
    return best_arm(turn)


@kernel
def update(f: Forest, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    surprise = reward - f.totals[MEAN]
    f.totals[MEAN] += surprise / t
    f.totals[SQUARES] += surprise * (reward - f.totals[MEAN])
    f.totals[ROUNDS] = t
    for root in range(TREES):
        node: Any = np.uint32(root)
        while f.links[node, CHILD]:
            node = child_at(f, node, x)
        inform(f, node, arm, 1.0, reward)
        if is_ripe(f, node, x, arm, reward):
            split(f, node)


@kernel
def is_full(f: Forest) -> bool:
    return f.totals[NODES] + 2 * TREES > len(f.links)


class AdaptivePartition(CompiledAgent):
    """Four random trees that split where the best arm is in doubt. Needs no horizon, β or scale.

    A cell's mean is its parent's plus a Gaussian step, so a new cell borrows from the old ones;
    the steps' sizes are learnt for each level. It plays the highest posterior mean + about one
    standard deviation, averaged over the trees, and a little more for a neglected arm. This is a
    practical method with no regret bound; `ABSE` is the one with a proof.
    """

    kernels = Kernels(Forest, act, update, is_full)

    def __init__(self, env: Any, seed: int | None = None) -> None:
        super().__init__(env, seed)
        self.state = new_forest(self.dim, self.n_arms, self.rng)
        self.set_clock(0, 100)

    def upkeep(self) -> None:
        f = self.state
        if self.updates == self.deadline:
            learn_variances(tuple(f))
            self.set_clock(self.updates, int(1.4 * self.updates))
        if is_full(f):
            self.state = f._replace(
                **{n: grown(getattr(f, n), 2 * len(f.links)) for n in NODE_TABLES}
            )

    def partition(self) -> np.ndarray:
        """The first tree's cells."""
        return leaves_of(self.state, 0)
