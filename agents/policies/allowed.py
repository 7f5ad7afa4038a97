"""Read which arms were allowed on each row, and pair pandas objects with the rows."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from covbandit_gym import arguments
from covbandit_gym.tables.cells import Cells, tidied
from covbandit_gym.tables.columns import Categories

Allowed: TypeAlias = Iterable[Any] | np.ndarray | pd.Series | pd.DataFrame
Values = TypeVar("Values")

COLLECTIONS = list, tuple, set, frozenset, np.ndarray, pd.Index, range
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
WRAPPER = re.compile(rf"\b(?:np\.\w+|frozenset|set)\(((?:{QUOTED}|[^()\'\"])*)\)")


def aligned(values: Values, index: pd.Index, argument: str) -> Values:
    """Return a Series or DataFrame in the order of the rows that `index` labels.

    One that is labelled 0, 1, 2, ..., where the rows are not, is paired with them by position.
    Anything that is no pandas object is returned as it is.
    """
    if not isinstance(values, pd.Series | pd.DataFrame) or values.index.equals(index):
        return values
    own, is_as_long = values.index, len(values) == len(index)
    if own.is_unique and own.nlevels == index.nlevels and (index.is_unique or not is_as_long):
        positions = own.get_indexer(index)
        if (positions >= 0).all():
            return values.iloc[positions]  # type: ignore[return-value]
    if not is_as_long:
        raise ValueError(f"{argument} has {len(values):,} rows, but there are {len(index):,}")
    if own.equals(pd.RangeIndex(len(own))):
        return values.set_axis(index)  # type: ignore[return-value]
    raise ValueError(
        f"{argument} cannot be paired with the rows, since its index has other labels, or repeats "
        "some in another order. Give both one index without repeats, or use .to_numpy() to pair "
        "them by position"
    )


def indices_among(names: pd.Series, arms: Sequence[Any]) -> np.ndarray:
    """Return the index of each name among the arms, or -1. A file's "1" names the arm 1."""
    return Categories("arm", [tidied(arm) for arm in arms]).indices(Cells.of(names))


def allowed_flags(
    allowed: Allowed, arms: Sequence[Any], rows: pd.Index, *, ignores_unknown: bool = False
) -> np.ndarray:
    """Return whether each arm is allowed on each row, as booleans of shape (rows, arms).

    Args:
        allowed: one list of names for all rows; flags of shape (rows, arms), as an array, a
            nested list or a DataFrame with the arms as columns; or a Series or list with each
            row's names, as a collection or as the text that a file makes of one.
        ignores_unknown: whether a name that is not among `arms` is passed over, not refused.
    """
    if isinstance(allowed, str | bytes) or not isinstance(allowed, Iterable):
        raise ValueError(arguments.refusal("allowed", "a list of at least one arm", allowed))
    reader = _Reader(list(arms), rows, ignores_unknown)
    if isinstance(allowed, dict):
        allowed = pd.DataFrame(allowed, rows if np.ndim([*allowed.values()]) < 2 else None)
    if isinstance(allowed, pd.DataFrame):
        flags = reader.of_frame(aligned(allowed, rows, "allowed"))
    elif isinstance(allowed, pd.Series) and allowed.dtype.kind == "b":  # a flag for each arm
        flags = reader.of_frame(allowed.to_frame().T).repeat(len(rows), axis=0)
    elif isinstance(allowed, pd.Series):
        flags = reader.of_cells(aligned(allowed, rows, "allowed").tolist(), are_names=True)
    elif isinstance(allowed, np.ndarray) and allowed.ndim == 2 and _are_flags(allowed):
        flags = reader.of_array(allowed)
    else:
        flags = reader.of_list(allowed.tolist() if isinstance(allowed, np.ndarray) else [*allowed])
    if not (has_arm := flags.any(axis=1)).all():
        raise ValueError(f"allowed leaves {reader.row(np.argmin(has_arm))} with no arm")
    return flags


def by_flags(
    ask: Callable[[np.ndarray, np.ndarray | None], np.ndarray],
    rows: np.ndarray,
    flags: np.ndarray | None,
) -> np.ndarray:
    """Return probabilities under each row's flags, from a function that takes one set of flags."""
    if flags is None or (flags == flags[0]).all():
        return ask(rows, None if flags is None else flags[0])
    patterns, codes = np.unique(flags, axis=0, return_inverse=True)
    order = np.argsort(codes.ravel(), kind="stable")
    parts = np.split(rows[order], np.bincount(codes.ravel()).cumsum()[:-1])
    return np.vstack(list(map(ask, parts, patterns)))[np.argsort(order)]


class _Reader:
    """A reader turns each form of `allowed` into flags for the given arms and rows."""

    def __init__(self, arms: list[Any], rows: pd.Index, ignores_unknown: bool) -> None:
        self.arms, self.rows, self.ignores_unknown = arms, rows, ignores_unknown
        self.texts = {tidied(arm) for arm in arms}

    def row(self, position: int | np.integer) -> str:
        return f"{'line' if self.rows.name == 'line' else 'row'} {self.rows[int(position)]}"

    def of_array(self, flags: np.ndarray) -> np.ndarray:
        if flags.shape != (shape := (len(self.rows), len(self.arms))):
            raise ValueError(
                f"allowed must have shape {shape}, a flag for each of the arms {self.arms} on "
                f"each row; got {flags.shape}"
            )
        return flags.astype(bool)

    def of_frame(self, frame: pd.DataFrame) -> np.ndarray:
        if not (is_flag := frame.isin([0, 1]).to_numpy(bool)).all():
            row, column = np.argwhere(~is_flag)[0]
            raise ValueError(
                f"allowed holds {frame.iat[row, column]!r} for {frame.columns[column]!r} on "
                f"{self.row(row)}, but a flag is True or False"
            )
        indices = indices_among(pd.Series(frame.columns), self.arms)
        if isinstance(frame.columns, pd.RangeIndex) and (indices < 0).all():  # it has no labels
            return self.of_array(frame.to_numpy())
        if (indices < 0).any() and not self.ignores_unknown:
            raise self._unknown(frame.columns[np.argmin(indices)], "")
        flags = np.zeros((len(frame), len(self.arms)), bool)
        flags[:, indices[indices >= 0]] = frame.to_numpy(bool)[:, indices >= 0]
        return flags

    def of_list(self, given: list[Any]) -> np.ndarray:
        if not given and len(self.rows):
            raise ValueError(arguments.refusal("allowed", "a list of at least one arm", given))
        if any(isinstance(cell, COLLECTIONS) or self._is_saved_list(cell) for cell in given):
            return self.of_cells(given, are_names=False)
        if all(isinstance(cell, bool | np.bool_) for cell in given):
            return self.of_array(np.tile(given, (len(self.rows), 1)))
        indices = indices_among(pd.Series(given, dtype=object), self.arms)
        if (indices < 0).any() and not self.ignores_unknown:
            raise self._unknown(given[np.argmin(indices)], "")
        if len(given) == len(self.rows) > len(set(given)) > 1:
            raise ValueError(
                "allowed has one name for each row, but a plain list applies to all rows; "
                "give each row a list of its own"
            )
        return np.tile(np.isin(range(len(self.arms)), indices), (len(self.rows), 1))

    def of_cells(self, cells: list[Any], are_names: bool) -> np.ndarray:
        """Read a cell for each row. `are_names` settles whether [0, 1] names the arms 0 and 1."""
        if len(cells) != len(self.rows):
            raise ValueError(f"allowed has {len(cells):,} rows, but there are {len(self.rows):,}")
        seen: dict[Any, int] = {}  # each distinct cell is read once
        codes = np.array([seen.setdefault(_hashable(cell), len(seen)) for cell in cells], int)
        lists = [self._names(cell) for cell in seen]
        if self._hold_flags(lists, are_names, list(seen)):
            return self.of_array(np.array(lists)[codes])
        names = pd.Series([name for own in lists for name in own], dtype=object)
        owners = np.repeat(np.arange(len(lists)), list(map(len, lists)))
        indices = indices_among(names, self.arms)
        if (indices < 0).any() and not self.ignores_unknown:
            first = np.argmin(indices)
            raise self._unknown(names[first], f" on {self.row(np.argmax(codes == owners[first]))}")
        flags = np.zeros((len(lists), len(self.arms)), bool)
        flags[owners[indices >= 0], indices[indices >= 0]] = True
        return flags[codes]

    def _hold_flags(self, lists: list[list[Any]], are_names: bool, cells: list[Any]) -> bool:
        if any(isinstance(cell, frozenset) for cell in cells) or not lists:
            return False
        if {len(own) for own in lists} != {len(self.arms)} or not _are_flags(np.array(lists)):
            return False
        could_be_names = np.array(lists).dtype.kind != "b" and all(
            len(set(own)) == len(own) and set(map(tidied, own)) <= self.texts for own in lists
        )
        if could_be_names and not are_names and len(self.arms) > 1:
            raise ValueError(
                "allowed could hold flags or the names of the arms 0 and 1; "
                "use True and False for flags, or sets for names"
            )
        return not could_be_names

    def _is_saved_list(self, cell: Any) -> bool:
        is_listed = isinstance(cell, str) and re.search(r"[,;|\[({]", cell) is not None
        return is_listed and tidied(cell) not in self.texts

    def _names(self, cell: Any) -> list[Any]:
        if isinstance(cell, tuple | frozenset):
            return list(cell)
        if not self._is_saved_list(cell):
            return [] if pd.isna(cell) or cell == "" else [cell]
        with suppress(ValueError):
            if isinstance(parsed := json.loads(cell), list):
                return parsed
        text = WRAPPER.sub(r"\1", cell).strip()
        if text[:1] + text[-1:] in ("[]", "()", "{}"):
            text = text[1:-1]
            if re.search(QUOTED, text) or not re.search("[,;|]", text):  # NumPy prints no commas
                return list(map(_literal, re.findall(rf"{QUOTED}|[^\s,]+", text)))
        splits = [re.split(marks, text) for marks in ("[,;|]", r"\|", ";")]  # names may hold commas
        best = max(splits, key=lambda parts: sum(tidied(part) in self.texts for part in parts))
        return [_literal(part.strip()) for part in best if part.strip()]

    def _unknown(self, name: Any, where: str) -> ValueError:
        return ValueError(f"there is no arm {name!r}, as allowed{where}; the arms are {self.arms}")


def _are_flags(values: np.ndarray) -> bool:
    return values.dtype.kind in "biuf" and bool(((values == 0) | (values == 1)).all())


def _hashable(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, set | frozenset):
        return frozenset(cell)
    if isinstance(cell, COLLECTIONS):
        return tuple(cell.tolist() if isinstance(cell, np.ndarray) else cell)
    return None if pd.isna(cell) else cell


def _literal(token: str) -> Any:
    if re.fullmatch(rf"{QUOTED}|True|False|0|1", token):
        return ast.literal_eval(token)
    return token
