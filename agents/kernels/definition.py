"""What defines a compiled agent, and finds the machine code for its state."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numba
import numpy as np

from ..compiler import kernel
from .entry import entry_points


@kernel
def never_full(state: Any) -> bool:
    return False


class Kernels:
    """An agent's logic, as plain functions in numba's subset of Python.

    Args:
        State: a `NamedTuple` of arrays and numbers.
        act: `(state, x, turn) -> arm`. It may write only to scratch space.
        update: `(state, x, arm, reward, t)`, for update number `t`, counted from 1.
        is_full: `(state) -> bool`. When true after an update, the agent's `upkeep` is called.
        every_arm: in a block, update with every arm's reward. For references only.
        checked: False drops the bounds checks and caches the machine code on disk.
        spread: `(state, x, arm) -> float`, the standard deviation of the arm's estimate, as a
            multiple of the rewards'. It is called after an `act` that does not explore, whose
            scores are taken as the estimates.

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
        State: Any,
        act: Callable[..., int],
        update: Callable[..., None],
        is_full: Callable[..., bool] = never_full,
        every_arm: bool = False,
        checked: bool = True,
        spread: Callable[..., float] | None = None,
    ) -> None:
        self.State, self.name, self.is_full = State, act.__name__, is_full
        self._parts = act, update, is_full, every_arm, checked, spread
        self.has_model = spread is not None
        self._machine_code: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernels, (self.State, *self._parts)

    @cached_property
    def entries(self) -> dict[str, Any]:
        """The entry points by name. numba checks the types of their arguments."""
        return entry_points(self.State, *self._parts)

    def handed(self, fields: tuple[Any, ...]) -> tuple[Any, ...]:
        """A state as the entry points take it."""
        return fields

    def usual(self, dim: int, n_arms: int, state: tuple[Any, ...]) -> tuple[int, ...]:
        """Not empty for the commonest sizes, which get an unrolled `play` where that pays."""
        return (
            (1,) if (dim, n_arms) == (1, 2) and not any(isinstance(f, tuple) for f in state) else ()
        )

    def unchecked(self, name: str, state: tuple[Any, ...], *examples: Any) -> Any:
        """An entry point's machine code for these argument types.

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
    """All that the machine code assumes about a state."""
    return tuple(
        (v.dtype, v.ndim, v.flags.c_contiguous, v.flags.f_contiguous, v.flags.behaved)
        if isinstance(v, np.ndarray)
        else (type(v), layout(v) if isinstance(v, tuple) else getattr(v, "kind", None))
        for v in state
    )
