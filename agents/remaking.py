"""Make an env again with other parameters, under the wrappers that it had."""

import copy
import inspect
from typing import Any

import gymnasium as gym

from covbandit_gym.env import BanditEnv

from .envs import horizon_of

ALTERNATIVES = {"instance": "instances", "instances": "instance"}


def remade(env: Any, **changes: Any) -> Any:
    if not changes:
        return env
    if isinstance(env, gym.Wrapper):
        return _rewrapped(env, remade(env.env, **changes))
    if env.spec is None and type(env) is not BanditEnv:
        raise ValueError(
            f"cannot set {', '.join(changes)} on a {type(env).__name__} that gym.make did not make"
        )
    given = env.spec.kwargs if env.spec else env.given
    replaced = {ALTERNATIVES.get(name) for name in changes}
    parameters = {name: value for name, value in given.items() if name not in replaced} | changes
    if env.spec is None:
        return BanditEnv(**parameters)
    spec = copy.copy(env.spec)
    spec.kwargs = parameters
    return gym.make(spec).unwrapped


def _rewrapped(wrapper: Any, inner: Any) -> Any:
    kind, signature = type(wrapper), inspect.signature(type(wrapper))
    recorded = getattr(wrapper, "_saved_kwargs", None)  # by Gymnasium's RecordConstructorArgs
    if len(signature.parameters) == 1:
        return kind(inner)
    if recorded is not None and set(recorded) == set(list(signature.parameters)[1:]):
        return kind(inner, **recorded)
    if _outline(inner) != _outline(wrapper.env):
        raise ValueError(
            f"cannot make {kind.__name__} again around an env with other spaces or another "
            "horizon. Pass a function that takes the parameters and returns the wrapped env"
        )
    held = zip(_parts(wrapper.env), _parts(inner), strict=True)
    return copy.deepcopy(wrapper, {id(old): new for old, new in held if old is not None})


def _outline(env: Any) -> tuple[Any, ...]:
    return env.observation_space, env.action_space, horizon_of(env)


def _parts(env: Any) -> tuple[Any, ...]:
    """What a wrapper may hold on to."""
    return env, env.unwrapped, getattr(env.unwrapped, "problem", None)
