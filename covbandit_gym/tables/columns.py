"""Read one column as numbers or as categories, or say which cell is in the way."""

import unicodedata

import numpy as np
import pandas as pd

MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "?", "-")
# For each decimal mark: the grouping marks, and what a number looks like.
GROUPING = {".": "[,' ]", ",": "[.' ]"}
NUMBER = {
    mark: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][-+]?\d+)?"
    for mark, group in GROUPING.items()
}
DECORATED_NUMBER = r"[-+(]?[$€£¥]?\s?[-+]?[\d.,][\d.,:/T\s-]*[%$€£¥)Z]?"


def cell(column: pd.Series, where: np.ndarray) -> str:
    """Name the first flagged cell."""
    row = int(np.argmax(where))
    place = "line" if column.index.name == "line" else "row"
    return f"column {column.name!r}, {place} {column.index[row]} holds {str(column.iloc[row])!r}"


def refuse_empty_cells(column: pd.Series) -> None:
    empty = column.isna()
    if not pd.api.types.is_numeric_dtype(column):
        empty |= _text(column) == ""
    if empty.any():
        raise ValueError(
            f"{cell(column, empty.to_numpy())}: an empty cell ({empty.sum()} in this column). "
            "Fill it in, remove the row, or leave the column out with drop="
        )


def refuse_missing_labels(column: pd.Series) -> None:
    missing = _text(column).isin(["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?"])
    if missing.any():
        raise ValueError(
            f"{cell(column, missing.to_numpy())}, which marks a missing label; "
            "remove the row, or rename the class if it is one"
        )


def readings(column: pd.Series) -> dict[str, np.ndarray]:
    """The column's values under each decimal mark that makes every cell a number."""
    if pd.api.types.is_datetime64_any_dtype(column):
        column = (column - column.min()).dt.total_seconds()
    if pd.api.types.is_numeric_dtype(column):
        return dict.fromkeys(NUMBER, column.to_numpy(np.float64))
    codes, distinct = pd.factorize(_text(column))
    text = pd.Series(distinct).str.replace("\u2212", "-")
    found = {}
    for mark, pattern in NUMBER.items():
        if text.str.fullmatch(pattern).all():
            plain = text.str.replace(GROUPING[mark], "", regex=True).str.replace(mark, ".")
            found[mark] = plain.to_numpy(np.float64)[codes]
    return found


def as_numbers(column: pd.Series, found: dict[str, np.ndarray], marks: set[str]) -> np.ndarray:
    """Pick among the readings; `marks` are those that the whole table allows."""
    values, *others = [found[mark] for mark in sorted(marks & set(found) or found)]
    if others and (values != others[0]).any():
        raise ValueError(
            f"{cell(column, values != others[0])}, where the mark could be a decimal or a "
            "thousands separator; pass decimal='.' or decimal=','"
        )
    if not (abs(values) < 1e300).all():
        raise ValueError(f"{cell(column, ~(abs(values) < 1e300))}, which is not a finite number")
    return values


def refuse_broken_numbers(column: pd.Series) -> None:
    """A column of numbers with a flaw must not pass silently as categories."""
    text = _text(column)
    present = ~text.str.casefold().isin(MISSING).to_numpy()
    numeric = text.str.fullmatch(DECORATED_NUMBER).to_numpy(bool)
    if 2 * numeric.sum() > present.sum():
        unreadable = min(
            (~text.str.fullmatch(pattern).to_numpy(bool) for pattern in NUMBER.values()), key=sum
        )
        raise ValueError(
            f"{cell(column, unreadable)}, which is not a plain number. Correct it, or name "
            "the column in categorical= or drop="
        )


def as_categories(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's category number, and the categories in numerical or alphabetical order."""
    text = _text(column)
    _, first, codes = np.unique(
        text.str.casefold().str.rstrip(".").to_numpy(str), return_index=True, return_inverse=True
    )
    names = text.to_numpy()[first]
    respelt = names[codes] != text.to_numpy()
    if respelt.any():
        raise ValueError(
            f"{cell(column, respelt)}, which differs only in letter case or a full stop from "
            f"{names[codes][respelt][0]!r}; spell them alike, or rename one if they differ"
        )
    if found := readings(pd.Series(names)):
        values = next(iter(found.values()))
        order = np.argsort(values, kind="stable")
        names, codes = names[order], np.argsort(order)[codes]
        alike = np.flatnonzero((np.diff(values[order]) == 0) & (abs(values[order][1:]) < 1e15))
        if len(alike):
            raise ValueError(
                f"column {column.name!r} holds {names[alike[0]]!r} and {names[alike[0] + 1]!r}, "
                "which are the same number; spell them alike, or rename one if they differ"
            )
    return codes, [str(name) for name in names]


def _text(column: pd.Series) -> pd.Series:
    """The cells in one spelling: Unicode's compatibility form, with single spaces."""
    text = column.astype(str).astype(object)
    clean = {cell: " ".join(unicodedata.normalize("NFKC", str(cell)).split()) for cell in set(text)}
    return text.map(clean).astype(object)
