"""Give a plain `act(obs)` its `allowed=`, and a plain `update` its form for many rows."""

from collections.abc import Callable
from functools import wraps
from inspect import isfunction, signature
from types import MethodType
from typing import Any

import numpy as np

from covbandit_gym import arguments


def add_forms(cls: Any) -> None:
    """A class whose `act` takes `allowed` sees to that itself, as one may with `takes_many`."""
    act, update = vars(cls).get("act"), vars(cls).get("update")
    if isfunction(act) and "allowed" not in arguments.keywords(act):
        cls.act = _with_allowed(act)
    if isfunction(update) and not hasattr(update, "takes_many"):
        cls.update = _with_many(update)


def takes_many(update: Any) -> Any:
    update.takes_many = True
    return update


def is_many(agent: Any, obs: Any, action: Any) -> bool:
    return np.ndim(action) == 1 and np.ndim(obs) == len(agent.task.shape) + 1


def plain(method: Any) -> Any:
    """A bound method without the added form, which costs a loop some time."""
    inner: Any = getattr(method, "plain", None)
    is_outermost = inner and getattr(method, "__wrapped__", None) is inner
    return (
        MethodType(inner, method.__self__)
        if is_outermost and hasattr(method, "__self__")
        else method
    )


def _with_allowed(act: Callable[..., Any]) -> Any:
    def either(self: Any, *args: Any, allowed: Any = None, **kwargs: Any) -> Any:
        if allowed is None:
            return act(self, *args, **kwargs)
        return self.act_among(*args, *kwargs.values(), allowed)

    return _standing_for(act, either)


def _with_many(update: Callable[..., Any]) -> Any:
    def either(self: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs and len(args) + len(kwargs) == 3:
            bound = signature(update).bind(self, *args, **kwargs)
            args, kwargs = bound.args[1:], bound.kwargs
        if len(args) == 3 and type(args[1]) is not int and is_many(self, *args[:2]):
            return self.update_many(*args)
        return update(self, *args, **kwargs)

    return _standing_for(update, either)


def _standing_for(method: Callable[..., Any], wrapper: Any) -> Any:
    wraps(method)(wrapper).plain = method  # type: ignore[attr-defined]
    return wrapper
