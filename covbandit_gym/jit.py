"""How this project uses numba: inlined kernels, and entry points cached on disk."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

from numba import njit
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Let compiled code call `function`, inlined and without reference counting.

    A kernel cannot allocate or return arrays: its scratch space comes in as an argument.
    """
    return register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function)


def compiled(function: F, *, cache: bool = True, **options: Any) -> F:
    """Compile `function` at its first call, and keep the machine code between processes."""
    options["error_model"] = "numpy"
    if cache:
        # Numba watches one file. A digest in the name makes it notice edits to the callees.
        sources = b"".join(path.read_bytes() for path in sorted(_source_files(function, set())))
        function.__qualname__ += "_" + hashlib.sha256(sources).hexdigest()[:12]
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # no folder is writable, so compile in memory
            pass
    return njit(**options)(function)


def unrolled(body: Callable[..., None]) -> Any:
    """A kernel that calls `body(width, *arguments)`, with its own machine code for widths 1 and 2.

    A loop over rows is vectorised only when the compiler knows how wide a row is.
    """
    kernel(body)

    def dispatch(width: int, *arguments: Any) -> None:
        if width == 1:
            body(1, *arguments)
        elif width == 2:
            body(2, *arguments)
        else:
            body(width, *arguments)

    dispatch.__qualname__ = f"{body.__module__}.{body.__qualname__}.unrolled"
    return kernel(dispatch)


def _source_files(function: Any, seen: set[Any]) -> set[Path]:
    seen.add(function)
    files = {Path(inspect.getfile(function)), Path(__file__)}
    used = [function.__globals__.get(name) for name in function.__code__.co_names]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    for value in used:
        callee = getattr(value, "py_func", value)
        if isinstance(callee, FunctionType) and callee not in seen:
            files |= _source_files(callee, seen)
    return files
