"""A column that numbers the rows gives the class away, if the table was sorted by class."""

import re

import numpy as np

from .cells import FEW
from .ranges import count_distinct

ID_NAME = re.compile(r"(?:^|[\W_])(?i:id|index|key|uid)$|[a-z]I[dD]$|^(?i:id)[\W_]")


def is_identifier(name: str, values: np.ndarray, labels: np.ndarray | None = None) -> bool:
    """Detect a column of distinct integers that is called an id, or is sorted by the `labels`."""
    is_named = ID_NAME.search(name)
    if not is_named and labels is None:
        return False
    share = 0.1 if is_named else 0.9  # a subject may have several rows
    if not ((is_named or _are_distinct(values[:1000], share)) and _are_distinct(values, share)):
        return False
    return bool(is_named) or (labels is not None and _counts_through_classes(values, labels))


def refuse_identifier(name: str, values: np.ndarray, labels: np.ndarray | None) -> None:
    if is_identifier(name, values, labels):
        raise ValueError(
            f"column {name!r} looks like an identifier, which gives the outcome away in a sorted "
            "table; leave it out with drop=, or keep it with numeric="
        )


def _are_distinct(values: np.ndarray, share: float) -> bool:
    present = values[np.isfinite(values)]
    return not (present % 1).any() and count_distinct(present) > max(share * len(present), FEW)


def _counts_through_classes(values: np.ndarray, labels: np.ndarray) -> bool:
    present, labels = values[~np.isnan(values)], labels[~np.isnan(values)]
    steps = np.diff(present)
    if not ((steps > 0).all() or (steps < 0).all() or np.ptp(present) < 2 * len(present)):
        return False
    if_shuffled = 1 - np.sum((np.bincount(labels) / len(labels)) ** 2)
    return bool(np.mean(np.diff(labels[np.argsort(present)]) != 0) < if_shuffled / 2)
