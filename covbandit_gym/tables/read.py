"""Find the table in a CSV file as people save it."""

import csv
import io
import unicodedata
from itertools import islice
from pathlib import Path

import pandas as pd

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # lines
MAX_BYTES = 2**30


def normalised(name: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def read_csv(path: Path, label: str) -> pd.DataFrame:
    """The cells as text, indexed by line number. The header is the line that names `label`."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        text = path.read_text(encoding="utf-8-sig")
        separator, header_line = _find_header(text, label, path)
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        lines = {}
        for row in reader:
            lines[reader.line_num] = [cell.strip() for cell in row]
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except csv.Error as error:
        raise ValueError(f"{path} is not a readable CSV file: {error}") from None

    header = lines[header_line]
    while not header[-1]:
        header.pop()
    rows = {}
    for line, row in lines.items():
        if line <= header_line or not any(row) or row[: len(header)] == header:
            continue
        if any("\n" in cell and separator in cell.partition("\n")[2] for cell in row):
            raise ValueError(f"{path}, up to line {line}: an unclosed quote has swallowed rows")
        if len(row) < len(header) or any(row[len(header) :]):
            raise ValueError(
                f"{path}, line {line}: found {len(row)} cells, but the header on line "
                f"{header_line} has {len(header)}. The line begins {row[0][:40]!r}"
            )
        rows[line] = row[: len(header)]
    index = pd.Index(list(rows), name="line")
    return pd.DataFrame(list(rows.values()), index, header, dtype=object)


def _find_header(text: str, label: str, path: Path) -> tuple[str, int]:
    """The separator and line of the fullest early row that names the label."""
    head = "".join(islice(io.StringIO(text), HEADER_WITHIN))
    rows = []
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
        for row in reader:
            names = [cell.strip() for cell in row if cell.strip()]
            has_label = normalised(label) in map(normalised, names) and len(names) > 1
            rows.append((has_label, len(names), -reader.line_num, separator, names))
    if not rows:
        raise ValueError(f"{path} is empty")
    has_label, width, negative_line, separator, names = max(rows)
    if has_label:
        return separator, -negative_line
    if width < 2:
        raise ValueError(f"{path} needs columns separated by commas, semicolons, tabs or bars")
    raise ValueError(f"{path} has no column {label!r} for label; its columns are {names[:30]}")
