"""What reference agents may read, and contestants may not."""

from typing import Any

import gymnasium as gym

from covbandit_gym.env import BanditEnv

from .envs import bandit_in, wrappers_of


def bandit_inside(env: Any, agent: str) -> BanditEnv:
    inner = bandit_in(env)
    if inner is None:
        raise ValueError(
            f"{agent} reads the true means or rewards, so it needs one of this package's envs "
            "(when loading it, pass env=...)"
        )
    if any(isinstance(wrapper, gym.ActionWrapper) for wrapper in wrappers_of(env)):
        raise ValueError(f"{agent} needs the env's own arms, and a wrapper changes the actions")
    return inner
