"""Choose the best single arm, which a policy must beat to be worth its features."""

from typing import NamedTuple

import numpy as np

from covbandit_gym.stream import seed_key

from .estimators import LEAST_ROWS
from .sample import Sample

FOLDS = 5


class SingleArm(NamedTuple):
    """The best single arm is given for each row, since a row may bar it and get the next best."""

    cross_fitted: np.ndarray  # chosen on the other folds
    overall: np.ndarray  # chosen on all rows, so its value is too high if anything
    best: int  # the first choice on all rows


class Ranking:
    """A ranking holds each arm's doubly robust value on all rows, and on all but each fold."""

    def __init__(self, sample: Sample, means: np.ndarray | None) -> None:
        self._flags, n_arms = sample.flags, len(sample.arms)
        # A plain seed could be the one that drew a simulated log's features.
        self._folds = np.random.default_rng(seed_key(0, "arm")).integers(FOLDS, size=len(sample))
        has_reward = ~np.isnan(sample.log.rewards)
        errors = sample.log.rewards - (0 if means is None else sample.at_pulled(means))
        cells, w = self._folds * n_arms + sample.pulled, has_reward / sample.logged

        def by_fold(totals: np.ndarray) -> np.ndarray:
            totals = totals.reshape(FOLDS, n_arms)
            return np.vstack([totals.sum(axis=0) - totals, totals.sum(axis=0)])

        weighted, total = (
            by_fold(np.bincount(cells, part, FOLDS * n_arms))
            for part in (np.where(has_reward, w * errors, 0), w)
        )
        self._values = weighted / np.maximum(total, 1e-300)
        if means is not None:
            # An arm is measured against the others on the rows that allow it.
            flags = np.ones(means.shape, bool) if self._flags is None else self._flags
            gains = (means - means.mean(axis=1, where=flags, keepdims=True)) * flags
            gain, rows = (
                by_fold(np.column_stack([np.bincount(self._folds, c, FOLDS) for c in table.T]))
                for table in (gains, flags)
            )
            self._values += gain / np.maximum(rows, 1)
        self.is_excluded = np.bincount(sample.pulled, has_reward, n_arms) < LEAST_ROWS

    def best(self) -> SingleArm:
        """Return the best of the arms that have not been excluded."""
        values = np.where(self.is_excluded, -np.finfo(float).max, self._values)
        first = values.argmax(axis=1)
        if self._flags is None:
            return SingleArm(first[self._folds], np.full(len(self._folds), first[-1]), first[-1])
        cross_fitted, overall = (
            np.where(self._flags, table, -np.inf).argmax(axis=1)
            for table in (values[self._folds], values[-1])
        )
        return SingleArm(cross_fitted, overall, first[-1])
