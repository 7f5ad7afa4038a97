"""`linucb` is the parametric baseline: UCB on a linear model."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments

from ..kernels import CompiledAgent, Environment, Kernels, Turn, best_arm, kernel
from ..models.ridge import Ridges, linear, regress, variance

FIRST_PULLS = 20  # these set the level: they are nearly random, and no later outlier can move it


class LinearState(NamedTuple):
    """The state of a linear bandit holds a ridge regression for each arm."""

    inverse: np.ndarray  # down to `leverage`, the fields of `Ridges`
    weights: np.ndarray
    leverage: np.ndarray
    spreads: np.ndarray  # (arms,) scratch
    level: np.ndarray  # (1,): what the intercepts are shrunk towards
    ridge: float
    width: float


@kernel
def act(s: LinearState, x: np.ndarray, turn: Turn) -> int:
    for arm in range(len(turn.scores)):
        bonus = s.width * math.sqrt(variance(s, x, arm)) if turn.explore else 0.0
        turn.scores[arm] = linear(s.weights[arm], x) + bonus
    return best_arm(turn)


@kernel
def move_level(s: LinearState, step: float) -> None:
    s.level[0] += step
    for arm in range(len(s.weights)):
        for i in range(len(s.leverage)):
            s.weights[arm, i] += step * s.ridge * s.inverse[arm, 0, i]


@kernel
def update(s: LinearState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    if t <= FIRST_PULLS:
        move_level(s, (reward - s.level[0]) / t)
    regress(s, x, arm, reward)


def untrained(models: int, size: int, ridge: float, width: float) -> LinearState:
    ridges = Ridges.untrained(models, size, ridge)
    return LinearState(*ridges, np.zeros(models), np.zeros(1), ridge, width)


@kernel
def spread(s: LinearState, x: np.ndarray, arm: int) -> float:
    return math.sqrt(variance(s, x, arm))


class LinUCB(CompiledAgent):
    """LinUCB fits a ridge regression on φ = (1, x) per arm, and plays the highest fit + √(φᵀA⁻¹φ).

    The intercepts are shrunk towards the mean of the first 20 rewards, not towards 0, so adding a
    constant to every reward changes no decision.

    Args:
        width: multiplies the bonus.
        ridge: the penalty on the weights.
    """

    kernels = Kernels(LinearState, act, update, checked=False, spread=spread)
    revision = 2
    scales_to_data = shows_scores = True
    search_space: ClassVar = {"width": (0.02, 4.0), "ridge": (0.01, 10.0)}

    def __init__(
        self, env: Environment, seed: int | None = None, width: float = 1.0, ridge: float = 1.0
    ) -> None:
        super().__init__(env, seed)
        size, ridge = self.dim + 1, arguments.number("ridge", ridge, 1e-8, 1e8)
        what = f"a linear model in {self.dim} dimensions with {self.n_arms} arms"
        arguments.table_fits(what, self.n_arms * size**2, "Use fewer coordinates.")
        self.state = untrained(self.n_arms, size, ridge, self.task.confidence_width(width))

    def rebuild(self, snapshot: dict[str, Any], revision: int) -> None:
        self.restore(snapshot)  # revision 1 is the same rule at level 0
