"""Show a policy its last pull, so that it can learn within an episode."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorWrapper
from gymnasium.vector.utils import batch_space

from . import arguments


class PullRows:
    """The wrappers build their rows here: [covariate, last covariate, last arm, last reward].

    The arm is one-hot, as is a `Discrete` covariate. Before the first pull, the last three are 0.
    """

    def __init__(self, observed: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
        if not isinstance(actions, spaces.Discrete):
            raise ValueError(f"the env's actions must be Discrete, got {actions}")
        if isinstance(observed, spaces.Discrete):
            levels = arguments.integer("the number of observations", observed.n, 1, 2**12)
            self._first_level, low, high = int(observed.start), np.zeros(levels), np.ones(levels)
        elif isinstance(observed, spaces.Box):
            low, high = observed.low.ravel(), observed.high.ravel()
        else:
            raise ValueError(f"observations must be a Box or Discrete, got {observed}")
        self._is_discrete = isinstance(observed, spaces.Discrete)
        self._dim, self._first_arm, arms = len(low), int(actions.start), np.ones(actions.n)
        largest = np.finfo(np.float32).max
        bounds = (
            np.r_[low, np.minimum(low, 0), 0 * arms, -largest],
            np.r_[high, np.maximum(high, 0), arms, largest],
        )
        self.space = spaces.Box(*(b.clip(-largest, largest).astype(np.float32) for b in bounds))

    def starting(self, obs: Any) -> np.ndarray:
        """Return the rows for a batch of observations that no pull precedes."""
        rows = np.zeros((len(obs), self.space.shape[0]), np.float32)
        if self._is_discrete:
            rows[np.arange(len(obs)), np.asarray(obs) - self._first_level] = 1
        else:
            rows[:, : self._dim] = np.reshape(obs, (len(obs), -1))
        return rows

    def following(self, before: np.ndarray, arms: Any, rewards: Any, obs: Any) -> np.ndarray:
        rows, dim = self.starting(obs), self._dim
        rows[:, dim : 2 * dim] = before[:, :dim]
        rows[np.arange(len(rows)), 2 * dim - self._first_arm + np.asarray(arms, np.int64)] = 1
        rows[:, -1] = rewards
        return rows

    def forget(self, rows: np.ndarray, mask: np.ndarray) -> None:
        rows[mask, self._dim :] = 0


class LastPull(gym.Wrapper[np.ndarray, int, Any, int], gym.utils.RecordConstructorArgs):
    """The observation becomes [covariate, last covariate, last arm one-hot, last reward].

    Examples:
        >>> from covbandit_gym import LastPull
        >>> env = LastPull(gym.make("ConstantBandit-v0", means=[0.0, 1.0]))
        >>> obs, info = env.reset(seed=0)
        >>> env.step(1)[0][2:].tolist()  # arm 1 paid 1
        [0.0, 1.0, 1.0]
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        self._rows = PullRows(env.observation_space, env.action_space)
        self.observation_space = self._rows.space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        self._shown = self._rows.starting([obs])
        return self._shown[0].copy(), info

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        obs, reward, *rest = self.env.step(action)
        self._shown = self._rows.following(self._shown, action, reward, [obs])
        return self._shown[0].copy(), reward, *rest  # type: ignore[return-value]


class VectorLastPull(VectorWrapper):
    """This wrapper is `LastPull` for a Gymnasium vector env, in every autoreset mode.

    Examples:
        >>> from covbandit_gym import VectorLastPull
        >>> envs = VectorLastPull(gym.make_vec("ConstantBandit-v0", num_envs=2, means=[0.0, 1.0]))
        >>> obs, info = envs.reset(seed=0)
        >>> envs.step(np.array([0, 1]))[0][:, 2:].tolist()  # arm 0 paid 0, and arm 1 paid 1
        [[1.0, 0.0, 0.0], [0.0, 1.0, 1.0]]
    """

    def __init__(self, env: gym.vector.VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env)
        self._rows = PullRows(env.single_observation_space, env.single_action_space)
        self.single_observation_space = self._rows.space
        self.observation_space = batch_space(self._rows.space, env.num_envs)
        self._mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._shown, self._ended = np.zeros(0), np.zeros(env.num_envs, bool)

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        mask = (options or {}).get("reset_mask")  # read first, as Gymnasium's envs remove it
        obs, info = self.env.reset(seed=seed, options=options)  # type: ignore[arg-type]
        rows, kept = self._rows.starting(obs), np.zeros(self.num_envs, bool)
        if mask is not None and (kept := ~np.asarray(mask)).any():
            rows[kept] = self._shown[kept]
        self._shown, self._ended = rows, self._ended & kept
        return rows.copy(), info

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        obs, rewards, terminated, truncated, info = self.env.step(actions)
        arms, ended = np.asarray(actions), terminated | truncated
        rows = self._rows.following(self._shown, arms, rewards, obs)
        if self._mode == AutoresetMode.SAME_STEP and ended.any():
            last: Any = list(info["final_obs"][ended])
            last = self._rows.following(self._shown[ended], arms[ended], rewards[ended], last)
            for copy, row in zip(np.flatnonzero(ended), last, strict=True):
                info["final_obs"][copy] = row
            self._rows.forget(rows, ended)
        elif self._mode == AutoresetMode.NEXT_STEP and self._ended.any():
            self._rows.forget(rows, self._ended)
        self._shown, self._ended = rows, ended
        return rows.copy(), rewards, terminated, truncated, info
