"""The envs compile with stock numba: inlined kernels, and entry points that are cached on disk."""

from collections.abc import Callable, Sized
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import is_jitted, register_jitable

from .caching import cache_on_disk

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, **options: object) -> F:
    """Let compiled code call `function`, inlined. The options are numba's."""
    options = {"error_model": "numpy", "fastmath": False, "forceinline": True} | options
    # The attribute marks it as a kernel, and is part of its callers' digests in the cache.
    function.kernel_options = repr(options)  # type: ignore[attr-defined]
    return register_jitable(**options)(function)


def long_kernel(function: F) -> F:
    """Mark a kernel that is not inlined, since a copy in each caller would be slow to compile."""
    return kernel(function, forceinline=False)


def compiled(function: F, *, cache: bool = True, **options: Any) -> F:
    """Compile `function` at its first call, and keep the machine code between processes.

    It must not return arrays in a tuple: numba would turn a Ctrl-C into a SystemError.
    """
    entry = njit(error_model="numpy", **options)(function)
    if cache and is_jitted(entry):  # under NUMBA_DISABLE_JIT it is the function itself
        cache_on_disk(entry, options)
    return cast(F, entry)


def sized(width: int) -> Sized:
    """Return an object of this length, whose type tells the compiler a length of 1 or 2.

    A loop over rows is vectorised only when the compiler knows how wide a row is.
    """
    return (0,) * width if width <= 2 else np.empty(width, np.uint8)
