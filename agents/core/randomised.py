"""A base for agents that state each arm's probability, from a model that another library holds."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covbandit_gym.arguments import MAX_HORIZON

from .agent import Agent
from .history import NO_DECISION, Pending
from .preprocessing import Preprocessing
from .probabilities import drawn
from .scaling import Scaling
from .task import Allowed, Environment


class RandomisedAgent(Agent):
    """A randomised agent draws each arm from the probabilities that its rule states.

    The rule follows from the history alone, and is brought up to date only for a decision. So a
    copy or a file holds the history, and nothing of the other library.
    """

    unsaved = Agent.unsaved | {"preprocessing", "_rule"}

    def __init__(self, env: Environment, seed: int | None = None) -> None:
        super().__init__(env, seed)
        self.preprocessing = Preprocessing(Scaling(self.task))
        self.preprocessing.keep_all()
        self.preprocessing.pending = Pending(longest_wait=MAX_HORIZON)
        self._rule: Any = None
        self._scaled_at = 0

    @abstractmethod
    def new_rule(self) -> Any:
        """Return a rule that has learnt nothing.

        It has `catch_up(history)`, which learns the pulls added since the last call, and
        `probabilities(x)` and `best_arms(x)` for points of the unit cube.
        """

    @property
    def is_unfitted(self) -> bool:
        """Whether the agent has been given no pull."""
        return not (self._history.size or self.preprocessing.log.size)

    def current_rule(self) -> Any:
        """Return the rule, once it has learnt every pull."""
        kept = self.preprocessing
        if kept.log.size:
            for obs, arm, reward in kept.shuffled_log(self.rng):
                self._keep(obs.ravel(), arm, reward, NO_DECISION, 1 / self.n_arms)
        scaling, history = kept.scaling, self._history
        if not scaling.is_fixed and history.size >= max(2 * self._scaled_at, 2):
            rows = 1 << history.size.bit_length() - 1
            if not np.array_equal(frame := scaling.frame_for(history.x[:rows]), scaling.frame):
                self._rule = None
                scaling.frame = frame
            self._scaled_at = rows
        self._rule = self._rule or self.new_rule()
        self._rule.catch_up(history)
        return self._rule

    def probabilities_at(self, row: np.ndarray) -> list[float]:
        """Return the probabilities that `act` draws from, for one checked observation."""
        rule = self.current_rule()
        return list(rule.probabilities(self.preprocessing.scaling.scaled(row[None]))[0])

    def act(self, obs: ArrayLike, allowed: Allowed | None = None) -> int:
        if allowed is not None:
            return self._act_by_formula(obs, allowed)
        row = self.task.row(obs)
        arm = drawn(probabilities := self.probabilities_at(row), self.rng)
        self.note_decision(row, arm, probabilities[arm])
        return int(self.task.action_of(arm))

    def note_decision(self, obs: Any, arm: int, probability: float) -> None:
        self.preprocessing.pending.add(np.array(obs, float).tobytes(), arm, float(probability))

    def update(self, obs: ArrayLike, action: int, reward: float) -> None:
        row, (arm, reward) = self.task.row(obs), self.task.feedback(action, reward)
        order, probability = self.preprocessing.pending.take(row.astype(float), arm)
        if math.isnan(probability):
            self.preprocessing.defer(row, arm, reward)
        else:
            self._keep(row, arm, reward, order, probability)

    def chances(self, batch: np.ndarray, samples: int) -> np.ndarray:
        rule = self.current_rule()
        found = np.array(rule.probabilities(self.preprocessing.scaling.unit_cube(batch)), float)
        return found / found.sum(axis=1, keepdims=True)

    def choose(self, batch: np.ndarray, deterministic: bool) -> np.ndarray:
        if deterministic:
            arms = self.current_rule().best_arms(self.preprocessing.scaling.unit_cube(batch))
        else:
            probabilities = self.chances(batch, 1).tolist()
            spare = np.random.Generator(self.rng.bit_generator.jumped())  # type: ignore[attr-defined]
            arms = [drawn(row, spare) for row in probabilities]
        return np.asarray(self.task.action_of(np.array(arms)))

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {"preprocessing": self.preprocessing.snapshot()}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.preprocessing.restore(snapshot.pop("preprocessing"))
        super().restore(snapshot | {"_rule": None})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rule": None}

    @property
    def _history(self) -> Any:
        return self.preprocessing.history

    def _keep(self, *pull: Any) -> None:
        self.preprocessing.history = self._history.added(*pull)
