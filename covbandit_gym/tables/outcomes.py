"""Read what each arm pays, from one column of classes or one column of rewards for each arm."""

import numpy as np
import pandas as pd

from .. import arguments
from .cells import FEW, MISSING_MARKS, Cell, CellError, Cells
from .columns import Categories, Numbers
from .inference import Column, fitted_columns
from .numerals import Amounts

NO_LABEL = MISSING_MARKS - {"na", "nat", "-", "--", "."}
NO_LABEL_AS_SPELT = "NA", "NaT", "None"  # "none", "Na" and "-" can be classes
SUMMARIES = frozenset(
    {"total", "totals", "subtotal", "grand total", "sum", "overall"}
    | {"mean", "average", "median", "min", "max", "count", "std"}
)


def classes_of(column: pd.Series, known: list[str] | None = None) -> tuple[np.ndarray, list[str]]:
    """Return each row's class, and the classes: the column's own, unless they are `known`."""
    cells = Cells.of(column)
    if (is_missing := cells.are_among(NO_LABEL) | cells.texts.isin(NO_LABEL_AS_SPELT)).any():
        raise CellError(
            cells.first(is_missing),
            "so the label is missing",
            "Remove the row, or rename the class if it is one",
        )
    if known is None:
        _refuse_summaries(cells)
        _refuse_measurements(cells)
    fitted = Categories.fitted(cells) if known is None else Categories(column.name, known)
    if not 2 <= (count := len(fitted.categories)) <= arguments.MAX_ARMS:
        raise ValueError(
            f"label {column.name!r} must have from 2 to {arguments.MAX_ARMS} classes, got {count}"
        )
    labels = fitted.indices(cells)
    if labels.min() < 0:
        raise CellError(Cell.first(column, labels < 0), "which is not among the encoder's classes")
    return labels, fitted.categories


def rewards_of(columns: list[pd.Series], decimal: str | None) -> np.ndarray:
    """Return the rewards, of shape (rows, arms), in the columns' own units."""
    fitted = fitted_columns(columns, [], [column.name for column in columns], decimal)
    rewards = [
        complete_numbers(column, *read, "every arm needs a number in every row")
        for column, read in zip(columns, fitted, strict=True)
    ]
    return arguments.numbers("rewards", np.column_stack(rewards))


def complete_numbers(column: pd.Series, kind: Column, values: np.ndarray, need: str) -> np.ndarray:
    """Return a fitted column's values, if each is a number. `need` says why they must be."""
    is_number = isinstance(kind, Numbers) and not kind.time_form
    if not is_number or np.isnan(values).any():
        flagged = np.isnan(values) if is_number else np.ones(len(values), bool)
        raise CellError(Cell.first(column, flagged), f"but {need}")
    return values


def _refuse_summaries(cells: Cells) -> None:
    """Refuse a footer of totals. A class may be called "average", but then it has many rows."""
    counts = np.bincount(cells.codes)
    is_rare = counts < min(0.1 * counts.max(), FEW)
    if (is_summary := cells.are_among(SUMMARIES) & is_rare).any():
        raise CellError(
            cells.first(is_summary),
            "so that row looks like a footer of totals",
            "Remove it, or rename the class if it is one",
        )


def _refuse_measurements(cells: Cells) -> None:
    counts = np.bincount(cells.codes)
    if len(counts) <= FEW:
        return
    values = next(iter(Amounts.of(cells).readings().values()), None)
    is_measured = values is not None and ((values % 1).any() or (counts == 1).mean() > 0.25)
    if is_measured or 2 * len(counts) > len(cells.codes):
        raise ValueError(
            f"label {cells.column.name!r} has {len(counts)} different values in {len(cells.codes)} "
            "rows, so it looks continuous or like an identifier, and each value would be an arm. "
            "Group it into classes, or name one column of rewards for each arm with rewards="
        )
