"""Hand a file to the reader that its suffix names."""

import csv
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..extras import needs_extra
from .delimited import Delimited
from .header import HEADER_WITHIN, header_among

MAX_BYTES = 2**30
SHEETS, COLUMNAR = (".xlsx", ".xlsm", ".xls", ".ods"), (".parquet", ".pq", ".feather")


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
    if suffix in (".json", ".jsonl", ".pkl", ".npy", ".npz"):
        raise ValueError(f"{path} is no CSV, Excel or Parquet file; read it into a DataFrame first")
    if suffix in SHEETS:
        return _read_sheet(path, names), decimal
    try:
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


def _read_sheet(path: Path, names: Sequence[str]) -> pd.DataFrame:
    with needs_extra("tables"):
        __import__("openpyxl")
    cells = pd.read_excel(path, header=None, dtype=object, keep_default_na=False, na_values=[""])
    rows = cells[:HEADER_WITHIN].fillna("").map(str).to_numpy().tolist()
    index = header_among(path, rows, names)
    cells.index += 1  # as the sheet counts
    return cells[index + 1 :].set_axis([name.strip() for name in rows[index]], axis=1)
