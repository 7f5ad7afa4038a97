"""The benchmark of Theorem 3: no need to explore."""

import math
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from ..core.envs import wrappers_of
from ..core.privileged import bandit_inside
from ..kernels import Kernels
from ..kernels.binned import BinnedAgent
from .epsilon_greedy import State, act, update

NEEDS = "full-information reads the other arms' rewards from the env, so it needs the env's own"


class FullInformation(BinnedAgent):
    """Sees every arm's reward, and plays the best mean in x's bin, with M = ⌊n^(1/(2β+d))⌋.

    `act` reads the round's rewards from the env, and keeps them until that round's `update`.

    Args:
        bins, beta: as for `BinnedUCB`.
    """

    reference = True
    kernels = Kernels(State, act, update, every_arm=True, checked=False)
    search_space: ClassVar = {}

    def __init__(
        self, env: Any, seed: int | None = None, bins: int | None = None, beta: float | None = None
    ) -> None:
        super().__init__(env, seed)
        bandit_inside(env, "full-information")
        if any(isinstance(wrapper, gym.RewardWrapper) for wrapper in wrappers_of(env)):
            raise ValueError(f"{NEEDS}, and a wrapper changes them")
        self.set_grid(bins, beta)
        self.updates_a_round = self.n_arms
        self.awaited: dict[str, list[np.ndarray]] = {}
        self.begin(doubling=False)

    @property
    def plays_blocks(self) -> bool:
        return type(self) is FullInformation and self._intake.scaling.is_fixed

    def plan(self, horizon: int) -> State:
        bins, shape = self.grid(horizon)
        return State(np.zeros(shape), np.zeros(shape), bins, 0.0, 0.0)

    def act(self, obs: Any, allowed: Any = None) -> int:
        arm, bandit = super().act(obs, allowed), bandit_inside(self.env, "full-information")
        if bandit.episode is not None:
            self.awaited.setdefault(self._key(obs), []).append(bandit.peek().rewards[0])
        return arm

    def update(self, obs: Any, action: int, reward: float) -> None:
        key = self._key(obs)
        pulled, reward = self.checked_feedback(action, reward)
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

    def _key(self, obs: Any) -> str:
        return self.task.row(obs).astype(np.float32).tobytes().hex()
