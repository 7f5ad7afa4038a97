"""SquareCB on any scikit-learn regressor."""

import math
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor

from covbandit_gym import arguments
from covbandit_gym.stream import Block

from ..core.history import History
from ..core.loops.blocks import Progress, act_and_update
from ..core.randomised import RandomisedAgent
from ..core.task import Environment
from ..models.training import scale_of
from ..models.trees.forest import Forest, forest_means
from ..models.trees.scikit_learn import flattened, grown_trees, is_forest, is_plain_forest, joined

TREES = ExtraTreesRegressor(n_estimators=10, min_samples_leaf=5)
AHEAD = 256  # rounds of a block that one call of `predict` serves


def inverse_gap_weights(means: list[float], gamma: float) -> list[float]:
    """Return the probabilities: 1 / (K + γ · gap) behind the best, who share the rest."""
    best = max(means)
    behind = [0.0 if mean == best else 1 / (len(means) + gamma * (best - mean)) for mean in means]
    rest = (1 - sum(behind)) / means.count(best)
    return [rest if mean == best else p for mean, p in zip(means, behind, strict=True)]


class SquareCB(RandomisedAgent):
    """SquareCB (Foster and Rakhlin 2020), with refits as in Simchi-Levi and Xu (2022).

    Each arm has a regression of its rewards. An arm that is predicted to lie `gap` behind the
    best is played with probability 1 / (K + γ · gap), where γ = gamma · √(K t) and the gap is in
    standard deviations of the rewards. The best takes the rest.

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
        model: Any = TREES,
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

    def _probabilities_at(self, row: np.ndarray) -> list[float]:
        rule = self.current_rule()
        if self._block is None:
            means = rule.table(self.preprocessing.scaling.scaled(row[None])).tolist()[0]
        else:
            means = rule.means_ahead(self._block[0], int(self._block[1][0]))
        return list(rule.weighted(means))

    def estimates(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the regressors' predictions. They give no standard deviations."""
        means = self.current_rule().table(self.preprocessing.scaling.unit_cube(batch))
        return np.where(np.isinf(means), np.nan, means), np.full_like(means, np.nan)

    def new_rule(self) -> "InverseGapRule":
        return InverseGapRule(self)


class InverseGapRule:
    """The inverse-gap rule fits each arm's regression. An unfitted arm's mean is infinite."""

    def __init__(self, agent: SquareCB) -> None:
        self.agent, self.scaled, self.t = agent, agent.preprocessing.scaling.scaled, 0
        self.rows: list[list[int]] = [[] for _ in range(agent.n_arms)]
        self.fits: dict[int, tuple[int, Any, float, float]] = {}  # rows, model, level, unit
        self.foreseen: dict[int, tuple[int, list[float]]] = {}  # a first row, and means from there
        self.unit, self.due = 1.0, [agent.warm_up] * agent.n_arms  # pulls, for the next fit
        self.together: tuple[Forest, np.ndarray, np.ndarray] | None = None  # with levels and units

    def catch_up(self, history: History) -> None:
        due, size = set(), history.size
        for row in range(self.t, size):
            rows = self.rows[arm := history.arms.item(row)]
            if not rows or row > rows[-1]:  # it may be there from an interrupted call
                rows.append(row)
            if len(rows) >= self.due[arm]:
                due.add(arm)
        for arm in due:
            self._refit(arm, history)
        self.t = size

    def _refit(self, arm: int, history: History) -> None:
        agent, size = self.agent, self.due[arm]
        while (due := max(size + 1, int(size * agent.growth))) <= len(self.rows[arm]):
            size = due
        own, rewards = self.rows[arm][:size], history.rewards[: self.rows[arm][size - 1] + 1]
        level, unit = float(rewards.mean()), scale_of(rewards)
        seed = int(np.random.default_rng([agent._key, arm, size]).integers(2**31))
        y = ((history.rewards[own] - level) / unit).astype(np.float32)  # so a shift changes nothing
        model = self._fitted(self.scaled(history.x[own]), y.astype(float), seed)
        self.foreseen.pop(arm, None)
        self.together, self.fits[arm] = None, (size, model, level, unit)
        self.unit = self.fits[max(self.fits, key=self._last_row)][3]
        self.due[arm] = due

    def _fitted(self, x: np.ndarray, y: np.ndarray, seed: int) -> Any:
        if self.fits and is_plain_forest(self.agent.model):  # the first fit has checked it
            return flattened(grown_trees(self.agent.model, x, y, seed))
        model = clone(self.agent.model)
        unseeded = [k for k, v in model.get_params().items() if v is None]
        model.set_params(**{k: seed for k in unseeded if k.endswith("random_state")})
        try:
            model.fit(x.astype(float), y)
            if is_forest(model):
                return flattened([tree.tree_ for tree in model.estimators_])
            if not self.fits:
                model.predict(x[:1].astype(float))
        except ValueError as error:
            raise ValueError(
                f"the model cannot learn {len(y)} standardised rewards, of both signs; if it "
                f"needs more, raise warm_up. {error}"
            ) from error
        return model

    def _last_row(self, arm: int) -> int:
        return self.rows[arm][self.fits[arm][0] - 1]

    def means(self, arm: int, x: np.ndarray) -> np.ndarray:
        if arm not in self.fits:
            return np.full(len(x), math.inf)
        _, model, level, unit = self.fits[arm]
        if isinstance(model, Forest):
            values = forest_means(model, x, 1)
        else:
            values = arguments.numbers("the model's predictions", model.predict(x.astype(float)))
        return level + unit * np.ravel(values)

    def means_ahead(self, obs: np.ndarray, row: int) -> list[float]:
        means = []
        for arm in range(self.agent.n_arms):
            first, known = self.foreseen.get(arm, (row, []))
            if row >= first + len(known):
                x = self.agent.preprocessing.scaling.unit_cube(obs[row : row + AHEAD])
                first, known = self.foreseen[arm] = row, self.means(arm, x).tolist()
            means.append(known[row - first])
        return means

    def weighted(self, means: list[float]) -> list[float]:
        gamma = self.agent.gamma * math.sqrt(len(means) * (self.t + 1)) / self.unit
        return inverse_gap_weights(means, gamma)

    def probabilities(self, x: np.ndarray) -> list[list[float]]:
        return [self.weighted(means) for means in self.table(x).tolist()]

    def best_arms(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(np.nan_to_num(self.table(x), posinf=-math.inf).argmax(axis=1))

    def table(self, x: np.ndarray) -> np.ndarray:
        arms = range(self.agent.n_arms)
        if self.together is None and len(self.fits) == len(arms) and is_forest(self.agent.model):
            _, forests, levels, units = zip(*(self.fits[arm] for arm in arms), strict=True)
            self.together = joined(list(forests)), np.array(levels), np.array(units)
        if self.together is None:
            return np.column_stack([self.means(arm, x) for arm in arms])
        forest, level, unit = self.together
        return np.asarray(level + unit * forest_means(forest, x, len(arms)))
