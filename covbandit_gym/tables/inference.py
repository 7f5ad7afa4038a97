"""Decide whether each column holds numbers or categories, or say which cell is at fault."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from .. import arguments
from .cells import FEW, MISSING_WORDS, Cell, CellError, Cells
from .columns import Categories, Numbers
from .lists import Tags, Vectors, fitted_lists
from .numerals import NUMBER, SYMBOLS, Amounts, chosen_reading, settled_marks
from .times import read_times, typed_seconds

MAX_CATEGORIES = 256
SPARSE = 8  # with fewer rows than this to a value, texts with digits are taken for measurements
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
NUMBER_LIKE = rf"[-+(<>~≤≥=\s{SYMBOLS}]*(?:{MONTH}\W+)?[.,]?\d(?:[\d.,:/T\s+-]|{MONTH})*\D{{0,5}}"

Column = Numbers | Categories | Tags | Vectors
Fitted = tuple[Column, np.ndarray]  # with the rows as `read` would give them


def fitted_columns(
    columns: list[pd.Series], categorical: list[str], numeric: list[str], decimal: str | None
) -> Iterator[Fitted]:
    """Yield each column's kind, fitted to a whole table, and its rows as that kind reads them."""
    lists = {c.name: fitted_lists(c, c.name in categorical) for c in columns}
    written = [c for c in columns if c.dtype.kind not in "biufmM" and not lists[c.name]]
    texts = {c.name: Cells.of(c) for c in written}
    categorical = categorical + [
        c.name
        for c in columns
        if isinstance(c.dtype, pd.CategoricalDtype) and c.name not in numeric
    ]
    amounts = {name: Amounts.of(c) for name, c in texts.items() if name not in categorical}
    found = {name: each.readings() for name, each in amounts.items()}
    marks = {decimal} if decimal else settled_marks(found.values())
    for column in columns:
        name = column.name
        if kind := lists[name]:
            yield kind, kind.read(column)
        elif name in categorical:
            yield _categories(texts.get(name) or Cells.of(column), is_declared=True)
        elif typed := typed_seconds(column):
            yield Numbers.fitted(column, typed[0], time_form=typed[1]), typed[0]
        elif name not in texts:
            values = column.to_numpy(np.float64, na_value=np.nan)
            yield Numbers.fitted(column, values, decimal=decimal or "."), values
        else:
            numbers = _from_text(texts[name], amounts[name], found[name], marks, name in numeric)
            yield numbers or _categories(texts[name], is_declared=False)


def refuse_flawed_numbers(cells: Cells, decimal: str | None, is_numeric: bool) -> None:
    """Refuse a column of text that is nearly numbers or times, or has two readings as such."""
    amounts = Amounts.of(cells)
    _from_text(cells, amounts, amounts.readings(), set(decimal or NUMBER), is_numeric)


def refuse_many_texts(cells: Cells, is_declared: bool) -> None:
    """Refuse a column whose texts are all different, or too many for categories."""
    count, rows = (cells.texts != "").sum(), (cells.texts != "").to_numpy()[cells.codes].sum()
    limit = arguments.MAX_DIM if is_declared else MAX_CATEGORIES
    if count > limit or (count == rows > FEW and not is_declared):
        raise ValueError(
            f"column {cells.column.name!r} has {count} different texts in {rows} rows, so it looks "
            f"like an identifier (the limit is {limit} categories); leave it out with drop="
            + ", or name it in categorical="
            * (not is_declared)
        )


def are_levels(cells: Cells, distinct: int, unit: str) -> bool:
    """Detect a few amounts with words, such as "2 rooms" and "none", which stay categories."""
    has_words = cells.are_among(MISSING_WORDS).any() or re.search(rf"[^%{SYMBOLS}]", unit)
    return _are_few(cells, distinct) and bool(has_words)


def _are_few(cells: Cells, distinct: int) -> bool:
    return distinct <= min(FEW, len(cells.codes) / 2)


def _from_text(
    cells: Cells, amounts: Amounts, found: dict[str, np.ndarray], marks: set[str], is_numeric: bool
) -> Fitted | None:
    """Fit numbers or times to a column of text, or return None if it holds categories."""
    distinct = (~amounts.is_missing).sum()
    unit, has_other_unit = amounts.unit()
    if found and distinct and not has_other_unit.any():
        if is_numeric or not are_levels(cells, distinct, unit):
            values, mark = chosen_reading(cells, found, marks), max(marks & set(found) or found)
            return Numbers.fitted(cells.column, values, unit=unit, decimal=mark), values
    elif times := read_times(cells):
        values = times[0][cells.codes]
        return Numbers.fitted(cells.column, values, time_form=times[1]), values
    elif is_numeric or (not _are_few(cells, distinct) and _are_mostly_numbers(cells, amounts)):
        raise CellError(
            *_flaw(cells, amounts, has_other_unit),
            advice="Correct it, or name the column in categorical= or drop=",
        )
    return None


def _are_mostly_numbers(cells: Cells, amounts: Amounts) -> bool:
    """Detect flawed numbers, or ones in an unknown form, which must not pass as categories."""
    texts, units = cells.texts[~amounts.is_missing], amounts.units[~amounts.is_missing]
    if FEW < len(texts) < len(cells.codes) < SPARSE * len(texts):
        return bool(texts.str.contains(r"\d").mean() > 0.5)
    are_codes = units.nunique() > 2 and (units.str.len() == 1).all()  # as seats are: 7C
    return bool(not are_codes and 2 * texts.str.fullmatch(NUMBER_LIKE).sum() > len(texts))


def _flaw(cells: Cells, amounts: Amounts, has_other_unit: np.ndarray) -> tuple[Cell, str]:
    unreadable = min(map(amounts.unreadable, NUMBER), key=np.sum)
    if not unreadable.any():
        usual = cells.texts[~has_other_unit & ~amounts.is_missing].iloc[0]
        return cells.first(has_other_unit), f"which has another unit or form than {usual!r}"
    if 2 * unreadable.sum() > (~amounts.is_missing).sum():  # perhaps dates: point at an odd one out
        shapes = cells.texts.str.replace(r"\d+|[^\W\d]+", "0", regex=True)
        is_odd = ~amounts.is_missing & (shapes != shapes[unreadable].mode().iloc[0]).to_numpy()
        flagged = is_odd if is_odd.any() else unreadable
        return cells.first(flagged), "and the cells are neither numbers nor dates of one form"
    return cells.first(unreadable), "which is not a plain number"


def _categories(cells: Cells, is_declared: bool) -> Fitted:
    refuse_many_texts(cells, is_declared)
    fitted = Categories.fitted(cells, is_declared)
    return fitted, fitted.indices(cells)
