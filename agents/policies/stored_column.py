"""A stored column keeps cells of any kind in nine bytes each, beside its distinct texts."""

import json
import struct
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from covbandit_gym.tables.cells import blocks, distinct_cells
from covbandit_gym.tables.times import EPOCH, UTC_EPOCH, since_epoch
from covbandit_gym.tables.values import PLAIN, plain

from . import row_keys
from .row_keys import MICROSECOND

# A record is a kind and 64 bits: a number, microseconds, or an index among the objects.
MISSING, FLOAT, INTEGER, BOOL, MOMENT, UTC_MOMENT, DATE, SPAN, OBJECT = range(9)
RECORD = np.dtype([("kind", "u1"), ("bits", "<i8")])
WHOLE, REAL = struct.Struct("<Bq"), struct.Struct("<Bd")
NOTHING = bytes(RECORD.itemsize)
ORIGINS: dict[int, Any] = {
    MOMENT: EPOCH,
    UTC_MOMENT: UTC_EPOCH,
    DATE: EPOCH.date(),
    SPAN: timedelta(),
}
SALTS = dict.fromkeys((INTEGER, BOOL), row_keys.INTEGER) | {SPAN: row_keys.SPAN}
SALTS |= dict.fromkeys((MOMENT, UTC_MOMENT, DATE), row_keys.MOMENT)


class StoredColumn:
    """A stored column is appended to by one thread, while others may read its earlier rows.

    Attributes:
        objects: the texts, lists and huge integers. Only vectors may be there twice.
        first_row: the row that brought the column.
        categorical_from: the first row that came with pandas' categorical dtype, if any did.
    """

    def __init__(self, first_row: int) -> None:
        self.first_row, self.records = first_row, bytearray(NOTHING * first_row)
        self.objects: list[Any] = []
        self.categorical_from: int | None = None
        self._indices: dict[Any, int] = {}

    def record(self, cell: Any) -> bytes:
        """Return the record of a cell, adding the cell to the objects if it is a new one."""
        kind = type(cell)
        if kind not in PLAIN:
            kind = type(cell := plain(cell))
        if kind is float:
            return REAL.pack(FLOAT, cell) if cell == cell else NOTHING
        if kind is bool or (kind is int and -(2**63) <= cell < 2**63):
            return WHOLE.pack(INTEGER if kind is int else BOOL, cell)
        if kind is not str:
            if cell is None:
                return NOTHING
            if kind is timedelta:
                return WHOLE.pack(SPAN, min(max(cell // MICROSECOND, -(2**62)), 2**62))
            if isinstance(cell, date):
                zone = getattr(cell, "tzinfo", ...)
                form = DATE if zone is ... else UTC_MOMENT if zone else MOMENT
                return WHOLE.pack(form, since_epoch(cell) // MICROSECOND)
        if kind is np.ndarray or (index := self._indices.get(cell)) is None:
            index = len(self.objects)
            self.objects.append(cell)
            if kind is not np.ndarray:
                self._indices[cell] = index
        return WHOLE.pack(OBJECT, index)

    def extend(self, column: pd.Series) -> None:
        """Add the cells of a DataFrame's column."""
        if isinstance(column.dtype, pd.CategoricalDtype) and self.categorical_from is None:
            self.categorical_from = len(self.records) // WHOLE.size
        self.records += self._records_of(column)

    def _records_of(self, column: pd.Series) -> bytes:
        records, dtype = np.zeros(len(column), RECORD), column.dtype
        if dtype.kind == "f":
            kind, bits = FLOAT, column.to_numpy(np.float64, na_value=np.nan).view(np.int64)
        elif dtype.kind in "bi":
            kind, bits = (
                BOOL if dtype.kind == "b" else INTEGER,
                column.to_numpy(np.int64, na_value=0),
            )
        elif dtype.kind in "mM" and not isinstance(dtype, pd.ArrowDtype):
            kind = SPAN if dtype.kind == "m" else UTC_MOMENT if column.dt.tz else MOMENT
            bits = column.to_numpy(f"{dtype.kind}8[us]").view(np.int64)
        else:
            codes, cells = distinct_cells(column)
            return np.array([self.record(cell) for cell in cells], "V9")[codes].tobytes()
        is_present = column.notna().to_numpy()
        records["kind"], records["bits"] = kind * is_present, bits * is_present
        return records.tobytes()

    def cell(self, row: int) -> Any:
        kind, bits = WHOLE.unpack(record := self.records[row * WHOLE.size : (row + 1) * WHOLE.size])
        return REAL.unpack(record)[1] if kind == FLOAT else self._value(kind, bits)

    def series(self, rows: np.ndarray) -> pd.Series:
        """Return these rows' cells, with a dtype of numbers or times where one holds them all."""
        kinds, bits = self._read(rows)
        is_missing = kinds == MISSING
        present = set(np.flatnonzero(np.bincount(kinds)).tolist()) - {MISSING}
        is_exact = (abs(bits[kinds == INTEGER]) < row_keys.EXACT).all()
        if present in ({INTEGER}, {BOOL}) and not is_missing.any():
            series = pd.Series(bits.astype(bool) if BOOL in present else bits)
        elif present <= {FLOAT, INTEGER, BOOL} and is_exact and present != {BOOL}:
            series = pd.Series(
                np.where(kinds == FLOAT, bits.view(float), np.where(is_missing, np.nan, bits))
            )
        elif present <= {MOMENT, UTC_MOMENT, DATE} or present == {SPAN}:
            times = np.where(is_missing, np.iinfo(np.int64).min, bits)
            series = pd.Series(times.view("m8[us]" if SPAN in present else "M8[us]"))
            series = series.dt.tz_localize("UTC") if UTC_MOMENT in present else series
        else:
            series = pd.Series(self._objects_of(kinds, bits), dtype=object, copy=False)
        has_vectors = len(self._indices) < len(self.objects)
        return series if self.categorical_from is None or has_vectors else series.astype("category")

    def hashes(self, rows: np.ndarray, decimal: str) -> np.ndarray:
        """Return `row_keys.cell_hash` of these rows' cells."""
        kinds, bits = self._read(rows)
        hashes = np.zeros(len(rows), np.uint64)
        for kind, salt in SALTS.items():
            hashes[kinds == kind] = bits[kinds == kind].view(np.uint64) ^ np.uint64(salt)
        hashes[kinds == FLOAT] = row_keys.float_hashes(bits[kinds == FLOAT].view(float))
        codes, used = pd.factorize(bits[kinds == OBJECT])
        found = (row_keys.cell_hash(self.objects[index], decimal) for index in used)
        hashes[kinds == OBJECT] = np.fromiter(found, np.uint64, len(used))[codes]
        return hashes

    def truncate(self, size: int) -> None:
        """Drop the rows from `size` on, and the objects that only they had."""
        kinds, bits = self._read(np.arange(size, len(self.records) // WHOLE.size))
        del self.records[size * WHOLE.size :]
        if (self.categorical_from or 0) >= size:
            self.categorical_from = None
        if len(self.objects) - 1 in bits[kinds == OBJECT]:
            kinds, bits = self._read(np.arange(size))
            for _ in range(bits[kinds == OBJECT].max(initial=-1) + 1, len(self.objects)):
                if not isinstance(cell := self.objects.pop(), np.ndarray):
                    self._indices.pop(cell, None)

    def snapshot(self, size: int) -> dict[str, Any]:
        """Return the column as arrays. In the JSON of the objects, a vector is only its length."""
        objects = self.objects[:]
        vectors = [cell for cell in objects if isinstance(cell, np.ndarray)]
        written = json.dumps([float(len(c)) if isinstance(c, np.ndarray) else c for c in objects])
        return {
            "records": np.frombuffer(self.records[: size * WHOLE.size], np.uint8).copy(),
            "objects": np.frombuffer(written.encode(), np.uint8).copy(),
            "vectors": np.concatenate([np.zeros(0), *vectors]),
            "first_row": self.first_row,
            "categorical_from": self.categorical_from,
        }

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "StoredColumn":
        column, vectors, start = cls(0), np.array(saved["vectors"]), 0
        vectors.flags.writeable = False
        column.records += saved["records"].tobytes()
        column.first_row, column.categorical_from = saved["first_row"], saved["categorical_from"]
        for cell in json.loads(saved["objects"].tobytes()):
            if isinstance(cell, float):
                cell, start = vectors[start : start + int(cell)], start + int(cell)
            else:
                cell = tuple(cell) if isinstance(cell, list) else cell
                column._indices[cell] = len(column.objects)
            column.objects.append(cell)
        return column

    def _read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the kinds and bits of a copy, since a view would keep the column from growing."""
        first, last = (rows.min(), rows.max()) if len(rows) else (0, -1)
        records = np.frombuffer(self.records[first * WHOLE.size : (last + 1) * WHOLE.size], RECORD)
        return records["kind"][rows - first], records["bits"][rows - first]

    def _value(self, kind: int, bits: int) -> Any:
        if kind == OBJECT:
            return self.objects[bits]
        if kind in ORIGINS:
            return ORIGINS[kind] + bits * MICROSECOND
        return None if kind == MISSING else bool(bits) if kind == BOOL else bits

    def _objects_of(self, kinds: np.ndarray, bits: np.ndarray) -> np.ndarray:
        cells = np.empty(len(kinds), object)
        for block in blocks(len(kinds)):
            for kind in np.flatnonzero(np.bincount(kinds[block])).tolist():
                codes, used = pd.factorize(bits[block][is_kind := kinds[block] == kind])
                values = (
                    used.view(float).tolist()
                    if kind == FLOAT
                    else [self._value(kind, b) for b in used.tolist()]
                )
                cells[block][is_kind] = np.fromiter(values, object, len(used))[codes]
        return cells
