"""`forest` explores where an arm's leaves are small or its trees disagree."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments

from ..exploration.gaussian import explored_arm
from ..kernels import CompiledAgent, Environment, History, Kernels, Turn, kernel, record
from ..kernels.refitting import refit
from ..models.training import TrainingSet
from ..models.trees.forest import Forest, grown_by_arm, leaf_of, learn_mean


class ForestState(NamedTuple):
    """The state of the forest bandit holds every arm's trees, and the history."""

    history: History  # down to `key`, the fields that `refit` needs
    level: float
    unit: float
    key: int
    forest: Forest
    spreads: np.ndarray  # (arms,) scratch
    each: int  # trees for each arm
    width: float
    draws: bool


@kernel
def over_trees(s: ForestState, x: np.ndarray, arm: int) -> tuple[float, float, float]:
    """Return the means, over the arm's leaves at x, of the estimate, of its square and of 1/N."""
    mean = square = rarity = 0.0
    for tree in range(arm * s.each, (arm + 1) * s.each):
        leaf = s.forest.values[leaf_of(s.forest, tree, x)]
        mean, square = mean + leaf[0] / s.each, square + np.float64(leaf[0]) ** 2 / s.each
        rarity += 1 / np.float64(leaf[1]) / s.each
    return mean, square, rarity


@kernel
def act(s: ForestState, x: np.ndarray, turn: Turn) -> int:
    for arm in range(len(turn.scores)):
        mean, square, rarity = over_trees(s, x, arm)
        turn.scores[arm] = s.level + s.unit * mean
        s.spreads[arm] = s.width * s.unit * math.sqrt(rarity + max(square - mean * mean, 0.0))
    return explored_arm(turn, s.spreads, s.draws)


@kernel
def update(s: ForestState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    record(s.history, x, arm, reward)
    y = min(max((reward - s.level) / s.unit, -1e15), 1e15)  # the leaves are float32
    for tree in range(arm * s.each, (arm + 1) * s.each):
        learn_mean(s.forest.values[leaf_of(s.forest, tree, x)], y)


@kernel
def spread(s: ForestState, x: np.ndarray, arm: int) -> float:
    return math.sqrt(over_trees(s, x, arm)[2])


class ForestBandit(CompiledAgent):
    """The forest bandit (after Nilsson et al. 2024) grows extremely randomised trees for each arm.

    The trees are regrown whenever the pulls have grown by a fifth, and their leaves learn each
    pull at once. With s² the rewards' variance and N the size of x's leaf, an arm's spread is
    width · √(s² · mean of 1/N + the variance between its trees).

    Args:
        rule: "ucb" plays the highest mean + spread; "ts" the highest draw from N(mean, spread²).
        trees: for each arm.
        leaf_size: a node with no more pulls is not split.
        shrinkage: a node's mean counts its parent's as this many pulls.
    """

    kernels = Kernels(ForestState, act, update, checked=False, spread=spread)
    scales_to_data = shows_scores = True
    shuffles_logs = True  # or the last fit could be on a sorted log's first part
    search_space: ClassVar = {"width": (0.05, 2.0), "leaf_size": (2, 64), "shrinkage": (0.5, 32.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        width: float = 0.38,
        rule: str = "ucb",
        trees: int = 16,
        leaf_size: int = 22,
        shrinkage: float = 6.0,
    ) -> None:
        super().__init__(env, seed)
        self.trees = arguments.integer("trees", trees, 1, 1024)
        self.leaf_size = arguments.integer("leaf_size", leaf_size, 1)
        self.shrinkage = arguments.number("shrinkage", shrinkage, 1e-3, 1e6)
        one_blank = TrainingSet(
            np.zeros((1, self.dim), np.float32), np.array([self.n_arms]), np.zeros(1)
        )
        self.state = ForestState(
            history=History.empty(self.dim, np.float32),
            level=0.0,
            unit=1.0,
            key=int(self.rng.integers(2**62)),
            forest=self._grown(one_blank, 0),
            spreads=np.zeros(self.n_arms),
            each=self.trees,
            width=arguments.positive("width", width),
            draws=arguments.one_of("rule", rule, ("ucb", "ts")) == "ts",
        )
        self.refit_at(1)

    def upkeep(self) -> None:
        refit(self, self._fitted, growth=1.2)

    def _fitted(self, s: ForestState, data: TrainingSet, rng: np.random.Generator) -> ForestState:
        return s._replace(forest=self._grown(data, int(rng.integers(2**61))))

    def _grown(self, data: TrainingSet, key: int) -> Forest:
        least = self.leaf_size + 0.5
        return grown_by_arm(*data, self.n_arms, self.trees, key, self.shrinkage, least)[0]
