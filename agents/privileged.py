"""What reference agents may read, and contestants may not."""

from typing import Any

import gymnasium as gym

from covbandit_gym.env import BanditEnv


def bandit_inside(env: Any, agent: str) -> BanditEnv:
    inner = getattr(env, "unwrapped", None)
    if not isinstance(inner, BanditEnv):
        raise ValueError(
            f"{agent} reads the true means or rewards, so it needs one of this package's envs "
            "(when loading it, pass env=...)"
        )
    return inner


def alters_observations(env: Any) -> bool:
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.ObservationWrapper):
            return True
        if env.observation_space != env.env.observation_space:
            return True
        env = env.env
    return False
