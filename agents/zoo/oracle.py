"""`oracle` is the policy that regret is measured against."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from covbandit_gym.stream import Block

from ..core.agent import Agent
from ..core.envs import alters_observations, bandit_for_reference
from ..core.loops.blocks import Progress
from ..core.task import Allowed, Environment


class Oracle(Agent):
    """The oracle plays the arm with the highest true mean, so its regret is exactly 0.

    Where the means depend on time, it takes the round from its env; if it is shown another env's
    observations, it counts its own pulls. Where a wrapper alters the observations, it reads the
    covariate from the env inside.
    """

    reference = True
    unsaved = Agent.unsaved | {"_bandit", "_reads_env"}
    search_space: ClassVar = {}

    def __init__(self, env: Environment, seed: int | None = None) -> None:
        super().__init__(env, seed)
        self._bandit = bandit_for_reference(env, "oracle")
        self._reads_env = alters_observations(env)
        self.pulls, self._follows_env = 0, True

    @property
    def plays_blocks(self) -> bool:
        return type(self) is Oracle

    def play_block(self, block: Block, progress: Progress) -> None:
        progress.arms[:] = block.best_arm

    def act(self, obs: ArrayLike, allowed: Allowed | None = None) -> int:
        if allowed is not None:
            return self._act_by_formula(obs, allowed)
        self.task.row(obs)
        self._follows_env = self._bandit.problem.time_varying and self._bandit.is_showing(obs)
        arm = self.choose(np.asarray(obs)[None], True)[0]
        self.pulls += 1
        return int(arm)

    def update(self, obs: ArrayLike, action: int, reward: float) -> None:
        self.task.row(obs)
        self.task.feedback(action, reward)

    def choose(self, batch: np.ndarray, deterministic: bool) -> np.ndarray:
        return np.asarray(self._means(batch).argmax(axis=1))

    def chances(self, batch: np.ndarray, samples: int) -> np.ndarray:
        return np.equal.outer(self.choose(batch, True), range(self.n_arms)).astype(float)

    def estimates(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (means := self._means(batch)), np.zeros_like(means)

    def _means(self, batch: np.ndarray) -> np.ndarray:
        if not self._reads_env:
            x = np.ascontiguousarray(batch, np.int64 if self.task.levels else np.float64)
            bandit, t = self._bandit, self.pulls % (self.horizon or 1)
            if self._follows_env and bandit.episode is not None:
                t = min(bandit.round, bandit.horizon - 1)
            return np.array(bandit.problem.evaluate(x, np.full(len(x), t)), float)
        if len(batch) != 1:
            raise ValueError("under an observation wrapper the oracle knows only the current round")
        return np.array(self._bandit.peek().means)

    def note_decision(self, obs: Any, arm: int, probability: float) -> None:
        self.pulls += 1
