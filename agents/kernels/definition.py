"""The kernels that define a compiled agent, and the machine code for each layout of its state."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numba
import numpy as np

from ..compiler import kernel
from .checked import bounds_checked, is_compilable, vetted
from .entry import entry_points

OWNS_DATA = 4  # the one flag of an array that its machine code does not depend on


@kernel
def never_full(state: Any) -> bool:
    return False


@kernel
def no_spread(state: Any, x: np.ndarray, arm: int) -> float:
    return np.nan


class Kernels:
    """The kernels are an agent's logic, as plain functions in numba's subset of Python.

    Args:
        State: a `NamedTuple` of arrays and numbers.
        act: `(state, x, turn) -> arm`. It may write only to scratch space.
        update: `(state, x, arm, reward, t)`, for update number `t`, counted from 1.
        is_full: `(state) -> bool`. When true after an update, the agent's `upkeep` is called.
        every_arm: in a block, update with every arm's reward. For references only.
        checked: False drops the bounds checks and caches the machine code on disk.
        spread: `(state, x, arm) -> float`, the standard deviation of the arm's estimate, as a
            multiple of the noise's, such as 1/√N for a mean of N rewards. It is called after an
            `act` that does not explore, whose scores are taken as the estimates. The noise is
            measured by how far each reward lay from its estimate.
        deviation: in place of `spread`, for a model that fits the noise itself. It returns the
            standard deviation in the units of the scores.

    Examples:
        >>> from collections import namedtuple
        >>> from agents.kernels import CompiledAgent, Kernels, kernel
        >>> State = namedtuple("State", "border")
        >>> @kernel
        ... def side(x, border):
        ...     return int(x[0] > border)
        >>> class Threshold(CompiledAgent):
        ...     kernels = Kernels(State, lambda s, x, turn: side(x, s.border), lambda *pull: None)
        ...     def __init__(self, env, seed=None):
        ...         super().__init__(env, seed)
        ...         self.state = State(border=0.4)
        >>> Threshold(gym.make("OneArmedBandit-v0")).predict(np.array([[0.1], [0.9]]))
        (array([0, 1]), None)
    """

    def __init__(
        self,
        State: type[tuple[Any, ...]],
        act: Callable[..., int],
        update: Callable[..., None],
        is_full: Callable[..., bool] = never_full,
        every_arm: bool = False,
        checked: bool = True,
        spread: Callable[..., float] | None = None,
        deviation: Callable[..., float] | None = None,
    ) -> None:
        self.State: Any = State
        self.is_full, self.has_model = is_full, bool(spread or deviation)
        self.measures_noise = spread is not None
        self._parts = act, update, is_full, every_arm, checked, spread, deviation
        self._machine_code: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernels, (self.State, *self._parts)

    @cached_property
    def entries(self) -> dict[str, Any]:
        """The entry points by name. numba checks the types of their arguments."""
        act, update, is_full, every_arm, checked, spread, deviation = self._parts
        functions = [act, update, is_full, act, spread or deviation or no_spread]
        if checked:
            # An estimate may divide by a count of 0, and NaN then stands for unknown.
            functions[3:] = [bounds_checked(f, {}, "numpy") for f in functions[3:]]
            functions[:3] = [bounds_checked(f, {}, "python") for f in functions[:3]]
            functions[0] = vetted(functions[0], act.__name__)
        else:
            functions = [f if is_compilable(f) else kernel(f) for f in functions]
        kernels = self.State, *functions, self.measures_noise
        return entry_points(kernels, act.__module__, checked, every_arm)

    def unchecked(self, name: str, state: tuple[Any, ...], *examples: Any) -> Any:
        """Return an entry point's machine code for these argument types.

        Calling it skips numba's type checks, which would take longer than most kernels do. So
        callers must pass exactly the types of the examples.
        """
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return self.entries[name]
        key = name, layout(state)
        if key not in self._machine_code:
            types = tuple(map(numba.typeof, (state, *examples)))
            self._machine_code[key] = self.entries[name].compile(types)
        return self._machine_code[key]


def layout(state: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return all that the machine code assumes about a state."""
    kinds = [
        (v.dtype, v.ndim, v.flags.num | OWNS_DATA)
        if isinstance(v, np.ndarray)
        else (type(v), isinstance(v, tuple) and layout(v))
        for v in state
    ]
    return tuple(kinds)
