"""Agents that state each arm's probability, and draw from those."""

import zlib
from abc import abstractmethod
from typing import Any

import numpy as np

from .agent import Agent
from .decision import drawn
from .preprocessing import CHANCE, History, Intake


class ChanceAgent(Agent):
    """Its learner follows from its pulls alone, and is brought up to date only for a decision.

    So a copy or a file holds the pulls, and nothing of the other library.
    """

    unsaved = Agent.unsaved | {"_intake", "_past", "_learner", "_scaled_at"}

    def __init__(self, env: Any, seed: int | None = None) -> None:
        super().__init__(env, seed)
        self._intake, self._past = Intake(self.task), History(np.zeros((0, self.dim + 3)))
        self._awaited: dict[int, list[float]] = {}  # the chances of decisions with no feedback yet
        self._learner: Any = None
        self._scaled_at = 0

    @abstractmethod
    def new_learner(self) -> Any:
        """With `catch_up(pulls)`, and `chances(x)` and `best_arms(x)` for rows of the unit cube."""

    @property
    def is_untaught(self) -> bool:
        return not (self._past.count or self._intake.log.count)

    def learner(self) -> Any:
        if self._intake.log.count:
            for obs, arm, reward in self._intake.drained_log(self.rng):
                self._past.add(np.append(obs, 1 / self.n_arms), arm, reward)
        scaling, pulls = self._intake.scaling, self._past.rows
        if not scaling.is_fixed and len(pulls) >= max(2 * self._scaled_at, 2):
            rows = 1 << len(pulls).bit_length() - 1
            if not np.array_equal(frame := scaling.frame_for(pulls[:rows, :CHANCE]), scaling.frame):
                self._learner = None
                scaling.frame = frame
            self._scaled_at = rows
        self._learner = self._learner or self.new_learner()
        self._learner.catch_up(pulls)
        return self._learner

    def act(self, obs: Any) -> int:
        row = self.task.row(obs)
        arm = drawn(chances := self.chances_now(row), self.rng)
        self.note_decision(row, arm, chances[arm])
        return arm + self.task.first_arm

    def note_decision(self, obs: Any, arm: int, chance: float) -> None:
        self._awaited.setdefault(self._mark(np.asarray(obs), arm), []).append(float(chance))

    def update(self, obs: Any, action: int, reward: float) -> None:
        row, (arm, reward) = self.task.row(obs), self.checked_feedback(action, reward)
        if chances := self._awaited.pop(mark := self._mark(row, arm), None):
            self._past.add([*row.tolist(), chances.pop(0)], arm, reward)
            self._awaited.update({mark: chances} if chances else {})
        else:
            self._intake.log.add(row, arm, reward)

    def chances_now(self, row: np.ndarray) -> list[float]:
        return list(self.learner().chances(self._intake.scaling.scaled(row[None]))[0])

    def chances(self, batch: np.ndarray, samples: int) -> np.ndarray:
        chances = np.array(self.learner().chances(self._intake.scaling.unit_cube(batch)), float)
        return chances / chances.sum(axis=1, keepdims=True)

    def choose(self, batch: np.ndarray, deterministic: bool) -> np.ndarray:
        if not len(self.task.rows(batch)):
            return np.zeros(0, int)
        if deterministic:
            arms = self.learner().best_arms(self._intake.scaling.unit_cube(batch))
        else:
            chances = self.chances(batch, 1).tolist()
            spare = np.random.Generator(self.rng.bit_generator.jumped())  # type: ignore[attr-defined]
            arms = [drawn(row, spare) for row in chances]
        return np.array(arms) + self.task.first_arm

    def snapshot(self) -> dict[str, Any]:
        kept = {"_intake": self._intake.snapshot(), "_past": self._past.rows.copy()}
        return super().snapshot() | kept | {"_scaled_at": self._scaled_at}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._intake.restore(snapshot.pop("_intake"))
        super().restore(snapshot | {"_past": History(snapshot["_past"]), "_learner": None})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_learner": None, "_past": History(self._past.rows)}

    def _mark(self, row: np.ndarray, arm: int) -> int:
        return zlib.crc32(row.astype(float).tobytes()) * self.n_arms + arm
