"""Nested Python values as JSON plus a list of arrays, and back. Nothing is pickled."""

from collections import Counter, OrderedDict, defaultdict, deque
from itertools import zip_longest
from typing import Any

import numpy as np

SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}
MAPPINGS: dict[str, Any] = {
    kind.__name__: kind for kind in (dict, defaultdict, Counter, OrderedDict)
}


class Encoder:
    """`arrays` collects the arrays. One that is met twice, or a view of another, stays shared."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._places: dict[int, int] = {}

    def encode(self, value: Any, name: str) -> Any:
        """JSON for `value`; `name` is for the error message."""
        if isinstance(value, np.generic) and not value.dtype.hasobject:
            return {"scalar": self._place(np.asarray(value))}
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return self._array(value)
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, np.random.Generator):
            return {"generator": self.encode(value.bit_generator.state, name)}
        if type(value) in MAPPINGS.values():
            pairs = [
                [self.encode(k, name), self.encode(v, f"{name}[{k!r}]")] for k, v in value.items()
            ]
            return {type(value).__name__: pairs}
        if type(value) in (list, tuple, set, deque):
            items = [self.encode(item, name) for item in value]
            return {type(value).__name__: [items, value.maxlen] if type(value) is deque else items}
        raise TypeError(
            f"cannot save {name}, a {type(value).__name__}: files hold numbers, text, arrays, "
            "lists and dicts. Override snapshot() and restore() to convert it"
        )

    def _array(self, array: np.ndarray) -> Any:
        owner = array.base
        if type(owner) is not np.ndarray or not owner.flags.forc or not array.size:
            return {"array": self._place(array)}
        offset = array.ctypes.data - owner.ctypes.data
        return {"view": [self._place(owner), array.shape, array.dtype.str, offset, array.strides]}

    def _place(self, array: np.ndarray) -> int:
        if id(array) not in self._places:
            self._places[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return self._places[id(array)]


def decode(encoded: Any, arrays: list[np.ndarray]) -> Any:
    if not isinstance(encoded, dict):
        return encoded
    [(kind, content)] = encoded.items()
    if kind in ("array", "scalar"):
        return arrays[content] if kind == "array" else arrays[content][()]
    if kind == "view":
        owner, shape, dtype, offset, strides = content
        return np.ndarray(shape, dtype, arrays[owner].ravel("K"), offset, strides)
    if kind == "generator":
        state = decode(content, arrays)
        engines = {engine.__name__: engine for engine in np.random.BitGenerator.__subclasses__()}
        generator = np.random.Generator(engines[state["bit_generator"]]())
        generator.bit_generator.state = state
        return generator
    if kind in MAPPINGS:
        pairs = {decode(key, arrays): decode(item, arrays) for key, item in content}
        return defaultdict(None, pairs) if kind == "defaultdict" else MAPPINGS[kind](pairs)
    if kind == "deque":
        return deque((decode(item, arrays) for item in content[0]), content[1])
    return SEQUENCES[kind](decode(item, arrays) for item in content)


def lend_factories(loaded: Any, fresh: Any) -> None:
    """A file cannot hold a defaultdict's function; take it from the like place in a new agent."""
    if isinstance(loaded, defaultdict):
        if not isinstance(fresh, defaultdict) or fresh.default_factory is None:
            raise TypeError("a saved defaultdict must be one that the agent's constructor makes")
        loaded.default_factory = fresh.default_factory
        for item in loaded.values():
            lend_factories(item, fresh.default_factory())
    elif isinstance(loaded, dict):
        for key, item in loaded.items():
            lend_factories(item, fresh.get(key) if isinstance(fresh, dict) else None)
    elif isinstance(loaded, list | tuple):
        for item, twin in zip_longest(loaded, fresh if isinstance(fresh, list | tuple) else ()):
            lend_factories(item, twin)
