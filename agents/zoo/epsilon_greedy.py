"""`epsilon-greedy` adds random exploration to the means in each bin."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.binning import cell_of

from ..exploration.bounds import mean_or_untried
from ..kernels import BinnedAgent, Environment, Kernels, Turn, best_arm, kernel
from ..kernels.turn import ANY, plays_with_probability, random_arm
from ..models.cell_means import spread, update


class EpsilonGreedyState(NamedTuple):
    """The state of ε-greedy holds each cell's sums, and the schedule of ε."""

    pulls: np.ndarray  # (cells, arms), like `total`
    total: np.ndarray
    bins: int
    epsilon: float
    decay: float


@kernel
def act(s: EpsilonGreedyState, x: np.ndarray, turn: Turn) -> int:
    if (
        turn.explore
        and s.epsilon > 0
        and plays_with_probability(turn, s.epsilon * turn.t**-s.decay, ANY)
    ):
        return random_arm(turn)
    cell = cell_of(x, s.bins)
    for arm in range(len(turn.scores)):
        turn.scores[arm] = mean_or_untried(s.total[cell, arm], s.pulls[cell, arm], turn)
    return best_arm(turn)


class EpsilonGreedy(BinnedAgent):
    """ε-greedy plays a random arm with probability ε, and otherwise the best mean in x's bin.

    It follows Yang and Zhu (2002). Arms that a bin has not tried go first. The grid is binned
    UCB's.

    Args:
        epsilon: a constant ε. By default it decays: ε = min(1, √(cells · arms / t)).
        bins, beta, doubling, resolution: as for `BinnedUCB`.
    """

    kernels = Kernels(EpsilonGreedyState, act, update, checked=False, spread=spread)
    search_space: ClassVar = {"epsilon": (0.001, 0.5), "resolution": (0.01, 1000.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        epsilon: float | None = None,
        bins: int | None = None,
        beta: float | None = None,
        doubling: bool = False,
        resolution: float = 1.0,
    ) -> None:
        super().__init__(env, seed, bins, beta, doubling, resolution)
        self.epsilon = None if epsilon is None else arguments.number("epsilon", epsilon, 0, 1)
        self.begin()

    def plan(self, horizon: int) -> EpsilonGreedyState:
        bins, shape = self.grid(horizon)
        schedule = (
            (math.sqrt(math.prod(shape)), 0.5) if self.epsilon is None else (self.epsilon, 0.0)
        )
        return EpsilonGreedyState(np.zeros(shape), np.zeros(shape), bins, *schedule)
