"""Read numbers as people write them: either decimal mark, grouped digits, a currency or a unit."""

import re
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from .cells import MISSING, CellError, Cells, distinct_cells

# For each decimal mark: the grouping marks, and what a number looks like.
GROUPING = {".": "[,' ]", ",": "[.' ]"}
NUMBER = {
    mark: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    for mark, group in GROUPING.items()
}
SYMBOLS = "$¢£¤¥฿\u20a0-\u20c0"
CURRENCY = rf"[A-Z]{{0,2}}[{SYMBOLS}]|USD|EUR|GBP|INR|JPY|CNY|CHF|CAD|AUD|Rs\.?|kr\.?"
AMOUNT = re.compile(
    rf"^(?P<sign>[-+]?)(?:(?P<before>{CURRENCY}) ?)?"
    r"(?P<number>[-+]?[.,]?\d(?:[\d.,]|['\s]\d)*(?:[eE][-+]?\d+)?)"
    r" ?(?P<after>[^\d.,:/\s+-]\D{0,30}[23]?)?$"
)
PLAIN = re.compile(r"[-+]?[\d.,]+")
THREE_DIGITS = re.compile(r"\d[.,]\d{3}(?!\d)")
PLURAL = re.compile(r"(?<=\w{3})s$")
SAMPLE = 100  # texts that are tried first, to rule out numbers quickly
TYPOGRAPHY = str.maketrans("\u2212\u2019", "-'")
_IS_NUMBER = {mark: re.compile(pattern).fullmatch for mark, pattern in NUMBER.items()}
_PLAIN_DIGITS = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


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
        if not any(_split(text)[0] for text in cells.texts[~is_missing][:SAMPLE]):  # dates, names
            return cls(is_missing, blank, blank)
        numbers, units = np.empty((2, len(blank)), object)
        for index, text in enumerate(cells.texts.tolist()):
            numbers[index], units[index] = _split(text)
        return cls(is_missing, pd.Series(numbers, dtype=object), pd.Series(units, dtype=object))

    def unreadable(self, mark: str) -> np.ndarray:
        is_number = _IS_NUMBER[mark]
        return ~self.is_missing & np.array([not is_number(n) for n in self.numbers.tolist()], bool)

    def readings(self) -> dict[str, np.ndarray]:
        """Return the values under each decimal mark that makes every cell a number or missing."""
        found, present = {}, self.numbers[~self.is_missing].tolist()
        for mark in NUMBER:
            numbers = list(takewhile(lambda n: n is not None, (_number(d, mark) for d in present)))
            if len(numbers) == len(present):
                found[mark] = np.full(len(self.numbers), np.nan)
                found[mark][~self.is_missing] = numbers
        return found

    def unit(self) -> tuple[str, np.ndarray]:
        """Return the commonest unit, and which texts have another. A bare 0 suits any."""
        counts = ~self.is_missing & ~((self.numbers == "0") & (self.units == "")).to_numpy()
        unit = self.units[counts].mode().iloc[0] if counts.any() else ""
        return unit, counts & (self.units != unit).to_numpy()


def amount_in(text: str, mark: str) -> tuple[float, str] | None:
    """Return one text's number and unit. The other decimal mark serves if `mark` cannot."""
    digits, unit = (text, "") if PLAIN.fullmatch(text) else _split(text)
    for each in (mark, "," if mark == "." else "."):
        if (number := _number(digits, each)) is not None:
            return number, unit
    return None


def _number(digits: str, mark: str) -> float | None:
    return float(digits.translate(_PLAIN_DIGITS[mark])) if _IS_NUMBER[mark](digits) else None


def _split(text: str) -> tuple[str, str]:
    """Return a text's digits and its unit, in the singular. Both are "" if it is no amount."""
    if not (match := AMOUNT.match(text.translate(TYPOGRAPHY))):
        return "", ""
    sign, before, number, after = match.groups("")
    return sign + number, PLURAL.sub("", (before + after).casefold().rstrip("."))


def settled_marks(readings: Iterable[dict[str, np.ndarray]]) -> set[str]:
    """Return the decimal marks that all of a table's columns of numbers allow."""
    return set(NUMBER).intersection(*filter(None, readings))


def shown_mark(columns: Iterable[Cells]) -> str | None:
    """Return the decimal mark, if these columns allow just one."""
    marks = settled_marks(Amounts.of(cells).readings() for cells in columns)
    return marks.pop() if len(marks) == 1 else None


def texts_in(column: pd.Series) -> list[str]:
    """Return the distinct cells that are text, since a float has no decimal mark of its own."""
    cells = distinct_cells(column)[1] if column.dtype.kind in "OU" else []
    return [cell for cell in cells if isinstance(cell, str)]


def mark_of(columns: Iterable[pd.Series]) -> str | None:
    """Return the decimal mark, if the texts of these columns allow just one."""
    return shown_mark(Cells.of(pd.Series(texts_in(column), dtype=object)) for column in columns)


def usual_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark that most of these texts need, if any needs one."""
    balance = 0
    for text in texts:
        digits = text if PLAIN.fullmatch(text) else _split(text)[0]
        balance += bool(_IS_NUMBER["."](digits)) - bool(_IS_NUMBER[","](digits))
    return "." if balance > 0 else "," if balance else None


def is_ambiguous(cell: object) -> bool:
    """Return whether a cell is an amount such as 1,234, which depends on the decimal mark."""
    if not isinstance(cell, str) or not THREE_DIGITS.search(cell):
        return False
    return amount_in(cell, ".") != amount_in(cell, ",")


def marks_in_doubt(columns: list[pd.Series]) -> dict[str, str | None]:
    """Return, for each column with ambiguous amounts, the mark that it or else the others show."""
    texts = {column.name: texts_in(column) for column in columns}
    in_doubt = [name for name, each in texts.items() if any(map(is_ambiguous, each))]
    shown = mark_of(columns) if in_doubt else None
    return {name: usual_mark(texts[name]) or shown for name in in_doubt}


def with_other_mark(column: pd.Series) -> pd.Series:
    """Respell a column's ambiguous amounts, so that the other decimal mark gives their values."""
    swap = str.maketrans(".,", ",.")
    if not any(map(is_ambiguous, texts_in(column))):
        return column
    return column.map(lambda cell: cell.translate(swap) if is_ambiguous(cell) else cell)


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
