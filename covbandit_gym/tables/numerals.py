"""Read numbers as people write them: either decimal mark, grouped digits, a currency or a unit."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from .cells import MISSING, CellError, Cells

# For each decimal mark: the grouping marks, and what a number looks like.
GROUPING = {".": "[,' ]", ",": "[.' ]"}
NUMBER = {
    mark: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    for mark, group in GROUPING.items()
}
SYMBOLS = "$¢£¤¥฿\u20a0-\u20c0"
CURRENCY = rf"[A-Z]{{0,2}}[{SYMBOLS}]|USD|EUR|GBP|INR|JPY|CNY|CHF|CAD|AUD|Rs\.?|kr\.?"
AMOUNT = (
    rf"^(?P<sign>[-+]?)(?:(?P<before>{CURRENCY}) ?)?"
    r"(?P<number>[-+]?[.,]?\d(?:[\d.,]|['\s]\d)*(?:[eE][-+]?\d+)?)"
    r" ?(?P<after>[^\d.,:/\s+-]\D{0,30}[23]?)?$"
)
PLAIN = re.compile(r"[-+]?[\d.,]+")
SAMPLE = 100  # texts that are tried first, to rule out numbers quickly
TYPOGRAPHY = str.maketrans("\u2212\u2019", "-'")


class Amounts(NamedTuple):
    """Amounts are a column's distinct texts, each split into a number and a unit."""

    is_missing: np.ndarray
    numbers: pd.Series  # the digits, without the unit; "" if there are none to read
    units: pd.Series  # "" for a plain number

    @classmethod
    def of(cls, cells: Cells) -> "Amounts":
        is_missing = cells.are_among(MISSING)
        blank = pd.Series("", cells.texts.index, object)
        if all(map(PLAIN.fullmatch, cells.texts[~is_missing])):  # the usual case, and quicker
            return cls(is_missing, cells.texts, blank)
        if not _parts(cells.texts[~is_missing][:SAMPLE])["number"].any():  # dates, names, ...
            return cls(is_missing, blank, blank)
        parts = _parts(cells.texts)
        units = (parts["before"] + parts["after"]).str.casefold().str.rstrip(".")
        singular = units.str.replace(r"(?<=\w{3})s$", "", regex=True)
        return cls(is_missing, parts["sign"] + parts["number"], singular)

    def unreadable(self, mark: str) -> np.ndarray:
        return np.asarray(
            ~self.is_missing & ~self.numbers.str.fullmatch(NUMBER[mark]).to_numpy(bool)
        )

    def readings(self) -> dict[str, np.ndarray]:
        """Return the values under each decimal mark that makes every cell a number or missing."""
        found = {}
        for mark in NUMBER if self.numbers[~self.is_missing].all() else ():
            if not self.unreadable(mark).any():
                plain = self.numbers.str.replace(GROUPING[mark], "", regex=True)
                found[mark] = (
                    plain.str.replace(mark, ".").mask(self.is_missing).to_numpy(np.float64)
                )
        return found

    def unit(self) -> tuple[str, np.ndarray]:
        """Return the commonest unit, and which texts have another. A bare 0 suits any."""
        counts = ~self.is_missing & ~((self.numbers == "0") & (self.units == "")).to_numpy()
        unit = self.units[counts].mode().iloc[0] if counts.any() else ""
        return unit, counts & (self.units != unit).to_numpy()


def _parts(texts: pd.Series) -> pd.DataFrame:
    return texts.str.translate(TYPOGRAPHY).str.extract(AMOUNT).fillna("")


def settled_marks(readings: Iterable[dict[str, np.ndarray]]) -> set[str]:
    """Return the decimal marks that all of a table's columns of numbers allow."""
    return set(NUMBER).intersection(*filter(None, readings))


def shown_mark(columns: Iterable[Cells]) -> str | None:
    """Return the decimal mark, if these columns allow just one."""
    marks = settled_marks(Amounts.of(cells).readings() for cells in columns)
    return marks.pop() if len(marks) == 1 else None


def chosen_reading(cells: Cells, found: dict[str, np.ndarray], marks: set[str]) -> np.ndarray:
    """Return each row's value. `marks` are the decimal marks that the whole table allows."""
    values, *others = [found[mark] for mark in sorted(marks & set(found) or found)]
    if others and (differs := (values != others[0]) & ~np.isnan(values)).any():
        raise CellError(
            cells.first(differs),
            "where the mark could be a decimal or a thousands separator; "
            "pass decimal='.' or decimal=','",
        )
    return np.asarray(values[cells.codes])
