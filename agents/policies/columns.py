"""A policy reads each cell as one number: its value, or its category's code."""

import difflib
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import date, datetime, time, timezone
from typing import Any

import numpy as np
import pandas as pd

from covbandit_gym.tables.cells import MISSING, MISSING_MARKS, CellError, Cells, normalised, tidied
from covbandit_gym.tables.columns import Categories, Numbers, meaning
from covbandit_gym.tables.identifiers import refuse_identifier
from covbandit_gym.tables.inference import fitted_columns
from covbandit_gym.tables.read import Names, Rows, Table, find_columns, read_table
from covbandit_gym.tables.times import DURATION, ISO

from .embedding import MAX_COORDINATES

UNSEEN, LARGEST = -1.0, 1e150


@dataclass
class Column:
    """A feature, whose first value makes it numeric or categorical. A missing number is NaN."""

    name: str
    numbers: Numbers | None = None
    codes: dict[str | float, int] | None = (
        None  # by the categories' meanings; it grows as they are learnt
    )

    def value(self, cell: object, learns: bool) -> float:
        """Read one cell: the usual kinds quickly, and others as a table's column is read."""
        if self.codes is not None:
            is_missing = type(cell) is not str and pd.isna(cell) is True
            return self._code("" if is_missing else tidied(cell), learns)
        if cell is None:
            return math.nan
        if self.numbers is not None:
            with suppress(ValueError, OverflowError):
                if (found := self._usual_number(cell, self.numbers)) is not None:
                    return min(max(found, -LARGEST), LARGEST) if found == found else math.nan
        try:
            return float(self.values(pd.Series([cell], name=self.name), None, learns)[0])
        except CellError as error:
            advice = "For codes, make the Policy with categorical="
            raise CellError(error.cell._replace(row=None), error.fault, advice) from None

    def values(self, column: pd.Series, decimal: str | None, learns: bool) -> np.ndarray:
        if self.numbers is None and self.codes is None:
            if not learns or Cells.of(column).are_among(MISSING_MARKS).all():
                return np.full(len(column), np.nan)
            self.settle(next(fitted_columns([column], [], [], decimal))[0])
        if self.numbers is not None:
            is_plain = column.dtype.kind == "f" and not self.numbers.time_form
            return self.numbers.read(
                column.astype(float).clip(-LARGEST, LARGEST) if is_plain else column, decimal
            )
        cells = Cells.of(column)
        codes = {text: self._code(text, learns) for text in sorted(cells.texts)}
        return np.asarray(cells.texts.map(codes).to_numpy(float)[cells.codes])

    def settle(self, kind: Numbers | Categories) -> None:
        self.numbers, self.codes = (kind, None) if isinstance(kind, Numbers) else (None, {})

    def _code(self, text: str, learns: bool) -> float:
        assert self.codes is not None
        key = meaning(text)
        return (
            self.codes.setdefault(key, len(self.codes)) if learns else self.codes.get(key, UNSEEN)
        )

    @staticmethod
    def _usual_number(cell: Any, kind: Numbers) -> float | None:
        is_text = isinstance(cell, str)
        if is_text and cell.strip().casefold() in MISSING:
            return math.nan
        if not kind.time_form:
            if is_text and kind.decimal == "." and "_" not in cell:
                return float(cell.strip().removeprefix(kind.unit).removesuffix(kind.unit))
            return float(cell) if isinstance(cell, int | float | np.number | np.bool_) else None
        if kind.time_form == DURATION or cell is pd.NaT:
            return None
        if is_text:
            form = kind.time_form
            cell = datetime.fromisoformat(cell) if form == ISO else datetime.strptime(cell, form)
        if not isinstance(cell, date):
            return None
        moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        return (moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)).timestamp()


@dataclass
class Columns:
    """A policy's features. They are those of the first log or row that it learns from."""

    categorical: list[str]
    each: list[Column] = field(default_factory=list)

    @property
    def text(self) -> list[str]:
        return [*self.categorical, *(c.name for c in self.each if c.codes is not None)]

    @property
    def are_categories(self) -> list[bool]:
        return [column.codes is not None for column in self.each]

    @property
    def width(self) -> int:
        """The approximate number of coordinates that the columns make."""
        return sum(min(len(c.codes), MAX_COORDINATES) if c.codes else 1 for c in self.each)

    def of_row(self, row: Mapping[Any, Any], learns: bool) -> list[float]:
        if learns and not self.each:
            self._name([str(name) for name in row])
        try:
            cells = [row[column.name] for column in self.each]
        except KeyError:
            cells = [row[key] for key in self.check_keys(list(row))]
        return [column.value(cell, learns) for column, cell in zip(self.each, cells, strict=True)]

    def have_learnt(self, values: list[float]) -> bool:
        """Return whether a row will be read as these values again, whatever is learnt meanwhile."""
        pairs = zip(self.each, values, strict=True)
        return bool(values) and all(c.numbers or (c.codes and v != UNSEEN) for c, v in pairs)

    def table_of(self, rows: Table | Rows) -> pd.DataFrame:
        """Read the rows to decide on, from a DataFrame, a list of dicts or a path."""
        for row in rows if isinstance(rows, list) else ():
            self.check_keys(list(row))
        return read_table(rows, [column.name for column in self.each], self.text, are_new=True)

    def of_table(self, frame: pd.DataFrame, learns: bool, numeric: Names = ()) -> np.ndarray:
        decimal = frame.attrs.get("decimal")
        if learns and not self.each:
            self._fit(frame, find_columns(frame, "numeric", numeric), decimal)
        pairs = zip(self.each, self.check_keys(list(frame)), strict=True)
        values = np.empty((len(self.each), len(frame)))
        for index, (column, key) in enumerate(pairs):
            values[index] = column.values(frame[key], decimal, learns)
        return values.T

    def _name(self, names: list[str]) -> None:
        declared = find_columns(pd.DataFrame(columns=names), "categorical", self.categorical)
        self.each = [Column(name, codes={} if name in declared else None) for name in names]

    def _fit(self, frame: pd.DataFrame, numeric: list[str], decimal: str | None) -> None:
        self._name(list(frame))
        undecided = [c for c in self.each if c.codes is None and frame[c.name].notna().any()]
        given = [_lenient(frame[column.name]) for column in undecided]
        for column, (kind, values) in zip(
            undecided, fitted_columns(given, [], numeric, decimal), strict=True
        ):
            if isinstance(kind, Numbers) and not kind.time_form and column.name not in numeric:
                refuse_identifier(column.name, values, None)
            column.settle(kind)

    def check_keys(self, keys: list[Any]) -> list[Any]:
        """Return each column's key among these, letter case aside; refuse if one is absent."""
        loose = {normalised(key): key for key in keys}
        found = [
            c.name if c.name in keys else loose.get(normalised(c.name), self) for c in self.each
        ]
        for column, key in zip(self.each, found, strict=True):
            if key is self:
                spare = [name for name, key in loose.items() if key not in found]
                close = difflib.get_close_matches(normalised(column.name), spare, 1)
                hint = (
                    f"is {loose[close[0]]!r} meant for it?"
                    if close
                    else "give None for a missing value, or fit with drop= if it is no feature"
                )
                raise ValueError(f"the column {column.name!r} is missing; {hint}")
        return found

    def snapshot(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Columns":
        each = [
            Column(**c | {"numbers": c["numbers"] and Numbers(**c["numbers"])})
            for c in saved["each"]
        ]
        return cls(saved["categorical"], each)


def _lenient(column: pd.Series) -> pd.Series:
    """Clip huge numbers and merge spellings that differ in case, which a table would refuse."""
    if column.dtype.kind == "f":
        return column.astype(float).clip(-LARGEST, LARGEST)
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    cells, first = Cells.of(column), dict[str, str]()
    spelt = np.array([first.setdefault(t.casefold().rstrip("."), t) for t in cells.texts], object)
    return (
        column
        if len(first) == len(spelt)
        else pd.Series(spelt[cells.codes], column.index, name=column.name)
    )
