"""A log of past decisions is a table with an arm, a reward and features in each row."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covbandit_gym import arguments
from covbandit_gym.tables.cells import MISSING_MARKS, Cell, CellError, Cells, normalised
from covbandit_gym.tables.columns import Categories
from covbandit_gym.tables.inference import fitted_columns
from covbandit_gym.tables.outcomes import complete_numbers
from covbandit_gym.tables.read import Names, Table, read_table

from .allowed import Allowed, allowed_flags, indices_among
from .roles import POLICY_ID, declared_roles, left_out_columns, role_columns

MAX_NUMBERS = 10**9  # rows × (coordinates + arms); so many take about 20 GB
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
INTEGER = r"0|-?[1-9]\d{0,17}"  # as Python writes one, so not 007
WHOLE_DECIMAL = re.compile(rf"({INTEGER})\.0+")


class AllowedArms(NamedTuple):
    """A log's allowed arms are kept as they were given, since flags depend on who asks."""

    given: Allowed
    index: pd.Index  # of the table that they were given for
    positions: np.ndarray  # of the log's rows in that table
    is_open: np.ndarray  # for each row of that table, whether every arm is allowed


class Log(NamedTuple):
    """A log, split into its features and what is known of each decision.

    Attributes:
        rewards: NaN where the reward is still missing.
        ids: each decision's id as text, in an array of objects.
        are_defaults: whether each reward is a policy's default, if the log says so.
        left_out: the reason why each other column is no feature.
    """

    features: pd.DataFrame
    arm: pd.Series
    rewards: np.ndarray
    probabilities: np.ndarray | None = None
    ids: np.ndarray | None = None
    weights: np.ndarray | None = None
    left_out: dict[str, str] = {}  # noqa: RUF012  # it is never changed
    allowed: AllowedArms | None = None
    are_defaults: np.ndarray | None = None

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
        id: str | None = None,
        weight: str | None = None,
        allowed: str | Allowed | None = None,
    ) -> "Log":
        """Read a log. Rows that share an id are one decision, and are kept once.

        Args:
            text: columns of a file to leave as text.
            allowed: a column, or whatever `allowed_flags` takes.
        """
        given = {"arm": arm, "reward": reward, "probability": probability or None, "id": id}
        given |= {"weight": weight, "allowed": allowed if isinstance(allowed, str) else None}
        attrs = data.attrs if isinstance(data, pd.DataFrame) else {}
        if isinstance(data, pd.DataFrame):
            check_size(len(data), data.shape[1])
            data = _with_exact_ids(data, id)
        needed = [str(name) for name in given.values() if name is not None]
        texts = [str(given[role] or role) for role in ("arm", "id", "allowed")]
        frame = read_table(data, needed, [*texts, "arm_", "allowed_", *text], decimal, encoding)
        declared = declared_roles(frame, attrs)
        roles = role_columns(frame, given, declared)
        if id is None and "id" in roles and Cells.of(frame[roles["id"]]).texts.eq("").any():
            del roles["id"]  # a policy's log was joined to one without ids
        # A column of probabilities is no feature, whether or not the caller has a use for it.
        unused = {"probability": "probability"} | declared
        left_out = left_out_columns(frame, [*unused.items(), *roles.items()], drop, attrs)
        features, mark = frame[[n for n in frame if n not in left_out]], frame.attrs["decimal"]
        features.attrs = frame.attrs
        column = {role: frame[name] for role, name in roles.items()}
        log = cls(
            features,
            _arms(column["arm"]),
            _rewards(column["reward"], mark),
            _probabilities(column["probability"], mark) if "probability" in roles else None,
            _ids(column["id"]) if "id" in roles else None,
            _weights(column["weight"], mark) if "weight" in roles else None,
            left_out,
            _allowed(allowed, column.get("allowed"), frame.index, "allowed" in declared),
            _are_true(frame[declared["is_default"]]) if "is_default" in declared else None,
        )
        return log if log.ids is None else log._without_repeats(log.ids, roles["id"])

    @property
    def is_from_policy(self) -> bool:
        """Whether a policy wrote this log, as its ids show. It has then taken every cell."""
        return self.ids is not None and all(map(re.compile(POLICY_ID).fullmatch, self.ids))

    @property
    def is_default(self) -> np.ndarray:
        """Whether each reward is known to be a policy's default."""
        return np.zeros(len(self.rewards), bool) if self.are_defaults is None else self.are_defaults

    def select(self, rows: np.ndarray | slice) -> "Log":
        """Return the log of these rows, given as a mask, as positions or as a slice."""
        probabilities, ids, weights, are_defaults = (
            None if part is None else part[rows]
            for part in (self.probabilities, self.ids, self.weights, self.are_defaults)
        )
        allowed = self.allowed and self.allowed._replace(positions=self.allowed.positions[rows])
        known = self.features.iloc[rows], self.arm.iloc[rows], self.rewards[rows]
        return Log(*known, probabilities, ids, weights, self.left_out, allowed, are_defaults)

    def flags(self, arms: Sequence[Any]) -> np.ndarray | None:
        """Return which of these arms each row allowed, or None if the log does not say."""
        if self.allowed is None:
            return None
        given, index, positions, is_open = self.allowed
        flags = np.ones((len(index), len(arms)), bool)
        # The log may name an arm that it never pulled, and that the caller does not know.
        flags[~is_open] = allowed_flags(given, arms, index[~is_open], ignores_unknown=True)
        return np.asarray(flags[positions])

    def arms(self) -> list[Any]:
        """Return the arms that occur in the log, sorted."""
        cells = Cells.of(self.arm)
        if (cells.texts == "").any():
            raise CellError(cells.first(cells.texts == ""), "but every row needs its arm")
        if self.arm.dtype.kind in "biuf":
            return sorted(self.arm.unique().tolist())
        firsts = self.arm.iloc[np.unique(cells.codes, return_index=True)[1]]
        spelt = {
            text: " ".join(str(cell).split())
            for text, cell in zip(cells.texts, firsts, strict=True)
        }
        names = [spelt[text] for text in Categories.fitted(cells).categories]
        return sorted(names) if any(name[:1].isalpha() for name in names) else list(names)

    def arms_beside(self, known: Sequence[Any]) -> list[Any]:
        """Return the known arms, followed by the log's other arms."""
        own = self.arms()
        indices = indices_among(pd.Series(own), known)
        return [*known, *(arm for arm, index in zip(own, indices, strict=True) if index < 0)]

    def arm_indices(self, arms: Sequence[Any]) -> np.ndarray:
        """Return the index of each row's arm among these."""
        indices = indices_among(self.arm, arms)
        if (indices < 0).any():
            raise CellError(
                Cell.first(self.arm, indices < 0), f"which is not among the arms {list(arms)}"
            )
        return indices

    def _without_repeats(self, ids: np.ndarray, column: str) -> "Log":
        """Keep each decision where it first occurs, as its last row with a reward has it."""
        codes, distinct = pd.factorize(ids)
        if len(distinct) == len(ids):
            return self
        firsts = np.unique(codes, return_index=True)[1]
        repeats = np.flatnonzero(firsts[codes] != np.arange(len(ids)))
        pairs = np.r_[repeats, firsts[codes[repeats]]]
        for cells in (self.arm, *(cells for _, cells in self.features.items())):
            later, first = Cells.of(cells.iloc[pairs]).codes.reshape(2, -1)
            if (later != first).any():
                rows = repeats[later != first]
                named = pd.Series(ids[rows], self.arm.index[rows], name=column)
                raise CellError(
                    Cell.first(named, np.ones(1, bool)),
                    f"as does an earlier row with another {cells.name!r}",
                    "Ids must name decisions, not people: give each decision its own",
                )
        is_rewarded = ~np.isnan(self.rewards)
        for is_better in is_rewarded, is_rewarded & ~self.is_default:
            rows = np.flatnonzero(is_better)
            firsts[codes[rows]] = rows
        return self.select(firsts)


def id_text(value: object) -> str:
    """Return the text by which an id is known. 17, 17.0 and "17" are one id, but "007" is not 7."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    text = (value.decode() if isinstance(value, bytes) else str(value)).strip()
    return whole[1] if "." in text and (whole := WHOLE_DECIMAL.fullmatch(text)) else text


def check_size(rows: int, width: int) -> None:
    if rows * width > MAX_NUMBERS:
        raise ValueError(
            f"{rows:,} rows would take {width:,} numbers each, for their columns, categories and "
            f"arms; the limit is {MAX_NUMBERS:,} in all. Use a sample of the rows, or fewer columns"
        )


def _with_exact_ids(frame: pd.DataFrame, id: str | None) -> pd.DataFrame:
    """Turn ids that are Python objects into text, before long integers are read as floats."""
    for name in frame.columns[frame.dtypes == "object"] if id is not None else ():
        if normalised(name) == normalised(id):
            frame = frame.copy(deep=False)
            frame[name] = frame[name].map(id_text, na_action="ignore")
    return frame


def _ids(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "f":
        exact = 2.0 ** (np.finfo(getattr(column.dtype, "numpy_dtype", column.dtype)).nmant + 1)
        if (is_rounded := abs(column.to_numpy(float, na_value=0)) >= exact).any():
            raise CellError(
                Cell.first(column, is_rounded),
                "which is too long for a float to hold exactly",
                "Read the ids as text or as integers",
            )
    ids = np.array(list(map(id_text, column.tolist())), object)
    if (is_empty := column.isna().to_numpy() | (ids == "")).any():
        raise CellError(Cell.first(column, is_empty), "but every row needs its id")
    return ids


def _arms(column: pd.Series) -> pd.Series:
    """Return the arms. A CSV file has no types, so there they are integers if all look it."""
    if column.index.name == "line" and column.dtype.kind == "O":
        cells = Cells.of(column)
        if cells.texts.str.fullmatch(INTEGER).all():
            numbers = cells.texts.to_numpy().astype(np.int64)
            return pd.Series(numbers[cells.codes], column.index, name=column.name)
    return column


def _allowed(
    given: str | Allowed | None, column: pd.Series | None, index: pd.Index, is_declared: bool
) -> AllowedArms | None:
    is_open = np.zeros(len(index), bool)
    if column is not None and (given is None or isinstance(given, str)):
        # A policy leaves the column out when it bars nothing, so joined logs have empty cells.
        is_open = column.isna().to_numpy() & is_declared
        given = column[~is_open]
    return None if given is None else AllowedArms(given, index, np.arange(len(index)), is_open)


def _rewards(column: pd.Series, decimal: str | None) -> np.ndarray:
    is_known = column.notna().to_numpy()
    if column.dtype.kind not in "biuf":
        cells = Cells.of(column)
        is_known = ~cells.are_among(MISSING_MARKS)[cells.codes]
    rewards = np.full(len(column), np.nan)
    if is_known.any():
        known = _numbers(column if is_known.all() else column[is_known], decimal, "reward")[0]
        rewards[is_known] = arguments.numbers("the rewards", known)
    return rewards


def _are_true(column: pd.Series) -> np.ndarray:
    cells = Cells.of(column)
    return np.asarray(cells.are_among(frozenset({"true", "1", "1.0"}))[cells.codes])


def _weights(column: pd.Series, decimal: str | None) -> np.ndarray:
    weights = _numbers(column, decimal, "weight")[0]
    if (weights < 0).any():
        raise CellError(Cell.first(column, weights < 0), "but a weight cannot be negative")
    if not weights.any():
        raise ValueError(f"every weight in column {column.name!r} is 0, so nothing would be learnt")
    return weights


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
