"""`full-information` is the benchmark of Theorem 3, which has no need to explore."""

import math
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from ..core.envs import bandit_for_reference, wrappers_of
from ..core.task import Allowed, Environment
from ..kernels import BinnedAgent, Kernels
from ..models.cell_means import update
from .epsilon_greedy import EpsilonGreedyState, act

NEEDS = "full-information reads the other arms' rewards from the env, so it needs the env's own"


class FullInformation(BinnedAgent):
    """The full-information reference sees every arm's reward, and plays the best mean in x's bin.

    It has M = ⌊n^(1/(2β+d))⌋ bins per axis.
    `act` reads the round's rewards from the env, and keeps them until that round's `update`.

    Args:
        bins, beta: as for `BinnedUCB`.
    """

    reference = True
    kernels = Kernels(EpsilonGreedyState, act, update, every_arm=True, checked=False)
    search_space: ClassVar = {}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        bins: int | None = None,
        beta: float | None = None,
    ) -> None:
        super().__init__(env, seed, bins, beta)
        bandit_for_reference(env, "full-information")
        if any(isinstance(wrapper, gym.RewardWrapper) for wrapper in wrappers_of(env)):
            raise ValueError(f"{NEEDS}, and a wrapper changes them")
        self.updates_a_round = self.n_arms
        self.awaited: dict[str, list[np.ndarray]] = {}
        self.begin(needs_horizon=True)

    @property
    def plays_blocks(self) -> bool:
        return type(self) is FullInformation and self.preprocessing.scaling.is_fixed

    def plan(self, horizon: int) -> EpsilonGreedyState:
        bins, shape = self.grid(horizon, samples=horizon)
        return EpsilonGreedyState(np.zeros(shape), np.zeros(shape), bins, 0.0, 0.0)

    def act(self, obs: ArrayLike, allowed: Allowed | None = None) -> int:
        arm, bandit = super().act(obs, allowed), bandit_for_reference(self.env, "full-information")
        if bandit.episode is not None:
            self.awaited.setdefault(self._covariate_key(obs), []).append(bandit.peek().rewards[0])
        return arm

    def update(self, obs: ArrayLike, action: int, reward: float) -> None:
        key = self._covariate_key(obs)
        pulled, reward = self.task.feedback(action, reward)
        if key not in self.awaited:  # a pull from elsewhere: only its own reward is known
            return super().update(obs, action, reward)
        paid = [math.isclose(r[pulled], reward, rel_tol=1e-6) for r in self.awaited[key]]
        if not any(paid):
            own = self.awaited[key][0][pulled]
            raise ValueError(f"{NEEDS}; it was given {reward:g} where the env paid {own:g}")
        rewards = self.awaited[key].pop(paid.index(True))
        if not self.awaited[key]:
            del self.awaited[key]
        for arm, seen in enumerate(rewards.tolist()):
            super().update(obs, arm, reward if arm == pulled else seen)

    def _covariate_key(self, obs: Any) -> str:
        return self.task.row(obs).astype(np.float32).tobytes().hex()
