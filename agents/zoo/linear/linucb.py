"""The parametric baseline."""

import math
from typing import Any, NamedTuple

import numpy as np

from covbandit_gym import arguments

from ...kernels import CompiledAgent, Kernels, Turn, best_arm, kernel
from ..binned.planned import confidence_width

FIRST_PULLS = 20  # these set the level: they are nearly random, and no later outlier can move it


class State(NamedTuple):
    inverse: np.ndarray  # (arms, dim + 1, dim + 1), of the regularised Gram matrix
    weights: np.ndarray  # (arms, dim + 1); the intercept comes first
    leverage: np.ndarray  # (dim + 1,) scratch
    level: np.ndarray  # (1,): what the intercepts are shrunk towards
    ridge: float
    width: float


@kernel
def linear(weights: np.ndarray, x: np.ndarray) -> float:
    value = weights[0]
    for axis in range(len(x)):
        value += weights[axis + 1] * x[axis]
    return value


@kernel
def variance(s: State, x: np.ndarray, arm: int) -> float:
    """φᵀA⁻¹φ for φ = (1, x); leaves A⁻¹φ in `leverage`."""
    for j in range(len(s.leverage)):
        s.leverage[j] = s.inverse[arm, 0, j]
    for axis in range(len(x)):
        row, coordinate = s.inverse[arm, axis + 1], x[axis]
        for j in range(len(row)):
            s.leverage[j] += coordinate * row[j]
    return max(linear(s.leverage, x), 0.0)


@kernel
def act(s: State, x: np.ndarray, turn: Turn) -> int:
    for arm in range(len(turn.scores)):
        bonus = s.width * math.sqrt(variance(s, x, arm)) if turn.explore else 0.0
        turn.scores[arm] = linear(s.weights[arm], x) + bonus
    return best_arm(turn)


@kernel
def move_level(s: State, step: float) -> None:
    s.level[0] += step
    for arm in range(len(s.weights)):
        for i in range(len(s.leverage)):
            s.weights[arm, i] += step * s.ridge * s.inverse[arm, 0, i]


@kernel
def update(s: State, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    """Recursive least squares."""
    if t <= FIRST_PULLS:
        move_level(s, (reward - s.level[0]) / t)
    error, damping = reward - linear(s.weights[arm], x), 1 / (1 + variance(s, x, arm))
    for i in range(len(s.leverage)):
        row, gain = s.inverse[arm, i], damping * s.leverage[i]
        s.weights[arm, i] += gain * error
        for j in range(len(row)):
            row[j] -= gain * s.leverage[j]


def untrained(models: int, size: int, ridge: float, width: float) -> State:
    inverse = np.tile(np.eye(size) / ridge, (models, 1, 1))
    return State(inverse, np.zeros((models, size)), np.zeros(size), np.zeros(1), ridge, width)


class LinUCB(CompiledAgent):
    """Ridge regression for each arm on (1, x); play the highest fit + √(φᵀA⁻¹φ).

    The intercepts are shrunk towards the mean of the first 20 rewards, not towards 0, so adding a
    constant to every reward changes no decision.

    Args:
        width: multiplies the bonus.
        ridge: the penalty on the weights.
    """

    kernels = Kernels(State, act, update, checked=False)
    scales_to_data, revision = True, 2

    def __init__(
        self, env: Any, seed: int | None = None, width: float = 1.0, ridge: float = 1.0
    ) -> None:
        super().__init__(env, seed)
        size, ridge = self.dim + 1, arguments.number("ridge", ridge, 1e-8, 1e8)
        what = f"a linear model in {self.dim} dimensions with {self.n_arms} arms"
        arguments.table_fits(what, self.n_arms * size**2, "Use fewer coordinates.")
        self.state = untrained(self.n_arms, size, ridge, confidence_width(self.task, width))

    def rebuild(self, snapshot: dict[str, Any], revision: int) -> None:
        self.restore(snapshot)  # revision 1 is the same rule at level 0
