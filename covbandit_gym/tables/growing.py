"""Infer the columns of data that are still growing, where a table's rules may have no answer yet.

A column that those rules refuse is read in the best way so far, or left out, and stays open.
"""

import heapq
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .cells import FEW, MISSING, Cells, blocks, distinct_cells, text_of
from .columns import INFINITE, REAL, Categories, Numbers
from .identifiers import is_identifier, refuse_identifier
from .inference import MAX_CATEGORIES, Column, are_levels, refuse_flawed_numbers, refuse_many_texts
from .lists import Tags, Vectors, commonest_first, holds_lists, tag_counts, vector_length
from .numerals import amount_in, usual_mark
from .ranges import LARGEST, count_distinct, range_of
from .spellings import key_of, meaning, short_truths
from .times import forms_of, seconds_in, typed_seconds

RARE = 1 / 2000  # of the rows: a rarer value gets no coordinate, unless it has `ENOUGH` rows
ENOUGH = 10
STRAYS = 0.1  # unreadable cells at most, for each number in a column that is read as numbers
REPEATS = 4  # rows per value, below which hundreds of different texts are identifiers
SAMPLE = 100  # distinct texts on which units and forms of dates are tried
DIGIT = re.compile(r"\d")
EMPTY, IDENTIFIER = "empty so far", "looks like an identifier or free text"
ALL_RARE = "every value is rare"


class Rules(NamedTuple):
    """These rules hold what is known about one column, and about its table.

    Attributes:
        decimal: the decimal mark that the table was read with.
        shown_mark: that mark, or else the one that the table's texts show.
    """

    is_categorical: bool
    is_numeric: bool
    decimal: str | None
    shown_mark: str | None
    is_strict: bool


def inferred_column(column: pd.Series, previous: Column | None, rules: Rules) -> Column | str:
    """Return the column's kind, fitted to its rows so far, or the reason why it has none."""
    settled = previous if previous and not previous.is_open else None
    if isinstance(settled, Numbers) and not rules.is_categorical:
        return _numbers(settled, settled.read(column, check=False))
    if isinstance(settled, Tags | Vectors) or holds_lists(column):
        return _lists(column, settled, rules)
    is_exact = previous.is_exact if isinstance(previous, Categories) else True
    is_typed = isinstance(column.dtype, pd.CategoricalDtype) and not rules.is_numeric
    if rules.is_categorical or is_typed or settled:
        return _categories(Cells.of(column), is_exact, is_open=False)
    if column.isna().all():
        return EMPTY
    if (typed := typed_seconds(column)) or column.dtype.kind in "biuf":
        kind = Numbers(column.name, 0, 0, 0, False, "", rules.shown_mark or ".", typed and typed[1])
        return _open_numbers(kind, kind.read(column), False, rules)
    cells = Cells.of(column)
    if cells.are_among(MISSING).all():
        return EMPTY
    spellings = list(_spellings(column, rules))
    if rules.is_strict and (spellings or rules.is_numeric):
        finite = Cells.of(column.mask(cells.are_among(INFINITE)[cells.codes]))
        refuse_flawed_numbers(finite, rules.shown_mark, rules.is_numeric)
    found = _written_numbers(cells, spellings, rules) or _categories(cells, is_exact, is_open=True)
    if rules.is_strict and found == IDENTIFIER:
        refuse_many_texts(cells, is_declared=False)
    return found


def within(columns: list[Column], frame: pd.DataFrame, max_dim: int) -> list[Column]:
    """Narrow the widest columns to one width, so that all of them fit in `max_dim` coordinates."""
    widths = np.array([len(column.names) for column in columns], int)
    fitting = (w for w in range(max_dim, 1, -1) if np.minimum(widths, w).sum() <= max_dim)
    limit, narrowed = next(fitting, 1), list(columns)
    for index in np.flatnonzero(widths > limit):
        if isinstance(column := columns[index], Vectors):
            folded = Vectors.fitted(frame[column.name], column.length, max(limit - 1, 1), True)
            narrowed[index] = replace(folded, is_open=column.is_open)
        else:
            narrowed[index] = column.narrowed(limit)
    return [_in_order(column) for column in narrowed]


def _in_order(column: Column) -> Column:
    """Sort categories and tags, which came commonest first, unless that order is needed."""
    if isinstance(column, Categories) and (column.width or 1) == 1:
        return replace(column, categories=sorted(column.categories, key=key_of))
    return replace(column, tags=sorted(column.tags)) if isinstance(column, Tags) else column


def _is_rare(count: int, rows: int) -> bool:
    return count <= RARE * rows and count < ENOUGH


def _numbers(kind: Numbers, values: np.ndarray) -> Numbers:
    low, high, median = range_of(values, True)
    is_flagged = not _is_rare(int(np.isnan(values).sum()), len(values))
    return replace(kind, low=low, high=high, median=median, flags_gaps=is_flagged)


def _open_numbers(
    kind: Numbers, values: np.ndarray, is_in_doubt: bool, rules: Rules
) -> Column | str:
    """Fit numbers, which are settled once they have too many values to be categories."""
    if not (kind.time_form or rules.is_numeric):
        if rules.is_strict:
            refuse_identifier(kind.name, values, None)
        if is_identifier(kind.name, values):
            return IDENTIFIER
    are_few = count_distinct(values) <= FEW and not rules.is_numeric
    return replace(_numbers(kind, values), is_open=is_in_doubt or are_few)


def _written_numbers(cells: Cells, spellings: list[Numbers], rules: Rules) -> Column | str | None:
    """Return the best reading of a column with text as numbers or times, if it has a good one."""
    readings = [(kind, *kind.read_with_strays(cells.column)) for kind in spellings]
    if not readings:
        return None
    kind, values, is_stray = min(readings, key=lambda reading: reading[2].sum())
    strays, rows = np.bincount(cells.codes[is_stray], minlength=1), len(values)
    distinct, is_clean = count_distinct(values), _is_rare(strays.sum(), rows)
    if kind.time_form or distinct > FEW:  # the commonest stray text may stand for a missing value
        is_good = strays.sum() - strays.max() < STRAYS * (~np.isnan(values)).sum()
    else:
        is_good = is_clean and not are_levels(cells, distinct, kind.unit)
    if not (is_good or rules.is_numeric):
        return None
    is_ambiguous = any(
        other.sum() == strays.sum() and not np.array_equal(values, found, equal_nan=True)
        for _, found, other in readings
    )
    return _open_numbers(kind, values, is_ambiguous or not is_clean, rules)


def _spellings(column: pd.Series, rules: Rules) -> Iterator[Numbers]:
    """Yield the unit and the forms of time in which many of the column's cells are written."""
    cells = distinct_cells(column)[1]
    texts = (text_of(cell) for cell in cells if not isinstance(cell, REAL))
    # The sample does not depend on the rows' order, although each block may repeat a text.
    first = heapq.nsmallest(
        SAMPLE * len(blocks(len(column))), filter(DIGIT.search, texts), _checksum
    )
    sample = list(dict.fromkeys(first))[:SAMPLE]
    blank = Numbers(column.name, -LARGEST, LARGEST, 0, False)
    units = Counter(amount[1] for text in sample if (amount := amount_in(text, ".")))
    if units or any(isinstance(cell, REAL) for cell in cells):
        mark = rules.decimal or usual_mark(sample) or rules.shown_mark or "."
        yield replace(blank, unit=[*commonest_first(units), ""][0], decimal=mark)
    if units.total() < len(dated := pd.Series(sample, dtype=object)):
        for form in forms_of(dated):
            if 2 * np.isnan(seconds_in(dated, form)).sum() <= len(dated):
                yield replace(blank, time_form=form)


def _checksum(text: str) -> tuple[int, str]:
    return zlib.crc32(text.encode(errors="replace")), text


def _categories(cells: Cells, is_exact: bool, is_open: bool) -> Categories | str:
    texts, sizes = cells.texts.tolist(), np.bincount(cells.codes)
    if is_open and _seldom_repeat(sizes[~cells.are_among(MISSING)]):
        return IDENTIFIER
    keys = [key_of(text) if is_exact else str(meaning(text)) for text in texts]
    truths, counts, spellings = short_truths(keys), Counter[str](), dict[str, str]()
    for key, text, rows in zip(keys, texts, sizes.tolist(), strict=True):
        key = truths.get(key, key)
        counts[key] += rows
        spellings[key] = min(text, spellings.get(key, text))
    if not counts.keys() - {""}:
        return EMPTY
    if not (common := _common(counts, len(cells.codes))):
        return ALL_RARE
    width = 1 if len(common) == 2 else None
    return Categories(cells.column.name, [spellings[k] for k in common], is_exact, width, is_open)


def _common(counts: Counter[str], rows: int) -> list[str]:
    return commonest_first(Counter({k: n for k, n in counts.items() if not _is_rare(n, rows)}))


def _seldom_repeat(counts: np.ndarray) -> bool:
    """Return whether there are many values, and most rows have one that is seldom seen."""
    least = REPEATS if len(counts) > MAX_CATEGORIES else 2
    return bool(len(counts) > FEW and 2 * counts[counts < least].sum() > counts.sum())


def _lists(column: pd.Series, settled: Column | None, rules: Rules) -> Column | str:
    if isinstance(settled, Vectors):
        return Vectors.fitted(column, settled.length, settled.length, True)
    if not (settled or rules.is_categorical) and (length := vector_length(column)):
        kind = Vectors.fitted(column, length, length, True)
        is_read = ~np.isnan(kind.read(column, check=rules.is_strict)).all(axis=1)
        return replace(kind, is_open=bool(is_read.sum() <= FEW))
    if not (counts := tag_counts(column)):
        return EMPTY
    tags = _common(counts, len(column))
    return Tags(column.name, tags, is_open=not settled and len(column) <= FEW) if tags else ALL_RARE
