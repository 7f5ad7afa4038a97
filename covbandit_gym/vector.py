"""`gym.make_vec` makes this module's native Gymnasium vector env."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from . import arguments
from .copies import EnvCopies
from .env import METADATA, BanditEnv, implied_seed
from .pickling import Cloudpickled
from .problem import Family

VECTOR_ARGUMENTS = ("num_envs", "vectorization_mode", "autoreset_mode", "max_episode_steps")


class BanditVectorEnv(Cloudpickled, VectorEnv[Any, Any, Any]):
    """This fast vector env equals a `SyncVectorEnv` of `BanditEnv`s, in every autoreset mode.

    Examples:
        >>> envs = gym.make_vec("ConstantBandit-v0", num_envs=3, means=[0.25, 0.75])
        >>> obs, info = envs.reset(seed=0)
        >>> obs, rewards, terminated, truncated, info = envs.step(np.array([0, 1, 0]))
        >>> info["regret"].tolist()
        [0.5, 0.0, 0.5]
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        problem: Family,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **parameters: Any,
    ) -> None:
        template = BanditEnv(problem, render_mode, **parameters)
        self._copies = EnvCopies(template, num_envs, max_episode_steps)
        self.problem, self.render_mode, self.num_envs = (
            template.problem,
            render_mode,
            self._copies.size,
        )
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = deepcopy(self.metadata) | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = template.observation_space
        self.single_action_space = template.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._everyone = np.ones(self.num_envs, bool)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        wanted = self._copies.template.wanted_instance(options, "reset_mask")
        if np.ndim(wanted) == 0:
            wanted = [wanted] * self.num_envs
        elif len(wanted) != self.num_envs:
            raise ValueError(
                arguments.refusal("instance", f"one integer or {self.num_envs}", wanted)
            )
        mask = np.asarray((options or {}).get("reset_mask", self._everyone))
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise ValueError(arguments.refusal("reset_mask", f"{self.num_envs} booleans", mask))
        seeds: Any = implied_seed(self, not self._copies.running) if seed is None else seed
        if seeds is not None and np.ndim(seeds) == 0:
            first = arguments.integer("seed", seeds, 0)
            super().reset(seed=None if seed is None else first)
            seeds = range(first, first + self.num_envs)
        if seeds is not None and len(seeds) != self.num_envs:
            raise ValueError(arguments.refusal("seed", f"one integer or {self.num_envs}", seed))
        info = self._restart(mask, seeds, wanted)
        return self._copies.observe(), info

    def _restart(self, mask: np.ndarray, seeds: Any = None, wanted: Any = None) -> dict[str, Any]:
        copies = self._copies
        copies.restart(mask, seeds, wanted)
        return _masked(mask, instance=copies.instances) if copies.template.instances else {}

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        copies = self._copies
        ended = copies.truncated() if copies.steps_to_horizon <= 0 else None
        if ended is not None and ended.any() and self.autoreset_mode == AutoresetMode.DISABLED:
            raise gym.error.ResetNeeded("a copy has reached its horizon; reset it with reset_mask")
        obs, rewards, regrets, best_arms = copies.pull(actions)
        if ended is None and copies.steps_to_horizon:
            info: dict[str, Any] = {"regret": regrets, "best_arm": best_arms}
            info["_regret"], info["_best_arm"] = self._everyone.copy(), self._everyone.copy()
            return obs, rewards, np.zeros(self.num_envs, bool), copies.truncated(), info

        def info_of(mask: np.ndarray) -> dict[str, Any]:
            last = _masked(mask & copies.finished(), episode_regret=copies.regrets)
            return _masked(mask, regret=regrets, best_arm=best_arms) | last

        info = info_of(self._everyone if ended is None else ~ended)
        if ended is not None:  # for these the step is the reset, and the action counts for nothing
            info |= self._restart(ended)
            obs, rewards[ended] = copies.observe(), 0
        truncated = copies.truncated()
        if truncated.any() and self.autoreset_mode == AutoresetMode.SAME_STEP:
            final_obs = np.full(self.num_envs, None, object)
            for copy in np.flatnonzero(truncated):
                final_obs[copy] = obs[copy]
            info = info_of(~truncated) | {
                "final_obs": final_obs,
                "_final_obs": truncated.copy(),
                "final_info": info_of(truncated),
                "_final_info": truncated.copy(),
            }
            info |= self._restart(truncated)
            obs = copies.observe()
        return obs, rewards, np.zeros(self.num_envs, bool), truncated, info

    def render(self) -> tuple[np.ndarray, ...] | None:
        return None if self.render_mode is None else self.call("render")

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return each copy's attribute, or the result of calling it."""
        copies = self._copies
        if self.spec is not None:
            own = {k: v for k, v in self.spec.kwargs.items() if k not in VECTOR_ARGUMENTS}
            limit = self.spec.kwargs.get("max_episode_steps")
            copies.template.spec = replace(self.spec, kwargs=own, max_episode_steps=limit)
        if callable(getattr(copies.template, name)):
            return tuple(copies.call(name, range(self.num_envs), *args, **kwargs))
        return tuple(getattr(copies.single(copy), name) for copy in range(self.num_envs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: object) -> None:
        raise AttributeError(f"cannot set {name!r}: the copies are not separate objects")


def _masked(mask: np.ndarray, **values: Any) -> dict[str, Any]:
    """Return entries of an info, batched as Gymnasium does those that only some copies give."""
    if not mask.any():
        return {}
    masks = {f"_{name}": mask.copy() for name in values}
    return {name: np.where(mask, value, 0) for name, value in values.items()} | masks
