"""`squarecb` is inverse-gap weighting on any scikit-learn regressor."""

import math
from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import ExtraTreesRegressor

from covbandit_gym import arguments
from covbandit_gym.stream import Block

from ..core.history import History
from ..core.loops.blocks import Progress, act_and_update
from ..core.randomised import RandomisedAgent
from ..core.task import Environment
from ..models.scikit_learn import ArmRegressions

TREES = ExtraTreesRegressor(n_estimators=10, min_samples_leaf=5)
AHEAD = 256  # rounds of a block that one call of `predict` serves


def inverse_gap_weights(means: list[float], gamma: float) -> list[float]:
    """Return the probabilities: 1 / (K + γ · gap) behind the best, who share the rest."""
    best = max(means)
    behind = [0.0 if mean == best else 1 / (len(means) + gamma * (best - mean)) for mean in means]
    rest = (1 - sum(behind)) / means.count(best)
    return [rest if mean == best else p for mean, p in zip(means, behind, strict=True)]


class SquareCB(RandomisedAgent):
    """SquareCB (Foster and Rakhlin 2020) weights the arms by their inverse gaps in a regression.

    Each arm has a regression of its rewards. An arm that is predicted to lie `gap` behind the
    best is played with probability 1 / (K + γ · gap), where γ = gamma · √(K t) and the gap is in
    standard deviations of the rewards. The best takes the rest. Refits are as in Simchi-Levi and
    Xu (2022).

    Args:
        model: a regressor, cloned for each fit. It sees the unit cube and standardised rewards.
        warm_up: the pulls of each arm before its first fit. Arms with fewer go first.
        growth: an arm is refitted when its pulls have grown by this factor.
    """

    unsaved = RandomisedAgent.unsaved | {"model", "_block"}
    search_space: ClassVar = {"gamma": (0.1, 30.0), "model__min_samples_leaf": (1, 32)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        model: BaseEstimator = TREES,
        gamma: float = 9.0,
        warm_up: int = 8,
        growth: float = 1.4,
    ) -> None:
        super().__init__(env, seed)
        if isinstance(model, type) or not {"fit", "predict", "get_params"} <= set(dir(model)):
            raise TypeError(arguments.refusal("model", "a scikit-learn regressor", model))
        self.model, self.gamma = clone(model), arguments.positive("gamma", gamma)
        self.warm_up = arguments.integer("warm_up", warm_up, 1)
        self.growth = arguments.number("growth", growth, 1, 100)
        self._key = int(self.rng.integers(2**62))
        self._block: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def plays_blocks(self) -> bool:
        return type(self).act is SquareCB.act

    def play_block(self, block: Block, progress: Progress) -> None:
        """Play as `act` and `update` would, but predict many rounds in one call."""
        self._block = block.obs, progress.cursor
        self.current_rule().foreseen.clear()
        try:
            act_and_update(self, block, progress)
        finally:
            self._block = None

    def probabilities_at(self, row: np.ndarray) -> list[float]:
        rule = self.current_rule()
        if self._block is None:
            means = rule.model.means(self.preprocessing.scaling.scaled(row[None])).tolist()[0]
        else:
            means = rule.means_ahead(self._block[0], int(self._block[1][0]))
        return list(rule.weighted(means))

    def estimates(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the regressors' predictions. They give no standard deviations."""
        means = self.current_rule().model.means(self.preprocessing.scaling.unit_cube(batch))
        return np.where(np.isinf(means), np.nan, means), np.full_like(means, np.nan)

    def new_rule(self) -> "InverseGapRule":
        scaled = self.preprocessing.scaling.scaled
        model = ArmRegressions(
            self.model, self.n_arms, self.warm_up, self.growth, self._key, scaled
        )
        return InverseGapRule(self, model)


class InverseGapRule:
    """The inverse-gap rule turns the regressions' means into probabilities."""

    def __init__(self, agent: SquareCB, model: ArmRegressions) -> None:
        self.agent, self.model = agent, model
        self.foreseen: dict[int, tuple[int, list[float]]] = {}  # a first row, and means from there

    def catch_up(self, history: History) -> None:
        for arm in self.model.catch_up(history):
            self.foreseen.pop(arm, None)

    def means_ahead(self, obs: np.ndarray, row: int) -> list[float]:
        """Return the arms' means at one row of a block, which are predicted many rows at a time."""
        means = []
        for arm in range(self.agent.n_arms):
            first, known = self.foreseen.get(arm, (row, []))
            if row >= first + len(known):
                x = self.agent.preprocessing.scaling.unit_cube(obs[row : row + AHEAD])
                first, known = self.foreseen[arm] = row, self.model.means_of(arm, x).tolist()
            means.append(known[row - first])
        return means

    def weighted(self, means: list[float]) -> list[float]:
        gamma = self.agent.gamma * math.sqrt(len(means) * (self.model.t + 1)) / self.model.unit
        return inverse_gap_weights(means, gamma)

    def probabilities(self, x: np.ndarray) -> list[list[float]]:
        return [self.weighted(means) for means in self.model.means(x).tolist()]

    def best_arms(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(np.nan_to_num(self.model.means(x), posinf=-math.inf).argmax(axis=1))
