"""This module has a native Stable-Baselines3 `VecEnv`. Importing it imports torch."""

from typing import Any

import gymnasium as gym
import numpy as np

from .copies import EnvCopies
from .env import BanditEnv
from .extras import needs_extra
from .pickling import Cloudpickled
from .wrappers import PullRows

with needs_extra("sb3"):
    from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices


class BanditVecEnv(Cloudpickled, VecEnv):
    """This fast Stable-Baselines3 `VecEnv` equals a `DummyVecEnv` of the same env.

    Args:
        env_id: one of this package's ids; `parameters` go to it.
        num_envs: the number of copies.
        seed: copy i starts as a single env seeded `seed + i`.

    Examples:
        >>> from covbandit_gym.sb3 import BanditVecEnv
        >>> envs = BanditVecEnv("ConstantBandit-v0", num_envs=2, seed=0, means=[0.25, 0.75])
        >>> envs.reset().shape
        (2, 1)
        >>> obs, rewards, dones, infos = envs.step(np.array([0, 1]))
        >>> [info["regret"] for info in infos]
        [0.5, 0.0]
    """

    def __init__(
        self,
        env_id: str = "NonparamBandit-v0",
        num_envs: int = 1,
        seed: int | None = None,
        **parameters: Any,
    ) -> None:
        parameters.setdefault("render_mode", "rgb_array")
        env: Any = gym.make(env_id, **parameters)
        if not isinstance(env.unwrapped, BanditEnv):
            raise ValueError(f"env_id must name one of covbandit_gym.ENV_IDS, got {env_id!r}")
        if env.spec.additional_wrappers:
            raise ValueError(f"{env_id} is registered with wrappers; use make_vec_env for it")
        env.unwrapped.spec = env.spec
        self._copies = EnvCopies(env.unwrapped, num_envs, env.spec.max_episode_steps)
        super().__init__(self._copies.size, env.observation_space, env.action_space)
        if seed is not None:
            self.seed(seed)

    def reset(self) -> np.ndarray:
        options = self._options
        self._reset_options()
        wanted = [self._copies.template.wanted_instance(own) for own in options]
        self._restart(np.ones(self.num_envs, bool), self._seeds, wanted)
        self._reset_seeds()
        return self._copies.observe()

    def _restart(self, mask: np.ndarray, seeds: Any = None, wanted: Any = None) -> None:
        self._copies.restart(mask, seeds, wanted)
        for copy in np.flatnonzero(mask).tolist() if self._copies.template.instances else ():
            self.reset_infos[copy] = {"instance": self._copies.instances[copy]}

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        copies = self._copies
        obs, rewards, regrets, best_arms = copies.pull(self._actions)
        infos = [
            {"regret": regret, "best_arm": best, "TimeLimit.truncated": False}
            for regret, best in zip(regrets.tolist(), best_arms.tolist(), strict=True)
        ]
        dones = copies.truncated()
        if copies.steps_to_horizon <= 0:
            for copy in np.flatnonzero(dones).tolist():
                infos[copy] |= {"TimeLimit.truncated": True, "terminal_observation": obs[copy]}
            for copy in np.flatnonzero(copies.finished()).tolist():
                infos[copy]["episode_regret"] = copies.regrets[copy].item()
            self._restart(dones)
            obs = copies.observe()
        return obs, rewards.astype(np.float32), dones, infos

    def get_images(self) -> list[np.ndarray]:
        return self.env_method("render")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        copies, chosen = self._copies, self._get_indices(indices)
        if attr_name == "render_mode":  # the base class asks every copy, and they may be many
            return [copies.template.render_mode for _ in chosen]
        return [getattr(copies.single(copy), attr_name) for copy in chosen]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}: the copies are not separate objects")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return self._copies.call(method_name, self._get_indices(indices), *args, **kwargs)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        has_limit = getattr(self._copies.template.spec, "max_episode_steps", None) is not None
        is_wrapped = has_limit and issubclass(gym.wrappers.TimeLimit, wrapper_class)
        return [is_wrapped for _ in self._get_indices(indices)]

    def close(self) -> None:
        """Do nothing, as the copies hold no resources."""


class VecLastPull(VecEnvWrapper):
    """This wrapper does for any Stable-Baselines3 `VecEnv` what `LastPull` does for an env.

    Examples:
        >>> from covbandit_gym.sb3 import BanditVecEnv, VecLastPull
        >>> envs = VecLastPull(BanditVecEnv("NonparamBandit-v0", num_envs=8, dim=2, n_arms=3))
        >>> envs.reset().shape  # 2 + 2 + 3 + 1 numbers a copy
        (8, 8)
    """

    def __init__(self, venv: VecEnv) -> None:
        self._rows = PullRows(venv.observation_space, venv.action_space, venv.num_envs)
        super().__init__(venv, self._rows.space)

    def reset(self) -> np.ndarray:
        return self._rows.reset(np.asarray(self.venv.reset()))

    def step_async(self, actions: np.ndarray) -> None:
        self._arms = np.array(actions)
        self.venv.step_async(actions)

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        obs, rewards, dones, infos = self.venv.step_wait()
        last, ended = np.array(obs), np.flatnonzero(dones).tolist()
        for copy in ended:
            last[copy] = infos[copy]["terminal_observation"]
        rows = self._rows.step(self._arms, rewards, last)
        for copy in ended:
            infos[copy]["terminal_observation"] = rows[copy]
        return self._rows.reset(np.asarray(obs), dones) if ended else rows, rewards, dones, infos
