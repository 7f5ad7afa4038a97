"""Load a user's classes, and carry them to workers that may not share this disk."""

import hashlib
import importlib
import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

OURS = ("agents", "covbandit_gym")
_added_to_path: list[str] = []


def load_object(source: str, attribute: str) -> Any:
    """`attribute` of a file (by its path, so even one called agents.py) or of a module."""
    if source.endswith(".py") and not Path(source).is_file():
        raise FileNotFoundError(f"there is no file {source}")
    try:
        module = _load_file(Path(source)) if source.endswith(".py") else _load_module(source)
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == source
        ]
        place = f"{source}, line {lines[-1]}" if lines else source
        raise ImportError(f"cannot load {place}: {type(error).__name__}: {error}") from error
    if not callable(getattr(module, attribute, None)):
        classes = [name for name, value in vars(module).items() if isinstance(value, type)]
        raise ValueError(f"{source} has no class {attribute!r}; it has {classes}")
    return getattr(module, attribute)


def is_users(module_name: str | None) -> bool:
    """Whether a module is the user's own work, not Python's, this project's or a library's."""
    if (module_name or "").split(".")[0] in OURS:
        return False
    module = sys.modules.get(module_name or "")
    if module is None or module_name == "__main__":
        return True
    file = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    return file is not None and is_users_file(file)


def is_users_file(path: str) -> bool:
    return Path(path).exists() and not path.startswith(_library_folders())


def pack(value: Any, modules: Iterable[str]) -> bytes:
    """Pickle `value` together with the code that it uses from these modules."""
    already = cloudpickle.list_registry_pickle_by_value()
    added = [sys.modules[name] for name in set(modules) - already if name in sys.modules]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


@cache
def _library_folders() -> tuple[str, ...]:
    ours = (str(Path(sys.modules[name].__path__[0])) + os.sep for name in OURS)
    return *ours, sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()


def _load_module(name: str) -> ModuleType:
    _make_importable(Path.cwd())
    return importlib.import_module(name)


def _load_file(path: Path) -> ModuleType:
    # Compiled from the text each time: cached bytecode misses an edit made within a second.
    text = path.read_bytes()
    name = "covbandit_user_" + hashlib.sha256(bytes(path.resolve()) + text).hexdigest()[:16]
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path.resolve())
    _make_importable(path.resolve().parent)
    exec(compile(text, str(path), "exec"), vars(module))
    return module


def _make_importable(folder: Path) -> None:
    """Put the folder on the path: after the libraries, and ahead of other agents' folders."""
    for other in _added_to_path:
        # Two versions of an agent may each have a helper of the same name.
        for name, module in list(sys.modules.items()):
            top = name.partition(".")[0]
            is_theirs = (getattr(module, "__dict__", {}).get("__file__") or "").startswith(
                str(Path(other) / top)
            )
            if (
                is_theirs
                and other != str(folder)
                and ((folder / top).is_dir() or (folder / f"{top}.py").is_file())
            ):
                del sys.modules[name]
    if str(folder) in _added_to_path or str(folder) not in sys.path:
        sys.path[:] = [entry for entry in sys.path if entry not in _added_to_path]
        _added_to_path[:] = dict.fromkeys([str(folder), *_added_to_path])
        sys.path += _added_to_path
