"""Load a user's classes from files and modules."""

import hashlib
import importlib
import sys
import traceback
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from covbandit_gym.files import expanded

from .sources import OURS, imported_files

_folders_added: set[Path] = set()
_helper_texts: dict[Path, bytes] = {}  # as they were when an agent last needed them


def load_object(source: str, attribute: str) -> Any:
    """`attribute` of a file (by its path, so even one called agents.py) or of a module."""
    path = expanded(source)
    if source.endswith(".py") and not path.is_file():
        raise FileNotFoundError(f"there is no file {source}")
    try:
        module = _load_file(path) if source.endswith(".py") else _load_module(source)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f.lineno for f in frames if Path(f.filename) == path]
        place = f"{source}, line {lines[-1]}" if lines else source
        raise ImportError(f"cannot load {place}: {type(error).__name__}: {error}") from error
    if not callable(getattr(module, attribute, None)):
        classes = [name for name, value in vars(module).items() if isinstance(value, type)]
        raise ValueError(f"{source} has no class {attribute!r}; it has {classes}")
    return getattr(module, attribute)


def _load_module(name: str) -> ModuleType:
    _make_importable(Path.cwd())
    return importlib.import_module(name)


def _load_file(path: Path) -> ModuleType:
    """As a new module each time, so that an edit, or a change in what it reads, takes effect."""
    folder = path.resolve().parent
    _make_importable(folder)
    helpers = imported_files(
        path, "__main__", lambda name, _: name.split(".")[0] not in OURS, [str(folder)]
    )
    for name, file in helpers.items():
        _refuse_anothers(name, file.relative_to(folder), folder)
    texts = {file: file.read_bytes() for file in helpers.values()}
    if any(_helper_texts.get(file, text) != text for file, text in texts.items()):
        for name, file in helpers.items():
            if getattr(sys.modules.get(name), "__file__", None) == str(file):
                _execute(file, sys.modules[name])
    _helper_texts.update(texts)

    digest = hashlib.sha256(bytes(path.resolve()) + path.read_bytes()).hexdigest()
    module = ModuleType(f"covbandit_user_{digest[:16]}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module  # as any import does: dataclasses and pickle look there
    _execute(path, module)
    return module


def _execute(path: Path, module: ModuleType) -> None:
    # From the text, because cached bytecode misses an edit made within a second.
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that it hides no library
        _folders_added.add(folder)
    importlib.invalidate_caches()


def _refuse_anothers(name: str, file: Path, folder: Path) -> None:
    """A process has one module of each name, so two agents cannot each have their own `utils`."""
    origin = Path(getattr(find_spec(name.partition(".")[0]), "origin", None) or "")
    for other in _folders_added - {folder}:
        if origin.is_relative_to(other / file.parts[0]) and not (
            (other / file).is_file() and (other / file).read_bytes() == (folder / file).read_bytes()
        ):
            raise ImportError(
                f"it imports {name}, but Python would give it the one in {other}. Rename one of "
                "them, or run the agents in separate commands with one out folder"
            )
