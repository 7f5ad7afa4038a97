"""A policy keeps its rows as they were given, so that any later encoder can read them again."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from covbandit_gym.tables.cells import name_key
from covbandit_gym.tables.numerals import mark_of, with_other_mark
from covbandit_gym.tables.values import plain

from .row_keys import MASK, cell_hash, in_column
from .stored_column import NOTHING, StoredColumn

SINGLY = 16  # rows, up to which reading each alone is quicker than reading them as a table


class RowStore:
    """A row store holds rows by column. One thread may append while others read earlier rows.

    A column that a row lacks is missing in that row. Names match whatever their letter case.
    A list comes back as a tuple, or as a read-only array if it has floats. A time with a zone
    comes back in UTC, and a cell of an unknown type as its text.

    Attributes:
        size: the number of rows.
        decimal: the decimal mark of numbers that are held as text, once a table has shown it.
    """

    def __init__(self) -> None:
        self.size = 0
        self.decimal: str | None = None
        self._decimal_from = 0  # the row that brought it
        # This dict is replaced rather than changed, since other threads may be reading it.
        self._columns: dict[str, StoredColumn] = {}

    @property
    def names(self) -> list[str]:
        """The columns' names, in the order in which they appeared."""
        return list(self._columns)

    def append(self, row: Mapping[Any, Any], names: Iterable[str] | None = None) -> None:
        """Add a row, or only its cells in the columns `names`."""
        try:
            cells = self._by_column(row, names)
            for name, column in self._columns.items():
                column.records += column.record(cells.get(name))
            self.size += 1
        except BaseException:
            self.truncate(self.size)
            raise

    def extend(self, frame: pd.DataFrame, names: Iterable[str] | None = None) -> None:
        """Add a DataFrame's rows, or only their cells in the columns `names`.

        Amounts are respelt to suit `decimal`, apart from the columns in `frame.attrs["text"]`.
        """
        if not len(frame):
            return
        try:
            given = self._by_column(dict(frame.items()), names)
            texts = {*map(name_key, frame.attrs.get("text", ()))}
            others = [cells for name, cells in given.items() if name_key(name) not in texts]
            mark = frame.attrs.get("decimal") or mark_of(others)
            for name, column in self._columns.items():
                if (cells := given.get(name)) is None:
                    column.records += NOTHING * len(frame)
                    continue
                if mark and mark != (self.decimal or mark) and name_key(name) not in texts:
                    cells = with_other_mark(cells)
                column.extend(cells)
            if not self.decimal:
                self.decimal, self._decimal_from = mark, self.size
            self.size += len(frame)
        except BaseException:
            self.truncate(self.size)
            raise

    def truncate(self, size: int) -> None:
        """Drop the rows from `size` on, and the columns that they brought."""
        self.size = size = min(size, self.size)
        self._columns = {n: c for n, c in self._columns.items() if c.first_row < size}
        if self._decimal_from >= size:
            self.decimal, self._decimal_from = None, 0
        for column in self._columns.values():
            column.truncate(size)

    def row(self, index: int) -> dict[str, Any]:
        """Return one row, with None for each missing value."""
        index = range(self.size)[index]
        return {name: column.cell(index) for name, column in self._columns.items()}

    def frame(self, rows: slice | np.ndarray = slice(None), lists: bool = False) -> pd.DataFrame:
        """Return these rows, numbered from 0.

        Args:
            lists: give tags and vectors as new lists, which a CSV file holds in full. That is
                slower, and meant for frames that go to the user.
        """
        indices = self._indices(rows)
        columns = {name: column.series(indices) for name, column in self._columns.items()}
        for name, cells in columns.items() if lists else ():
            if cells.dtype == object:
                columns[name] = pd.Series([*map(_as_list, cells.tolist())], dtype=object)
        frame = pd.DataFrame(columns, pd.RangeIndex(len(indices)), copy=False)
        frame.attrs["decimal"] = self.decimal
        return frame

    def keys(self, rows: slice | np.ndarray, names: Iterable[str]) -> np.ndarray:
        """Return a hash of each row's cells in the columns `names`, whose order does not matter.

        It is the same in any process, and after a trip through a CSV file.
        """
        indices = self._indices(rows)
        keys = np.zeros(len(indices), np.uint64)
        for name, column in _among(self._columns, names).items():
            keys += in_column(column.hashes(indices, self.decimal or "."), name)
        return keys

    def key(self, row: Mapping[Any, Any], names: Iterable[str]) -> int:
        """Return what `keys` would give for this row."""
        decimal, key = self.decimal or ".", 0
        for name, cell in _among(row, names).items():
            key += in_column(cell_hash(plain(cell), decimal), name)
        return key & MASK

    def snapshot(self, size: int | None = None) -> dict[str, Any]:
        """Return the store, or its first rows, as arrays and plain data, which `restored` takes."""
        size = self.size if size is None else size
        columns = {name: column.snapshot(size) for name, column in self._columns.items()}
        return {"size": size, "decimal": (self.decimal, self._decimal_from), "columns": columns}

    @classmethod
    def restored(cls, saved: Mapping[str, Any]) -> "RowStore":
        """Return the store that `snapshot` described."""
        store = cls()
        store.size, (store.decimal, store._decimal_from) = saved["size"], saved["decimal"]
        store._columns = {name: StoredColumn.restored(c) for name, c in saved["columns"].items()}
        return store

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restored, (self.snapshot(),)

    def _indices(self, rows: slice | np.ndarray) -> np.ndarray:
        if isinstance(rows, slice):
            return np.arange(*rows.indices(self.size))
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64)
        if len(rows) and not 0 <= rows.min() <= rows.max() < self.size:
            raise IndexError(f"the rows must lie from 0 to {self.size - 1}")
        return rows

    def _by_column(self, row: Mapping[Any, Any], names: Iterable[str] | None) -> Mapping[str, Any]:
        """Return the cells under their columns' own names, adding the columns that are new."""
        row = row if names is None else _among(row, names)
        if row.keys() <= self._columns.keys():
            return row
        known, cells = {name_key(name): name for name in self._columns}, {}
        for key, cell in row.items():
            name = str(key) if str(key) in self._columns else known.get(name_key(key), str(key))
            if name in cells or (name != key and name in row):  # both x and X are in this row
                name = str(key)
            if name not in self._columns:
                self._columns = self._columns | {name: StoredColumn(self.size)}
            cells[name] = cell
        return cells


def _among(row: Mapping[Any, Any], names: Iterable[str]) -> dict[str, Any]:
    """Return the entries with these names, letter case aside."""
    found, loose = {}, None
    for name in names:
        if name in row:
            found[name] = row[name]
            continue
        loose = loose or {name_key(key): cell for key, cell in row.items()}
        if name_key(name) in loose:
            found[name] = loose[name_key(name)]
    return found


def _as_list(cell: object) -> object:
    if isinstance(cell, np.ndarray):
        return cell.tolist()
    return list(cell) if isinstance(cell, tuple) else cell
