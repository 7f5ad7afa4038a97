"""Hand a file to the reader that its suffix names."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..extras import needs_extra
from .delimited import Delimited, lines_of
from .header import HEADER_WITHIN, header_among

MAX_BYTES = 2**30
SHEETS, COLUMNAR = (".xlsx", ".xlsm", ".xls", ".ods"), (".parquet", ".pq", ".feather")
JSON_LINES = {".jsonl", ".ndjson"}


def read_file(
    path: Path, names: Sequence[str], text: Sequence[str], decimal: str | None, encoding: str | None
) -> tuple[pd.DataFrame, str | None]:
    """Return the table, and its decimal mark if settled. `read_table` explains the arguments."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
    suffix = path.suffix.lower()
    if suffix in COLUMNAR:
        with needs_extra("tables"):
            __import__("pyarrow")
        return (pd.read_feather if suffix == ".feather" else pd.read_parquet)(path), decimal
    if suffix in (".json", ".pkl", ".npy", ".npz"):
        raise ValueError(
            f"{path} is no CSV, JSON Lines, Excel or Parquet file; read it into a DataFrame first"
        )
    if suffix in SHEETS:
        return _read_sheet(path, names), decimal
    try:
        if JSON_LINES & {suffix.lower() for suffix in path.suffixes[-2:]}:
            return _read_json_lines(path, encoding), decimal
        return Delimited(path, names, encoding).read(text, decimal)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text; save it as 'CSV UTF-8', or pass its "
            "encoding, such as encoding='cp1252' or encoding='utf-16'"
        ) from None
    except pd.errors.EmptyDataError:
        raise ValueError(f"{path} is empty") from None
    except (pd.errors.ParserError, csv.Error, EOFError) as error:
        raise ValueError(f"{path} is not a readable CSV file: {error}".strip()) from None


def _read_json_lines(path: Path, encoding: str | None) -> pd.DataFrame:
    """Read one object per line. `pd.read_json` would round numbers, and name no line at fault."""
    rows = {}
    for lines in lines_of(path, encoding):
        for number, line in zip(lines.index + 1, lines.tolist(), strict=True):
            if not line.strip():
                continue
            try:
                rows[number] = json.loads(line)
            except json.JSONDecodeError as error:
                raise ValueError(f"{path}, line {number} is not JSON: {error.msg}") from None
            if not isinstance(rows[number], dict):
                raise ValueError(f'{path}, line {number} must be an object, such as {{"age": 41}}')
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="line"))


def _read_sheet(path: Path, names: Sequence[str]) -> pd.DataFrame:
    with needs_extra("tables"):
        __import__("openpyxl")
    cells = pd.read_excel(path, header=None, dtype=object, keep_default_na=False, na_values=[""])
    rows = cells[:HEADER_WITHIN].fillna("").map(str).to_numpy().tolist()
    index = header_among(path, rows, names)
    cells.index += 1  # as the sheet counts
    return cells[index + 1 :].set_axis([name.strip() for name in rows[index]], axis=1)
