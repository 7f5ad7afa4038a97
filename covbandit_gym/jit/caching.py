"""Machine code on disk, which is never used for other sources or types than its own."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

from .pipeline import no_collections


class CheckedCache(FunctionCache):
    """Two processes that save a function at once can file one's code under the other's types."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with no_collections():  # the first call imports most of numba
            found = super().load_overload(sig, target_context)
        return found if found and found.signature.args == tuple(sig) else None


def python_of(value: Any) -> Any:
    """The Python function behind a kernel or a numba function; None for anything else."""
    if type(value) is FunctionType:
        return value if hasattr(value, "is_kernel") else None
    return value.py_func if is_jitted(value) else None


def digest_of(function: Any, compiler_scope: dict[str, Any]) -> str:
    """Of all that can be frozen into its machine code."""
    seen: set[str] = set()
    parts = [*_module_ingredients(compiler_scope, seen)]
    parts += _module_ingredients(function.__globals__, seen)
    for cell in function.__closure__ or ():
        parts += _value_ingredients(cell.cell_contents, seen)
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def _module_ingredients(scope: dict[str, Any], seen: set[str]) -> Iterator[bytes]:
    """Its text, and whatever it imports: constants, tuples' fields, and kernels with theirs."""
    if scope["__name__"] not in seen:
        seen.add(scope["__name__"])
        yield Path(scope["__file__"]).read_bytes()
        for name, value in list(scope.items()):
            if not name.startswith("__"):
                yield from _value_ingredients(value, seen, scope["__name__"].partition(".")[0])


def _value_ingredients(value: Any, seen: set[str], package: str = "") -> Iterator[bytes]:
    if callee := python_of(value):
        yield from _module_ingredients(callee.__globals__, seen)
    elif isinstance(value, ModuleType):
        if value.__name__.partition(".")[0] in (package, "covbandit_gym"):
            yield from _module_ingredients(vars(value), seen)
    elif isinstance(value, tuple):
        for item in value:
            yield from _value_ingredients(item, seen, package)
    elif isinstance(value, int | float | str | np.generic | np.ndarray):
        yield repr(np.asarray(value).tolist()).encode()
    elif isinstance(value, type):
        yield repr(getattr(value, "_fields", ())).encode()
