"""`bse` is successive elimination in each cell of a regular grid."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym.binning import cell_of

from ..exploration.bounds import eliminate, next_survivor
from ..kernels import BinnedAgent, Environment, Kernels, Turn, kernel
from ..models import cell_means


class BSEState(NamedTuple):
    """The state of BSE holds each cell's sums, and the arms that it has dropped."""

    pulls: np.ndarray  # (cells, arms), like the next two
    total: np.ndarray
    dropped: np.ndarray
    bins: int
    cell_horizon: float
    gamma: float


@kernel
def act(s: BSEState, x: np.ndarray, turn: Turn) -> int:
    cell = cell_of(x, s.bins)
    return next_survivor(s.pulls[cell], s.total[cell], s.dropped[cell], turn)


@kernel
def update(s: BSEState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    cell_means.update(s, x, arm, reward, t)
    cell = cell_of(x, s.bins)
    eliminate(s.pulls[cell], s.total[cell], s.dropped[cell], arm, s.cell_horizon, s.gamma)


def samples_per_arm(horizon: int, n_arms: int) -> float:
    """Return n / (K ln K), which takes the place of n in the size of the grid."""
    return horizon / (n_arms * math.log(max(n_arms, 2)))


class BSE(BinnedAgent):
    """Binned successive elimination (after Perchet and Rigollet 2013) drops arms in each cell.

    With M = ⌊(n / (K ln K))^(1/(2β+d))⌋ bins per axis, each bin pulls its surviving arms in turn,
    and after round τ drops those more than U(τ, n / M^d) behind, where
    U(τ, T) = 2√(2 max(ln(T/τ), 1) / τ).

    Args:
        bins, beta, width, doubling, resolution: as for `BinnedUCB`.
    """

    kernels = Kernels(BSEState, act, update, checked=False, spread=cell_means.spread)
    shuffles_logs = True  # an arm dropped on an unfair part of a log never returns
    search_space: ClassVar = {"width": (0.01, 2.0), "resolution": (0.01, 1000.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        bins: int | None = None,
        beta: float | None = None,
        width: float = 1.0,
        doubling: bool = False,
        resolution: float = 1.0,
    ) -> None:
        super().__init__(env, seed, bins, beta, doubling, resolution)
        self.width = self.task.confidence_width(width)
        self.begin(needs_horizon=True)

    def plan(self, horizon: int) -> BSEState:
        bins, shape = self.grid(horizon, samples=samples_per_arm(horizon, self.n_arms))
        tables = np.zeros(shape), np.zeros(shape), np.zeros(shape, bool)
        return BSEState(*tables, bins, horizon / shape[0], self.width)
