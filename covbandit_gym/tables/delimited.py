"""Find the table in a CSV file as people save it. pandas does the reading."""

import csv
import re
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import arguments
from .cells import FEW, MISSING, MISSING_MARKS, Cells, normalised
from .header import HEADER_WITHIN, header_among
from .numerals import shown_mark

SEPARATORS = ",;\t|"
SAMPLE = 1000  # rows that are read as text first, to see which columns hold plain numbers
MAX_CELLS = 8 * arguments.MAX_TABLE
NOTHING = "\x1f"  # a character that tables do not have
PLAIN = ".csv", ".tsv", ".txt"


class Delimited:
    """This reader finds a CSV file's separator and header, and then reads the rows under them."""

    def __init__(self, path: Path, names: Sequence[str], encoding: str | None) -> None:
        self.path, self.encoding = path, encoding
        with closing(lines_of(path, encoding, HEADER_WITHIN)) as lines:
            head = [line + "\n" for line in next(lines, ())]
        splits = {mark: list(_split(head, mark)) for mark in SEPARATORS}
        # A separator that splits more lines evenly is likelier than a decimal comma.
        order = sorted(splits, key=lambda mark: -_evenness(splits[mark]))
        order = order if names else order[:1]
        rows = [(mark, i, row) for mark in order for i, row in enumerate(splits[mark])]
        self.separator, index, header = rows[header_among(path, [row for *_, row in rows], names)]
        width = max(map(len, splits[self.separator][index:]))  # trailing separators add empty cells
        self.header = [name.strip() for name in header] + [""] * (width - len(header))
        if width < 2 and names and normalised(self.header[0]) not in map(normalised, names):
            raise ValueError(f"{path} needs columns separated by commas, semicolons, tabs or bars")
        self.skipped = index + 1  # rows up to and with the header
        self.skips_blanks = not all(splits[self.separator][:index])

    def read(self, text: Sequence[str], decimal: str | None) -> tuple[pd.DataFrame, str | None]:
        try:
            frame = self._cells({}, nrows=SAMPLE)
            if len(frame) == SAMPLE:
                frame, decimal = self._read_long(frame, set(map(normalised, text)), decimal)
        except pd.errors.ParserError:  # perhaps a late row has more cells, all empty
            chunks = lines_of(self.path, self.encoding)
            most = max(lines.str.count(re.escape(self.separator)).max() for lines in chunks)
            if 0 < (extra := most + 1 - len(self.header)) <= arguments.MAX_DIM:
                self.header += [""] * extra
                return self.read(text, decimal)
            if sum(lines.str.count('"').sum() for lines in lines_of(self.path, self.encoding)) % 2:
                raise ValueError(f"{self.path}: an unclosed quote has swallowed rows") from None
            raise
        breaks = self._line_breaks(frame)
        lines = self.skipped + 1 + np.arange(len(frame)) + np.cumsum(breaks) - breaks
        frame.index = pd.Index(lines, name="line")
        named = max(index for index, name in enumerate(self.header) if name) + 1
        is_odd = frame[named - 1].isna() | frame.iloc[:, named:].notna().any(axis=1)
        self._refuse_uneven_rows(named, np.repeat(is_odd.to_numpy(), 1 + breaks))
        return frame.iloc[:, :named].set_axis(self.header[:named], axis=1), decimal

    def _read_long(
        self, sample: pd.DataFrame, text: set[str], decimal: str | None
    ) -> tuple[pd.DataFrame, str | None]:
        """Read a long file, leaving columns of plain numbers to pandas' far quicker parser."""
        cells = {i: Cells.of(sample[i]) for i in sample if normalised(self.header[i]) not in text}
        decimal = decimal or shown_mark(cells.values())
        plain = rf"[-+]?\d*(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?" if decimal else r"[-+]?\d+"
        na_values = {}
        for index, each in cells.items():
            words = MISSING if len(each.texts) > 2 * FEW else MISSING_MARKS
            present = each.texts[~each.are_among(words)]
            if len(present) and present.str.fullmatch(plain).all():
                spellings = (str.lower, str.upper, str.capitalize)
                na_values[index] = ["NaN", *(spell(word) for word in words for spell in spellings)]
        frame = self._cells(na_values, decimal=decimal or NOTHING)  # a mark in doubt must stay text
        if flawed := [index for index in na_values if frame[index].dtype.kind not in "iuf"]:
            frame[flawed] = self._cells({}, usecols=flawed)
        return frame, decimal

    def _cells(self, na_values: dict[int, list[str]], **options: Any) -> pd.DataFrame:
        """Read the columns in `na_values` as numbers if they can be, and the rest as text."""
        indices = range(len(self.header))
        # `skiprows` miscounts blank lines that end in CR, but only it lets rows outgrow the header.
        options |= {"header": self.skipped - 1} if self.skips_blanks else {"skiprows": self.skipped}
        if self.path.suffix.lower() not in PLAIN:  # its size says nothing of what it unpacks to
            options.setdefault("nrows", MAX_CELLS // len(indices) + 1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such a column is read again
            frame = pd.read_csv(
                self.path,
                sep=self.separator,
                encoding=self.encoding,
                names=list(indices),
                dtype={index: str for index in indices if index not in na_values},
                na_values={index: na_values.get(index, [""]) for index in indices},
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                **options,
            )
        if len(frame) * len(indices) > MAX_CELLS:
            raise ValueError(f"{self.path} has more than the limit of {MAX_CELLS:,} cells")
        return frame

    def _line_breaks(self, frame: pd.DataFrame) -> np.ndarray:
        """Count the line breaks within each row's quoted cells."""
        breaks = np.zeros(len(frame), np.int64)
        for index, column in frame.items():
            if column.dtype.kind != "O":
                continue
            for row in np.flatnonzero(column.str.contains("\n", regex=False, na=False)):
                lines = column.iloc[row].split("\n")
                breaks[row] += len(lines) - 1
                if self._are_rows(lines, index):
                    raise ValueError(
                        f"{self.path}, line {self.skipped + 1 + row}: an unclosed quote has "
                        "swallowed rows"
                    )
        return breaks

    def _are_rows(self, lines: list[str], index: int) -> bool:
        """Say whether the lines of a quoted cell are really rows between two stray quotes.

        Those enclose the rest of one row, whole rows, and a row's start.
        Prose has a space after its commas.
        """
        counts = [line.count(self.separator) - line.count(self.separator + " ") for line in lines]
        whole = counts[0] + index
        is_even = counts[1:] == [whole] * (len(lines) - 2) + [index]
        return is_even and sum(counts) > 1 and whole >= len(list(filter(None, self.header))) - 1

    def _refuse_uneven_rows(self, width: int, is_suspect: np.ndarray) -> None:
        """Refuse uneven rows, which pandas pads, hiding a footer or a file that was cut short."""
        if not len(indices := self.skipped + np.flatnonzero(is_suspect)):
            return
        lines = pd.concat(c[c.index.isin(indices)] for c in lines_of(self.path, self.encoding))
        rows: Any = _split((lines + "\n").tolist(), self.separator)
        first = 0
        for row in rows:
            if (len(row) < width and "".join(row).strip()) or "".join(row[width:]).strip():
                cause = "; perhaps a quote is not closed" * (rows.line_num > first + 1)
                raise ValueError(
                    f"{self.path}, line {lines.index[first] + 1}: found {len(row)} cells, but the "
                    f"header has {width}{cause}. The line begins {row[0][:40]!r}"
                )
            first = rows.line_num


def lines_of(
    path: Path, encoding: str | None, at_once: int = 2**17
) -> Generator[pd.Series, None, None]:
    """Yield the lines through pandas, so they are decompressed and decoded as the cells are."""
    whole: Any = {"sep": NOTHING, "quoting": csv.QUOTE_NONE, "names": [0], "dtype": object}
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
