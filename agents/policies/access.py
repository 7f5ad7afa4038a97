"""What `evaluate` needs of a policy, beyond its public methods."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from covbandit_gym.tables import Encoder

from ..core.decision import Decision
from .choices import Rule
from .learner import Learner
from .ledger import HELD, LOST, PENDING, RELEASED
from .logs import Log
from .policy import Policy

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
        self._policy, self._trainer, self._ledger = policy, policy._trainer, policy._ledger
        self.arms: list[Any] = self._trainer.learner.arms.names
        self.text_columns = policy._text_columns()
        self._seen = self._ledger.where(PENDING, HELD, RELEASED, LOST)

    def check(self, log: Log) -> None:
        """Refuse a log that lacks one of the policy's columns, or has a cell that suits none."""
        self._trainer.schema.check(list(log.features))
        if not log.is_from_policy:
            self._trainer.learner.encoder.points(log.features)

    def training_rows(self, prefers_own_ids: bool = False) -> Log:
        """Return the rows that the policy has seen, also without a reward. A missing id is None.

        Args:
            prefers_own_ids: give a decision the policy's id, even if a log has given it another.
        """
        ledger = self._ledger
        with ledger.index_lock:
            rows = self._seen
            e, features = ledger.entries, ledger.rows.frame(rows)
        ids = e.id[rows]
        ids[ids == 0] = None
        is_own = ~np.isnan(e.probability[rows]) & (prefers_own_ids | (e.id[rows] == 0))
        ids[is_own] = list(map(ledger.id_of, e.made[rows[is_own]].tolist()))
        arms = pd.Series(np.array(self.arms, object)[e.arm[rows]], name="arm")
        return Log(features, arms, e.reward[rows], ids=ids)

    def features_of(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the rows as the points that the policy's agent sees."""
        return self._trainer.current().encoder.points(frame, check=False)

    def without(self, mask: np.ndarray) -> Policy:
        """Return the policy as it would be had it not learnt the flagged training rows."""
        twin = self._settled_copy()
        twin._ledger.refuse(self._seen[mask].tolist())
        twin._trainer.build(twin._trainer.learner.arms)
        return twin

    def probabilities(self, features: pd.DataFrame, flags: np.ndarray | None) -> np.ndarray:
        """Return each arm's probability on each row, as (rows, arms), among the flagged arms."""
        main = self._trainer.current()
        barred = main.arms.barred_by_row(flags, features.index)
        return self._policy._server.ask_table(
            main, self.features_of(features), barred, Rule.probabilities
        )

    def replaying(
        self, features: pd.DataFrame, arms: list[Any], afresh: bool
    ) -> tuple[Probabilities, Feed]:
        """Return the functions that ask and feed a private copy of the policy.

        Args:
            arms: the policy's, followed by others, which it takes if it has none. The flags cover
                them all, and the probabilities only the policy's.
            afresh: whether the copy forgets what the policy has learnt.
        """
        replay = _Replay(self._policy.untaught(arms) if afresh else self._settled_copy(), features)
        return replay.probabilities, replay.feed

    def _settled_copy(self) -> Policy:
        """Return a copy that gives up its pending decisions, and the rewards held behind them."""
        twin = copy.deepcopy(self._policy)
        ledger = twin._ledger
        ledger.advance(ends_burst=True)
        # The rewards that are still held came early, and may be only the clicks.
        ledger.wait, early = None, ledger.where(HELD).tolist()
        ledger.buffer.pass_over(ledger.made - 1)
        ledger.advance(ends_burst=True)
        ledger.refuse(early)
        return twin


class _Replay:
    """A replay has a policy make a log's decisions, with each reward arriving at once."""

    def __init__(self, policy: Policy, features: pd.DataFrame) -> None:
        self._server, self._trainer, self._features = policy._server, policy._trainer, features
        self._names = self._server.features(features, "decision")
        policy._ledger.rows.decimal = policy._ledger.rows.decimal or features.attrs.get("decimal")
        self._cells = {name: cells.to_numpy() for name, cells in features.items()}
        self._encoder, self._points, self._barred = Encoder([]), np.zeros(0), np.zeros((1, 0))

    def probabilities(self, rows: np.ndarray, flags: np.ndarray | None) -> np.ndarray:
        main = self._trainer.current()
        names, retired, barred = main.arms.names, main.arms.retired, None
        if flags is not None or retired:
            flags = None if flags is None else flags[:, : len(names)]
            barred = main.arms.barred_by_row(flags, self._features.index[rows])
        self._barred = np.zeros((1, len(names))) if barred is None else barred
        return self._server.ask_points(main, self._at(main, rows), barred, Rule.probabilities)

    def feed(self, row: int, decision: Decision, reward: float) -> None:
        """Have the policy make this decision, on the last row that it was asked about."""
        ledger, learner = self._trainer.ledger, self._trainer.learner
        if not learner.agent.has_stateless_act:
            learner.missed.append(ledger.made)
        mask = ledger.mask_index((self._barred[-1] == 0).tobytes())
        ledger.answer(ledger.add_row(self._row(row), self._names, *decision, mask), reward)
        self._trainer.after_feedback()

    def _row(self, row: int) -> dict[Any, Any]:
        return {name: cells[row] for name, cells in self._cells.items()}

    def _at(self, learner: Learner, rows: np.ndarray) -> np.ndarray:
        """Encode these rows. The whole log is encoded once the encoder is likely to last."""
        encoder = learner.encoder
        if encoder is not self._encoder and 100 * sum(learner.pulls) >= len(self._features):
            self._encoder, self._points = encoder, encoder.points(self._features, check=False)
        if encoder is self._encoder:
            return np.asarray(self._points[rows])
        return np.array([encoder.point(self._row(row), check=False) for row in rows])
