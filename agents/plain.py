"""Nested Python values as JSON plus a list of arrays, and back. Nothing is pickled."""

from collections import deque
from typing import Any

import numpy as np

SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


def encode(value: Any, arrays: list[np.ndarray], name: str) -> Any:
    """JSON for `value`; its arrays are appended to `arrays`. `name` is for the error message."""
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        arrays.append(np.asarray(value))
        return {"array" if isinstance(value, np.ndarray) else "scalar": len(arrays) - 1}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.random.Generator):
        return {"generator": encode(value.bit_generator.state, arrays, name)}
    if isinstance(value, dict):
        pairs = [
            [encode(key, arrays, name), encode(item, arrays, f"{name}[{key!r}]")]
            for key, item in value.items()
        ]
        return {"dict": pairs}
    if type(value) in (list, tuple, set, deque):
        items = [encode(item, arrays, name) for item in value]
        if isinstance(value, deque):
            return {"deque": [items, value.maxlen]}
        return {type(value).__name__: items}
    raise TypeError(
        f"cannot save {name}, a {type(value).__name__}: files hold numbers, text, arrays, lists "
        "and dicts. Override snapshot() and restore() to convert it"
    )


def decode(encoded: Any, arrays: list[np.ndarray]) -> Any:
    if not isinstance(encoded, dict):
        return encoded
    [(kind, content)] = encoded.items()
    if kind in ("array", "scalar"):
        return arrays[content] if kind == "array" else arrays[content][()]
    if kind == "generator":
        state = decode(content, arrays)
        engines = {engine.__name__: engine for engine in np.random.BitGenerator.__subclasses__()}
        generator = np.random.Generator(engines[state["bit_generator"]]())
        generator.bit_generator.state = state
        return generator
    if kind == "dict":
        return {decode(key, arrays): decode(item, arrays) for key, item in content}
    if kind == "deque":
        return deque((decode(item, arrays) for item in content[0]), content[1])
    return SEQUENCES[kind](decode(item, arrays) for item in content)
