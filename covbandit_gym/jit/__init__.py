"""How this project uses numba: inlined kernels, and entry points cached on disk."""

from collections.abc import Callable, Sized
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import register_jitable

from . import pipeline
from .caching import CheckedCache, digest_of

F = TypeVar("F", bound=Callable[..., Any])
OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Let compiled code call `function`, inlined and without reference counting.

    A kernel cannot allocate or return arrays: its scratch space comes in as an argument.

    Examples:
        >>> import numba
        >>> from agents.kernels import kernel
        >>> @kernel
        ... def cell(x, bins):
        ...     return min(int(x[0] * bins), bins - 1)
        >>> numba.njit(lambda x: cell(x, 10))(np.array([0.25]))
        2
    """
    return _registered(function, forceinline=True)


def long_kernel(function: F) -> F:
    """A kernel that is called, where a copy in each caller would take long to compile."""
    return _registered(function, forceinline=False)


def _registered(function: F, **options: Any) -> F:
    function.is_kernel = True  # type: ignore[attr-defined]
    options |= OPTIONS | {"fastmath": False, "_nrt": False}
    return register_jitable(pipeline_class=pipeline.KernelCompiler, **options)(function)


def compiled(function: F, *, cache: bool = True, **options: Any) -> F:
    """Compile `function` at its first call, and keep the machine code between processes.

    It must not return arrays in a tuple: numba would turn a Ctrl-C into a SystemError.
    """
    options |= OPTIONS | {"pipeline_class": pipeline.EntryCompiler}
    entry: Any = njit(**options)(function)
    if cache:
        # Numba watches one file. A digest in the name makes it notice edits to the others.
        function.__qualname__ += "_" + digest_of(function, globals())
        with suppress(RuntimeError):  # no folder is writable, so compile in memory
            entry._cache = CheckedCache(function)
    return cast(F, entry)


def in_place(function: F) -> F:
    """`compiled`, for one that allocates nothing. Without reference counts it compiles sooner."""
    return compiled(function, _nrt=False)


def sized(width: int) -> Sized:
    """Something of this length. For 1 and 2 its type tells the compiler so.

    A loop over rows is vectorised only when the compiler knows how wide a row is.
    """
    return (0,) * width if width <= 2 else np.empty(width, np.uint8)
