"""Read a table from a file or a DataFrame, keeping only named columns and rows of data."""

import codecs
import difflib
import os
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .. import arguments
from ..files import FilePath, expanded
from .cells import Cell, CellError, Cells, normalised, tidied
from .files import read_file

SUMMARY = re.compile(r"(?:grand |sub-?)?(?:totals?|sum)(?::.*| \(.*)?")
NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal")
Table: TypeAlias = pd.DataFrame | FilePath
Rows = list[dict[str, Any]]
Names = Sequence[str] | str


def read_table(
    data: Table | Rows,
    names: Sequence[str] = (),
    text: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    are_new: bool = False,
) -> pd.DataFrame:
    """Read a table. A file's column comes as numbers only where those are beyond doubt.

    `attrs["decimal"]` of the result is the decimal mark, or None if the text columns must show it.

    Args:
        data: a DataFrame of pandas or polars, or a path, whose suffix picks the reader.
        names: columns that must be there. They tell the header from titles above it.
        text: columns to leave as text, so that 007 does not become 7.
        encoding: of a CSV file, for pandas; UTF-8 by default.
        are_new: the rows are for a fitted encoder, so a DataFrame's all stay, even empty ones.
            They may then also be a list of dicts.
    """
    if decimal is not None:
        arguments.one_of("decimal", decimal, (".", ","))
    if encoding is not None:
        try:
            codecs.lookup(encoding)
        except (LookupError, TypeError):
            raise ValueError(arguments.refusal("encoding", "a codec's name", encoding)) from None
    if isinstance(data, str | os.PathLike):
        frame, decimal = read_file(expanded(data), names, text, decimal, encoding)
    elif is_table(data):
        frame = _as_pandas(data)
        decimal = decimal or frame.attrs.get("decimal")
    elif isinstance(data, list) and are_new:
        frame = pd.DataFrame(data, columns=None if data else names)
    elif are_new:
        raise TypeError(
            arguments.refusal("rows", "a DataFrame, a path, or one or more dicts", data)
        )
    else:
        raise TypeError(arguments.refusal("data", "the path of a file or a DataFrame", data))
    frame = frame.rename(columns=str)
    if isinstance(data, str | os.PathLike) or not are_new:
        frame = _without_padding(frame)
        if frame.empty:
            raise ValueError("data has no rows")
    # A saved index has no name, and would give the class away in a sorted table.
    frame = frame.loc[:, [not re.fullmatch(r"|Unnamed: 0(\.\d+)*", name) for name in frame]]
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"data has more than one column named {repeated!r}")
    frame = pd.DataFrame({name: _typed(frame[name]) for name in frame}, frame.index, copy=False)
    if not are_new:
        _refuse_summaries(frame, isinstance(data, str | os.PathLike))
    frame.attrs = {"decimal": decimal, "text": tuple(text)}
    return frame


def is_table(data: object) -> bool:
    """Return whether this is a DataFrame of pandas or polars, or a table of Arrow."""
    kind = type(data)
    is_convertible = hasattr(kind, "to_pandas") or hasattr(kind, "collect_schema")
    return isinstance(data, pd.DataFrame) or (is_convertible and hasattr(kind, "columns"))


def matching_keys(names: Iterable[str], keys: Iterable[Hashable]) -> list[Any]:
    """Return each column's key among these, letter case aside; refuse if one is absent."""
    exact = {str(key): key for key in keys}
    loose = {normalised(name): key for name, key in exact.items()}
    found = {name: exact.get(name, loose.get(normalised(name), ...)) for name in names}
    for name in (name for name, key in found.items() if key is ...):
        spare = [other for other, key in loose.items() if key not in found.values()]
        hint = "give None for a missing value, or fit with drop= if it is no feature"
        if close := difflib.get_close_matches(normalised(name), spare, 1):
            hint = f"is {loose[close[0]]!r} meant for it?"
        raise ValueError(f"the column {name!r} is missing; {hint}")
    return list(found.values())


def listed(argument: str, names: Names) -> list[str]:
    if isinstance(names, str):
        return [names]
    if not isinstance(names, Sequence | pd.Index | np.ndarray):
        raise TypeError(arguments.refusal(argument, "a list of column names", names))
    return list(map(str, names))


def find_columns(frame: pd.DataFrame, argument: str, wanted: Names) -> list[str]:
    """Return the columns with these names, letter case aside."""
    found = []
    for name in listed(argument, wanted):
        alike = [name] if name in frame else [c for c in frame if normalised(c) == normalised(name)]
        if len(alike) != 1:
            raise ValueError(
                f"data has no column {name!r} for {argument}; its columns are {list(frame)[:30]}"
            )
        found += alike
    return found


def _as_pandas(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if not hasattr(table, "to_pandas"):  # a lazy frame
        table = table.collect()
    try:
        return table.to_pandas()
    except ImportError:  # polars converts through pyarrow, which is optional
        return pd.DataFrame(table.to_dict(as_series=False))


def _without_padding(frame: pd.DataFrame) -> pd.DataFrame:
    """Leave out empty rows, and repeats of the header."""
    padding = np.zeros(len(frame), bool)
    columns = sorted((column for _, column in frame.items()), key=lambda c: c.dtype.kind in "OU")
    for is_header in (False, True):
        rows = np.arange(len(frame))
        for column in columns:  # each looks only at the rows that are still in doubt
            cells, wanted = column.iloc[rows], tidied(column.name) if is_header else ""
            matches = cells.isna().to_numpy() & (not wanted)
            if cells.dtype.kind in "OU":
                codes, texts = Cells.of(cells)[1:]
                matches = (texts == wanted).to_numpy()[codes]
            if not len(rows := rows[matches]):
                break
        padding[rows] = True
    return frame[~padding] if padding.any() else frame


def _typed(column: pd.Series) -> Any:
    """Convert numbers that are held as objects, since as text their marks would be in doubt."""
    if column.dtype == object and pd.api.types.infer_dtype(column) in NUMBERS:
        return pd.to_numeric(column).array
    return column.array if column.dtype != object else column


def _refuse_summaries(frame: pd.DataFrame, is_file: bool) -> None:
    """Refuse a footer of totals. In a DataFrame, "Total" is a category unless the row adds up."""
    for _, column in frame.items():
        for text in column.iloc[-4:] if column.dtype.kind in "OU" else ():
            is_summary = isinstance(text, str) and SUMMARY.fullmatch(normalised(text))
            if not is_summary:
                continue
            rows = np.array([isinstance(cell, str) and cell == text for cell in column.tolist()])
            if rows.sum() == 1 < len(rows) / 5 and (is_file or _adds_up(frame, rows)):
                raise CellError(
                    Cell.first(column, rows),
                    "so that row looks like a footer of totals",
                    "Remove it",
                )


def _adds_up(frame: pd.DataFrame, is_footer: np.ndarray) -> bool:
    """Return whether some number in the flagged row is the sum of many others in its column."""
    numbers = frame.select_dtypes("number", exclude="timedelta").astype(float)
    rest, footer = numbers[~is_footer], numbers[is_footer].iloc[0]
    return bool((np.isclose(rest.sum(), footer, 1e-4) & (footer > 2 * rest.max())).any())
