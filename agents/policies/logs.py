"""A log of past decisions is a table with an arm, a reward and features in each row."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covbandit_gym import arguments
from covbandit_gym.tables.cells import Cell, CellError, Cells, tidied
from covbandit_gym.tables.columns import Categories
from covbandit_gym.tables.inference import fitted_columns
from covbandit_gym.tables.outcomes import complete_numbers
from covbandit_gym.tables.read import Names, Table, find_columns, listed, read_table

from ..running.recorder import FIXED

RECORDED = re.compile(
    r"probability|regret|score_\d+|weight_(rival_)?(process|forest|neighbours|network)"
)
MAX_NUMBERS = 10**9  # rows × (coordinates + arms); so many take about 20 GB
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


class Log(NamedTuple):
    """A log, split into its features, pulled arms, rewards and propensities."""

    features: pd.DataFrame
    arm: pd.Series
    rewards: np.ndarray
    probabilities: np.ndarray | None

    @classmethod
    def read(
        cls,
        data: Table,
        arm: str,
        reward: str,
        probability: str | None = None,
        drop: Names = (),
        text: Sequence[str] = (),
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> "Log":
        roles = {"arm": arm, "reward": reward} | (
            {"probability": probability} if probability else {}
        )
        if isinstance(data, pd.DataFrame):
            check_size(len(data), data.shape[1])
        frame = read_table(
            data, list(map(str, roles.values())), [str(arm), *text], decimal, encoding
        )
        names = [find_columns(frame, role, str(name))[0] for role, name in roles.items()]
        if len(set(names)) < len(names):
            raise ValueError(f"{', '.join(roles)} must be different columns, got {names}")
        left_out = {*names, *find_columns(frame, "drop", listed("drop", drop)), *_outcomes(frame)}
        features, mark = (
            frame[[name for name in frame if name not in left_out]],
            frame.attrs["decimal"],
        )
        features.attrs = frame.attrs
        rewards = arguments.numbers("the rewards", _numbers(frame[names[1]], mark, "reward")[0])
        return cls(
            features,
            frame[names[0]],
            rewards,
            _probabilities(frame[names[2]], mark) if probability else None,
        )

    def arms(self) -> list[Any]:
        """Return the arms that occur in the log, sorted."""
        cells = Cells.of(self.arm)
        if (cells.texts == "").any():
            raise CellError(cells.first(cells.texts == ""), "but every row needs its arm")
        if self.arm.dtype.kind in "biuf":
            return sorted(self.arm.unique().tolist())
        names = Categories.fitted(cells).categories
        return sorted(names) if any(name[:1].isalpha() for name in names) else list(names)

    def arms_beside(self, known: Sequence[Any]) -> list[Any]:
        """Return the known arms, followed by the log's other arms."""
        own = self.arms()
        indices = Categories("arm", list(map(tidied, known))).indices(Cells.of(pd.Series(own)))
        return [*known, *(arm for arm, index in zip(own, indices, strict=True) if index < 0)]

    def arm_indices(self, arms: Sequence[Any]) -> np.ndarray:
        """Return the index of each row's arm among these."""
        indices = Categories("arm", [tidied(arm) for arm in arms]).indices(Cells.of(self.arm))
        if indices.min() < 0:
            raise CellError(
                Cell.first(self.arm, indices < 0), f"which is not among the arms {list(arms)}"
            )
        return indices


def check_size(rows: int, width: int) -> None:
    if rows * width > MAX_NUMBERS:
        raise ValueError(
            f"{rows:,} rows would take {width:,} numbers each, for their columns, categories and "
            f"arms; the limit is {MAX_NUMBERS:,} in all. Use a sample of the rows, or fewer columns"
        )


def _outcomes(frame: pd.DataFrame) -> list[str]:
    """Name the columns that are no features: probability, and what `compare` records of a pull."""
    names = list(frame)
    if not set(FIXED[:3]) <= set(names):
        return ["probability"]
    first = names.index(FIXED[0])
    following = names[first:] if tuple(names[first : first + len(FIXED)]) == FIXED else []
    return [*following, *filter(RECORDED.fullmatch, names), *["round"] * (names[0] == "round")]


def _numbers(column: pd.Series, decimal: str | None, role: str) -> tuple[np.ndarray, str]:
    """Read a column that needs a number in every row, and return the values with their unit."""
    if column.dtype.kind not in "biuf":
        cells = Cells.of(column)
        if cells.are_among(frozenset(TRUTHS)).all():
            return np.array([TRUTHS[text.casefold()] for text in cells.texts])[cells.codes], ""
    try:
        [(kind, values)] = fitted_columns([column], [], [column.name], decimal)
    except CellError as error:  # its advice is for features
        raise CellError(error.cell, error.fault) from None
    values = complete_numbers(column, kind, values, f"every row needs a number as its {role}")
    return values, getattr(kind, "unit", "")


def _probabilities(column: pd.Series, decimal: str | None) -> np.ndarray:
    values, unit = _numbers(column, decimal, "probability")
    if "%" in unit or (np.median(values) > 1 and values.max() <= 100):
        raise CellError(
            Cell.first(column, values == values.max()),
            "so the probabilities seem to be in percent; divide them by 100",
        )
    if (is_wrong := (values <= 0) | (values > 1 + 1e-9)).any():
        raise CellError(
            Cell.first(column, is_wrong), "but a pulled arm's probability lies in (0, 1]"
        )
    return values
