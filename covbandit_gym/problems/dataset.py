"""This family turns a table into a bandit."""

import os
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import arguments
from ..jit import compiled
from ..noise import Noise
from ..problem import Problem
from ..stream.draws import Rounds, scramble
from ..tables import bundled
from ..tables.encoder import Encoder
from ..tables.hashing import row_keys
from ..tables.outcomes import classes_of, rewards_of
from ..tables.read import Names, Table, find_columns, listed, read_table


class Dataset(Problem):
    """A table's rows are the covariates, with one arm per class or per column of rewards.

    The row's class pays 1, so that regret counts mistakes. Rows come in an order shuffled by the
    seed, and shuffled again for each further pass. Where rows with equal features disagree, the
    means are their averages: regret then leaves out the mistakes that no rule could avoid.

    Args:
        data: the path of a file, or a DataFrame.
        name: a bundled table, in place of `data` and `label`.
        label: the column with the classes.
        rewards: in place of `label`, one column for each arm.
        drop: columns to leave out, such as identifiers.
        categorical: columns to treat as categories although they hold numbers.
        numeric: columns to treat as numbers although they look like identifiers or categories.
        decimal: "." or ",", needed only where the file leaves that in doubt.
        encoding: of a CSV file that is not UTF-8.
        encoder: a fitted `Encoder`, or its file, to give this table another's features and arms.
        horizon: by default, one pass over the rows.
    """

    tabular = True

    def __init__(
        self,
        data: Table | None = None,
        label: str | None = None,
        drop: Names = (),
        categorical: Names = (),
        decimal: str | None = None,
        horizon: int | None = None,
        name: str | None = None,
        rewards: Names | None = None,
        numeric: Names | None = None,
        encoding: str | None = None,
        encoder: Encoder | str | os.PathLike[str] | None = None,
    ) -> None:
        table, label, outcomes = _source(data, name, label, rewards)
        text = [*outcomes[: label is not None], *listed("categorical", categorical)]
        if isinstance(encoder, str | os.PathLike):
            encoder = Encoder.load(encoder)
        if not isinstance(encoder, Encoder | None):
            raise TypeError(arguments.refusal("encoder", "a fitted Encoder or its file", encoder))
        text += encoder.text_columns if encoder else []
        frame = read_table(table, outcomes, text, decimal, encoding)
        outcomes = find_columns(frame, "rewards" if label is None else "label", outcomes)

        if label is None:
            self.labels, classes = None, None
            if not 2 <= len(outcomes) == len(set(outcomes)):
                raise ValueError(
                    arguments.refusal("rewards", "two or more different columns", rewards)
                )
            self._rewards = rewards_of([frame[n] for n in outcomes], frame.attrs["decimal"])
        else:
            self.labels, classes = classes_of(
                frame[outcomes[0]], encoder.classes if encoder else None
            )
        arms = classes or outcomes
        arguments.table_fits("data", len(frame) * len(arms) // 8, "Use fewer rows or arms.")
        if encoder is None:
            best = self._rewards.argmax(axis=1) if self.labels is None else self.labels
            kinds = drop, categorical, () if numeric is None else numeric, best, classes
            encoder, self.features = Encoder.fitted_with_features(frame, outcomes, *kinds)
        else:
            left_out = {*outcomes, *find_columns(frame, "drop", drop)}
            if taken := left_out & {column.name for column in encoder.columns}:
                raise ValueError(
                    f"the encoder takes {min(taken)!r} as a feature; fit it without that"
                )
            self.features = encoder.transform(frame)
        self.encoder: Encoder = encoder

        horizon = len(frame) if horizon is None else horizon
        super().__init__(self.features.shape[1], len(arms), horizon, self._noise())
        self.feature_names, self.arm_names = encoder.feature_names, list(arms)
        self._group, distinct = pd.factorize(row_keys(self.features.view(np.uint32)))
        self._means = np.zeros((len(distinct), self.n_arms))
        if self.labels is None:
            np.add.at(self._means, self._group, self._rewards)
        else:
            np.add.at(self._means.ravel(), self._group * self.n_arms + self.labels, 1.0)
        self._means /= np.bincount(self._group)[:, None]

    def _noise(self) -> Noise:
        """Return a noise, never drawn, that tells agents the scale of rewards beyond [0, 1]."""
        if self.labels is not None or 0 <= self._rewards.min() <= self._rewards.max() <= 1:
            return Noise()
        return Noise("gaussian", min(self._rewards.std(), arguments.MAX_REWARD / 100))

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.features[np.unique(self._group, return_index=True)[1]])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_tree"}

    def evaluate(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Return the means of the table's nearest row."""
        return self._means[self._tree.query(x)[1]]

    def draw(self, rounds: Rounds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = _shuffled_rows(rounds.episode, rounds.t, len(self.features))
        if self.labels is None:
            rewards = self._rewards.take(rows, axis=0)
        else:
            rewards = np.zeros((len(rows), self.n_arms))
            rewards[np.arange(len(rows)), self.labels[rows]] = 1
        means = self._means.take(self._group[rows], axis=0)
        return self.features.take(rows, axis=0), means, rewards


def _source(data: Any, name: Any, label: Any, rewards: Any) -> tuple[Table, str | None, list[str]]:
    """Return the data, the label, and the columns that say what the arms pay."""
    if (data is None) == (name is None):
        names = ", ".join(bundled.TABLE_NAMES)
        raise TypeError(f"DatasetBandit needs the parameter 'data', or else 'name': one of {names}")
    if name is not None:
        data = bundled.path_of(name)
        label = bundled.LABEL if label is None and rewards is None else label
    if (label is None) == (rewards is None):
        raise TypeError("DatasetBandit needs the parameter 'label', or else 'rewards'")
    outcomes = [str(label)] if rewards is None else listed("rewards", rewards)
    return data, label, outcomes


@compiled
def _shuffled_rows(episodes: np.ndarray, t: np.ndarray, n_rows: int) -> np.ndarray:
    """Permute the rows by key, with no memory: a Feistel network is repeated until in range."""
    bits = 2
    while 1 << (2 * bits) < n_rows:
        bits += 1
    mask = (1 << bits) - 1
    rows = np.empty(len(t), np.int64)
    for i in range(len(t)):
        key, row = scramble(~episodes[i], t[i] // n_rows), t[i] % n_rows
        while True:
            left, right = row >> bits, row & mask
            for stage in range(8):
                mixed = np.int64(scramble(key, 8 * right + stage) >> np.uint64(1))
                left, right = right, (left + mixed) & mask
            row = left << bits | right
            if row < n_rows:
                break
        rows[i] = row
    return rows
