"""What `evaluate` needs of a policy, beyond its public methods."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from covbandit_gym.tables.times import DURATION

from ..core.decision import Decision
from ..core.history import History
from .allowed import by_flags
from .columns import Column
from .logs import Log
from .policy import EncodedPolicy, Policy

# A learner's probabilities, as (rows, arms), for these rows and their flags of allowed arms.
Probabilities = Callable[[np.ndarray, np.ndarray | None], np.ndarray]
Feed = Callable[[int, Decision, float], None]  # hands a learner a row, its decision and its reward


class PolicyAccess:
    """This view of a policy takes and gives arms as indices of `arms`, and never changes it.

    Attributes:
        arms: the names of all its arms, retired ones too.
        text_columns: the features that a file must leave as text.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.arms: list[Any] = policy._arms.names
        self.text_columns: list[str] = policy._columns.text

    def training_rows(self) -> Log:
        """Return the pulls that the policy has learnt. A row that had no id has None."""
        history, columns = self._policy._learner.history.select(), self._policy._columns.each
        cells = {c.name: _cells(c, values) for c, values in zip(columns, history.x.T, strict=True)}
        arms = pd.Series(np.array(self.arms, object)[history.arms], name="arm")
        ids = np.full(history.size, None)
        return Log(pd.DataFrame(cells, arms.index), arms, history.rewards, ids=ids)

    def features_of(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the rows as the points that the policy's agent sees."""
        with self._policy._lock:
            return self._policy._points(self._policy._columns.of_table(frame, False))

    def without(self, mask: np.ndarray) -> Policy:
        """Return the policy as it would be had it not learnt the flagged training rows."""
        twin, kept = self._policy.untaught(), self._policy._learner.history.select(~mask)
        if kept.size:
            pulls = History.of(kept.x, kept.arms, kept.rewards)
            twin._learner = twin._learner.with_log(twin._columns, len(self.arms), pulls)
        return twin

    def probabilities(self, features: pd.DataFrame, flags: np.ndarray | None) -> np.ndarray:
        """Return each arm's probability on each row, as (rows, arms), among the flagged arms."""
        values = self._policy._columns.of_table(features, False)
        return _asking(self._policy, values)(np.arange(len(values)), flags)

    def replaying(
        self, features: pd.DataFrame, arms: list[Any], afresh: bool
    ) -> tuple[Probabilities, Feed]:
        """Return the functions that ask and feed a private copy of the policy.

        Args:
            arms: the policy's, followed by others, which it takes if it has none. The flags cover
                them all, and the probabilities only the policy's.
            afresh: whether the copy forgets what the policy has learnt.
        """
        twin = self._policy.untaught(arms) if afresh else copy.deepcopy(self._policy)
        encoded, values = EncodedPolicy(twin), twin._columns.of_table(features, True)

        def feed(row: int, decision: Decision, reward: float) -> None:
            encoded.feed(values[row], decision, reward)

        return _asking(twin, values), feed


def _asking(policy: Policy, values: np.ndarray) -> Probabilities:
    def ask(rows: np.ndarray, flags: np.ndarray | None) -> np.ndarray:
        names = policy._arms.names
        allowed = None if flags is None else [names[i] for i in np.flatnonzero(flags[: len(names)])]
        with policy._lock:
            return policy._probabilities(policy._points(values[rows]), allowed)

    return lambda rows, flags: by_flags(ask, rows, flags)


def _cells(column: Column, values: np.ndarray) -> Any:
    """Return cells that the column reads as these values."""
    if column.codes is not None:
        return np.array(list(column.codes), object)[values.astype(int)]
    if not (column.numbers and column.numbers.time_form):
        return values
    convert: Any = pd.to_timedelta if column.numbers.time_form == DURATION else pd.to_datetime
    return convert(values, unit="s")
