"""Show a policy its last pull, so that it can learn within an episode."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorWrapper
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from . import arguments


class PullRows:
    """The wrappers keep their rows here: [covariate, last covariate, last arm, last reward].

    There is a row for each copy of the env. The arm is one-hot, as is a `Discrete` covariate.
    Before the first pull, the last three are 0.
    """

    def __init__(
        self, observed: spaces.Space[Any], actions: spaces.Space[Any], copies: int
    ) -> None:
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
        self._rows = np.zeros((copies, self.space.shape[0]), np.float32)

    def reset(self, obs: ArrayLike, mask: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Begin an episode in the masked copies, and return every copy's row."""
        self._rows[mask] = self._without_pull(obs)[mask]
        return self._rows.copy()

    def step(self, arms: ArrayLike, rewards: Any, obs: ArrayLike) -> np.ndarray:
        """Record a pull and the next observation in every copy, and return the rows."""
        rows, dim = self._without_pull(obs), self._dim
        rows[:, dim : 2 * dim] = self._rows[:, :dim]
        rows[np.arange(len(rows)), 2 * dim - self._first_arm + np.asarray(arms, np.int64)] = 1
        rows[:, -1] = rewards
        self._rows = rows
        return rows.copy()

    def _without_pull(self, obs: ArrayLike) -> np.ndarray:
        rows = np.zeros(self._rows.shape, np.float32)
        if self._is_discrete:
            rows[np.arange(len(rows)), np.asarray(obs) - self._first_level] = 1
        else:
            rows[:, : self._dim] = np.reshape(obs, (len(rows), -1))
        return rows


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
        self._rows = PullRows(env.observation_space, env.action_space, 1)
        self.observation_space = self._rows.space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        return self._rows.reset([obs])[0], info

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        obs, reward, *rest = self.env.step(action)
        return self._rows.step(action, reward, [obs])[0], reward, *rest  # type: ignore[return-value]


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
        self._rows = PullRows(env.single_observation_space, env.single_action_space, env.num_envs)
        self.single_observation_space = self._rows.space
        self.observation_space = batch_space(self._rows.space, env.num_envs)
        self._mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._ended = np.zeros(env.num_envs, bool)

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        # The mask is read first, as Gymnasium's envs remove it.
        mask = (options or {}).get("reset_mask", slice(None))
        obs, info = self.env.reset(seed=seed, options=options)  # type: ignore[arg-type]
        self._ended[mask] = False
        return self._rows.reset(obs, mask), info

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        obs, rewards, terminated, truncated, info = self.env.step(actions)
        ended = terminated | truncated
        if self._mode == AutoresetMode.SAME_STEP and ended.any():
            last = obs.copy()
            last[ended] = list(info["final_obs"][ended])
            final_rows = self._rows.step(actions, rewards, last)
            for copy in np.flatnonzero(ended):
                info["final_obs"][copy] = final_rows[copy]
            rows = self._rows.reset(obs, ended)
        else:
            rows = self._rows.step(actions, rewards, obs)
        if self._mode == AutoresetMode.NEXT_STEP and self._ended.any():
            rows = self._rows.reset(obs, self._ended)
        self._ended = ended
        return rows, rewards, terminated, truncated, info
