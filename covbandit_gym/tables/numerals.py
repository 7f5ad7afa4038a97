"""Numbers as people write them: either decimal mark, grouped digits, a currency or a unit."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from .cells import GAPS, Cells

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
GLANCE = 100  # texts
TYPOGRAPHY = str.maketrans("\u2212\u2019", "-'")


class Amounts(NamedTuple):
    """Each has an entry for each of a column's distinct texts."""

    is_gap: np.ndarray
    numbers: pd.Series  # the digits, without the unit; "" if there are none to read
    units: pd.Series  # "" for a plain number

    @classmethod
    def of(cls, cells: Cells) -> "Amounts":
        is_gap = cells.are_among(GAPS)
        blank = pd.Series("", cells.texts.index, object)
        if all(map(PLAIN.fullmatch, cells.texts[~is_gap])):  # the usual case, and quicker
            return cls(is_gap, cells.texts, blank)
        if not _parts(cells.texts[~is_gap][:GLANCE])["number"].any():  # dates, names, ...
            return cls(is_gap, blank, blank)
        parts = _parts(cells.texts)
        units = (parts["before"] + parts["after"]).str.casefold().str.rstrip(".")
        singular = units.str.replace(r"(?<=\w{3})s$", "", regex=True)
        return cls(is_gap, parts["sign"] + parts["number"], singular)

    def unreadable(self, mark: str) -> np.ndarray:
        return np.asarray(~self.is_gap & ~self.numbers.str.fullmatch(NUMBER[mark]).to_numpy(bool))

    def readings(self) -> dict[str, np.ndarray]:
        """The values under each decimal mark that makes every cell a number or a gap."""
        found = {}
        for mark in NUMBER if self.numbers[~self.is_gap].all() else ():
            if not self.unreadable(mark).any():
                plain = self.numbers.str.replace(GROUPING[mark], "", regex=True)
                found[mark] = plain.str.replace(mark, ".").mask(self.is_gap).to_numpy(np.float64)
        return found

    def unit(self) -> tuple[str, np.ndarray]:
        """The commonest unit, and which texts have another. A bare 0 suits any."""
        has_say = ~self.is_gap & ~((self.numbers == "0") & (self.units == "")).to_numpy()
        unit = self.units[has_say].mode().iloc[0] if has_say.any() else ""
        return unit, has_say & (self.units != unit).to_numpy()


def _parts(texts: pd.Series) -> pd.DataFrame:
    return texts.str.translate(TYPOGRAPHY).str.extract(AMOUNT).fillna("")


def settled_marks(readings: Iterable[dict[str, np.ndarray]]) -> set[str]:
    """The decimal marks that all of a table's columns of numbers allow."""
    return set(NUMBER).intersection(*filter(None, readings))


def shown_mark(columns: Iterable[Cells]) -> str | None:
    """The decimal mark, if these columns allow just one."""
    marks = settled_marks(Amounts.of(cells).readings() for cells in columns)
    return marks.pop() if len(marks) == 1 else None


def chosen_reading(cells: Cells, found: dict[str, np.ndarray], marks: set[str]) -> np.ndarray:
    """A value a row. `marks` are those that the whole table allows."""
    values, *others = [found[mark] for mark in sorted(marks & set(found) or found)]
    if others and (differs := (values != others[0]) & ~np.isnan(values)).any():
        raise ValueError(
            f"{cells.naming(differs)}, where the mark could be a decimal or a thousands "
            "separator; pass decimal='.' or decimal=','"
        )
    return np.asarray(values[cells.codes])
