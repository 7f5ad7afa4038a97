"""What can be read off an env. Only this module knows this package's envs by their class."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit

from covbandit_gym import ENV_IDS
from covbandit_gym.env import BanditEnv
from covbandit_gym.problem import Problem

FILES = "data", "encoder"  # parameters that can name one


class ManyEpisodes(gym.Wrapper[Any, Any, Any, Any]):
    """This wrapper tells agents that a run spans so many rounds, however short the episodes."""

    def __init__(self, env: Any, rounds: int) -> None:
        super().__init__(env)
        self.rounds = rounds


def bandit_in(env: Any) -> BanditEnv | None:
    """Return this package's env from under any wrappers, or None for anyone else's."""
    inner = getattr(env, "unwrapped", None)
    return inner if isinstance(inner, BanditEnv) else None


def bandit_for_reference(env: Any, agent: str) -> BanditEnv:
    """Return the env whose true means a reference agent reads, or refuse one that has none."""
    if (inner := bandit_in(env)) is None:
        raise ValueError(
            f"{agent} reads the true means or rewards, so it needs one of this package's envs "
            "(when loading it, pass env=...)"
        )
    if any(isinstance(wrapper, gym.ActionWrapper) for wrapper in wrappers_of(env)):
        raise ValueError(f"{agent} needs the env's own arms, and a wrapper changes the actions")
    return inner


def problem_of(env: Any) -> Problem | None:
    bandit = bandit_in(env)
    return bandit.problem if bandit else None


def stream_of(env: Any) -> Problem | None:
    """Return the problem, if its stream gives all that stepping the env would."""
    return env.problem if type(env) is BanditEnv else None


def instances_of(env: Any) -> Sequence[int] | None:
    bandit = bandit_in(env)
    return bandit.instances.numbers if bandit and bandit.instances else None


def wrappers_of(env: Any) -> Iterator[Any]:
    """Yield the env's wrappers, from the outermost in."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def alters_observations(env: Any) -> bool:
    return any(
        isinstance(wrapper, gym.ObservationWrapper)
        or wrapper.observation_space != wrapper.env.observation_space
        for wrapper in wrappers_of(env)
    )


def horizon_of(env: Any) -> int | None:
    """Return the shortest of the env's own horizon and its time limits.

    An episode of one step is how other people's envs write a pull, so it is no horizon.
    """
    if isinstance(env, ManyEpisodes):
        return env.rounds
    limits = [getattr(env.unwrapped, "horizon", None)]
    limits += [w._max_episode_steps for w in wrappers_of(env) if isinstance(w, TimeLimit)]
    horizon = min((int(n) for n in limits if isinstance(n, int | np.integer)), default=None)
    return None if horizon == 1 and not stream_of(env) else horizon


def recipe_of(env: Any) -> dict[str, Any] | None:
    """Return how to make the env again, if that takes only plain arguments and no other file."""
    problem = stream_of(env)
    if problem is None or env.spec is None or env.spec.id not in ENV_IDS:
        return None
    parameters = dict(env.spec.kwargs)
    if any(parameters.get(file) is not None for file in FILES):
        return None
    if parameters.pop("problem") != ENV_IDS[env.spec.id]:
        return None
    plain = as_json(parameters)
    return None if plain is None else {"id": env.spec.id, "parameters": plain}


def made_from(recipe: dict[str, Any] | None) -> Any:
    if recipe is None or recipe["id"] not in ENV_IDS:
        return None
    # A recipe comes from a file, which must name neither code to call nor another file to read.
    parameters: Any = {k: v for k, v in recipe["parameters"].items() if k not in FILES}
    return gym.make(recipe["id"], **parameters | {"problem": ENV_IDS[recipe["id"]]})


def as_json(parameters: dict[str, Any]) -> dict[str, Any] | None:
    """Return the parameters as JSON holds them, or None if it cannot hold them all."""

    def listed(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, range):
            return repr(value)
        raise TypeError

    try:
        return dict(json.loads(json.dumps(parameters, default=listed)))
    except (TypeError, ValueError):
        return None
