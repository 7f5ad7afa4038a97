"""A learner is an agent that takes raw rows, through the encoder that it was built for."""

import copy
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from covbandit_gym.stream import seed_key
from covbandit_gym.tables import Encoder
from covbandit_gym.tables.cells import blocks

from ..core.agent import Agent
from ..core.decision import Decision, Repeater
from ..core.probabilities import NoModel
from ..core.task import Task
from ..kernels import CompiledAgent
from ..running.specs import AgentSpec
from .arms import Arms
from .ledger import Ledger
from .locks import Lock
from .rows import SINGLY

PATIENCE = 0.01  # seconds for which the agent may be busy, before its stand-in decides


class Learner:
    """A learner holds an agent, with its encoder and its arms. Its `lock` guards the agent.

    Attributes:
        agent: None until there is one.
        pulls: how many the agent has learnt of each arm.
        limits: rewards are clipped to these, if the agent needs that.
        missed: the decisions that another learner made, which a user's `act` must repeat.
        stand_in: a recent copy, which decides while this learner is busy.
        is_behind: it may have learnt only part of something, so it must be built again.
    """

    def __init__(self, agent: Any, encoder: Encoder, arms: Arms) -> None:
        self.agent, self.encoder, self.arms = agent, encoder, arms
        self.pulls, self.limits = [0] * len(arms.names), (-np.inf, np.inf)
        self.missed, self.is_behind, self._repeater = list[int](), agent is None, Repeater()
        self.lock, self._busy_since = Lock(), 0.0
        self.stand_in: Learner | None = None

    def acquire(self) -> "Learner":
        """Lock and return this learner, or its stand-in if this one has been busy for long."""
        if not self.lock.acquire(False):
            patience = max(self._busy_since + PATIENCE - time.monotonic(), 0)
            if not self.lock.acquire(timeout=patience if (other := self.stand_in) else -1):
                assert other is not None
                return other.acquire()
        self._busy_since = time.monotonic()
        return self

    def __enter__(self) -> "Learner":
        self.lock.acquire()
        self._busy_since = time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        self.lock.release()

    def learn(self, ledger: Ledger, rows: list[int], decisions: list[int]) -> None:
        """Take the agent through these rows' rewards, in this order.

        Args:
            decisions: rows that a user's `act` must decide again, each before the rewards that
                were released after it.
        """
        agent, e, (low, high) = self.agent, ledger.entries, self.limits
        waiting, is_stateless = decisions[::-1], agent.has_stateless_act
        is_unchosen = False
        for row, point in zip(rows, self._points(ledger, rows), strict=True):
            while waiting and e.made[waiting[-1]] < e.released_at[row]:
                self._repeat(ledger, waiting.pop())
            arm, probability = e.arm.item(row), e.probability.item(row)
            is_decision, was_unchosen = not math.isnan(probability), is_unchosen
            # The agent may put off a pull that it did not choose, to shuffle it with others.
            is_unchosen = not (is_decision or e.log_number[row])
            if was_unchosen and not is_unchosen:
                self.warm_up()
            if is_stateless and not is_unchosen:  # a log is shuffled already, and counts as uniform
                agent.note_decision(point, arm, probability if is_decision else 1 / agent.n_arms)
            try:
                agent.update(point, arm, min(max(e.reward.item(row), low), high))
            except Exception as error:
                with ledger.lock:  # a new pull that is refused must not stay, to be refused again
                    if row in ledger.due and not isinstance(error, MemoryError):
                        ledger.refuse([row])
                raise
            self.pulls[arm] += 1
        while waiting:
            self._repeat(ledger, waiting.pop())

    def repeat_missed(self, ledger: Ledger) -> None:
        """Take a user's `act` through the decisions that were made without it."""
        while self.missed:
            with ledger.lock:
                row = ledger.row_of_decision(self.missed.pop(0))
            if row >= 0:
                self._repeat(ledger, row)

    @property
    def needs_clipping(self) -> bool:
        """Whether the agent is built in, and has no defence of its own against outliers."""
        is_built_in = self.agent is not None and self.agent.has_stateless_act
        return is_built_in and not getattr(self.agent, "winsorises", False)

    def clip_to(self, limits: tuple[float, float]) -> None:
        """Winsorise later rewards at these limits, if the agent needs that."""
        self.limits = limits if self.needs_clipping else self.limits

    def count_novel(self, ledger: Ledger, rows: list[int]) -> int:
        """Return how many of these rows have a cell that the encoder cannot represent."""
        if len(rows) <= SINGLY:
            return sum(self.encoder.is_novel(ledger.rows.row(row)) for row in rows)
        return self.encoder.count_novel(ledger.rows.frame(np.array(rows)))

    def warm_up(self) -> None:
        """Do now what the agent would put off until its next decision."""
        point = np.zeros((1, self.encoder.dim), np.float32)
        if self.agent.has_stateless_act:
            self.agent.checked_probabilities(point, 1, None)
        if self.arms.new:  # capping one needs the estimates, whose code may have to be compiled
            with suppress(NoModel):
                self.agent.estimate(point)

    def renew_stand_in(self, is_urgent: bool) -> None:
        """Copy the agent, if it can be copied. An urgent copy is made ready to decide at once."""
        with suppress(Exception):
            twin = Learner(copy.deepcopy(self.agent), self.encoder, self.arms)
            twin.pulls = self.pulls.copy()
            if is_urgent:
                twin.warm_up()
            self.stand_in = twin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"stand_in": None}

    def _points(self, ledger: Ledger, rows: list[int]) -> Iterator[np.ndarray]:
        if len(rows) <= SINGLY:
            yield from (self.encoder.point(ledger.rows.row(row), check=False) for row in rows)
            return
        for part in blocks(len(rows)):
            frame = ledger.rows.frame(np.array(rows[part]))
            yield from self.encoder.points(frame, check=False)

    def _repeat(self, ledger: Ledger, row: int) -> None:
        e, [point] = ledger.entries, self._points(ledger, [row])
        mask = np.frombuffer(ledger.masks[e.allowed.item(row)], bool)
        options = {} if mask.all() else {"allowed": np.flatnonzero(mask).tolist()}
        decision = Decision(e.arm.item(row), e.probability.item(row))
        self._repeater.repeat(self.agent, point, decision, **options)


def agent_for_rows(spec: AgentSpec, dim: int, n_arms: int, horizon: int | None, seed: int) -> Agent:
    """Build an agent that has no env, and whose observations are rows in the unit cube."""
    task = Task(n_arms, 0, (dim,), [0.0] * dim, [1.0] * dim, None, horizon)
    task.action_space.seed(seed_key(seed, "action space"))
    if not isinstance(agent := spec.build(task, seed), Agent):
        raise TypeError(f"{spec.label} must derive from agents.Agent to have probabilities")
    return agent


def reward_range(agent: Agent | None) -> tuple[float, float] | None:
    """Return the rewards that an agent can take, if it states them."""
    return agent.reward_range if isinstance(agent, CompiledAgent) else None
