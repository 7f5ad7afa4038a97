"""`discounted-ucb` is binned UCB that forgets gradually."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.binning import cell_of

from ..exploration.bounds import upper_bound
from ..kernels import BinnedAgent, Environment, Kernels, Turn, best_arm, kernel
from ..models.cell_means import spread


class DiscountedUCBState(NamedTuple):
    """The state of discounted UCB holds each cell's discounted sums."""

    pulls: np.ndarray  # (cells, arms), like `total`; discounted up to the cell's last update
    total: np.ndarray
    last_update: np.ndarray  # (cells,)
    bins: int
    log_gamma: float
    width: float


@kernel
def act(s: DiscountedUCBState, x: np.ndarray, turn: Turn) -> int:
    cell = cell_of(x, s.bins)
    decay = math.exp(s.log_gamma * (turn.t - 1 - s.last_update[cell]))
    visits = 0.0
    for arm in range(len(turn.scores)):
        visits += decay * s.pulls[cell, arm]
    radius = s.width * math.sqrt(math.log(max(visits, 1.0)))
    for arm in range(len(turn.scores)):
        total, pulls = decay * s.total[cell, arm], decay * s.pulls[cell, arm]
        turn.scores[arm] = upper_bound(total, pulls, radius, turn)
    return best_arm(turn)


@kernel
def update(s: DiscountedUCBState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    cell = cell_of(x, s.bins)
    decay = math.exp(s.log_gamma * (t - s.last_update[cell]))
    s.last_update[cell] = t
    for other in range(s.pulls.shape[1]):
        s.pulls[cell, other] *= decay
        s.total[cell, other] *= decay
    s.pulls[cell, arm] += 1
    s.total[cell, arm] += reward


class DiscountedUCB(BinnedAgent):
    """Discounted UCB (Garivier and Moulines) forgets gradually, in each bin of binned UCB's grid.

    Counts and sums decay by γ every round; play the highest mean + 2√(ξ ln(ΣN) / N).

    Args:
        gamma: by default 1 - 1 / (4√(n · cells)): their 1 - 1 / (4√n) for one bin's visits.
        xi: ξ. The default departs from their 0.5, with which it explores so much that it loses
            to binned UCB even under drift.
        bins, beta, width, doubling, resolution: as for `BinnedUCB`.
    """

    kernels = Kernels(DiscountedUCBState, act, update, checked=False, spread=spread)
    shows_scores = True
    search_space: ClassVar = {
        "width": (0.05, 4.0),
        "gamma": [None, 0.999, 0.9997, 0.9999, 0.99997],
        "resolution": (0.01, 1000.0),
    }

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        gamma: float | None = None,
        xi: float = 0.05,
        bins: int | None = None,
        beta: float | None = None,
        width: float = 1.0,
        doubling: bool = False,
        resolution: float = 1.0,
    ) -> None:
        super().__init__(env, seed, bins, beta, doubling, resolution)
        self.gamma = None if gamma is None else arguments.positive("gamma", gamma, 1)
        self.width = 2 * math.sqrt(arguments.positive("xi", xi)) * self.task.confidence_width(width)
        self.begin(needs_horizon=gamma is None)

    def plan(self, horizon: int) -> DiscountedUCBState:
        bins, shape = self.grid(horizon)
        gamma = self.gamma or 1 - 1 / (4 * math.sqrt(horizon * shape[0]))
        tables = np.zeros(shape), np.zeros(shape), np.zeros(shape[0], np.int64)
        return DiscountedUCBState(*tables, bins, math.log(gamma), self.width)
