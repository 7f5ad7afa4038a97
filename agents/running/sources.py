"""Find the user's own code, and tell when it has changed."""

import ast
import gc
import hashlib
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from covbandit_gym.jit.caching import names_in

OURS = ("agents", "covbandit_gym")
CONTAINERS = (dict, list, tuple, set, frozenset, CellType, property, classmethod)


@cache
def is_in_library(file: str) -> bool:
    """Say whether a file is in the standard library, or in a folder that pip installed into."""
    path = Path(file).resolve()
    folder = path if path.is_dir() else path.parent
    folder = folder.parent if (folder / "__init__.py").exists() else folder
    return (
        path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
        or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        or any(folder.glob("*.dist-info"))
    )


def file_of(module: object) -> str:
    """Return a module's file, a namespace package's folder, or else an empty string."""
    attributes = vars(module) if type(module) is ModuleType else {}  # a lazy module is not loaded
    return attributes.get("__file__") or next(iter(attributes.get("__path__") or ()), "")


def source_digest(factory: Callable[..., Any], parameters: dict[str, Any]) -> str | None:
    """Hash the user's code behind an agent, comments apart. A built-in agent has none.

    That is the files that define the agent and its parameters, and the user's modules that those
    import. The functions in memory count too: a notebook has no file, and a file may have been
    edited since it was imported.
    """
    home = str(getattr(factory, "__module__", "")).partition(".")[0]  # even if pip installed it

    def is_users(name: str, file: str = "") -> bool:
        top = name.partition(".")[0]
        file = file or file_of(sys.modules.get(name)) or file_of(sys.modules.get(top))
        is_own = not is_in_library(file) if file else top not in sys.builtin_module_names
        return top not in OURS and (top == home or is_own)

    parts, files, seen = set[str](), dict[str, Path](), dict[int, Any]()
    pending: list[Any] = [factory, parameters]
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen[id(value)] = value  # kept, so that no id is used twice
        owner = value if isinstance(value, type | FunctionType) else type(value)
        name = value.__name__ if type(value) is ModuleType else str(owner.__module__)
        file = Path(file_of(sys.modules.get(name)))
        if (is_own := is_users(name)) and file.suffix == ".py" and name not in files:
            files |= {name: file} | imported_files(file, name, is_users)
        pending += (held := _held_by(value, is_own))
        if is_own and (isinstance(value, FunctionType) or (value is owner and not file.name)):
            parts.add(repr([v for v in held if isinstance(v, int | float | str)]))
            parts.update(map(_bytecode, _code_in(getattr(value, "__code__", None))))
    parts.update(ast.dump(_syntax_of(file)) for file in files.values())
    return hashlib.sha256("".join(sorted(parts)).encode()).hexdigest() if parts else None


def _held_by(value: Any, is_users: bool) -> list[Any]:
    """List the objects through which a value may reach code. A library's data is passed over."""
    if isinstance(value, FunctionType):
        names = sorted(names_in(value.__code__)) if is_users else []
        used = [value.__globals__.get(name) for name in names]
        return [*used, *(value.__defaults__ or ()), value.__kwdefaults__, value.__closure__]
    if isinstance(value, type):  # `trained` keeps a user's function in a class that it makes
        is_made = getattr(sys.modules.get(value.__module__), value.__name__, None) is not value
        return [*value.__bases__, *vars(value).values()] if is_users or is_made else []
    is_model = callable(value) or hasattr(type(value), "get_params")
    may_hold_code = is_users or is_model or isinstance(value, CONTAINERS)
    if may_hold_code and not isinstance(value, ModuleType):
        return [type(value), *filter(gc.is_tracked, gc.get_referents(value))]
    return []


def _code_in(code: object) -> Iterator[CodeType]:
    if isinstance(code, CodeType):
        yield code
        for constant in code.co_consts:
            yield from _code_in(constant)


def _bytecode(code: CodeType) -> str:
    """Describe code without its line numbers, and alike in every process."""
    constants = [
        sorted(map(repr, value)) if isinstance(value, frozenset) else value
        for value in code.co_consts
        if not isinstance(value, CodeType)
    ]
    return repr((code.co_name, code.co_code, code.co_names, constants))


def imported_files(
    file: Path, name: str, is_wanted: Callable[[str, str], bool], path: list[str] | None = None
) -> dict[str, Path]:
    """Find the wanted modules that the module `name` imports, however indirectly, running none.

    Each comes after those that it imports. `path` is searched instead of `sys.path`.
    """
    found, seen = {}, {name}

    def visit(file: Path, name: str) -> None:
        for imported in _imports(file, name):
            parts, folders = imported.split("."), path
            with suppress(ImportError, ValueError, AttributeError):  # it names no module
                for depth, part in enumerate(parts, 1):
                    spec: Any = PathFinder.find_spec(part, folders) if folders else find_spec(part)
                    module, origin = ".".join(parts[:depth]), spec.origin or ""
                    if module not in seen and origin.endswith(".py") and is_wanted(module, origin):
                        seen.add(module)
                        visit(Path(origin), module)
                        found[module] = Path(origin)
                    if not (folders := list(spec.submodule_search_locations or ())):
                        break

    visit(file, name)
    return found


def _imports(file: Path, name: str) -> Iterator[str]:
    """Yield the dotted names that a module imports anywhere, also inside its functions."""
    package = name.split(".") + ["__init__"] * (file.stem == "__init__")
    for node in ast.walk(_syntax_of(file)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                source = [*package[:-level], *filter(None, [module])]
                yield from (".".join([*source, alias.name]) for alias in names)
            case ast.Call(function, [ast.Constant(str(text))]) if "import" in ast.unparse(function):
                yield text


def _syntax_of(file: Path) -> ast.Module:
    try:
        return _parsed(file.read_bytes())
    except (OSError, SyntaxError, ValueError):  # the real import will say more
        return ast.parse("")


@lru_cache(maxsize=256)
def _parsed(text: bytes) -> ast.Module:
    return ast.parse(text)
