"""A column's cells are read as text here, and errors name the cell at fault."""

import unicodedata
from datetime import timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# Spellings of a missing value. The words can be categories, so they count only among many numbers.
MISSING_MARKS = frozenset(
    {"", "na", "n/a", "nan", "nat", "<na>", "null", "?", "-", "--", "—", "–", "."}
    | {"#n/a", "#div/0!", "#value!"}
)
MISSING_WORDS = frozenset({"none", "unknown", "missing", "not available", "n.a."})
MISSING = MISSING_MARKS | MISSING_WORDS
FEW = 20  # distinct values, which may be categories whatever they look like
BLOCK = 8192  # rows handled at once: they stay in the cache, and other threads do not wait long


class Cell(NamedTuple):
    """An error message names a table's cell by its column, content and row."""

    column: str
    content: str | None  # None if the cell is empty
    row: str | None  # such as "line 7"; None for a row that was given alone

    @classmethod
    def first(cls, column: pd.Series, flagged: np.ndarray) -> "Cell":
        """Return the first flagged cell of the column."""
        row = int(np.argmax(flagged))
        unit, value = "line" if column.index.name == "line" else "row", column.iloc[row]
        is_empty = pd.isna(value) is True or not str(value).strip()
        return cls(column.name, None if is_empty else str(value), f"{unit} {column.index[row]}")

    def __str__(self) -> str:
        content = "is empty" if self.content is None else f"holds {self.content[:60]!r}"
        return f"column {self.column!r}{f', {self.row}' if self.row else ''} {content}"


class CellError(ValueError):
    """A table is refused because of one cell. The advice can be replaced to suit the caller."""

    def __init__(self, cell: Cell, fault: str, advice: str = "") -> None:
        super().__init__(cell, fault, advice)
        self.cell, self.fault, self.advice = cell, fault, advice

    def __str__(self) -> str:
        return f"{self.cell}, {self.fault}{self.advice and '. '}{self.advice}"


class Cells(NamedTuple):
    """A column's cells are held as its distinct texts, and a code for each row."""

    column: pd.Series
    codes: np.ndarray  # each row's index in `texts`
    texts: pd.Series  # distinct, and in one spelling; an empty cell is ""

    @classmethod
    def of(cls, column: pd.Series) -> "Cells":
        codes, cells = distinct_cells(column)
        index: dict[str, int] = {}
        merged = [index.setdefault(text_of(cell), len(index)) for cell in cells]
        return cls(column, np.array(merged, int)[codes], pd.Series(list(index), dtype=object))

    def are_among(self, marks: frozenset[str]) -> np.ndarray:
        return np.array([text.casefold() in marks for text in self.texts.tolist()], bool)

    def first(self, flagged: np.ndarray | pd.Series) -> Cell:
        """Return the first cell whose text is flagged."""
        return Cell.first(self.column, np.asarray(flagged, bool)[self.codes])


def blocks(rows: int) -> list[slice]:
    """Return slices that cover so many rows, a few thousand at a time."""
    return [slice(start, start + BLOCK) for start in range(0, rows, BLOCK)]


def distinct_cells(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Return each row's index in a list of the column's cells, in which few are repeated."""
    codes, cells = np.empty(len(column), int), list[Any]()
    is_object = column.dtype == object or getattr(column.dtype, "storage", "") == "python"
    values = np.asarray(column) if is_object else column.iloc
    for block in blocks(len(column)) if is_object else [slice(None)]:
        try:
            found, distinct = pd.factorize(values[block])
        except (TypeError, NotImplementedError):  # lists have no hash
            found, distinct = np.arange(len(codes[block])), values[block]
        codes[block] = np.where(found < 0, -1, found + len(cells))
        cells += distinct.tolist() if distinct.dtype.kind in "OU" else list(distinct)
    if (is_empty := codes < 0).any():
        codes[is_empty] = len(cells)
        cells.append(None)
    return codes, cells


def text_of(cell: object) -> str:
    """Return a cell's tidied text, which is "" for None, NaN and the like."""
    if type(cell) is str:
        return " ".join(cell.split()) if cell.isascii() else tidied(cell)
    if cell is None or pd.isna(cell) is True:
        return ""
    if isinstance(cell, np.ndarray):  # its own text leaves digits out
        return tidied(cell.tolist())
    return tidied(pd.Timedelta(cell) if type(cell) is timedelta else cell)


def tidied(value: object) -> str:
    """Return the value's text in Unicode's compatibility form, with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).split())


def normalised(name: object) -> str:
    return tidied(name).casefold()


# Rows repeat their keys, and a single row must be read quickly.
name_key = lru_cache(maxsize=2**14, typed=True)(normalised)
