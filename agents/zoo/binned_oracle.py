"""`binned-oracle` shows the cost of binning alone."""

from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covbandit_gym.binning import bin_averages, cell_of

from ..core.envs import alters_observations, bandit_for_reference, bandit_in
from ..core.task import Allowed, Environment
from ..kernels import BinnedAgent, Kernels, Turn, best_arm, kernel


class BinnedOracleState(NamedTuple):
    """The state of the binned oracle holds the true means, averaged over each cell."""

    means: np.ndarray  # (cells, arms)
    bins: int


@kernel
def act(s: BinnedOracleState, x: np.ndarray, turn: Turn) -> int:
    cell = cell_of(x, s.bins)
    for arm in range(len(turn.scores)):
        turn.scores[arm] = s.means[cell, arm]
    return best_arm(turn)


@kernel
def update(s: BinnedOracleState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    pass


class BinnedOracle(BinnedAgent):
    """The binned oracle plays the best true mean, averaged over x's bin of binned UCB's grid.

    Args:
        bins, beta: as for `BinnedUCB`.
    """

    reference = True
    kernels = Kernels(BinnedOracleState, act, update, checked=False)
    search_space: ClassVar = {}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        bins: int | None = None,
        beta: float | None = None,
    ) -> None:
        super().__init__(env, seed, bins, beta)
        if alters_observations(env):
            raise ValueError("binned-oracle needs the env's own covariates, not a wrapper's")
        self.preprocessing.scaling.is_fixed = True  # the averages are over the env's own cube
        self.begin(needs_horizon=True)

    @property
    def plays_blocks(self) -> bool:
        return type(self) is BinnedOracle

    def act(self, obs: ArrayLike, allowed: Allowed | None = None) -> int:
        self._follow_instance()
        return super().act(obs, allowed)

    def catch_up(self) -> None:
        self._follow_instance()
        super().catch_up()

    def _follow_instance(self) -> None:
        if (bandit := bandit_in(self.env)) and bandit.instance != self.instance:
            self.state = self.plan(self.planned_horizon)

    def plan(self, horizon: int) -> BinnedOracleState:
        bandit = bandit_for_reference(self.env, "binned-oracle")
        problem, self.instance = bandit.problem, bandit.instance
        bins, _ = self.grid(horizon)
        return BinnedOracleState(bin_averages(problem, bins)[0], bins)
