"""Write nested Python values as JSON plus a list of arrays, and read them.

Nothing is pickled. A value other than None, a number or text is `{kind: content}`. Both directions
number those in the order that they meet them, so that an object held in two places stays one.
"""

import functools
import inspect
import pathlib
import random
from collections import Counter, OrderedDict, defaultdict, deque
from itertools import chain, repeat
from types import ModuleType
from typing import Any

import numpy as np

from . import estimators, networks

SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, Counter, OrderedDict)}
BUILT_IN_FACTORIES: dict[str, Any] = {k.__name__: k for k in (dict, list, set, int, float)}
UNBOUND = (type(None), ModuleType)  # what a function that is no method has as its __self__
ENGINES = {
    name: getattr(np.random, name) for name in ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"]
}


class ValueWriter:
    """A writer turns values into JSON, and appends their arrays to `arrays`. A view stays a view.

    A function is never stored. With `given`, the parameters that `load` will ask for, it is named
    for `ValueReader` to find again; without, it is refused.
    """

    def __init__(self, arrays: list[np.ndarray], given: dict[str, Any] | None = None) -> None:
        self._arrays, self._given = arrays, given
        self._seen: dict[int, tuple[int, Any]] = {}  # holds the objects, so no id is used twice
        self._indices: dict[int, int] = {}  # in `arrays`, by id
        self._open: set[int] = set()

    def encode(self, value: Any, name: str) -> Any:
        """Return the JSON for `value`. `name` is for the error message."""
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._open:
            raise TypeError(f"cannot save {name}, which contains itself")
        if id(value) in self._seen:
            return {"again": self._seen[id(value)][0]}
        self._seen[id(value)] = len(self._seen), value
        self._open.add(id(value))
        kind, content = self._parts(value, name)
        self._open.remove(id(value))
        return {kind: content}

    def _parts(self, value: Any, name: str) -> tuple[str, Any]:
        kind = type(value)
        if isinstance(value, np.generic) and not value.dtype.hasobject:
            return "scalar", self._index_of(np.asarray(value))
        if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            return self._array(value)
        if kind in MAPPINGS.values() or kind is defaultdict:
            pairs = [
                [self.encode(k, name), self.encode(v, f"{name}[{k!r:.40}]")]
                for k, v in value.items()
            ]
            factory = getattr(value, "default_factory", None)
            if factory in BUILT_IN_FACTORIES.values():
                return "defaultdict of", [factory.__name__, pairs]  # type: ignore[union-attr]
            if kind is not defaultdict or self._given is not None:
                return kind.__name__, pairs
        if kind in SEQUENCES.values() or kind is deque:
            items = [self.encode(item, name) for item in value]
            return kind.__name__, [items, value.maxlen] if kind is deque else items
        if isinstance(value, pathlib.PurePath):
            return "path", str(value)
        if kind is np.random.Generator:
            return "generator", self.encode(value.bit_generator.state, name)
        if kind is np.random.RandomState:
            return "RandomState", self.encode(value.get_state(), name)
        if kind is random.Random:
            return "Random", self.encode(value.getstate(), name)
        if estimators.is_estimator(value):
            return "estimator", self._index_of(estimators.dumped(value, name))
        if parts := networks.parts_of(value):
            return "torch", [parts[0], self.encode(parts[1], name)]
        for parameter, given in (self._given or {}).items():
            if value is given and (inspect.isfunction(value) or kind is functools.partial):
                return "given", parameter
        if self._given is not None and (code := code_name(value)):
            return "code", code
        raise TypeError(
            f"cannot save {name}, a {kind.__name__}: files hold numbers, text, arrays, lists, "
            "dicts, estimators and torch modules. Override snapshot() and restore() to convert it"
        )

    def _array(self, array: np.ndarray) -> tuple[str, Any]:
        owner = array.base
        if type(owner) is not np.ndarray or not owner.flags.forc or not array.size:
            return "array", self._index_of(array)
        offset = array.ctypes.data - owner.ctypes.data
        return "view", [self._index_of(owner), array.shape, array.dtype.str, offset, array.strides]

    def _index_of(self, array: np.ndarray) -> int:
        if id(array) not in self._indices:
            self._indices[id(array)] = len(self._arrays)
            self._arrays.append(array)
        return self._indices[id(array)]


class ValueReader:
    """A reader makes values from what `ValueWriter` wrote.

    `own_code` holds the functions of the agent's module, which its attributes may refer to.
    """

    def __init__(self, arrays: list[np.ndarray], given: Any = None, own_code: Any = ()) -> None:
        self._arrays, self._given, self._own_code = arrays, given, own_code
        self._made: list[Any] = []

    def decode(self, encoded: Any, fresh: Any = None) -> Any:
        """Return the stored value, taking any function in it from its counterpart `fresh`."""
        if not isinstance(encoded, dict):
            return encoded
        [(kind, content)] = encoded.items()
        if kind == "again":
            return self._made[content]
        number = len(self._made)
        self._made.append(None)
        self._made[number] = self._value(kind, content, fresh)
        return self._made[number]

    def _value(self, kind: str, content: Any, fresh: Any) -> Any:
        arrays = self._arrays
        match kind:
            case "array":
                return arrays[content]
            case "scalar":
                return arrays[content][()]
            case "view":
                owner, shape, dtype, offset, strides = content
                if np.dtype(dtype).hasobject:
                    raise ValueError("the file's arrays must hold plain numbers")
                return np.ndarray(shape, dtype, arrays[owner].ravel("K"), offset, strides)
            case "defaultdict of":
                return defaultdict(BUILT_IN_FACTORIES[content[0]], self._pairs(content[1], fresh))
            case "defaultdict":
                if not isinstance(fresh, defaultdict):
                    raise TypeError("a saved defaultdict must be one that the constructor makes")
                return defaultdict(fresh.default_factory, self._pairs(content, fresh))
            case "deque":
                return deque(self._items(content[0], fresh), content[1])
            case "path":
                return pathlib.Path(content)
            case "generator":
                state = self.decode(content)
                generator = np.random.Generator(ENGINES[state["bit_generator"]]())
                generator.bit_generator.state = state
                return generator
            case "RandomState":
                (legacy := np.random.RandomState()).set_state(self.decode(content))
                return legacy
            case "Random":
                (standard := random.Random()).setstate(self.decode(content))
                return standard
            case "estimator":
                return estimators.loaded(arrays[content])
            case "torch":
                fields = self.decode(content[1], getattr(fresh, "__dict__", None))
                return networks.assembled(content[0], fields, fresh)
            case "given":
                return self._given[content]
            case "code":
                for code in (fresh, *self._own_code):
                    if code_name(code) == content:
                        return code
                raise TypeError(
                    f"the saved agent held the function {content}, which a file cannot hold; "
                    "the constructor must put it in the same attribute"
                )
        if kind in MAPPINGS:
            return MAPPINGS[kind](self._pairs(content, fresh))
        return SEQUENCES[kind](self._items(content, fresh))

    def _items(self, items: list[Any], fresh: Any) -> list[Any]:
        counterparts = chain(fresh if isinstance(fresh, list | tuple | deque) else (), repeat(None))
        return [
            self.decode(item, counterpart)
            for item, counterpart in zip(items, counterparts, strict=False)
        ]

    def _pairs(self, pairs: list[Any], fresh: Any) -> dict[Any, Any]:
        decoded = {}
        for encoded_key, item in pairs:
            key = self.decode(encoded_key)
            counterpart = fresh.get(key) if isinstance(fresh, dict) else None
            if (
                counterpart is None
                and isinstance(item, dict)
                and getattr(fresh, "default_factory", None)
            ):
                counterpart = fresh.default_factory()
            decoded[key] = self.decode(item, counterpart)
        return decoded


def code_name(value: Any, depth: int = 0) -> str | None:
    """Return a name that identifies a class or function, or None if it holds mutable state."""
    held: list[Any] = []
    if depth and (value is None or isinstance(value, int | float | str | np.generic)):
        return str(value)
    if depth and type(value) is tuple:
        name, held = "", list(value)
    elif isinstance(value, functools.partial):
        name, held = "partial", [value.func, *value.args, *value.keywords.items()]
    elif inspect.isfunction(value):
        name, code = value.__name__, value.__code__
        held = [*(value.__defaults__ or ()), *(c.cell_contents for c in value.__closure__ or ())]
        held += [*code.co_names, *filter(np.isscalar, code.co_consts)] * (name == "<lambda>")
    elif callable(value) and (
        isinstance(value, type | np.ufunc)
        or (inspect.isroutine(value) and type(getattr(value, "__self__", None)) in UNBOUND)
    ):
        name = value.__name__
    else:
        return None
    parts = [code_name(part, depth + 1) if depth < 8 else None for part in held]
    return None if None in parts else name + f"({', '.join(map(str, parts))})" * bool(parts)
