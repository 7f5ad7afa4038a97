"""`kernel-ucb` is UCB on Nadaraya-Watson estimates."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.binning import count_cells

from ..exploration.bounds import upper_bound
from ..kernels import CompiledAgent, Environment, History, Kernels, Turn, best_arm, kernel, record
from ..kernels.binned import per_log
from ..models.nadaraya_watson import accumulate, accumulate_history, surround, weighted_sums

MAX_DIM = 12  # a round touches 2^d nodes


class KernelUCBState(NamedTuple):
    """The state of kernel UCB holds weighted sums at the nodes of a grid, and the history."""

    sums: np.ndarray  # (nodes, arms, 2): weights, and weighted rewards
    nodes: np.ndarray  # (2^dim,) scratch, like `shares`
    shares: np.ndarray
    history: History
    bins: int
    width: float


@kernel
def act(s: KernelUCBState, x: np.ndarray, turn: Turn) -> int:
    surround(s, x)
    radius = s.width * math.sqrt(2 * math.log(turn.t))
    for arm in range(len(turn.scores)):
        weight, total = weighted_sums(s, arm)
        turn.scores[arm] = upper_bound(total, weight, radius, turn)
    return best_arm(turn)


@kernel
def update(s: KernelUCBState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    record(s.history, x, arm, reward)
    accumulate(s, x, arm, reward)


@kernel
def spread(s: KernelUCBState, x: np.ndarray, arm: int) -> float:
    return 1 / math.sqrt(weighted_sums(s, arm)[0])


class KernelUCB(CompiledAgent):
    """Kernel UCB plays the highest Nadaraya-Watson mean + √(2 ln t / N), where N sums the weights.

    The kernel is Σ_g φ_g(x) φ_g(x'), for the tent functions φ_g on a grid of spacing h, so a round
    costs 2^d whatever the history. At rounds t = 1, 2, 4, ... the grid is rebuilt with
    1/h = ⌊(2t / ln 2t)^(1/(2β+d)) / bandwidth⌋: binned UCB's bins for the rounds ahead.

    Args:
        bandwidth: multiplies h.
        beta, width: as for `BinnedUCB`.
    """

    kernels = Kernels(KernelUCBState, act, update, checked=False, spread=spread)
    scales_to_data = shows_scores = True
    search_space: ClassVar = {"width": (0.01, 2.0), "bandwidth": (0.2, 5.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        bandwidth: float = 1.0,
        beta: float | None = None,
        width: float = 1.0,
    ) -> None:
        super().__init__(env, seed)
        if self.dim > MAX_DIM:
            raise ValueError(
                f"kernel-ucb touches 2^d grid nodes a round, so it takes at most {MAX_DIM} "
                f"dimensions, not {self.dim}; use knn-ucb or auto"
            )
        self.beta = self.task.smoothness(beta)
        self.bandwidth = arguments.number("bandwidth", bandwidth, 1e-6, 1e6)
        self._grid(self.horizon or 2)  # refuse now a grid that would not fit later
        self.state = KernelUCBState(
            sums=np.zeros((0, self.n_arms, 2)),
            nodes=np.zeros(2**self.dim, np.int64),
            shares=np.zeros(2**self.dim),
            bins=0,
            width=self.task.confidence_width(width),
            history=History.empty(self.dim, np.float32),
        )
        self.upkeep()

    def _grid(self, rounds: int) -> tuple[int, int]:
        resolution = per_log(rounds) ** (1 / (2 * self.beta + self.dim)) / self.bandwidth
        bins = max(int(resolution + 1e-9), 1)
        return bins, count_cells(bins + 1, self.dim, self.n_arms)

    def upkeep(self) -> None:
        deadline = max(2 * self.updates, 1)
        state, (bins, nodes) = self.state, self._grid(deadline)
        if bins != state.bins:
            state = state._replace(sums=np.zeros((nodes, self.n_arms, 2)), bins=bins)
            accumulate_history(state)
        self.state = state
        self.refit_at(deadline)
