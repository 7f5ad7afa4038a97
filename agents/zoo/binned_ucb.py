"""`binned-ucb` cuts the cube into equal cells, and runs UCB in each."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.binning import cell_of

from ..exploration.bounds import kl_upper_bound, log_and_root, no_logs, untried
from ..kernels import BinnedAgent, Environment, Kernels, Turn, best_arm, kernel

BOUNDS = ("hoeffding", "bernstein", "kl")
HOEFFDING, BERNSTEIN, KL = range(3)
PULLS, TOTAL, MEAN, SHRINK, SQUARES = range(5)  # SHRINK is 1/√pulls; SQUARES are about the mean


class BinnedUCBState(NamedTuple):
    """The state of binned UCB holds each arm's statistics in each cell."""

    stats: np.ndarray  # (cells, arms, 5)
    logs: np.ndarray  # scratch
    bins: int
    bound: int
    width: float
    scale: float


@kernel
def act(s: BinnedUCBState, x: np.ndarray, turn: Turn) -> int:
    stats = s.stats[cell_of(x, s.bins)]
    log_t, root = log_and_root(s.logs, turn.t) if turn.explore else (0.0, 0.0)
    radius = s.width * s.scale * root
    for arm in range(len(turn.scores)):
        pulls, mean = stats[arm, PULLS], stats[arm, MEAN]
        if pulls == 0:
            turn.scores[arm] = untried(turn)
        elif s.bound == HOEFFDING:
            turn.scores[arm] = mean + radius * stats[arm, SHRINK]
        elif s.bound == BERNSTEIN:
            spread = math.sqrt(2 * max(stats[arm, SQUARES], 0.0) * log_t)
            turn.scores[arm] = mean + s.width * (spread + 3 * s.scale * log_t) / pulls
        else:
            turn.scores[arm] = kl_upper_bound(mean, s.width**2 * log_t / pulls)
    return best_arm(turn)


@kernel
def update(s: BinnedUCBState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    stats = s.stats[cell_of(x, s.bins), arm]
    pulls, total = stats[PULLS] + 1, stats[TOTAL] + reward
    mean = total / pulls
    stats[SQUARES] += (reward - stats[MEAN]) * (reward - mean)
    stats[PULLS], stats[TOTAL], stats[MEAN] = pulls, total, mean
    stats[SHRINK] = 1 / math.sqrt(pulls)


@kernel
def spread(s: BinnedUCBState, x: np.ndarray, arm: int) -> float:
    return s.stats[cell_of(x, s.bins), arm, SHRINK]


class BinnedUCB(BinnedAgent):
    """Binned UCB, the UCBogram of Rigollet and Zeevi (2010), runs UCB in each cell of a grid.

    With M = ⌊(n / ln n)^(1/(2β+d))⌋ bins per axis, play the highest mean + √(2 ln t / N) in x's
    bin, where t is the global round and N counts that arm's pulls in that bin.

    Args:
        bins: overrides M.
        beta: overrides the declared β, which is 1 where none is declared.
        alpha: above 1, use Theorem 2's coarser M = ⌊(n / ln n)^(1/(β(1+α)+d))⌋.
        bound: "hoeffding"; "bernstein", mean + √(2V ln t / N) + 3 ln t / N with V the sample
            variance; or "kl", the largest q with N · KL(mean, q) <= ln t, for rewards in [0, 1].
        width: multiplies the bonus (its square multiplies the KL budget).
        doubling: ignore the horizon and use the doubling trick, which forgets at each restart.
        resolution: multiplies n in M, as a Hölder constant's square does in the theory.
    """

    kernels = Kernels(BinnedUCBState, act, update, checked=False, spread=spread)
    shows_scores = True
    search_space: ClassVar = {"width": (0.01, 2.0), "resolution": (0.01, 1000.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        bins: int | None = None,
        beta: float | None = None,
        alpha: float | None = None,
        bound: str = "hoeffding",
        width: float = 1.0,
        doubling: bool = False,
        resolution: float = 1.0,
    ) -> None:
        self.bound = arguments.one_of("bound", bound, BOUNDS)
        options = {"reward_range": (0.0, 1.0)} if bound == "kl" else {}
        super().__init__(env, seed, bins, beta, doubling, resolution, **options)
        if bound == "kl" and self.task.sigma is not None:
            raise ValueError('bound="kl" needs rewards in [0, 1], but the noise is unbounded')
        self.alpha = 1.0 if alpha is None else arguments.positive("alpha", alpha)
        self.width = arguments.positive("width", width)
        self.begin()

    def plan(self, horizon: int) -> BinnedUCBState:
        exponent = 1 / (self.beta * (1 + max(self.alpha, 1)) + self.dim)
        bins, shape = self.grid(horizon, exponent)
        bound = BOUNDS.index(self.bound)
        return BinnedUCBState(
            np.zeros((*shape, 5)), no_logs(), bins, bound, self.width, self.task.reward_scale
        )


class UCB(BinnedUCB):
    """UCB1 ignores the covariate: it is binned UCB with one bin."""

    search_space: ClassVar = {"width": (0.01, 2.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        bound: str = "hoeffding",
        width: float = 1.0,
    ) -> None:
        super().__init__(env, seed, bins=1, bound=bound, width=width)
