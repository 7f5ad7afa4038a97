"""The two call forms that a subclass of `Agent` gets without writing them.

`act(obs)` also takes `allowed=`, and `update` also takes arrays with a row for each pull.
"""

from collections.abc import Callable
from functools import wraps
from inspect import isfunction, signature
from types import MethodType
from typing import Any

import numpy as np

from covbandit_gym import arguments

from .probabilities import drawn, substitutes


def add_forms(cls: Any) -> None:
    """Wrap the class's own `act` and `update`, unless they serve those forms themselves."""
    act, update = cls.act, vars(cls).get("update")  # an `act` from a mixin needs it too
    is_done = has_added_form(act) or hasattr(act, "__isabstractmethod__")
    if isfunction(act) and not is_done and "allowed" not in arguments.keywords(act):
        cls.act = _wrapping(act, _with_allowed(act))
    if isfunction(update) and not hasattr(update, "takes_many"):
        cls.update = _wrapping(update, _with_many(update))


def has_added_form(method: Any) -> bool:
    """Return whether the method's outermost wrapper is one of `add_forms`."""
    return hasattr(method, "as_written") and method.as_written is method.__wrapped__


def as_written(method: Any) -> Any:
    """Return a bound method without the added form, which costs a loop some time."""
    is_wrapped = has_added_form(method) and hasattr(method, "__self__")
    return MethodType(method.as_written, method.__self__) if is_wrapped else method


def is_many(agent: Any, obs: Any, action: Any) -> bool:
    """Return whether these arguments of `update` hold many pulls."""
    return np.ndim(action) == 1 and np.ndim(obs) == len(agent.task.shape) + 1


def update_many(agent: Any, obs: Any, actions: Any, rewards: Any) -> None:
    """Check all the pulls, and then hand them to `update` one by one."""
    task = agent.task
    batch, rewards = task.batch(obs)[0], arguments.numbers("rewards", rewards)
    if not (len(batch),) == np.shape(actions) == rewards.shape:
        raise ValueError(
            f"there are {len(batch)} observations, so as many actions and rewards are needed; "
            f"got {np.shape(actions)} and {rewards.shape}"
        )
    feedback = list(map(task.feedback, np.asarray(actions).tolist(), rewards.tolist()))
    for row, (arm, reward) in zip(batch.copy(), feedback, strict=True):
        agent.update(row, task.action_of(arm), reward)


def _with_allowed(act: Callable[..., Any]) -> Callable[..., Any]:
    def either(self: Any, *args: Any, allowed: Any = None, **kwargs: Any) -> Any:
        if allowed is None:
            return act(self, *args, **kwargs)
        task = self.task
        barred, batch = task.barred(allowed), task.single([*args, *kwargs.values()][0])
        arm = task.arm_of(act(self, *args, **kwargs))
        if barred is not None and barred[arm]:
            arm = drawn(substitutes(self, batch, barred)[0].tolist(), self.rng)
        return task.action_of(arm)

    return either


def _with_many(update: Callable[..., Any]) -> Callable[..., Any]:
    def either(self: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs and len(args) + len(kwargs) == 3:
            bound = signature(update).bind(self, *args, **kwargs)
            args, kwargs = bound.args[1:], bound.kwargs
        if len(args) == 3 and type(args[1]) is not int and is_many(self, *args[:2]):
            return update_many(self, *args)
        return update(self, *args, **kwargs)

    return either


def _wrapping(method: Callable[..., Any], wrapper: Any) -> Any:
    wraps(method)(wrapper).as_written = method  # type: ignore[attr-defined]
    return wrapper
