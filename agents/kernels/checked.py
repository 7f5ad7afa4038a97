"""Compile other people's kernels so that a mistake in them raises, and never corrupts memory."""

from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from covbandit_gym.env import InvalidAction
from covbandit_gym.jit.caching import names_in

from ..compiler import IS_TESTED
from .turn import Turn

if IS_TESTED:
    from ..compiler.pipeline import is_jitable

KEPT_OPTIONS = ("fastmath", "error_model")


def bounds_checked(function: Any, twins: dict[int, Any], error_model: str = "numpy") -> Any:
    """Compile a copy of the function that calls copies of its helpers, all bounds-checked.

    numba takes the option from each function's own decorator, so the helpers must be redone.
    """
    if id(function) in twins:
        return twins[id(function)]
    source = function.py_func if is_jitted(function) else function
    scope, cells = dict(source.__globals__), tuple(CellType() for _ in source.__closure__ or ())
    copy = FunctionType(source.__code__, scope, source.__name__, source.__defaults__, cells)
    own = getattr(function, "targetoptions", {"error_model": error_model})
    options = {name: own[name] for name in KEPT_OPTIONS if name in own}
    twin = twins[id(function)] = numba.njit(copy, boundscheck=True, **options)

    names = names_in(source.__code__)
    scope |= {name: _redone(scope[name], names, twins) for name in names if name in scope}
    for cell, original in zip(cells, source.__closure__ or (), strict=True):
        cell.cell_contents = _redone(original.cell_contents, names, twins)
    if signatures := _declared_signatures(function):
        for signature in signatures:
            twin.compile(signature)
        twin.disable_compile()
    return twin


class InvalidArm(InvalidAction):
    """An act kernel returned what is no arm."""

    def __str__(self) -> str:
        name, arm, n_arms = self.args
        return f"the act kernel {name} returned {arm:g}; its action must be from 0 to {n_arms - 1}"


class InvalidScore(InvalidAction):
    """An act kernel left a score that is not a number."""

    def __str__(self) -> str:
        return "the act kernel {} gave arm {} the score NaN".format(*self.args)


def vetted(act: Callable[..., Any], name: str) -> Any:
    """Return an act kernel that raises if this one leaves a NaN score, or returns no arm."""

    def vetted_act(state: Any, x: np.ndarray, turn: Turn) -> int:
        arm = act(state, x, turn)
        for other, score in enumerate(turn.scores):
            if score != score:
                for each in range(len(turn.scores)):  # or a later call would be blamed for it
                    turn.scores[each] = 0
                raise InvalidScore(name, other)
        if not (0 <= arm < len(turn.scores) and arm == int(arm)):
            raise InvalidArm(name, float(arm), len(turn.scores))
        return int(arm)

    return numba.njit(vetted_act)


def _redone(value: Any, names: set[str], twins: dict[int, Any], depth: int = 0) -> Any:
    if is_compilable(value):
        return bounds_checked(value, twins)
    if isinstance(value, ModuleType) and depth < 4:  # as in helpers.lookup(...)
        used = {name: member for name, member in vars(value).items() if name in names}
        redone = {name: _redone(member, names, twins, depth + 1) for name, member in used.items()}
        if any(redone[name] is not used[name] for name in used):
            stand_in = ModuleType(value.__name__)
            vars(stand_in).update(vars(value) | redone)
            return stand_in
    return value


def is_compilable(value: Any) -> bool:
    """Say whether numba compiles this value from its own Python code."""
    if is_jitted(value) or (type(value) is FunctionType and hasattr(value, "kernel_options")):
        return True
    return IS_TESTED and is_jitable(value)


def _declared_signatures(function: Any) -> list[Any]:
    """Return the signatures in a function's decorator, to which its arguments are converted."""
    signatures = getattr(function, "nopython_signatures", [])
    try:
        for signature in signatures:
            function.compile(signature.args)
    except RuntimeError:  # only a function with declared signatures refuses to compile
        return signatures
    return []
