"""A digest of all that decides a run, so that stored results are never passed off as new ones.

Users' code is followed through the functions, classes and values that it names. Comments, layout
and the rest of its file do not count, and it needs no source file, so notebooks work too. A helper
module that is imported whole counts whole.
"""

import dis
import hashlib
import sys
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from covbandit_gym.env import BanditEnv

from ..user_code import is_users, is_users_file

IGNORED = {"__module__", "__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__"}
IGNORED |= {"__annotations__", "__dataclass_fields__", "__abstractmethods__", "_abc_impl"}
ENV_PLUMBING = {"env", "spec", "_cached_spec", "_np_random", "_np_random_seed", "t_start"}


class Fingerprint:
    """`digest` identifies the value; `modules` are the user's modules whose code it reaches."""

    def __init__(self, value: Any) -> None:
        self.modules: set[str] = set()
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}  # holds the objects, so no id is used twice
        self._add(value)
        self.digest = self._hash.hexdigest()

    def _write(self, *parts: Any) -> None:
        self._hash.update(repr(parts).encode(errors="backslashreplace"))

    def _add(self, value: Any) -> None:
        if value is None or isinstance(value, int | float | str | bytes | np.generic | gym.Space):
            self._write(value)
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self._write(value.dtype.str, value.shape)
            self._hash.update(value.tobytes())
        elif isinstance(value, tuple):
            self._write(len(value))
            for item in value:
                self._add(item)
            if type(value) is not tuple:
                self._add(type(value))
        elif id(value) in self._seen:
            self._write("seen as", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value
            self._add(self._parts(value))

    def _parts(self, value: Any) -> Any:
        if type(value) is dict:
            return tuple(value.items())
        if type(value) in (list, set, frozenset):
            return tuple(value if isinstance(value, list) else sorted(value, key=repr))
        if isinstance(value, ModuleType):
            if not is_users(value.__name__):
                return value.__name__
            self.modules.add(value.__name__)  # any of it may be used, by getattr for one
            return tuple(item for item in vars(value).items() if not item[0].startswith("__"))
        if value is np.random.mtrand._rand:  # SciPy's distributions hold NumPy's global generator
            return "the global generator"
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return value.func
        if isinstance(value, gym.Env):
            return _env_parts(value)
        if callable(value) or isinstance(value, classmethod):
            for wrapped in ("py_func", "__wrapped__"):  # numba, caches, static and class methods
                if hasattr(value, wrapped):
                    return getattr(value, wrapped)
        with suppress(Exception):  # a lock or an open file has no value to compare
            reduced = value.__reduce_ex__(4)
            if isinstance(reduced, str):
                return reduced
            return reduced[:3], tuple(tuple(items or ()) for items in reduced[3:5])
        return type(value)

    def _definition(self, value: Any) -> Any:
        module = value.__module__
        wrapped = getattr(value, "__wrapped__", None)
        if not is_users(module):
            package = module.split(".")[0]
            release = _zoo_digest() if package == "agents" else None
            return module, value.__qualname__, release, wrapped
        self.modules.add(module)
        if isinstance(value, type):
            members = {name: v for name, v in vars(value).items() if name not in IGNORED}
            return value.__bases__, tuple(sorted(members.items()))
        names, imports = _names_in(value.__code__)
        used = [(name, value.__globals__[name]) for name in names if name in value.__globals__]
        cells = []
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                cells.append(cell.cell_contents)
        defaults = value.__defaults__, value.__kwdefaults__
        return value.__code__, defaults, tuple(cells), tuple(used), _users_modules(imports)


def _names_in(code: CodeType) -> tuple[list[str], list[str]]:
    """The names that a function uses, and what it may import when it runs."""
    names, imports, package = list(code.co_names), [], ""
    for op in dis.get_instructions(code):
        if op.opname == "IMPORT_NAME":
            imports.append(package := op.argval)
        elif op.opname == "IMPORT_FROM":
            imports.append(f"{package}.{op.argval}")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner_names, inner_imports = _names_in(constant)
            names, imports = names + inner_names, imports + inner_imports
    return names, imports


def _users_modules(names: list[str]) -> tuple[ModuleType, ...]:
    """Imported now, so that the digest is of the code that will run, not of a file edited since."""
    modules = []
    for name in names:
        with suppress(ImportError, ValueError, AttributeError):
            package: Any = find_spec(name.partition(".")[0])
            if is_users_file(package.origin or next(iter(package.submodule_search_locations))):
                modules.append(import_module(name))
    return tuple(modules)


def _env_parts(env: Any) -> Any:
    if type(env) is BanditEnv:
        return env.problem
    settings = vars(env).get("_saved_kwargs") if not is_users(type(env).__module__) else None
    if settings is None:
        settings = {name: value for name, value in vars(env).items() if name not in ENV_PLUMBING}
    return type(env), settings, vars(env).get("env")


@cache
def _zoo_digest() -> str:
    root = Path(sys.modules[__name__.split(".")[0]].__path__[0])
    files = sorted(path for path in root.rglob("*.py") if path.parent.name != "bench")
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
