"""Refuse a feature that was known only after the decision."""

import numpy as np
import pandas as pd

from covbandit_gym.tables.cells import Cells


def refuse_leakage(features: pd.DataFrame, arms: np.ndarray, probabilities: np.ndarray) -> None:
    """Refuse a column that settles the arm although that was drawn at random, as its alias does."""
    log_likelihood = np.log(probabilities).sum()  # that all these draws fell as the column says
    few = len(arms) / 20
    firsts = 1000, int(1.25 * few) + 1  # enough rows to show more than a few distinct cells
    for name, cells in features.items():
        # The first rows rule out most columns: by two arms to a cell, or by too many cells.
        if not all(0 < _settled(cells.iloc[:n], arms[:n]) <= few for n in firsts):
            continue
        distinct = _settled(cells, arms)
        if 1 < distinct <= few and log_likelihood < -30 - 3 * distinct:
            raise ValueError(
                f"column {name!r} gives away the arm, so it was not known before the "
                "decision; leave it out with drop="
            )


def _settled(cells: pd.Series, arms: np.ndarray) -> int:
    """Return how many distinct cells there are, if each goes with one arm; else 0."""
    known = Cells.of(cells).codes if cells.dtype.kind == "O" else cells
    codes, distinct = pd.factorize(known, use_na_sentinel=False)
    return len(distinct) * (len(pd.unique(codes * (arms.max() + 1) + arms)) == len(distinct))
