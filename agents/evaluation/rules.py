"""Read the probabilities that a user's function gives for a log's rows."""

import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from covbandit_gym import arguments

from ..policies.allowed import aligned
from ..policies.logs import Log

Rule = Callable[[pd.DataFrame], ArrayLike]


def rule_probabilities(rule: Rule, log: Log, logged: list[Any]) -> tuple[list[Any], np.ndarray]:
    """Return the arms, which are the log's and any that the rule names, and their probabilities."""
    arms, returned = logged, _in_order(rule, log.features)
    is_labelled = isinstance(returned, pd.DataFrame) and _has_labels(returned.columns, len(arms))
    if isinstance(returned, pd.DataFrame) and not is_labelled:
        if any(arm in range(len(arms)) and arm != index for index, arm in enumerate(arms)):
            raise ValueError(
                f"target's columns {list(returned)} could be arms, or places among the log's arms "
                f"{arms}; label them with just those arms, or return an array"
            )
    elif is_labelled:
        arms = log.arms_beside(list(returned))
        if len(arms) == len(returned.columns) + len(logged):  # no label is an arm of the log
            raise ValueError(f"target's columns {list(returned)} must be arms, as in {logged}")
        # Segments that name different arms leave empty cells when they are joined.
        returned = returned.astype(float).reindex(columns=arms).fillna(0.0)
    if np.ndim(returned) == 1:
        raise ValueError(
            "target must return each arm's probability on each row, not one value for a row; "
            "for chosen arms, return pd.get_dummies(arms)"
        )
    probabilities = arguments.numbers("the result of target", returned)
    if probabilities.shape != (shape := (len(log.rewards), len(arms))):
        raise ValueError(
            f"target must return shape {shape}, a column for each of the log's "
            f"arms {arms}, got {probabilities.shape}. The log has no overlap with any other arm"
        )
    if probabilities.min() < 0 or abs(probabilities @ np.ones(len(arms)) - 1).max() > 1e-4:
        raise ValueError("each row that target returns must be probabilities, which sum to 1")
    if not is_labelled:
        _check_order(arms, probabilities)
    return arms, probabilities


def _has_labels(columns: pd.Index, n_arms: int) -> bool:
    """Return whether a table's columns are named, and not just numbered by pandas."""
    return not (isinstance(columns, pd.RangeIndex) and columns.equals(pd.RangeIndex(n_arms)))


def _in_order(rule: Rule, features: pd.DataFrame) -> Any:
    """Call the rule, and pair what it returns with the rows by its index."""
    if not features.index.is_unique:
        features = features.reset_index(drop=True)
    returned, index = rule(features.copy()), features.index
    default = pd.RangeIndex(len(index))
    is_numbered = isinstance(returned, pd.DataFrame) and returned.index.equals(default)
    if is_numbered and not index.equals(default) and index.isin(default).all():
        # On shuffled rows, 0, 1, 2, ... may be their labels, sorted, or those of a new table.
        # Once the rows are numbered as they stand, the two readings agree.
        returned, index = rule(features.reset_index(drop=True)), default
    return aligned(returned, index, "the result of target")


def _check_order(arms: list[Any], probabilities: np.ndarray) -> None:
    """Refuse columns without labels where "sorted" can be read in two ways that differ."""
    if not all(isinstance(arm, str) for arm in arms):
        return
    spelt = [unicodedata.normalize("NFKD", arm).casefold() for arm in arms]
    order = sorted(range(len(arms)), key=spelt.__getitem__)
    if order != sorted(order) and not np.array_equal(probabilities, probabilities[:, order]):
        raise ValueError(
            f"target's columns could stand for {arms} or, alphabetically, for "
            f"{[arms[i] for i in order]}; return a DataFrame with the arms as its column labels"
        )
