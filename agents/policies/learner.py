"""A policy's agent and its pulls, from which the agent is built again when its spaces change."""

import copy
import math
from typing import Any

import numpy as np

from covbandit_gym.tables.hashing import row_keys

from ..core import registry
from ..core.preprocessing import ARM, CHANCE, REWARD, History
from ..running.specs import AgentSpec
from .columns import Columns
from .embedding import Embedding, unit_task
from .logs import check_size

SAMPLES = 100  # for an agent whose probabilities have no formula
CHUNK = 2**14  # rows whose copies are held at once
GROWTH = 1.5  # of the pulls, between looks at whether the layout still fits them


class Learner:
    """A pull's chance is NaN if no decision awaited it. The agent then takes it as from a log.

    Attributes:
        logs: where each log that was fitted starts and ends among the pulls.
        misses: the share of recent pulls that paid less than the highest reward.
    """

    def __init__(self, spec: AgentSpec, seed: int, horizon: int | None) -> None:
        self.spec, self.seed, self.horizon = spec, seed, horizon
        self.past, self.logs = History(np.zeros((0, 3))), list[tuple[int, int]]()
        self.built: Any = None  # the agent; None while it is behind the pulls
        self.layout = Embedding.of(np.zeros((0, 0)), [])
        self.next_look = self.unanswered = self._counted = 0
        self.misses = 1.0
        self._pulled: set[float] = set()

    @property
    def count(self) -> int:
        return self.past.count

    @property
    def values(self) -> np.ndarray:
        return self.past.rows[:, :CHANCE]

    def pulled(self, n_arms: int) -> np.ndarray:
        """Whether each arm has a pull."""
        self._pulled = self._pulled | set(self.past.rows[self._counted :, ARM].tolist())
        self._counted = self.count
        return np.isin(np.arange(n_arms), list(self._pulled))

    def prepare(self, columns: Columns, n_arms: int) -> Embedding:
        if self.built is None or self.built.n_arms != n_arms:
            self._build(self._layout_for(columns), n_arms)
        return self.layout

    def chances(self, points: np.ndarray, barred: np.ndarray) -> np.ndarray:
        if not len(points):
            return np.zeros((0, len(barred)))
        if barred.any():
            return np.asarray(self.built.chances_among(points, SAMPLES, barred))
        return np.asarray(self.built.chances(points, SAMPLES))

    def note_decision(self, point: np.ndarray, arm: int, chance: float) -> None:
        self.built.note_decision(point, arm, chance)
        self.unanswered += 1

    def learn(
        self, columns: Columns, n_arms: int, values: list[float], arm: int, reward: float
    ) -> None:
        agent, self.built = self.built, None  # so that an interrupt cannot leave it a pull behind
        if not self.count:
            self.past, agent = History(np.zeros((0, len(values) + 3))), None
        self.past.add([*values, 1 / n_arms if self.unanswered else math.nan], arm, reward)
        self.unanswered = max(self.unanswered - 1, 0)
        try:
            if agent is not None and (self.count < self.next_look or self._look(columns)):
                agent.update(self.layout.points(np.array(values)), arm, reward)
                self.built = agent
            self.prepare(columns, n_arms)
        except Exception:  # a pull that the agent refuses must not stay, to be refused again
            self.past.count, self.built = self.count - 1, agent
            raise

    def with_log(
        self,
        columns: Columns,
        n_arms: int,
        values: np.ndarray,
        arms: np.ndarray,
        rewards: np.ndarray,
    ) -> "Learner":
        """A new one, so that an error or an interrupt leaves the pulls as they are."""
        check_size(self.count + len(arms), columns.width + n_arms)
        rows = np.column_stack([values, np.full(len(arms), 1 / n_arms), arms, rewards])
        order = np.argsort(fingerprints(values, arms, rewards), kind="stable")
        rows = rows[np.random.default_rng([self.seed, self.count]).permutation(order)]
        new, agent = copy.copy(self), self.built if self.count else None
        new.past = History(np.vstack([self.past.rows, rows]) if self.count else rows)
        new.logs = [*self.logs, (self.count, new.count)]
        if new.count >= self.next_look:
            agent = agent if new._look(columns) else None
        self.built, new.built = None, agent and _taught(agent, self.layout, rows)
        new.prepare(columns, n_arms)
        return new

    def _look(self, columns: Columns) -> bool:
        """Take stock, and say whether the layout still fits."""
        rewards, self.next_look = self.past.rows[:, REWARD], math.ceil(GROWTH * self.count)
        self.misses = (
            float(np.mean(rewards[self.count // 2 :] < rewards.max())) if np.ptp(rewards) else 1.0
        )
        return not self.layout.differs(self._layout_for(columns))

    def _layout_for(self, columns: Columns) -> Embedding:
        kinds = columns.are_categories
        return (
            Embedding.of(self.values, kinds) if self.count else Embedding.of(np.zeros((0, 0)), [])
        )

    def _build(self, layout: Embedding, n_arms: int) -> None:
        agent = self.spec.build(unit_task(len(layout.sources), n_arms, self.horizon), self.seed)
        agent, self.built = _taught(agent, layout, self.past.rows), None
        self.layout, self.built = layout, agent

    def snapshot(self) -> dict[str, Any]:
        name = registry.name_of(self.spec.factory)
        plain = {k: v for k, v in vars(self).items() if k not in ("spec", "built")}
        plain |= {"past": self.past.rows.copy(), "layout": tuple(self.layout)}
        return plain | {"spec": (self.spec.label, name, self.spec.parameters if name else {})}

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
        vars(learner).update(saved, past=History(saved["past"]), layout=Embedding(*saved["layout"]))
        learner.built = load_agent(spec.factory)
        return learner


def chunks(rows: int) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, rows, CHUNK)]


def _taught(agent: Any, layout: Embedding, pulls: np.ndarray) -> Any:
    for part in chunks(len(pulls)):
        points, outcomes = layout.points(pulls[part, :CHANCE]), pulls[part, CHANCE:].T.tolist()
        for point, chance, arm, reward in zip(points, *outcomes, strict=True):
            if not math.isnan(chance):
                agent.note_decision(point, int(arm), chance)
            agent.update(point, int(arm), reward)
    return agent


def fingerprints(values: np.ndarray, arms: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """A hash of each pull, to float32's precision, which a trip through a CSV file keeps."""
    keys = np.empty(len(arms), np.uint64)
    for part in chunks(len(arms)):
        rows = np.nan_to_num(np.column_stack([values[part], arms[part], rewards[part]]), nan=-0.123)
        with np.errstate(over="ignore"):
            keys[part] = row_keys((rows.astype(np.float32, order="C") + 0).view(np.uint32))
    return keys
