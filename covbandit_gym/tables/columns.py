"""A column of numbers or categories becomes coordinates in [0, 1].

Every kind of column has the same methods. `read` and then `encode` handle many rows, and `put`
handles one cell without pandas. A column `is_open` while further rows may change its kind.
"""

import math
import re
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import combinations, islice
from typing import Any

import numpy as np
import pandas as pd

from .cells import MISSING, Cell, CellError, Cells, distinct_cells, text_of
from .numerals import Amounts, amount_in
from .ranges import LARGEST, range_of
from .spellings import TRUTH, folded, key_of, meaning, short_truths
from .times import DURATION, ISO, seconds_in, since_epoch, time_in, typed_seconds
from .values import PLAIN, plain

TOLERANCE = 0.15  # a range may move by this share of its width before it counts as another
REAL = float, int, np.floating, np.integer, np.bool_, Decimal
INFINITE = frozenset({"inf", "-inf", "infinity", "-infinity"})
YEAR = re.compile(r"\d{4}")
FLAGS = TRUTH | short_truths([])
FLAG_ENDS = {-0.5, 0, 0.5, 1, 1.5}  # of the range of a column that has held only 0 and 1


@dataclass
class Numbers:
    """Numbers are scaled and clipped to the fitted range. A missing value takes the median."""

    name: str
    low: float
    high: float
    median: float
    flags_gaps: bool  # an indicator marks missing values; the name is a key in saved files
    unit: str = ""
    decimal: str = "."
    time_form: str | None = None
    is_open: bool = False

    @classmethod
    def fitted(cls, column: pd.Series, values: np.ndarray, **spelling: Any) -> "Numbers":
        has_missing = bool(np.isnan(finite(column, values)).any())
        return cls(column.name, *range_of(values, False), has_missing, **spelling)

    @property
    def names(self) -> list[str]:
        return [self.name, f"{self.name} is missing"][: 1 + self.flags_gaps]

    @property
    def reading(self) -> str:
        kind = {None: "number", DURATION: "duration"}.get(self.time_form, "date")
        return kind + f" in {self.unit}" * bool(self.unit) + " so far" * self.is_open

    @property
    def expected(self) -> str:
        if self.time_form:
            return (
                "durations" if self.time_form == DURATION else f"dates in the form {self.time_form}"
            )
        return f"numbers of {self.unit}" if self.unit else "numbers"

    def value(self, cell: Any, decimal: str | None = None) -> float | None:
        """Return a cell's value in the fitted units: NaN if missing, and None if unreadable."""
        if type(cell) not in PLAIN:
            cell = plain(cell)
        if cell is None:
            return math.nan
        if self.time_form:
            return self._seconds(cell, self.time_form)
        if isinstance(cell, float):
            return cell
        if isinstance(cell, int):
            return float(min(max(cell, -LARGEST), LARGEST))
        text = text_of(cell)
        if amount := amount_in(text, decimal or self.decimal):
            return amount[0] if amount[1] in ("", self.unit) else None
        if (text := text.casefold()) in MISSING:
            return math.nan
        if text in ("true", "false") or (text in FLAGS and {self.low, self.high} <= FLAG_ENDS):
            return float(FLAGS[text])
        return float(text) if text in INFINITE else None

    def put(self, cell: object, point: np.ndarray, start: int) -> bool:
        """Write a cell's coordinates into a point of zeros, and return whether it was readable."""
        value = number = self.value(cell)
        if number is None or number != number:
            number = self.median
            if self.flags_gaps:
                point[start + 1] = 1
        if number > self.low < self.high:
            point[start] = (number - self.low) / (self.high - self.low) if number < self.high else 1
        return value is not None

    def read(self, column: pd.Series, decimal: str | None = None, check: bool = True) -> np.ndarray:
        """Read values in the fitted units, NaN if missing. `decimal` overrides the fitted mark."""
        values, is_stray = self.read_with_strays(column, decimal)
        if check and is_stray.any():
            raise misfit(Cell.first(column, is_stray), self.expected)
        return values

    def read_with_strays(
        self, column: pd.Series, decimal: str | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the values, and which of the NaNs among them are for unreadable cells."""
        form, none = self.time_form, np.zeros(len(column), bool)
        if not form and column.dtype.kind in "biuf":
            return column.to_numpy(np.float64, na_value=np.nan), none
        typed = typed_seconds(column)
        if form and typed and (typed[1] == DURATION) == (form == DURATION):
            return typed[0], none
        codes, cells = distinct_cells(column)
        values, is_stray = np.full(len(cells), np.nan), np.zeros(len(cells), bool)
        if form and form != DURATION:  # pandas reads many dates more quickly
            values = seconds_in(
                pd.Series([c if type(c) is str else "" for c in cells], dtype=object), form
            )
        for index in np.flatnonzero(np.isnan(values)).tolist():
            if (value := self.value(cells[index], decimal)) is None:
                is_stray[index] = True
            else:
                values[index] = value
        return values[codes], is_stray[codes]

    def encode(self, values: np.ndarray, out: np.ndarray) -> None:
        """Write the coordinates into `out`, which is (rows, coordinates) and holds zeros."""
        is_missing = np.isnan(values)
        clipped = np.where(is_missing, self.median, values).clip(self.low, self.high)
        out[:, 0] = (clipped - self.low) / (self.high - self.low or 1)
        out[:, 1:] = is_missing[:, None]

    def is_novel(self, cell: object) -> bool:
        value = self.value(cell)
        return bool(self._are_novel(math.nan if value is None else value, value is None))

    def are_novel(self, column: pd.Series) -> np.ndarray:
        return np.asarray(self._are_novel(*self.read_with_strays(column)))

    def narrowed(self, width: int) -> "Numbers":
        return replace(self, flags_gaps=False)

    def differs(self, other: "Numbers") -> bool:
        if (self.flags_gaps, self.expected) != (other.flags_gaps, other.expected):
            return True
        return self.decimal != other.decimal or has_moved(
            self.low, self.high, other.low, other.high
        )

    def updated(self, new: "Numbers") -> "Numbers":
        return replace(self, is_open=new.is_open)

    def _are_novel(self, values: Any, is_stray: Any) -> Any:
        is_unmarked = (values != values) & (not self.flags_gaps)
        return is_unmarked | (
            self.is_open & (is_stray | (values < self.low) | (values > self.high))
        )

    def _seconds(self, cell: object, form: str) -> float | None:
        if isinstance(cell, timedelta) and form == DURATION:
            return cell.total_seconds()
        if isinstance(cell, date) and form != DURATION:
            return since_epoch(cell).total_seconds()
        if (text := text_of(cell)).casefold() in MISSING:
            return math.nan
        for each in (form,) if form in (ISO, DURATION) else (form, ISO):
            if (span := time_in(text, each)) is not None:
                return span.total_seconds()
        if form == DURATION or not YEAR.search(text):
            return None
        texts = pd.Series([text], dtype=object)  # pandas knows more variants, such as 2024-4-1
        [seconds] = np.fmax(seconds_in(texts, form), seconds_in(texts, ISO))
        return None if math.isnan(seconds) else float(seconds)


@dataclass
class Categories:
    """Categories are one-hot encoded, with zeros for an unseen one. Missing is a category too.

    Attributes:
        is_exact: texts such as 007 and 7 are different categories.
        width: the number of coordinates, if fewer than the categories. On a single coordinate,
            two categories are 0 and 1, and an unseen one is 1/2. Otherwise the last categories
            share the last coordinates, each setting its own two of them.
    """

    name: str
    categories: list[str]
    is_exact: bool = False
    width: int | None = None
    is_open: bool = False
    expected = "categories"

    @classmethod
    def fitted(cls, cells: Cells, is_exact: bool = False) -> "Categories":
        """Find the categories, in numerical or alphabetical order, with the missing value last."""
        spellings: dict[Any, str] = {}
        for text in cells.texts[cells.texts != ""]:
            if (first := spellings.setdefault(folded(text), text)) != text:
                raise CellError(
                    cells.first(cells.texts == text),
                    f"which differs only in letter case or a full stop from {first!r}; "
                    "spell them alike, or rename one if they differ",
                )
        names = np.array([spellings[key] for key in sorted(spellings)], object)
        if (values := _plain_values(names)) is not None:
            order = np.argsort(values, kind="stable")
            names, values = names[order], values[order]
            are_equal = (np.diff(values) == 0) & (abs(values[1:]) < 1e15) & (not is_exact)
            for i in np.flatnonzero(are_equal):
                raise ValueError(
                    f"column {cells.column.name!r} holds {names[i]!r} and {names[i + 1]!r}, "
                    "which are the same number; spell them alike, or rename one if they differ"
                )
        categories = [*names, *[""] * (len(names) < len(cells.texts))]
        return cls(cells.column.name, categories, is_exact)

    @property
    def names(self) -> list[str]:
        own = [f"{self.name} = {c}" if c else f"{self.name} is missing" for c in self.categories]
        if self._is_pair:
            return own[1:]
        alone = (self.width or len(own)) - self._shared
        return own[:alone] + [f"{self.name}, shared {i + 1}" for i in range(self._shared)]

    @property
    def reading(self) -> str:
        count = len(self.categories)
        has_numbers = any(
            isinstance(meaning(c), float) and c[-1].isdigit() for c in self.categories
        )
        is_in_doubt = self.is_open and (count < 2 or has_numbers)
        return f"{count} categor{'y' if count == 1 else 'ies'}" + " so far" * is_in_doubt

    def index(self, cell: object) -> int:
        """Return the index of a cell's category, or -1 for an unseen one."""
        by_text, by_key, by_meaning = self._indices
        text = cell if type(cell) is str and cell in by_text else text_of(cell)
        if type(cell) is not str and (stored := text_of(plain(cell))) in by_text:
            text = stored  # a policy of 0.2.0 may also have the category under its other text
        if (index := by_text.get(text)) is None and (index := by_key.get(key_of(text))) is None:
            if isinstance(cell, str) and self.is_exact:
                return by_key.get(key_of(text_of(plain(cell))), -1)
            # A number has lost its spelling, so 7 may have been 007.
            return by_meaning.get(meaning(text_of(plain(cell))), -1)
        return index

    def indices(self, cells: Cells) -> np.ndarray:
        """Return the index of each row's category, or -1 for an unseen one."""
        return np.asarray(np.array([*map(self.index, cells.texts.tolist())], int)[cells.codes])

    def put(self, cell: object, point: np.ndarray, start: int) -> bool:
        index = self.index(cell)
        if self._is_pair:
            point[start] = index if index >= 0 else 0.5
        elif index >= 0:
            first, second = self._coordinates[index]
            point[start + first] = point[start + second] = 1
        return True

    def read(self, column: pd.Series, decimal: str | None = None, check: bool = True) -> np.ndarray:
        codes, cells = distinct_cells(column)
        return np.asarray(np.array([self.index(cell) for cell in cells], int)[codes])

    def encode(self, indices: np.ndarray, out: np.ndarray) -> None:
        if self._is_pair:
            out[:, 0] = np.where(indices < 0, 0.5, indices)
            return
        rows = np.flatnonzero(indices >= 0)
        for coordinates in np.array(self._coordinates).T[: 2 if self._shared else 1]:
            out[rows, coordinates[indices[rows]]] = 1

    def is_novel(self, cell: object) -> bool:
        return self.index(cell) < 0

    def narrowed(self, width: int) -> "Categories":
        """Return the column on fewer coordinates. The commonest categories must come first."""
        kept = self.categories[: max(2, width, math.comb(width, 2))]
        return replace(self, categories=kept, width=width if width < len(kept) else None)

    def differs(self, other: "Categories") -> bool:
        ours, theirs = ({*map(key_of, each.categories)} for each in (self, other))
        return ours != theirs or self.width != other.width

    def updated(self, new: "Categories") -> "Categories":
        return replace(self, is_open=new.is_open, is_exact=new.is_exact)

    @cached_property
    def _is_pair(self) -> bool:
        return self.width == 1

    @cached_property
    def _shared(self) -> int:
        """The number of shared coordinates is the least that tells all categories apart."""
        count = len(self.categories)
        width = self.width or count
        return next(m for m in range(width + 1) if width - m + math.comb(m, 2) >= count)

    @cached_property
    def _coordinates(self) -> list[tuple[int, int]]:
        width = self.width or len(self.categories)
        alone = width - self._shared
        pairs = islice(combinations(range(alone, width), 2), len(self.categories) - alone)
        return [*((index, index) for index in range(alone)), *pairs]

    @cached_property
    def _indices(self) -> tuple[dict[str, int], dict[str, int], dict[str | float, int]]:
        by_text = {text: index for index, text in enumerate(self.categories)}
        by_key = {key_of(text): index for text, index in by_text.items()}
        truths = short_truths(by_key)
        by_key = {truths[key]: index for key, index in by_key.items() if key in truths} | by_key
        by_key = {word: by_key[key] for word, key in truths.items() if key in by_key} | by_key
        return by_text, by_key, {meaning(text): index for text, index in by_text.items()}


def misfit(cell: Cell, expected: str, advice: str = "") -> CellError:
    """Return the error for a cell that is not of its column's kind."""
    return CellError(cell, f"but the encoder was fitted to {expected} there", advice)


def finite(column: pd.Series, values: np.ndarray) -> np.ndarray:
    if (is_huge := abs(values) >= 1e300).any():
        raise CellError(Cell.first(column, is_huge), "which is not a finite number")
    return values


def has_moved(low: Any, high: Any, new_low: Any, new_high: Any) -> bool:
    """Return whether any of these ranges has moved by more than the tolerance."""
    width, new_width = high - low, new_high - new_low
    moves = abs(low - new_low) + abs(width - new_width)
    return bool(np.any(moves > TOLERANCE * np.minimum(width, new_width)))


def _plain_values(texts: np.ndarray) -> np.ndarray | None:
    cells = Cells.of(pd.Series(texts, dtype=object))
    amounts = Amounts.of(cells)
    if amounts.is_missing.any() or amounts.units.any():
        return None
    return next(iter(amounts.readings().values()), None)
