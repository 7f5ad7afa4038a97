"""A trainer keeps a policy's agent up to date with its ledger, without holding up decisions."""

import math
import threading
import time
from typing import Any

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.tables import Encoder

from ..core import registry
from ..exploration.forced import RewardStats
from ..models.winsorising import FIRST_ROUNDS, REACH
from ..running.specs import AgentSpec
from .arms import Arms
from .columns import Schema
from .learner import Learner, agent_for_rows, reward_range
from .ledger import LOST, MAX_PENDING, REFUSED, RELEASED, Ledger
from .locks import Lock
from .logs import check_size
from .weights import copies

GROWTH = 1.5  # of the pulls, between reviews of whether the encoder still fits them
NOVEL, NOVEL_SHARE = 30, 1 / 200  # of the pulls: so many novel rows bring a review forward
STALE = 0.05  # of the rewards' scatter, or of the pulls: the most that may have been learnt wrongly
COPY_GROWTH, COPY_FROM, ALWAYS_COPY_FROM = 1.05, 200, 10_000  # pulls, for renewing the stand-in
QUIET = 0.1  # seconds without learning, after which a decision starts a thread for what is due


class Trainer:
    """A trainer teaches the released rows, and builds a new learner when the old one is outdated.

    A new learner is built on the side, and the old one decides meanwhile. Whoever teaches or builds
    holds `lock`.

    Attributes:
        misses: the share of recent pulls that paid less than the highest reward.
        scatter: the rewards' sum of squared deviations, at the last review.
        limits: the least and the greatest reward that is no outlier.
    """

    def __init__(
        self, spec: AgentSpec, seed: int, horizon: int | None, ledger: Ledger, learner: Learner
    ) -> None:
        self.spec, self.seed, self.horizon = spec, seed, horizon
        self.ledger, self.learner, self.schema = ledger, learner, Schema([])
        self.next_review = self.novel = self.novel_reviews = 0
        self.misses, self.scatter, self.limits = 1.0, 0.0, (-math.inf, math.inf)
        self.lock, self._threads, self._ended, self._next_copy = Lock(), set[int](), 0.0, 0.0

    def before_decision(self) -> Learner:
        """Return the learner to decide with. Where threads share it, this waits for no learning."""
        self.note_thread()
        if self._is_due():
            if not self._is_shared or self.learner.agent is None:
                return self.current()
            if time.monotonic() > self._ended + QUIET:
                self._ended = math.inf
                threading.Thread(target=self.current, name="covbandit learning").start()
        return self.learner

    def after_feedback(self) -> None:
        """Learn what is due, unless another thread is learning. It is then left for the next."""
        self.note_thread()
        if self.lock.acquire(False):
            try:
                self.catch_up(ends_burst=False)
            finally:
                self.lock.release()

    def current(self) -> Learner:
        """Return the learner, once it has learnt all that is due."""
        try:
            if self._is_due():
                with self.lock:
                    self.catch_up(ends_burst=True)
        finally:
            self._ended = time.monotonic()
        return self.learner

    def catch_up(self, ends_burst: bool) -> None:
        """Learn what is due. `ends_burst` says that a decision or a question ends the feedback."""
        ledger, learner = self.ledger, self.learner
        if not learner.arms.names:
            raise ValueError("this policy has no arms yet; pass arms=, or fit it to a log")
        self.note_thread()
        with ledger.lock:
            learner.is_behind |= ledger.rewind()
        ledger.advance(ends_burst)
        rows, encoder = ledger.due.copy(), None
        must_build = learner.is_behind or (ends_burst and self._is_stale())
        if rows:
            self.schema.source = self.schema.source or "rows"
            self._ended = math.inf
        try:
            if rows and not must_build:
                encoder, must_build = self._look_ahead(rows)
            if must_build:
                self.build(learner.arms, encoder)
            elif rows:
                self._teach(rows)
        finally:
            self._ended = time.monotonic()
        if ledger.counts[LOST] + ledger.counts[REFUSED] > MAX_PENDING:
            ledger.forget_lost()

    def build(self, arms: Arms, encoder: Encoder | None = None) -> None:
        """Replace the learner by one that has learnt every released row, in order."""
        self.note_thread()
        ledger, encoder = self.ledger, encoder or self.review()
        with ledger.lock:
            rows, size, due = ledger.where(RELEASED), ledger.size, len(ledger.due)
            made, corrections, ledger.corrections = ledger.made, ledger.corrections, 0.0
        try:
            check_size(len(rows), encoder.dim + len(arms.names))
            agent = agent_for_rows(self.spec, encoder.dim, len(arms.names), self.horizon, self.seed)
            if ledger.default_reward is not None and (limits := reward_range(agent)):
                arguments.number("default_reward", ledger.default_reward, *limits)
            learner, e = Learner(agent, encoder, arms), ledger.entries
            learner.clip_to(self.limits)
            if agent.has_stateless_act:
                rows, decisions = rows[np.argsort(e.rank[rows])], np.zeros(0, int)
            else:  # its `act` must meet the same state as it did
                rows = rows[np.lexsort((e.rank[rows], e.released_at[rows]))]
                decisions = np.flatnonzero(~np.isnan(e.probability[:size]))
            learner.learn(ledger, self._resampled(rows).tolist(), decisions.tolist())
        except BaseException:
            ledger.corrections += corrections
            raise
        self._next_copy = 0.0
        self.prepare_for_threads(learner)
        with ledger.lock:
            learner.missed = [] if agent.has_stateless_act else list(range(made, ledger.made))
            learner.is_behind = True  # until the end, in case of an interrupt
            self.learner, ledger.buffer.stragglers = learner, 0
            del ledger.due[:due]
            learner.is_behind = False

    def prepare_for_threads(self, learner: Learner) -> None:
        """Spare the next decision any learning, and renew the stand-in, if threads may need it."""
        pulls = sum(learner.pulls)
        if not self._is_shared:
            if pulls >= ALWAYS_COPY_FROM and learner.stand_in is None:
                learner.renew_stand_in(is_urgent=False)
            return
        learner.warm_up()
        if pulls >= self._next_copy:
            self._next_copy = max(COPY_GROWTH * pulls, pulls + COPY_FROM)
            learner.renew_stand_in(is_urgent=True)

    def snapshot(self) -> dict[str, Any]:
        """Return what a file holds of the trainer and its learner, apart from the agent."""
        name, learner = registry.name_of(self.spec.factory), self.learner
        names = "seed horizon next_review novel novel_reviews misses scatter limits"
        return {name: getattr(self, name) for name in names.split()} | {
            "spec": (self.spec.label, name, self.spec.parameters if name else {}),
            "schema": dict(vars(self.schema)),
            "arms": tuple(learner.arms),
            "encoder": learner.encoder.snapshot(),
            "pulls": learner.pulls.copy(),
            "missed": np.array(learner.missed, int),
        }

    @classmethod
    def restored(
        cls, saved: dict[str, Any], ledger: Ledger, load_agent: Any, given: Any
    ) -> "Trainer":
        """Return the trainer of a snapshot. `given` is the agent, if it is the user's own."""
        label, name, parameters = saved.pop("spec")
        if not name and given is None:
            raise TypeError(f"this policy's agent is your {label}; pass it to load, as agent=...")
        spec = (
            AgentSpec(label, registry.agent_class(name), parameters)
            if name
            else AgentSpec.of(given)
        )
        encoder, arms = Encoder.restored(saved.pop("encoder")), Arms(*saved.pop("arms"))
        learner = Learner(load_agent(spec.factory), encoder, arms)
        learner.pulls, learner.missed = saved.pop("pulls"), saved.pop("missed").tolist()
        trainer = cls(spec, saved["seed"], saved["horizon"], ledger, learner)
        vars(trainer).update(saved, schema=Schema(**saved["schema"]))
        if learner.agent is not None:
            learner.clip_to(trainer.limits)
            trainer.prepare_for_threads(learner)
        return trainer

    def note_copy(self) -> None:
        """Forget the threads of the process that this trainer was copied from."""
        self._threads, self._ended, self._next_copy = set(), 0.0, 0.0

    @property
    def _is_shared(self) -> bool:
        return len(self._threads) > 1

    def note_thread(self) -> None:
        """Note that the calling thread uses the policy."""
        if not self._is_shared:
            self._threads.add(threading.get_ident())

    def _is_stale(self) -> bool:
        return self.ledger.corrections > STALE * self.scatter

    def _is_due(self) -> bool:
        ledger = self.ledger
        if ledger.due or self.learner.is_behind or self._is_stale():
            return True
        with ledger.lock:
            return ledger.is_due()

    def _look_ahead(self, rows: list[int]) -> tuple[Encoder | None, bool]:
        """Return the encoder if these rows bring a review, and whether to build a new learner."""
        ledger, learner = self.ledger, self.learner
        pulls, is_scheduled = ledger.counts[RELEASED], ledger.counts[RELEASED] >= self.next_review
        if not is_scheduled:
            self.novel += learner.count_novel(ledger, rows)
        if is_scheduled or self.novel >= max(NOVEL, NOVEL_SHARE * pulls) * 2**self.novel_reviews:
            # Some columns never stop bringing new values, so each early review waits longer.
            next_review, reviews = self.next_review, self.novel_reviews + 1
            encoder = self.review()
            if not is_scheduled:
                self.next_review, self.novel_reviews = next_review, reviews
            is_wrong = ledger.corrections > 0 or ledger.buffer.stragglers > STALE * pulls
            if is_scheduled:
                ledger.buffer.assumed_lateness = ledger.buffer.allowed_lateness
            if is_wrong or learner.encoder.differs(encoder):
                return encoder, True
            learner.encoder = learner.encoder.updated(encoder)
        rewards, (low, high) = ledger.entries.reward[rows].tolist(), self.limits
        least, most = min(low, min(rewards)), max(high, max(rewards))
        if max(low - least, most - high) > REACH * (high - low):
            self._measure_rewards()
        else:
            self.limits = least, most
        learner.clip_to(self.limits)
        weights = ledger.entries.weight  # a fitted row's copies depend on every other's weight
        is_fitted = any(not math.isnan(weights.item(row)) for row in rows)
        return None, is_fitted and _are_uneven(weights[: ledger.size])

    def review(self, previous: Encoder | None = None) -> Encoder:
        """Return an encoder for all the released rows, and measure their rewards again.

        Args:
            previous: the encoder whose settled kinds stay, if not the learner's.
        """
        ledger, schema = self.ledger, self.schema
        rows = ledger.where(RELEASED)
        self.next_review, self.novel, self.novel_reviews = math.ceil(GROWTH * len(rows)), 0, 0
        self._measure_rewards()
        frame = ledger.rows.frame(rows[ledger.entries.weight[rows] != 0])
        previous = previous or self.learner.encoder
        return Encoder.inferred(frame, schema.categorical, schema.numeric, previous)

    def _measure_rewards(self) -> None:
        """Find the outliers again. Rewards that were clipped otherwise count as corrected."""
        ledger, e = self.ledger, self.ledger.entries
        rows = ledger.where(RELEASED)
        if not len(rows := rows[e.weight[rows] != 0]):
            return
        rewards, old = e.reward[rows], self.limits
        self.limits = float(rewards.min()), float(rewards.max())
        if (
            len(rows) > FIRST_ROUNDS
            and ((rewards > self.limits[0]) & (rewards < self.limits[1])).any()
        ):
            stats = RewardStats.empty(int(e.arm[rows].max()) + 1).recounted(e.arm[rows], rewards)
            self.limits = tuple(stats.winsoriser.limits.tolist())
        clipped = rewards.clip(*self.limits)
        self.scatter = float(clipped.var() * len(rows))
        self.misses = float((clipped[len(rows) // 2 :] < self.limits[1]).mean())
        self.misses = self.misses if self.scatter else 1.0
        if self.learner.needs_clipping:
            changes = (clipped - rewards.clip(*old))[~np.isin(rows, ledger.due)]
            with ledger.lock:
                ledger.corrections += float(changes @ changes)

    def _resampled(self, rows: np.ndarray) -> np.ndarray:
        """Repeat and drop the rows that have weights. Copies are shuffled within their log."""
        e = self.ledger.entries
        if not _are_uneven(e.weight[rows]):
            return rows
        is_logged, counts = ~np.isnan(e.weight[rows]), np.ones(len(rows), int)
        logged, store = rows[is_logged], self.ledger.rows
        counts[is_logged] = copies(
            e.weight[logged], store.keys(logged, store.names), e.arm[logged], e.reward[logged]
        )
        rows, rng = rows.repeat(counts), np.random.default_rng(self.seed)
        for log in np.unique(e.log_number[rows][e.log_number[rows] > 0]):
            rows[e.log_number[rows] == log] = rng.permutation(rows[e.log_number[rows] == log])
        return rows

    def _teach(self, rows: list[int]) -> None:
        with (learner := self.learner):
            if self._is_shared and not self._next_copy:
                self.prepare_for_threads(learner)
            learner.is_behind = True  # until the end, in case of an interrupt
            learner.repeat_missed(self.ledger)
            learner.learn(self.ledger, rows, [])
            with self.ledger.lock:
                del self.ledger.due[: len(rows)]
            learner.is_behind = False
            self.prepare_for_threads(learner)


def _are_uneven(weights: np.ndarray) -> bool:
    return bool((weights[~np.isnan(weights)] != 1).any())
