"""`binned-ts` is Thompson sampling in each cell of binned UCB's grid."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.binning import cell_of

from ..exploration.bounds import mean_or_untried
from ..exploration.gaussian import random_gamma
from ..kernels import BinnedAgent, Environment, Kernels, Turn, best_arm, kernel
from ..kernels.turn import random_normal
from ..models import cell_means


class BinnedTSState(NamedTuple):
    """The state of binned Thompson sampling holds each cell's sums."""

    pulls: np.ndarray  # (cells, arms), like `total`
    total: np.ndarray
    are_hits: np.ndarray  # (1,): whether every reward so far was 0 or 1
    bins: int
    width: float
    deviation: float  # of a reward that is not


@kernel
def act(s: BinnedTSState, x: np.ndarray, turn: Turn) -> int:
    cell = cell_of(x, s.bins)
    for arm in range(len(turn.scores)):
        pulls, total = s.pulls[cell, arm], s.total[cell, arm]
        turn.scores[arm] = mean_or_untried(total, pulls, turn)
        if turn.explore and s.are_hits[0]:
            hits = random_gamma(turn, 1 + total / s.width**2)
            turn.scores[arm] = hits / (hits + random_gamma(turn, 1 + (pulls - total) / s.width**2))
        elif turn.explore and pulls:
            turn.scores[arm] += s.width * s.deviation / math.sqrt(pulls) * random_normal(turn)
    return best_arm(turn)


@kernel
def update(s: BinnedTSState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    cell_means.update(s, x, arm, reward, t)
    s.are_hits[0] &= reward == 0 or reward == 1


class BinnedTS(BinnedAgent):
    """Binned Thompson sampling plays the arm with the highest draw in x's bin of a regular grid.

    While every reward is 0 or 1, an arm's draw is from Beta(1 + hits, 1 + misses). Otherwise it is
    from N(mean, σ²/N), with σ as the env declares it or else 1/2, and untried arms go first.
    The grid is binned UCB's.

    Args:
        width: multiplies the draws' spread; hits and misses are divided by its square. The
            textbook's is 1.
        bins, beta, doubling, resolution: as for `BinnedUCB`.
    """

    kernels = Kernels(BinnedTSState, act, update, checked=False, spread=cell_means.spread)
    shows_scores = True
    search_space: ClassVar = {"width": (0.05, 2.0), "resolution": (0.01, 1000.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        bins: int | None = None,
        beta: float | None = None,
        width: float = 0.7,
        doubling: bool = False,
        resolution: float = 1.0,
    ) -> None:
        super().__init__(env, seed, bins, beta, doubling, resolution)
        self.width = arguments.number("width", width, 1e-6, 1e6)
        self.begin()

    def plan(self, horizon: int) -> BinnedTSState:
        bins, shape = self.grid(horizon)
        deviation = 0.5 if self.task.sigma is None else self.task.sigma
        return BinnedTSState(
            np.zeros(shape), np.zeros(shape), np.ones(1, bool), bins, self.width, deviation
        )
