"""Find the table in a file as people save it. pandas does the reading."""

import csv
import re
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import arguments
from ..extras import needs_extra
from .cells import FEW, GAP_MARKS, GAP_WORDS, Cells, normalised
from .numerals import Amounts, settled_marks

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # rows
SAMPLE = 1000  # rows that are read as text first, to see which columns hold plain numbers
MAX_BYTES, MAX_CELLS = 2**30, 8 * arguments.MAX_TABLE
PLAIN = ".csv", ".tsv", ".txt"
SHEETS, COLUMNAR = (".xlsx", ".xlsm", ".xls", ".ods"), (".parquet", ".pq", ".feather")


def read_file(
    path: Path, names: Sequence[str], text: Sequence[str], decimal: str | None, encoding: str | None
) -> tuple[pd.DataFrame, str | None]:
    """The table, and the decimal mark if that is settled. `read_table` explains the arguments."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
    suffix = path.suffix.lower()
    if suffix in COLUMNAR:
        with needs_extra("tables"):
            __import__("pyarrow")
        return (pd.read_feather if suffix == ".feather" else pd.read_parquet)(path), decimal
    if suffix in SHEETS:
        return _read_sheet(path, names), decimal
    try:
        return _Csv.found(path, names, encoding).read(text, decimal)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text; save it as 'CSV UTF-8', or pass its "
            "encoding, such as encoding='cp1252' or encoding='utf-16'"
        ) from None
    except pd.errors.EmptyDataError:
        raise ValueError(f"{path} is empty") from None
    except (pd.errors.ParserError, csv.Error, EOFError) as error:
        cause = "an unclosed quote has swallowed rows; " * ("EOF inside string" in str(error))
        raise ValueError(f"{path} is not a readable CSV file: {cause}{error}".strip()) from None


def _read_sheet(path: Path, names: Sequence[str]) -> pd.DataFrame:
    with needs_extra("tables"):
        __import__("openpyxl")
    cells = pd.read_excel(path, header=None, dtype=object, keep_default_na=False, na_values=[""])
    rows = cells[:HEADER_WITHIN].fillna("").map(str).to_numpy().tolist()
    place = _header_among(path, rows, names)
    cells.index += 1  # as the sheet counts
    return cells[place + 1 :].set_axis([name.strip() for name in rows[place]], axis=1)


def _header_among(path: Path, rows: list[list[str]], names: Sequence[str]) -> int:
    """The place of the row with most of the names; of those, the first of the fullest."""
    wanted = set(map(normalised, names))
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        raise ValueError(f"{path} is empty")

    def rank(place: int) -> tuple[int, int]:
        row = filled[place]
        return len(wanted & set(map(normalised, row))) * (len(row) > 1), len(row)

    if not names:  # a header may leave an index unnamed, so one cell short is still full
        width = max(map(len, filled))
        return next(i for i, row in enumerate(filled) if len(row) >= max(width - 1, min(width, 2)))
    return max(range(len(rows)), key=rank)


class _Csv(NamedTuple):
    path: Path
    encoding: str | None
    separator: str
    header: list[str]
    skipped: int  # rows up to and with the header

    @classmethod
    def found(cls, path: Path, names: Sequence[str], encoding: str | None) -> "_Csv":
        with closing(_lines(path, encoding, HEADER_WITHIN)) as lines:
            head = [line + "\n" for line in next(lines, ())]
        splits = {mark: list(_split(head, mark)) for mark in SEPARATORS}
        # A separator that splits more lines evenly is likelier than a decimal comma.
        order = sorted(splits, key=lambda mark: -_evenness(splits[mark]))
        order = order if names else order[:1]
        rows = [(mark, i, row) for mark in order for i, row in enumerate(splits[mark])]
        mark, place, header = rows[_header_among(path, [row for *_, row in rows], names)]
        width = max(map(len, splits[mark][place:]))  # trailing separators make empty cells
        header = [name.strip() for name in header] + [""] * (width - len(header))
        if width < 2 and names and normalised(header[0]) not in map(normalised, names):
            raise ValueError(f"{path} needs columns separated by commas, semicolons, tabs or bars")
        return cls(path, encoding, mark, header, place + 1)

    def read(self, text: Sequence[str], decimal: str | None) -> tuple[pd.DataFrame, str | None]:
        frame = self._cells({}, nrows=SAMPLE)
        if len(frame) == SAMPLE:
            frame, decimal = self._read_long(frame, set(map(normalised, text)), decimal)
        breaks = self._line_breaks(frame)
        lines = self.skipped + 1 + np.arange(len(frame)) + np.cumsum(breaks) - breaks
        frame.index = pd.Index(lines, name="line")
        named = max(place for place, name in enumerate(self.header) if name) + 1
        is_odd = frame[named - 1].isna() | frame.iloc[:, named:].notna().any(axis=1)
        self._refuse_uneven_rows(named, lines[is_odd & (breaks == 0)])
        return frame.iloc[:, :named].set_axis(self.header[:named], axis=1), decimal

    def _read_long(
        self, sample: pd.DataFrame, text: set[str], decimal: str | None
    ) -> tuple[pd.DataFrame, str | None]:
        """Columns of plain numbers are left to pandas' parser, which is far quicker."""
        cells = {i: Cells.of(sample[i]) for i in sample if normalised(self.header[i]) not in text}
        marks = settled_marks(Amounts.of(each).readings() for each in cells.values())
        decimal = decimal or (marks.pop() if len(marks) == 1 else None)
        plain = rf"[-+]?\d*(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?" if decimal else r"[-+]?\d+"
        gaps = {}
        for place, each in cells.items():
            words = GAP_MARKS | GAP_WORDS if len(each.texts) > 2 * FEW else GAP_MARKS
            present = each.texts[~each.are_among(words)]
            if len(present) and present.str.fullmatch(plain).all():
                spellings = (str.lower, str.upper, str.capitalize)
                gaps[place] = ["NaN", *(spell(word) for word in words for spell in spellings)]
        frame = self._cells(gaps, decimal=decimal or ".")
        if flawed := [place for place in gaps if frame[place].dtype.kind not in "iuf"]:
            frame[flawed] = self._cells({}, usecols=flawed)
        return frame, decimal

    def _cells(self, gaps: dict[int, list[str]], **options: Any) -> pd.DataFrame:
        """The columns in `gaps` as numbers if they can be, and the rest as text."""
        places = range(len(self.header))
        if self.path.suffix.lower() not in PLAIN:  # its size says nothing of what it unpacks to
            options.setdefault("nrows", MAX_CELLS // len(places) + 1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such a column is read again
            frame = pd.read_csv(
                self.path,
                sep=self.separator,
                encoding=self.encoding,
                skiprows=self.skipped,
                names=list(places),
                dtype={place: str for place in places if place not in gaps},
                na_values={place: gaps.get(place, [""]) for place in places},
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                **options,
            )
        if len(frame) * len(places) > MAX_CELLS:
            raise ValueError(f"{self.path} has more than the limit of {MAX_CELLS:,} cells")
        return frame

    def _line_breaks(self, frame: pd.DataFrame) -> np.ndarray:
        """Within each row's quoted cells."""
        breaks = np.zeros(len(frame), np.int64)
        for _, column in frame.items():
            for text in column.unique() if column.dtype.kind == "O" else ():
                if count := isinstance(text, str) and text.count("\n"):
                    rows = (column == text).to_numpy()
                    self._refuse_swallowed_rows(text, count, self.skipped + 1 + int(rows.argmax()))
                    breaks += count * rows
        return breaks

    def _refuse_swallowed_rows(self, text: str, lines: int, first: int) -> None:
        """Two stray quotes in one column enclose exactly the separators of the rows between."""
        separators = text.count(self.separator)
        if 2 < separators == lines * (len(self.header) - 1) and re.search(r"\n.*\d", text):
            raise ValueError(f"{self.path}, line {first}: an unclosed quote has swallowed rows")

    def _refuse_uneven_rows(self, width: int, suspects: np.ndarray) -> None:
        """pandas fills a short row with gaps, which would hide a footer or a file cut short."""
        for lines in _lines(self.path, self.encoding, 2**17) if len(suspects) else ():
            lines = lines[lines.index.isin(suspects - 1)]
            for line, text in zip(lines.index + 1, lines, strict=True):
                row = next(_split([text], self.separator), [])
                if (len(row) < width and "".join(row).strip()) or "".join(row[width:]).strip():
                    raise ValueError(
                        f"{self.path}, line {line}: found {len(row)} cells, but the header has "
                        f"{width}. The line begins {row[0][:40]!r}"
                    )


def _lines(path: Path, encoding: str | None, at_once: int) -> Generator[pd.Series, None, None]:
    """Through pandas, so that they are decompressed and decoded just as the cells are."""
    whole: Any = {"sep": "\x1f", "quoting": csv.QUOTE_NONE, "names": [0], "dtype": object}
    with pd.read_csv(
        path, encoding=encoding, na_filter=False, skip_blank_lines=False, chunksize=at_once, **whole
    ) as chunks:
        for chunk in chunks:
            yield chunk[0]


def _split(lines: list[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _evenness(rows: list[list[str]]) -> int:
    counts = np.bincount([len(row) for row in rows if len(row) > 1], minlength=1)
    return int(counts.max())
