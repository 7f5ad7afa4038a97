"""A column whose cells are lists holds tags or vectors. The methods are those of `columns.py`."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .cells import MISSING, Cell, blocks, distinct_cells, text_of
from .columns import REAL, has_moved, misfit
from .ranges import LARGEST, range_of
from .spellings import key_of
from .values import items_of, plain

SAMPLE = 1000  # cells that are tried first, to rule out lists quickly
MAX_TAGS = 256  # in a table's column


def numbers_in(items: Any) -> np.ndarray | None:
    """Return a list's items as floats, if it is in order and all are numbers or None."""
    if isinstance(items, np.ndarray) and items.dtype.kind in "biuf":
        return items
    if items is None or isinstance(items, set | frozenset):
        return None
    is_numeric = all(item is None or isinstance(item, REAL) for item in items)
    return np.array(items, float) if is_numeric else None


@dataclass
class Tags:
    """Each tag is a 0/1 coordinate. A cell that is no list is a single tag."""

    name: str
    tags: list[str]
    is_open: bool = False
    expected = "tags"

    @property
    def names(self) -> list[str]:
        return [f"{self.name} has {tag}" for tag in self.tags]

    @property
    def reading(self) -> str:
        return f"{len(self.tags)} tag{'s' * (len(self.tags) != 1)}"

    def put(self, cell: object, point: np.ndarray, start: int) -> bool:
        for index in self._found(cell):
            if index >= 0:
                point[start + index] = 1
        return True

    def read(self, column: pd.Series, decimal: str | None = None, check: bool = True) -> np.ndarray:
        codes, cells = distinct_cells(column)
        flags = np.zeros((len(cells), len(self.tags)), bool)
        for index, cell in enumerate(cells):
            self.put(cell, flags[index], 0)
        return np.asarray(flags[codes])

    def encode(self, flags: np.ndarray, out: np.ndarray) -> None:
        out[:] = flags

    def is_novel(self, cell: object) -> bool:
        return -1 in self._found(cell)

    def narrowed(self, width: int) -> "Tags":
        """Return the column with fewer tags. The commonest must come first."""
        return replace(self, tags=self.tags[:width])

    def differs(self, other: "Tags") -> bool:
        return self._indices.keys() != other._indices.keys()

    def updated(self, new: "Tags") -> "Tags":
        return replace(self, is_open=new.is_open)

    def _found(self, cell: object) -> list[int]:
        return [self._indices.get(key, -1) for key in tags_in(cell)]

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {tag: index for index, tag in enumerate(self.tags)}


@dataclass
class Vectors:
    """Each entry of a vector is scaled as a column of numbers is.

    A vector with more entries than coordinates is folded: entry i is added to coordinate i modulo
    their number, as in feature hashing.
    """

    name: str
    length: int
    lows: list[float]
    highs: list[float]
    medians: list[float]
    flags_gaps: bool
    is_open: bool = False

    @classmethod
    def fitted(cls, column: pd.Series, length: int, width: int, is_growing: bool) -> "Vectors":
        zeros = [0.0] * width
        values = cls(column.name, length, zeros, zeros, zeros, False).read(column, check=False)
        lows, highs, medians = zip(
            *(range_of(entry, is_growing) for entry in values.T), strict=True
        )
        has_missing = bool(np.isnan(values).all(axis=1).any())
        return cls(column.name, length, list(lows), list(highs), list(medians), has_missing)

    @property
    def names(self) -> list[str]:
        entries = [f"{self.name}[{index}]" for index in range(len(self.lows))]
        return entries + [f"{self.name} is missing"] * self.flags_gaps

    @property
    def reading(self) -> str:
        return f"vector of {self.length}" + " so far" * self.is_open

    @property
    def expected(self) -> str:
        return f"vectors of {self.length} numbers"

    def value(self, cell: object) -> np.ndarray | None:
        """Return a cell's entries: NaN if it is missing, and None if it is unreadable."""
        items, width = items_of(cell), len(self.lows)
        if is_blank(cell, items):
            return np.full(width, np.nan)
        if (numbers := numbers_in(items)) is None or len(numbers) != self.length:
            return None
        if width == self.length:
            return numbers
        return np.bincount(
            np.arange(self.length) % width, numbers.astype(float).clip(-LARGEST, LARGEST)
        )

    def put(self, cell: object, point: np.ndarray, start: int) -> bool:
        value, width = self.value(cell), len(self.lows)
        values = np.full(width, np.nan) if value is None else value
        self.encode(values[None], point[None, start : start + width + self.flags_gaps])
        return value is not None

    def read(self, column: pd.Series, decimal: str | None = None, check: bool = True) -> np.ndarray:
        values = np.empty((len(column), len(self.lows)))
        for row, cell in enumerate(column.tolist()):
            if (value := self.value(cell)) is None and check:
                raise misfit(Cell.first(column, np.arange(len(column)) == row), self.expected)
            values[row] = math.nan if value is None else value
        return values

    def encode(self, values: np.ndarray, out: np.ndarray) -> None:
        lows, highs, medians, widths = self._arrays
        is_missing = np.isnan(values)
        clipped = np.minimum(np.maximum(np.where(is_missing, medians, values), lows), highs)
        out[:, : len(lows)] = (clipped - lows) / widths
        if self.flags_gaps:
            out[:, -1] = is_missing.all(axis=1)

    def is_novel(self, cell: object) -> bool:
        if (value := self.value(cell)) is None:
            return self.is_open or not self.flags_gaps
        return not self.flags_gaps and bool(np.isnan(value).all())

    def differs(self, other: "Vectors") -> bool:
        if (self.length, self.names) != (other.length, other.names):
            return True
        return has_moved(*self._arrays[:2], *other._arrays[:2])

    def updated(self, new: "Vectors") -> "Vectors":
        return replace(self, is_open=new.is_open)

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        lows, highs, medians = np.array([self.lows, self.highs, self.medians])
        return lows, highs, medians, np.where(highs > lows, highs - lows, 1)


def is_blank(cell: object, items: Any) -> bool:
    """Return whether a cell is a missing value or an empty list."""
    return text_of(cell).casefold() in MISSING if items is None else not len(items)


def tags_in(cell: object) -> set[str]:
    """Return the keys of a cell's tags."""
    items = items_of(cell)
    return {_tag(item) for item in ([cell] if items is None else items)} - {""}


def _tag(item: object) -> str:
    return key_of(text_of(plain(item)))


def tag_counts(column: pd.Series) -> Counter[str]:
    """Count the rows that have each tag."""
    codes, cells = distinct_cells(column)
    counts = Counter[str]()
    for cell, rows in zip(cells, np.bincount(codes).tolist(), strict=True):
        for tag in tags_in(cell):
            counts[tag] += rows
    return counts


def holds_lists(column: pd.Series) -> bool:
    """Return whether most of a column's distinct cells are lists, missing values aside."""
    if column.dtype.kind in "biufmM":
        return False
    present = (column.iloc[block].dropna() for block in blocks(len(column)))
    sample = next((part for part in present if len(part)), column)[:SAMPLE]
    if all(items_of(cell) is None for cell in [*sample.tolist(), *column.iloc[-SAMPLE:].tolist()]):
        return False
    lists, others = 0, set()
    for cell in distinct_cells(column)[1]:
        if items_of(cell) is not None:
            lists += 1
        elif not is_blank(cell, None):
            others.add(text_of(cell))
    return lists > len(others)


def vector_length(column: pd.Series) -> int | None:
    """Return the usual length of a column's lists, if they are vectors rather than tags.

    Integers in lists of one, or of different lengths, are the codes of tags.
    """
    lengths, others, has_fractions = Counter[int](), 0, False
    for cell in column.tolist():
        if (items := items_of(cell)) is None or not len(items):
            continue
        if (numbers := numbers_in(items)) is None:
            others += 1
        else:
            lengths[len(numbers)] += 1
            has_fractions = has_fractions or bool((numbers != np.round(numbers)).any())
    if lengths.total() <= others or not (has_fractions or (len(lengths) == 1 and 1 not in lengths)):
        return None
    return max(sorted(lengths), key=lengths.__getitem__)


def fitted_lists(column: pd.Series, is_categorical: bool) -> Tags | Vectors | None:
    """Fit tags or vectors to a whole table's column, if it holds lists."""
    if not holds_lists(column):
        return None
    if not is_categorical and (length := vector_length(column)):
        return Vectors.fitted(column, length, length, False)
    counts = tag_counts(column)
    return Tags(column.name, sorted(commonest_first(counts)[:MAX_TAGS]))


def commonest_first(counts: Counter[str]) -> list[str]:
    return sorted(sorted(counts), key=lambda key: -counts[key])
