"""What reference agents may read, and contestants may not."""

from typing import Any

import gymnasium as gym

from covbandit_gym.env import BanditEnv

from .task import wrappers_of


def bandit_inside(env: Any, agent: str) -> BanditEnv:
    inner = getattr(env, "unwrapped", None)
    if not isinstance(inner, BanditEnv):
        raise ValueError(
            f"{agent} reads the true means or rewards, so it needs one of this package's envs "
            "(when loading it, pass env=...)"
        )
    if any(isinstance(wrapper, gym.ActionWrapper) for wrapper in wrappers_of(env)):
        raise ValueError(f"{agent} needs the env's own arms, and a wrapper changes the actions")
    return inner


def alters_observations(env: Any) -> bool:
    return any(
        isinstance(wrapper, gym.ObservationWrapper)
        or wrapper.observation_space != wrapper.env.observation_space
        for wrapper in wrappers_of(env)
    )
