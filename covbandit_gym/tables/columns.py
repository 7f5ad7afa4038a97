"""A column of numbers or categories becomes coordinates in [0, 1]. Both kinds save as JSON."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .cells import MISSING, MISSING_MARKS, Cell, CellError, Cells
from .numerals import Amounts, chosen_reading
from .times import DURATION, ISO, seconds_in, typed_seconds

TRUTH = {"true": "1", "false": "0"}
MEDIAN_OF = 2**16  # rows at most, evenly spaced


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

    @classmethod
    def fitted(cls, column: pd.Series, values: np.ndarray, **spelling: Any) -> "Numbers":
        present = finite(column, values)[~np.isnan(values)]
        known = present if len(present) else np.zeros(1)
        summary = known.min(), known.max(), np.median(known[:: 1 + len(known) // MEDIAN_OF])
        low, high, median = map(float, summary)
        return cls(column.name, low, high, median, len(present) < len(values), **spelling)

    @property
    def names(self) -> list[str]:
        return [self.name, f"{self.name} is missing"][: 1 + self.flags_gaps]

    def read(self, column: pd.Series, decimal: str | None) -> np.ndarray:
        """Read values in the fitted units, NaN if missing. `decimal` overrides the fitted mark."""
        if column.isna().all():
            return np.full(len(column), np.nan)
        if self.time_form:
            return self._times(column, self.time_form)
        if column.dtype.kind in "biuf":
            return finite(column, column.to_numpy(np.float64, na_value=np.nan))
        cells = Cells.of(column)
        cells = cells._replace(texts=cells.texts.map(lambda text: TRUTH.get(text.casefold(), text)))
        amounts = Amounts.of(cells)
        found, is_other = amounts.readings(), ~amounts.units.isin(["", self.unit]).to_numpy()
        if not found or is_other.any():
            flagged = is_other if found else amounts.unreadable(self.decimal)
            kind = f"numbers of {self.unit}" if self.unit else "numbers"
            raise CellError(cells.first(flagged), f"but the encoder was fitted to {kind} there")
        return finite(column, chosen_reading(cells, found, {decimal or self.decimal}))

    def encode(self, values: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, which is (coordinates, rows)."""
        is_missing = np.isnan(values)
        shifted = np.where(is_missing, self.median, values) - self.low
        out[0] = (shifted / (self.high - self.low or 1)).clip(0, 1 if self.high > self.low else 0)
        out[1:] = is_missing

    def _times(self, column: pd.Series, form: str) -> np.ndarray:
        if (typed := typed_seconds(column)) and (typed[1] == DURATION) == (form == DURATION):
            return typed[0]
        cells = Cells.of(column)
        seconds = seconds_in(cells.texts, form)
        if form != DURATION:
            seconds = np.where(np.isnan(seconds), seconds_in(cells.texts, ISO), seconds)
        if (unread := np.isnan(seconds) & ~cells.are_among(MISSING)).any():
            kind = "durations" if form == DURATION else f"dates in the form {form}"
            raise CellError(cells.first(unread), f"but the encoder was fitted to {kind} there")
        return np.asarray(seconds[cells.codes])


@dataclass
class Categories:
    """Categories are one-hot encoded, with zeros for an unseen one. Missing is a category too."""

    name: str
    categories: list[str]

    @classmethod
    def fitted(cls, cells: Cells) -> "Categories":
        """Find the categories, in numerical or alphabetical order, with the missing value last."""
        spellings: dict[Any, str] = {}
        for text in cells.texts[cells.texts != ""]:
            if (first := spellings.setdefault(_folded(text), text)) != text:
                raise CellError(
                    cells.first(cells.texts == text),
                    f"which differs only in letter case or a full stop from {first!r}; "
                    "spell them alike, or rename one if they differ",
                )
        names = np.array([spellings[key] for key in sorted(spellings)], object)
        if (values := _plain_values(names)) is not None:
            order = np.argsort(values, kind="stable")
            names, values = names[order], values[order]
            for i in np.flatnonzero((np.diff(values) == 0) & (abs(values[1:]) < 1e15)):
                raise ValueError(
                    f"column {cells.column.name!r} holds {names[i]!r} and {names[i + 1]!r}, "
                    "which are the same number; spell them alike, or rename one if they differ"
                )
        return cls(cells.column.name, [*names, *[""] * (len(names) < len(cells.texts))])

    @property
    def names(self) -> list[str]:
        return [f"{self.name} = {c}" if c else f"{self.name} is missing" for c in self.categories]

    def read(self, column: pd.Series, decimal: str | None) -> np.ndarray:
        return self.indices(Cells.of(column))

    def indices(self, cells: Cells) -> np.ndarray:
        """Return the index of each row's category, or -1 for an unseen one."""
        exact, loose = self._indices
        found = [exact[t] if t in exact else loose.get(meaning(t), -1) for t in cells.texts]
        return np.asarray(np.array(found, np.int64)[cells.codes])

    def encode(self, indices: np.ndarray, out: np.ndarray) -> None:
        out[:] = indices == np.arange(len(self.categories))[:, None]

    @cached_property
    def _indices(self) -> tuple[dict[str, int], dict[Any, int]]:
        exact = {text: index for index, text in enumerate(self.categories)}
        return exact, {meaning(text): index for text, index in exact.items()}


def finite(column: pd.Series, values: np.ndarray) -> np.ndarray:
    if (is_huge := abs(values) >= 1e300).any():
        raise CellError(Cell.first(column, is_huge), "which is not a finite number")
    return values


def _folded(text: str) -> str:
    return text.casefold().rstrip(".")


def meaning(text: str) -> str | float:
    """Return a key that is equal for spellings of one category, such as 1 and 1.0, or ? and NA."""
    if text.casefold() in MISSING_MARKS:
        return ""
    text = TRUTH.get(text.casefold(), text)
    try:
        return float(text.removesuffix(",0")) if len(text) < 16 else _folded(text)
    except ValueError:
        return _folded(text)


def _plain_values(texts: np.ndarray) -> np.ndarray | None:
    cells = Cells.of(pd.Series(texts, dtype=object))
    amounts = Amounts.of(cells)
    if amounts.is_missing.any() or amounts.units.any():
        return None
    return next(iter(amounts.readings().values()), None)
