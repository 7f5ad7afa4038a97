"""A column's cells as text, and how to point at one."""

import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# What stands for a gap. The words can be categories too, so they count only among many numbers.
GAP_MARKS = frozenset(
    {"", "na", "n/a", "nan", "nat", "<na>", "null", "?", "-", "--", "—", "–", "."}
    | {"#n/a", "#div/0!", "#value!"}
)
GAP_WORDS = frozenset({"none", "unknown", "missing", "not available", "n.a."})
GAPS = GAP_MARKS | GAP_WORDS
FEW = 20  # distinct values, which may be categories whatever they look like


class Cells(NamedTuple):
    column: pd.Series
    codes: np.ndarray  # each row's place in `texts`
    texts: pd.Series  # distinct, and in one spelling; an empty cell is ""

    @classmethod
    def of(cls, column: pd.Series) -> "Cells":
        try:
            codes, distinct = pd.factorize(column)
        except TypeError:  # a cell holds a list or the like
            codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
        spelt = [
            *map(tidied, distinct.tolist() if distinct.dtype.kind == "O" else distinct),
            *[""] * bool((codes < 0).any()),
        ]
        merged, texts = pd.factorize(np.array(spelt, object))
        return cls(column, merged[codes], pd.Series(texts, dtype=object))

    def are_among(self, marks: frozenset[str]) -> np.ndarray:
        return np.array([text.casefold() in marks for text in self.texts.tolist()], bool)

    def naming(self, flagged: Any) -> str:
        """Name the first cell whose text is flagged."""
        return cell(self.column, np.asarray(flagged, bool)[self.codes])


def tidied(value: object) -> str:
    """Unicode's compatibility form, with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).split())


def normalised(name: object) -> str:
    return tidied(name).casefold()


def cell(column: pd.Series, flagged: np.ndarray) -> str:
    """Name the first flagged cell."""
    row = int(np.argmax(flagged))
    place, value = "line" if column.index.name == "line" else "row", column.iloc[row]
    is_empty = pd.isna(value) is True or not str(value).strip()
    content = "is empty" if is_empty else f"holds {str(value)[:60]!r}"
    return f"column {column.name!r}, {place} {column.index[row]} {content}"
