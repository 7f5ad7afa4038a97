"""A policy's agent and its history, from which the agent is built again when its spaces change."""

import copy
import math
from typing import Any

import numpy as np

from covbandit_gym.tables.hashing import row_keys

from ..core import registry
from ..core.decision import Decision, repeat
from ..core.history import NO_DECISION, History, Pending
from ..running.specs import AgentSpec
from .columns import Columns
from .embedding import Embedding, unit_task
from .logs import check_size

CHUNK = 2**14  # rows whose copies are held at once
GROWTH = 1.5  # of the history, between reviews of whether the layout still fits it


class Learner:
    """A learner holds a policy's agent, and the history that the agent has learnt.

    Attributes:
        agent: None while it is behind the history.
        history: its covariates are the columns' values. The rows of a fitted log are shuffled
            already, and have a probability so that the agent takes them in that order.
        pending: each decision's note holds its arm and its row's values.
        logs: where each log that was fitted starts and ends in the history.
        pulled: the arms that have a pull.
        misses: the share of recent pulls that paid less than the highest reward.
    """

    def __init__(self, spec: AgentSpec, seed: int, horizon: int | None) -> None:
        self.spec, self.seed, self.horizon = spec, seed, horizon
        self.history, self.pending = History.empty(0), Pending()
        self.logs, self.pulled = list[tuple[int, int]](), frozenset[int]()
        self.agent: Any = None
        self.layout = Embedding.of(np.zeros((0, 0)), [])
        self.next_look, self.misses = 0, 1.0

    @property
    def values(self) -> np.ndarray:
        """The columns' values in every pull."""
        return self.history.x[: self.history.size]

    def prepare(self, columns: Columns, n_arms: int) -> Embedding:
        """Build the agent if it is behind or has other arms, and return its layout."""
        if self.agent is None or self.agent.n_arms != n_arms:
            layout = self._layout_for(columns)
            agent = self.spec.build(unit_task(len(layout.sources), n_arms, self.horizon), self.seed)
            _teach(agent, layout, self.history)
            for _, probability, (arm, values) in self.pending.in_order():
                known = np.array(values or [math.nan] * self.values.shape[1])
                repeat(agent, layout.points(known), Decision(arm, probability))
            self.agent = None  # so that an interrupt cannot leave it with another's layout
            self.layout, self.agent = layout, agent
        return self.layout

    def learn(
        self,
        columns: Columns,
        n_arms: int,
        key: bytes,
        values: list[float],
        arm: int,
        reward: float,
    ) -> None:
        """Learn one pull. `key` is that of the row, as its decision was given to `pending`."""
        agent, self.agent = self.agent, None  # so that an interrupt cannot leave it a pull behind
        if not (size := self.history.size):
            self.history, agent = History.empty(len(values)), None
        if (decision := self.pending.take(key, arm))[0] == NO_DECISION:
            decision = self.pending.take(b"", arm)  # one from before any column was known
        pulled, self.pulled = self.pulled, self.pulled | {arm}
        self.history = self.history.added(values, arm, reward, *decision)
        try:
            if agent is not None and (size + 1 < self.next_look or self._review(columns)):
                agent.update(self.layout.points(np.array(values)), arm, reward)
                self.agent = agent
            self.prepare(columns, n_arms)
        except Exception:  # a pull that the agent refuses must not stay, to be refused again
            self.history.used[0], self.pulled, self.agent = size, pulled, agent
            raise

    def with_log(self, columns: Columns, n_arms: int, log: History) -> "Learner":
        """Return a new learner, so that an error or an interrupt leaves this one as it is."""
        size = self.history.size
        check_size(size + log.size, columns.width + n_arms)
        order = np.argsort(fingerprints(log.x, log.arms, log.rewards), kind="stable")
        log = log.select(np.random.default_rng([self.seed, size]).permutation(order))
        log.probabilities[:] = 1 / n_arms
        new, agent = copy.copy(self), self.agent if size else None
        new.history = self.history.followed_by(log) if size else log
        new.logs = [*self.logs, (size, new.history.size)]
        new.pulled = self.pulled | set(np.unique(log.arms).tolist())
        if new.history.size >= self.next_look and not new._review(columns):
            agent = None
        self.agent, new.agent = None, agent
        if agent is not None:
            _teach(agent, self.layout, log)
        new.prepare(columns, n_arms)
        return new

    def snapshot(self) -> dict[str, Any]:
        name = registry.name_of(self.spec.factory)
        return {key: value for key, value in vars(self).items() if key != "agent"} | {
            "history": self.history.snapshot(),
            "pending": dict(vars(self.pending)),
            "layout": tuple(self.layout),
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
            saved, layout=Embedding(*saved["layout"]), agent=load_agent(spec.factory)
        )
        learner.history, learner.pending = History(**saved["history"]), Pending(**saved["pending"])
        return learner

    def _review(self, columns: Columns) -> bool:
        """Count the misses again, and return whether the layout still fits the history."""
        size = self.history.size
        rewards, self.next_look = self.history.rewards[:size], math.ceil(GROWTH * size)
        is_miss = rewards[size // 2 :] < rewards.max()
        self.misses = float(is_miss.mean()) if np.ptp(rewards) else 1.0
        return not self.layout.differs(self._layout_for(columns))

    def _layout_for(self, columns: Columns) -> Embedding:
        if not self.history.size:
            return Embedding.of(np.zeros((0, 0)), [])
        return Embedding.of(self.values, columns.are_categories)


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


def _teach(agent: Any, layout: Embedding, history: History) -> None:
    """Take the agent through a history: each decision that was made, and each reward."""
    for part in map(history.select, chunks(history.size)):
        for point, arm, reward, order, probability in part._replace(
            x=layout.points(part.x)
        ).pulls():
            if order != NO_DECISION:
                repeat(agent, point, Decision(arm, probability))
            elif not math.isnan(probability):
                agent.note_decision(point, arm, probability)
            agent.update(point, arm, reward)
