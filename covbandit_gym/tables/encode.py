"""Turn a table's columns into covariates and classes."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import arguments
from . import columns
from .read import normalised, read_csv

MAX_CATEGORIES = 256


class Table(NamedTuple):
    features: np.ndarray  # (rows, dim) float32 in [0, 1]
    labels: np.ndarray
    feature_names: list[str]
    classes: list[str]


def encode_table(
    data: Any,
    label: str,
    drop: Sequence[str] | str,
    categorical: Sequence[str] | str,
    decimal: str | None,
) -> Table:
    """Numbers are scaled to [0, 1]; a text column becomes one 0/1 coordinate a category."""
    frame = _frame(data, label)
    [label] = _find(frame, "label", [label])
    categorical = _find(frame, "categorical", categorical)
    left_out = [label, *_find(frame, "drop", drop)]
    features = [frame[name] for name in frame if name not in left_out]
    if not features:
        raise ValueError("data has no column of features beside the label")
    for column in (frame[label], *features):
        columns.refuse_empty_cells(column)

    columns.refuse_missing_labels(frame[label])
    labels, classes = columns.as_categories(frame[label])
    if not 2 <= len(classes) <= arguments.MAX_ARMS:
        raise ValueError(
            f"label {label!r} must have from 2 to {arguments.MAX_ARMS} classes, got {len(classes)}"
        )
    declared = {*categorical, *frame.select_dtypes("category")}
    found = {c.name: columns.readings(c) for c in features if c.name not in declared}
    marks = set(columns.NUMBER).intersection(*filter(None, found.values()))
    if decimal is not None:
        marks = {arguments.one_of("decimal", decimal, (".", ","))}

    parts: list[np.ndarray] = []
    names: list[str] = []
    for column in features:
        if found.get(column.name):
            values = columns.as_numbers(column, found[column.name], marks)
            parts.append(((values - values.min()) / (np.ptp(values) or 1))[:, None])
            names.append(str(column.name))
        else:
            if column.name not in declared:
                columns.refuse_broken_numbers(column)
            codes, categories = _feature_categories(column, column.name in declared)
            parts.append(codes[:, None] == np.arange(len(categories)))
            names += [f"{column.name} = {category}" for category in categories]
        entries = len(frame) * (len(names) + len(classes))
        arguments.table_fits("data", entries // 8, "Use fewer rows or columns.")
    return Table(np.ascontiguousarray(np.hstack(parts), np.float32), labels, names, classes)


def _frame(data: Any, label: str) -> pd.DataFrame:
    if isinstance(data, str | os.PathLike):
        data = read_csv(Path(data), str(label))
    if not isinstance(data, pd.DataFrame):
        raise TypeError(arguments.refusal("data", "the path of a CSV file or a DataFrame", data))
    frame = data.dropna(how="all").rename(columns=str)
    if frame.empty:
        raise ValueError("data has no rows")
    # A saved index has no name, and would give the class away in a sorted table.
    frame = frame.loc[:, ~frame.columns.str.fullmatch(r"|Unnamed: 0(\.\d+)*")]
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"data has more than one column named {repeated!r}")
    return frame


def _find(frame: pd.DataFrame, argument: str, wanted: Sequence[str] | str) -> list[str]:
    """The columns with these names, letter case aside."""
    if not isinstance(wanted, Sequence):
        raise TypeError(arguments.refusal(argument, "a list of column names", wanted))
    found = []
    for name in [wanted] if isinstance(wanted, str) else wanted:
        alike = [column for column in frame if normalised(column) == normalised(name)]
        if name not in frame and len(alike) != 1:
            raise ValueError(
                f"data has no column {name!r} for {argument}; its columns are {list(frame)[:30]}"
            )
        found.append(name if name in frame else alike[0])
    return found


def _feature_categories(column: pd.Series, declared: bool) -> tuple[np.ndarray, list[str]]:
    codes, categories = columns.as_categories(column)
    is_identifier = not declared and len(categories) == len(column) > 20
    if is_identifier or len(categories) > MAX_CATEGORIES:
        raise ValueError(
            f"column {column.name!r} has {len(categories)} different texts in {len(column)} rows, "
            f"so it looks like an identifier (the limit is {MAX_CATEGORIES} categories); "
            "leave it out with drop="
        )
    return codes, categories
