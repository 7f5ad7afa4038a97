"""The interface that every agent has."""

import copy
import os
from abc import ABC, abstractmethod
from typing import Any, ClassVar, TypeVar

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.draws import seed_key
from covbandit_gym.env import BanditEnv, checked_action

from .task import Task

A = TypeVar("A", bound="Agent")
PLAIN_REWARDS = (float, int, np.floating, np.integer, np.bool_)


class Agent(ABC):
    """Subclass this and write `act` and `update`; the other methods come with it.

    Attributes:
        n_arms, dim, horizon: from the env; `horizon` is None where it has none.
        observation_space, action_space: the env's.
        rng: a NumPy generator made from `seed`, unrelated to the env's stream for that seed.
        reference: True on agents that see what a contestant may not. Tables mark them.
    """

    reference: ClassVar[bool] = False
    # Attributes that the constructor or `load` provides, so that a file need not hold them.
    unsaved: ClassVar[frozenset[str]] = frozenset(
        {"env", "task", "observation_space", "action_space", "_given"}
    )
    _given: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls: type[A], *args: Any, **kwargs: Any) -> A:
        agent = super().__new__(cls)
        agent._given = args[1:], {name: v for name, v in kwargs.items() if name != "env"}
        return agent

    def __init__(self, env: Any, seed: int | None = None) -> None:
        self.task = Task.of(env)
        self.env = None if env is self.task else env
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.n_arms, self.dim, self.horizon = self.task.n_arms, self.task.dim, self.task.horizon
        self.seed = None if seed is None else arguments.integer("seed", seed, 0)
        self.rng = np.random.default_rng(seed_key(seed, "agent"))
        self._learning_obs: Any = None
        self._learning_place: tuple[int, int] | None = None

    @abstractmethod
    def act(self, obs: Any) -> int:
        """The arm to pull for this observation."""

    @abstractmethod
    def update(self, obs: Any, action: int, reward: float) -> None:
        """Learn from one pull. It may come late, or out of order."""

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, None]:
        """Actions for one observation or a batch, as in Stable-Baselines3. Changes nothing.

        With `deterministic`, the built-in agents give the arm they believe best, unexplored.
        """
        batch, single = initialised(self).task.batch(observation)
        actions = self.choose(batch, deterministic)
        return (actions.reshape(()) if single else actions), None

    def choose(self, batch: np.ndarray, deterministic: bool) -> np.ndarray:
        """The work of `predict`. By default a throwaway copy of the agent acts."""
        self.task.unit_cube(batch)
        twin = copy.deepcopy(self, {id(self.env): self.env})
        return np.array([twin.act(obs) for obs in batch], np.int64)

    def learn(self: A, total_timesteps: int) -> A:
        """Play exactly this many rounds of the env, going on from the last call."""
        total_timesteps = arguments.integer("total_timesteps", total_timesteps, 0)
        if initialised(self).env is None:
            raise ValueError("this agent has no env to learn on; load it with env=...")
        env: Any = self.env
        obs = self._resume_learning()
        for _ in range(total_timesteps):
            action = self.act(obs)
            following, reward, terminated, truncated, _ = env.step(action)
            self.update(obs, action, reward)
            obs = env.reset()[0] if terminated or truncated else following
        self._learning_obs = copy.copy(obs)
        if isinstance(bandit := env.unwrapped, BanditEnv) and bandit.episode is not None:
            self._learning_place = bandit.episode, bandit.round
        return self

    def _resume_learning(self) -> Any:
        env: Any = self.env
        bandit, place = env.unwrapped, self._learning_place
        if self._learning_obs is None:
            return env.reset(seed=self.seed)[0]
        if isinstance(bandit, BanditEnv) and place not in (None, (bandit.episode, bandit.round)):
            # The env is a new one, or was used meanwhile: take it back to where learning stopped.
            first, _ = env.reset()
            if place is None or place[1] >= bandit.horizon:
                return first
            bandit.seek(*place)
        return self._learning_obs

    def partition(self) -> np.ndarray | None:
        """The agent's cells as (cells, 2, dim) lower and upper corners, if it has any to show."""
        return None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent as plain arrays and JSON."""
        from .saving import save

        save(initialised(self), path)

    @classmethod
    def load(cls: type[A], path: str | os.PathLike[str], env: Any = None) -> A:
        """Read an agent of this class; see `agents.load`."""
        from .saving import load_as

        return load_as(cls, path, env)

    def snapshot(self) -> dict[str, Any]:
        """What `save` writes. Override it and `restore` for attributes that are not plain data."""
        return {name: value for name, value in vars(self).items() if name not in self.unsaved}

    def restore(self, snapshot: dict[str, Any]) -> None:
        vars(self).update(snapshot)

    def checked_feedback(self, action: Any, reward: Any) -> tuple[int, float]:
        """The arm's number, counted from 0, and the reward as a float."""
        first, limit = self.task.first_arm, arguments.MAX_REWARD
        if isinstance(reward, PLAIN_REWARDS) or (type(reward) is np.ndarray and not reward.ndim):
            reward = float(reward)
        if type(reward) is not float or not -limit <= reward <= limit:
            reward = arguments.number("reward", reward, -limit, limit)
        return checked_action(action, self.n_arms, first) - first, reward


def initialised(agent: A) -> A:
    if not hasattr(agent, "task"):
        raise TypeError(f"{type(agent).__name__}.__init__ must call super().__init__(env, seed)")
    return agent
