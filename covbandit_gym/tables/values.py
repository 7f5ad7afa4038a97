"""Cells come in many types, and each has a plain value of a standard one."""

import ast
import re
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

LISTS = list, tuple, set, frozenset, np.ndarray
PLAIN = frozenset({str, float, int, bool, type(None), date, timedelta})
# A list as Python, NumPy or JSON writes it into a CSV file.
NUMERAL = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)|None|null"
ITEM = rf"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|{NUMERAL}"""
ITEMS = rf"\s*(?:(?:{ITEM})(?:\s*,\s*|\s+|(?=[\])}}])))*"
WRITTEN = re.compile(rf"\[{ITEMS}\]|\{{{ITEMS}\}}|\((?=\)|.*(?:, |,\))){ITEMS}\)")


def plain(cell: Any) -> Any:
    """Return a cell as an immutable value of a standard type. An unknown type gives its text."""
    if type(cell) in PLAIN:
        return cell
    if isinstance(cell, np.floating | float):
        return float(cell)
    if isinstance(cell, LISTS):
        return _plain_list(cell)
    if pd.isna(cell) is True:
        return None
    if isinstance(cell, np.datetime64 | pd.Period):
        cell = cell.start_time if isinstance(cell, pd.Period) else pd.Timestamp(cell)
    if isinstance(cell, datetime):
        cell = cell.to_pydatetime(warn=False) if isinstance(cell, pd.Timestamp) else cell
        return cell.astimezone(timezone.utc) if cell.tzinfo else cell
    if isinstance(cell, np.timedelta64 | timedelta):
        return pd.Timedelta(cell).to_pytimedelta()
    if isinstance(cell, Decimal):
        return float(cell)
    if isinstance(cell, np.generic):
        return plain(cell.item())
    if isinstance(cell, str):  # the `str` of an enum's member would be its name
        return str.__str__(cell)
    return int(cell) if isinstance(cell, int) else str(cell)


def items_of(cell: Any) -> Any:
    """Return the items of a cell that holds a list or the text of one, and otherwise None."""
    if isinstance(cell, np.ndarray) and cell.dtype != object:
        return cell.ravel()
    if isinstance(cell, LISTS):
        if not isinstance(next(iter(cell), None), LISTS):
            return cell
        return [i for part in cell for i in (items_of(part) if isinstance(part, LISTS) else [part])]
    if not isinstance(cell, str) or not WRITTEN.fullmatch(cell):
        return None
    return [_item(text) for text in re.findall(ITEM, cell)]


def _item(text: str) -> str | int | float | None:
    if text in ("None", "null"):
        return None
    if text[0] not in "'\"":
        return int(text) if text.lstrip("-+").isdigit() else float(text)
    try:
        return ast.literal_eval(text) if "\\" in text else text[1:-1]
    except SyntaxError:
        return text[1:-1]


def _plain_list(cell: Any) -> np.ndarray | tuple[Any, ...]:
    """Return floats as a read-only array, which the garbage collector ignores; else a tuple."""
    items = items_of(cell)
    if not (isinstance(items, np.ndarray) and items.dtype.kind == "f"):
        items = [
            i if isinstance(i, str | int | float | None) else str(i) for i in map(plain, items)
        ]
        if isinstance(cell, set | frozenset):
            return tuple(sorted(map(str, items)))
        if float not in (kinds := set(map(type, items))) or str in kinds:
            return tuple(items)
    vector = np.array(items, float)
    vector.flags.writeable = False
    return vector
