"""Make an env again with other parameters, under the wrappers that it had."""

import copy
import dataclasses
import inspect
from typing import Any

import cloudpickle
import gymnasium as gym

from covbandit_gym.env import BanditEnv

from ..core.envs import horizon_of

REMEDY = "Pass a function that takes the parameters and returns the wrapped env"
ALTERNATIVES = {"instance": "instances", "instances": "instance"}


def rebuilt(env: Any, **changes: Any) -> Any:
    if not changes:
        return env
    if isinstance(env, gym.Wrapper):
        made = _rewrapped(env, rebuilt(env.env, **changes))
        if "horizon" in changes and horizon_of(made) != horizon_of(made.env):
            raise ValueError(f"a time limit of {horizon_of(made)} overrides the horizon. {REMEDY}")
        return made
    if env.spec is None and type(env) is not BanditEnv:
        raise ValueError(
            f"cannot set {', '.join(changes)} on a {type(env).__name__} that gym.make did not make"
        )
    given = env.spec.kwargs if env.spec else env.given
    replaced = {ALTERNATIVES.get(name) for name in changes}
    parameters = {name: value for name, value in given.items() if name not in replaced} | changes
    if env.spec is None:
        return BanditEnv(**parameters)
    return gym.make(dataclasses.replace(env.spec, kwargs=parameters)).unwrapped


def _rewrapped(wrapper: Any, inner: Any) -> Any:
    """Put a wrapper around `inner`: by its constructor if that reproduces it, else as a copy."""
    kind, names = type(wrapper), list(inspect.signature(type(wrapper)).parameters)[1:]
    recorded = getattr(wrapper, "_saved_kwargs", {}) if names else {}  # by Gymnasium
    if set(recorded) == set(names) and _state(kind(wrapper.env, **recorded)) == _state(wrapper):
        return kind(inner, **recorded)
    if _interface(inner) != _interface(wrapper.env):
        raise ValueError(
            f"cannot make {kind.__name__} again around an env with other spaces or another "
            f"horizon. {REMEDY}"
        )
    held = zip(_parts(wrapper.env), _parts(inner), strict=True)
    return copy.deepcopy(wrapper, {id(old): new for old, new in held if old is not None})


def _state(wrapper: Any) -> dict[str, bytes]:
    own = {k: v for k, v in vars(wrapper).items() if k not in ("env", "_cached_spec")}
    return {name: cloudpickle.dumps(value) for name, value in own.items()}


def _interface(env: Any) -> tuple[Any, ...]:
    return env.observation_space, env.action_space, horizon_of(env)


def _parts(env: Any) -> tuple[Any, ...]:
    """Return the parts of an env that a wrapper may hold references to."""
    return env, env.unwrapped, getattr(env.unwrapped, "problem", None)
