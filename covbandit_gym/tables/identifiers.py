"""A column that numbers the rows gives the class away, if the table was sorted by class."""

import re

import numpy as np
import pandas as pd

from .cells import FEW

ID_NAME = re.compile(r"(?:^|[\W_])(?i:id|index|key|uid)$|[a-z]I[dD]$|^(?i:id)[\W_]")


def refuse_identifier(name: str, values: np.ndarray, labels: np.ndarray | None) -> None:
    """One that is called an id is refused. Another is if it runs with the `labels`."""
    if not all(map(_hardly_repeat, (values[:1000], values))):  # most columns fail on the first
        return
    if ID_NAME.search(name) or (labels is not None and _counts_through_classes(values, labels)):
        raise ValueError(
            f"column {name!r} looks like an identifier, which gives the class away in a sorted "
            "table; leave it out with drop=, or keep it with numeric="
        )


def _hardly_repeat(values: np.ndarray) -> bool:
    present = values[~np.isnan(values)]
    return not (present % 1).any() and len(pd.unique(present)) > max(0.9 * len(present), FEW)


def _counts_through_classes(values: np.ndarray, labels: np.ndarray) -> bool:
    present, labels = values[~np.isnan(values)], labels[~np.isnan(values)]
    steps = np.diff(present)
    if not ((steps > 0).all() or (steps < 0).all() or np.ptp(present) < 2 * len(present)):
        return False
    by_chance = 1 - np.sum((np.bincount(labels) / len(labels)) ** 2)
    return bool(np.mean(np.diff(labels[np.argsort(present)]) != 0) < by_chance / 2)
