"""A policy's agent and its history, from which the agent is built again when its spaces change."""

import copy
import math
from collections import deque
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from covbandit_gym.stream import seed_key
from covbandit_gym.tables.hashing import row_keys

from ..core import registry
from ..core.agent import Agent
from ..core.decision import Decision, Repeater
from ..core.history import NO_DECISION, History, Pending
from ..core.task import Task
from ..running.specs import AgentSpec
from .columns import Columns
from .embedding import Embedding
from .logs import check_size

CHUNK = 2**14  # rows whose copies are held at once
UNKNOWN_ROW = b""  # the key of a decision whose row has columns or categories not learnt yet
GROWTH = 1.5  # of the history, between reviews of whether the embedding still fits it


class Learner:
    """A learner holds a policy's agent, and the history that the agent has learnt.

    Attributes:
        agent: None while it is behind the history.
        history: its covariates are the columns' values. The rows of a fitted log are shuffled
            already, and have a probability so that the agent takes them in that order.
        arrivals: for each pull of the history, how many decisions had been made when it arrived.
        allowed: by a decision's order, the arms that a user's `act` was given, if not all.
        pending: each decision's note holds its arm and its row's values.
        logs: where each log that was fitted starts and ends in the history.
        pulled: the arms that have a pull.
        misses: the share of recent pulls that paid less than the highest reward.
    """

    def __init__(self, spec: AgentSpec, seed: int, horizon: int | None) -> None:
        self.spec, self.seed, self.horizon = spec, seed, horizon
        self.history, self.pending = History.empty(0), Pending()
        self.arrivals: list[int] = []
        self.allowed: dict[int, list[int]] = {}
        self.logs, self.pulled = list[tuple[int, int]](), frozenset[int]()
        self.agent: Any = None
        self.embedding = Embedding.of(self.values, [])
        self.next_review, self.misses = 0, 1.0

    @property
    def values(self) -> np.ndarray:
        """The columns' values in every pull."""
        return self.history.x[: self.history.size]

    def prepare(self, columns: Columns, n_arms: int) -> Embedding:
        """Build the agent if it is behind or has other arms, and return its embedding."""
        if self.agent is None or self.agent.n_arms != n_arms:
            embedding = self._embedding_for(columns)
            agent = agent_for_rows(
                self.spec, len(embedding.sources), n_arms, self.horizon, self.seed
            )
            self._feed(agent, embedding, 0, self._decisions())
            self.agent = None  # so that an interrupt cannot leave it with another's embedding
            self.embedding, self.agent = embedding, agent
        return self.embedding

    def await_reward(
        self,
        values: np.ndarray,
        decision: Decision,
        is_known: bool = True,
        flags: np.ndarray | None = None,
    ) -> None:
        """Keep a decision that the agent has made, until a pull answers it.

        Args:
            is_known: whether the row's columns and categories have been learnt.
            flags: the arms that were allowed, if not all.
        """
        if flags is not None and not self.agent.has_stateless_act:
            self.allowed[self.pending.made] = np.flatnonzero(flags).tolist()
        key = values.tobytes() if is_known else UNKNOWN_ROW
        self.pending.add(key, *decision, (decision.action, values.tolist()))

    def learn(
        self, columns: Columns, n_arms: int, values: list[float], arm: int, reward: float
    ) -> None:
        """Learn one pull."""
        agent, self.agent = self.agent, None  # so that an interrupt cannot leave it a pull behind
        if not (size := self.history.size):
            self.history, agent = History.empty(len(values)), None
        key, decision = self._answered(row := np.array(values), arm)
        self.arrivals[size:] = [self.pending.made]
        pulled, self.pulled = self.pulled, self.pulled | {arm}
        self.history = self.history.added(row, arm, reward, *decision[:2])
        try:
            if agent is not None and (size + 1 < self.next_review or self._review(columns)):
                agent.update(self.embedding.points(row), arm, reward)
                self.agent = agent
            self.prepare(columns, n_arms)
        except Exception:  # a pull that the agent refuses must not stay, to be refused again
            self.history.used[0], self.pulled, self.agent = size, pulled, agent
            self.pending.put_back(key, arm, decision)
            raise

    def with_log(self, columns: Columns, n_arms: int, log: History) -> "Learner":
        """Return a new learner, so that an error or an interrupt leaves this one as it is."""
        size, new = self.history.size, copy.copy(self)
        check_size(size + log.size, columns.width + n_arms)
        rows = np.argsort(fingerprints(log.x, log.arms, log.rewards), kind="stable")
        log = log.select(np.random.default_rng([self.seed, size]).permutation(rows))
        log.probabilities[:], new.pending = 1 / n_arms, self.pending.copy()
        for row in range(log.size if new.pending.waiting else 0):
            order, probability, _ = new._answered(log.x[row], log.arms.item(row))[1]
            if order != NO_DECISION:
                log.order[row], log.probabilities[row] = order, probability
        new.history = self.history.followed_by(log) if size else log
        new.arrivals = self.arrivals[:size] + [self.pending.made] * log.size
        new.logs = [*self.logs, (size, new.history.size)]
        new.pulled = self.pulled | set(np.unique(log.arms).tolist())
        fits = new.history.size < self.next_review or new._review(columns)
        self.agent, new.agent = None, self.agent if size and fits else None
        if new.agent is not None:
            new._feed(new.agent, self.embedding, size, deque())
        new.prepare(columns, n_arms)
        return new

    def snapshot(self) -> dict[str, Any]:
        name = registry.name_of(self.spec.factory)
        return {key: value for key, value in vars(self).items() if key != "agent"} | {
            "history": self.history.snapshot(),
            "arrivals": np.array(self.arrivals, int),
            "pending": self.pending.snapshot(),
            "embedding": tuple(self.embedding),
            "spec": (self.spec.label, name, self.spec.parameters if name else {}),
        }

    @classmethod
    def restored(cls, saved: dict[str, Any], load_agent: Any, given: Any) -> "Learner":
        label, name, parameters = saved.pop("spec")
        if not name and given is None:
            raise TypeError(f"this policy's agent is your {label}; pass it to load, as agent=...")
        spec = (
            AgentSpec(label, registry.agent_class(name), parameters)
            if name
            else AgentSpec.of(given)
        )
        learner = cls(spec, saved["seed"], saved["horizon"])
        vars(learner).update(
            saved, embedding=Embedding(*saved["embedding"]), agent=load_agent(spec.factory)
        )
        learner.history, learner.pending = History(**saved["history"]), Pending(**saved["pending"])
        learner.arrivals = saved["arrivals"].tolist()
        return learner

    def _answered(self, values: np.ndarray, arm: int) -> tuple[bytes, tuple[int, float, Any]]:
        """Take the pending decision that a pull answers, and return it after its key."""
        decision = self.pending.take(key := values.tobytes(), arm)
        if decision[0] == NO_DECISION:
            return UNKNOWN_ROW, self.pending.take(UNKNOWN_ROW, arm)
        return key, decision

    def _decisions(self) -> deque[tuple[int, float, Any]]:
        """Return every decision that is known, answered or not, in the order made."""
        answered = self.history.select(self.history.order[: self.history.size] != NO_DECISION)
        known = [(order, p, (arm, x)) for x, arm, _, order, p in answered.pulls()]
        return deque(sorted(chain(known, *self.pending.waiting.values()), key=itemgetter(0)))

    def _feed(self, agent: Any, embedding: Embedding, start: int, decisions: deque[Any]) -> None:
        """Take the agent through these decisions and the rewards from `start`, as they happened."""
        history, repeater = self.history.select(slice(start, None)), Repeater()

        def decide_until(made: float) -> None:
            while decisions and decisions[0][0] < made:
                order, probability, (arm, values) = decisions.popleft()
                options = {"allowed": self.allowed[order]} if order in self.allowed else {}
                row = values if len(values) else np.full(history.x.shape[1], np.nan)
                repeater.repeat(
                    agent, embedding.points(np.asarray(row)), Decision(arm, probability), **options
                )

        arrivals = iter(self.arrivals[start:])
        for part in map(history.select, chunks(history.size)):
            for point, arm, reward, order, p in part._replace(x=embedding.points(part.x)).pulls():
                decide_until(next(arrivals))
                if order == NO_DECISION and not math.isnan(p):
                    agent.note_decision(point, arm, p)
                agent.update(point, arm, reward)
        decide_until(math.inf)

    def _review(self, columns: Columns) -> bool:
        """Count the misses again, and return whether the embedding still fits the history."""
        size = self.history.size
        rewards, self.next_review = self.history.rewards[:size], math.ceil(GROWTH * size)
        is_miss = rewards[size // 2 :] < rewards.max()
        self.misses = float(is_miss.mean()) if np.ptp(rewards) else 1.0
        return not self.embedding.differs(self._embedding_for(columns))

    def _embedding_for(self, columns: Columns) -> Embedding:
        if not self.history.size:
            return Embedding.of(np.zeros((0, 0)), [])
        return Embedding.of(self.values, columns.are_categories)


def agent_for_rows(spec: AgentSpec, dim: int, n_arms: int, horizon: int | None, seed: int) -> Agent:
    """Build an agent that has no env, and whose observations are rows in the unit cube."""
    task = Task(n_arms, 0, (dim,), [0.0] * dim, [1.0] * dim, None, horizon)
    task.action_space.seed(seed_key(seed, "action space"))
    if not isinstance(agent := spec.build(task, seed), Agent):
        raise TypeError(f"{spec.label} must derive from agents.Agent to have probabilities")
    return agent


def chunks(rows: int) -> list[slice]:
    """Return slices that cover so many rows, a few thousand at a time."""
    return [slice(start, start + CHUNK) for start in range(0, rows, CHUNK)]


def fingerprints(values: np.ndarray, arms: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """Return a hash of each pull, to float32's precision, which a trip through a CSV file keeps."""
    keys = np.empty(len(arms), np.uint64)
    for part in chunks(len(arms)):
        rows = np.nan_to_num(np.column_stack([values[part], arms[part], rewards[part]]), nan=-0.123)
        with np.errstate(over="ignore"):
            keys[part] = row_keys((rows.astype(np.float32, order="C") + 0).view(np.uint32))
    return keys
