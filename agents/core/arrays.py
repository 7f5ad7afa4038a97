"""Arrays that agents grow and write to."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def with_rows(array: np.ndarray, rows: int) -> np.ndarray:
    """Return the array if it has this many rows, else a copy with at least twice its rows.

    The new rows are zero, and take no memory until they are written.
    """
    if rows <= len(array):
        return array
    longer = np.zeros((max(rows, 2 * len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def doubled(state: Any, names: Iterable[str]) -> Any:
    """Return the `NamedTuple` with these arrays twice as long."""
    arrays = {name: getattr(state, name) for name in names}
    return state._replace(**{name: with_rows(a, len(a) + 1) for name, a in arrays.items()})


def writeable(value: Any) -> Any:
    """Return the value with a copy of each read-only array, in nested tuples too."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(writeable, value))
    return np.array(value) if isinstance(value, np.ndarray) and not value.flags.writeable else value


def named(value: Any) -> Any:
    """Return a `NamedTuple` as a dict, and likewise those within it."""
    if not hasattr(value, "_asdict"):
        return value
    return {name: named(part) for name, part in value._asdict().items()}


def replaced(value: Any, saved: Any) -> Any:
    """Return the `NamedTuple` with the fields that `named` saved. Any other stays as it is."""
    if not hasattr(value, "_asdict"):
        return saved
    return value._replace(**{k: replaced(getattr(value, k, None), v) for k, v in saved.items()})
