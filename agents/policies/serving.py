"""A server makes and records a policy's decisions, and answers questions about its agent."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from covbandit_gym.tables.hashing import row_keys

from ..core.decision import choose
from ..core.sampling import Copies
from .allowed import Allowed
from .choices import ArmName, Choice, Rule
from .learner import Learner
from .ledger import RELEASED
from .trainer import Trainer

EXPLORATION, LEAST_EXPLORATION = 0.2, 0.002  # the first is divided by √pulls
MISS_SHARE = 0.1  # a policy that nearly always hits has little regret to add to
ROWS_AT_ONCE = 256  # that the agent is asked about, so that other threads need not wait long

Question: TypeAlias = Callable[[Rule, np.ndarray, np.ndarray | None], np.ndarray]


class Server:
    """A server asks the trainer's learner, or its stand-in while that is busy.

    Attributes:
        exploration: the share of random decisions, or None for the default schedule.
        needs_entropy: this is a copy of an unseeded policy, and must not repeat its draws.
    """

    def __init__(
        self, trainer: Trainer, rng: np.random.Generator, exploration: float | None, is_seeded: bool
    ) -> None:
        self.trainer, self.rng, self.exploration = trainer, rng, exploration
        self.is_seeded, self.needs_entropy = is_seeded, False
        self._last_features: tuple[object, list[str] | None] = None, None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Keep every other thread out of the policy, as for copying it."""
        trainer, ledger = self.trainer, self.trainer.ledger
        with (
            trainer.lock,
            ledger.index_lock,
            trainer.learner as learner,
            learner.stand_in or nullcontext(),
            ledger.lock,
        ):
            yield

    def note_copy(self) -> None:
        """Give this copy of a policy ids of its own and, unless it was seeded, draws of its own."""
        self.trainer.ledger.new_prefix()
        self.trainer.note_copy()
        self.needs_entropy = not self.is_seeded

    def features(self, keys: Iterable[Any], kind: str) -> list[str] | None:
        """Return the names of the columns to keep, or None for all. The last answer is cached."""
        schema, ledger, keys = self.trainer.schema, self.trainer.ledger, tuple(keys)
        known, names = self._last_features
        if known != (state := (keys, kind, schema.source, ledger.logs)):
            with ledger.lock:
                schema.note(kept := schema.features_among(keys, ledger.rows.names, kind))
            names = None if len(kept) == len(keys) else kept
            self._last_features = state, names
        return names

    def decide_row(self, row: Mapping[Any, Any], allowed: Iterable[ArmName] | None) -> Choice:
        """Make and record one decision."""
        main = self._learner()
        return self._decide(main, row, main.arms.barred(allowed))

    def decide_table(self, frame: pd.DataFrame, allowed: Allowed | None) -> pd.DataFrame:
        """Make a decision for each row, and record them once all are made."""
        main, ledger = self._learner(), self.trainer.ledger
        barred, clock = main.arms.barred_by_row(allowed, frame.index), ledger.made + 1
        if not main.agent.has_stateless_act:
            main.encoder.points(frame)  # so that a bad cell is refused before any row is decided
            rows = frame.to_dict("records") if frame.shape[1] else [{}] * len(frame)
            masks = [mask if mask.any() else None for mask in barred]
            made = list(map(partial(self._decide, main), rows, masks))
            ledger.clock = clock
            return pd.DataFrame([(*c, c.id) for c in made], frame.index, [*Choice._fields, "id"])
        found = self.ask_table(main, main.encoder.points(frame), barred, Rule.probabilities)
        names, totals, ids = self.features(frame, "decision"), found.cumsum(axis=1), list[str]()
        with ledger.lock:
            draws, size, first = self.rng.random((len(frame), 1)), ledger.size, ledger.made
        arms = (totals <= draws * totals[:, -1:]).sum(axis=1)
        probabilities = found[np.arange(len(frame)), arms]
        masks, added = (barred == 0).view(f"V{barred.shape[1]}").ravel().tolist(), 0
        try:
            for part in ledger.steps(len(frame), is_vectorised=True):
                indices = list(map(ledger.mask_index, masks[part]))
                ledger.add_table(frame.iloc[part], names, arms[part], probabilities[part], indices)
                ledger.clock, added = clock, added + len(indices)
                ids += map(ledger.id_of, range(ledger.made - len(indices), ledger.made))
        except BaseException:  # nobody gets these decisions, so they must not count as failures
            with ledger.index_lock, ledger.lock:
                if ledger.size == size + added:  # no other thread has added a row since
                    ledger.undo(size, first)
            raise
        chosen = pd.Series(main.arms.names).take(arms).to_numpy()
        return pd.DataFrame({"arm": chosen, "probability": probabilities, "id": ids}, frame.index)

    def ask_table(
        self, main: Learner, points: np.ndarray, barred: np.ndarray, question: Question
    ) -> np.ndarray:
        """Answer a question about each encoded row. Equal rows are asked about once."""
        keys, is_barred = row_keys(points.view(np.uint32)), barred.any()
        if is_barred:
            keys = row_keys(np.column_stack([keys, row_keys(barred.astype(np.uint8))]))
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        parts = [
            self.ask_points(main, points[rows], barred[rows] if is_barred else None, question)
            for rows in np.split(firsts, range(ROWS_AT_ONCE, len(firsts), ROWS_AT_ONCE))
            if len(rows)
        ]
        return np.asarray(np.concatenate(parts)[places]) if parts else barred

    def ask_points(
        self, main: Learner, points: np.ndarray, barred: np.ndarray | None, question: Question
    ) -> np.ndarray:
        """Return the answers to a question about a few encoded rows."""
        learner = main.acquire()
        try:
            learner.repeat_missed(self.trainer.ledger)
            return question(self._rule(main, learner), points, barred)
        finally:
            learner.lock.release()

    def _learner(self) -> Learner:
        learner = self.trainer.before_decision()
        if self.needs_entropy:
            with learner:
                self.rng, self.needs_entropy = np.random.default_rng(), False
                if not learner.agent.has_stateless_act:
                    Copies(learner.agent).reseed()
                    self.trainer.seed, learner.stand_in = int(self.rng.integers(2**62)), None
        return learner

    def _rule(self, main: Learner, learner: Learner) -> Rule:
        if (share := self.exploration) is None:
            pulls = self.trainer.ledger.counts[RELEASED]
            share = max(EXPLORATION / math.sqrt(1 + pulls), LEAST_EXPLORATION)
            share = min(share, max(MISS_SHARE * self.trainer.misses, LEAST_EXPLORATION / 4))
        return Rule(learner, main.arms, share)

    def _decide(self, main: Learner, row: Mapping[Any, Any], barred: np.ndarray | None) -> Choice:
        names, ledger = self.features(row, "decision"), self.trainer.ledger
        mask = b"\1" * len(main.pulls) if barred is None else (barred == 0).tobytes()
        point, learner = main.encoder.point(row), main.acquire()
        try:
            learner.repeat_missed(ledger)
            calls_act = not learner.agent.has_stateless_act
            adjusted = partial(self._rule(main, learner).adjusted, point, barred)
            arm, probability = choose(learner.agent, point, barred, adjusted, self.rng, calls_act)
            choice = Choice(main.arms.names[arm], probability)
            with ledger.lock:
                ledger.add_row(row, names, arm, probability, ledger.mask_index(mask))
                ledger.clock, choice.id = ledger.made, ledger.id_of(ledger.made - 1)
                if calls_act and learner is not self.trainer.learner:
                    self.trainer.learner.missed.append(ledger.made - 1)
        finally:
            learner.lock.release()
        return choice
