"""A replay buffer that starts no longer than the run, and grows if the run goes on."""

from functools import partial
from typing import Any

import numpy as np


def let_grow(buffer: Any, largest: int) -> None:
    """Make the buffer hold and sample just what a buffer of `largest` rows would."""
    buffer.add = partial(_add, buffer, largest)


def snapshot(buffer: Any) -> dict[str, Any]:
    rows = buffer.size() + buffer.optimize_memory_usage  # then the next row holds the next obs
    arrays = {name: array[:rows].copy() for name, array in _tables(buffer).items()}
    return {"position": buffer.pos, "is_full": buffer.full, "arrays": arrays}


def restore(buffer: Any, saved: dict[str, Any]) -> None:
    rows = len(saved["arrays"]["rewards"])
    _lengthen(buffer, rows)
    for name, array in saved["arrays"].items():
        getattr(buffer, name)[:rows] = array
    buffer.pos, buffer.full = saved["position"], saved["is_full"]
    if buffer.pos == buffer.buffer_size:
        buffer.pos, buffer.full = 0, True


def _add(buffer: Any, largest: int, *transition: Any, **named: Any) -> None:
    if buffer.size() + buffer.optimize_memory_usage >= buffer.buffer_size < largest:
        _lengthen(buffer, min(2 * buffer.buffer_size, largest))
    type(buffer).add(buffer, *transition, **named)


def _lengthen(buffer: Any, rows: int) -> None:
    if rows > buffer.buffer_size:
        longer = {}
        for name, array in _tables(buffer).items():
            longer[name] = np.zeros((rows, *array.shape[1:]), array.dtype)
            longer[name][: len(array)] = array
        vars(buffer).update(longer, buffer_size=rows, pos=buffer.size(), full=False)


def _tables(buffer: Any) -> dict[str, np.ndarray]:
    return {
        name: value
        for name, value in vars(buffer).items()
        if isinstance(value, np.ndarray) and value.shape[:1] == (buffer.buffer_size,)
    }
