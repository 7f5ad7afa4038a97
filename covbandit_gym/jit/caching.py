"""numba's disk cache is guarded here against stale, misfiled, damaged and unwritable files.

numba watches only the function's own file, and numbers the entries of one name without a lock,
so two processes can file their code under each other's types or processor. Here each entry has
a name of its own: a digest of everything that goes into its machine code.
"""

import gc
import hashlib
import inspect
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

LIBRARIES = ("builtins", "math", "numba", "numpy")  # their versions stand for their code
SETTINGS = ("CPU_NAME", "CPU_FEATURES", "ENABLE_AVX", "BOUNDSCHECK")
CPU_FIELDS = r"(?m)^(?:vendor_id|cpu|cpu family|model|flags|CPU part|Features|features|isa)\s*:.*"


def cache_on_disk(entry: Any, options: dict[str, Any]) -> None:
    """Have a numba function keep its machine code on disk, wherever that can be done safely."""
    function, name, compile_plainly = entry.py_func, entry.py_func.__qualname__, entry.compile

    def compile_with_cache(signature: Any) -> Any:
        if signature not in entry.signatures:
            checksum_file = None
            with suppress(Exception):  # with no source file or writable folder, compile in memory
                digest = _digest((function, signature, options))
                function.__qualname__ = f"{name}_{digest}"  # numba names the files after this
                folder = numba.njit(cache=True)(function).stats.cache_path
                checksum_file = Path(str(folder), f"{digest}.sha256")
                for file in [] if _is_intact(checksum_file) else _files(checksum_file):
                    file.unlink(missing_ok=True)  # loading damaged machine code would crash
                entry.enable_caching()
            with no_collections(), suppress(OSError):  # the code outlives a failure to save it
                compile_plainly(signature)
                if checksum_file and not _is_intact(checksum_file):
                    checksum_file.write_bytes(_checksum(checksum_file))
        return compile_plainly(signature)

    entry.compile = compile_with_cache  # numba calls it for each new combination of types


@contextmanager
def no_collections() -> Iterator[None]:
    """Pause the garbage collector, which would take a fifth of the time to compile or load."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def names_in(code: CodeType) -> set[str]:
    """Return the global and attribute names that the code and its inner functions use."""
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _files(checksum_file: Path) -> list[Path]:
    return sorted(checksum_file.parent.glob(f"*_{checksum_file.stem}*.nb[ic]"))


def _checksum(checksum_file: Path) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, _files(checksum_file)))).digest()


def _is_intact(checksum_file: Path) -> bool:
    with suppress(OSError):
        return checksum_file.read_bytes() == _checksum(checksum_file)
    return False


@cache
def _processor() -> list[str]:
    """Return the processor's model and features or, where those are hidden, the machine's name."""
    info = Path("/proc/cpuinfo")
    fields = re.findall(CPU_FIELDS, info.read_text()) if info.exists() else []
    return [platform.machine(), *(sorted(set(fields)) or [platform.node()])]


def _digest(value: object) -> str:
    settings = [getattr(numba.config, name, None) for name in SETTINGS]  # type: ignore[attr-defined]
    versions = sys.version, numba.__version__, np.__version__
    parts = [_processor(), settings, versions, *_ingredients(value, (), set())]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _ingredients(value: Any, names: tuple[str, ...], seen: set[object]) -> Iterator[object]:
    """Yield all that numba can freeze of a value into code that uses these attribute names."""
    parts: Any = ()
    if isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, tuple | dict | numba.types.BaseTuple):
        yield len(value), getattr(value, "_fields", getattr(value, "fields", None))
        parts = value.items() if isinstance(value, dict) else value
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype):
        yield type(value), value
    elif isinstance(value, numba.types.Type):
        yield str(value)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        parts = value.co_consts
    elif callable(value) and type(value) is not FunctionType and hasattr(value, "__wrapped__"):
        parts = value.__wrapped__, getattr(value, "targetoptions", None)  # numba's decorators
    else:
        yield getattr(value, "__name__", type(value))
        if _is_source_code(value) and (value, names) not in seen:
            seen.add((value, names))
            names, parts = _definition(value, names)
    for part in parts:
        yield from _ingredients(part, names, seen)


def _is_source_code(value: object) -> bool:
    if not isinstance(value, FunctionType | ModuleType | type):
        return False
    module = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
    return module.partition(".")[0] not in LIBRARIES


def _definition(value: Any, names: tuple[str, ...]) -> tuple[tuple[str, ...], list[object]]:
    """Return the attribute names in use within a function, class or module, and its parts."""
    if isinstance(value, ModuleType):
        return names, [vars(value).get(name) for name in names]
    text = hashlib.sha256(Path(inspect.getfile(value)).read_bytes()).digest()
    if isinstance(value, type):
        return names, [text, getattr(value, "_fields", None)]
    names = tuple(sorted(names_in(value.__code__)))
    used = [value.__globals__.get(name) for name in names]
    used += [cell.cell_contents for cell in value.__closure__ or ()]
    return names, [text, value.__code__, value.__defaults__, vars(value), *used]
