"""Send the user's code to workers, which may share neither this process's state nor its disk."""

import os
import pickle
import sys
import threading
from contextlib import ExitStack, suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from .sources import OURS, file_of, is_in_library

_REGISTRY_LOCK = threading.Lock()  # cloudpickle has one list of modules to send by value


class LazyPickle:
    """A lazy pickle returns a value when called, and pickles it only to leave this process.

    Only the run that calls it unpickles the value, never a scheduler in between.
    """

    def __init__(self, value: Any, modules: list[ModuleType]) -> None:
        self._value, self._modules, self._nonce = value, modules, os.urandom(16)

    def __call__(self) -> Any:
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        # The nonce keeps a worker from using an equal value that an earlier call's runs changed.
        return partial, (_unpickled, self._bytes + self._nonce)

    @cached_property
    def _bytes(self) -> bytes:
        try:
            return _pickled(self._value, self._modules)
        except (TypeError, pickle.PicklingError):
            # A module holds a lock or the like, so the workers must import all that they can.
            return _pickled(self._value, [m for m in self._modules if m.__spec__ is None])


@lru_cache(maxsize=16)
def _unpickled(content: bytes) -> Any:
    return pickle.loads(content)  # it ignores the nonce, which follows the pickle


def _pickled(value: Any, by_value: list[ModuleType]) -> bytes:
    with _REGISTRY_LOCK, ExitStack() as stack:
        for module in by_value:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return bytes(cloudpickle.dumps(value))


def users_modules() -> list[ModuleType]:
    """List the imported modules that are not Python's, this project's or a library's."""
    files = {name: file_of(module) for name, module in sys.modules.copy().items()}
    compiled = {n.partition(".")[0] for n, f in files.items() if f.endswith((".so", ".pyd"))}
    return [
        sys.modules[name]
        for name, file in files.items()
        if file and "." not in name and name not in (*OURS, "__main__") and name not in compiled
        if sys.modules[name].__name__ == name and not is_in_library(file)
    ]


def context_hash(modules: list[ModuleType]) -> int:
    """Hash the files, environment variables and paths that a running worker may have read."""
    tops = tuple(f"{module.__name__}." for module in modules)
    files = {file_of(m) for name, m in sys.modules.copy().items() if name.startswith(tops)}
    for folder in {os.path.abspath(entry) for entry in sys.path}:  # noqa: PTH100
        if not is_in_library(folder):  # a helper that only the workers have imported
            files.update(map(str, Path(folder).glob("*.py")))
            for package in Path(folder).glob("*/__init__.py"):
                files.update(map(str, package.parent.rglob("*.py")))
    edits = set()
    for file in files:
        with suppress(OSError):
            edits.add((file, Path(file).stat().st_mtime_ns))
    return hash((frozenset(edits), frozenset(os.environ.items()), Path.cwd(), *sys.path))
