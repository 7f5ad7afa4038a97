"""Thompson sampling on LinUCB's model."""

import math
from typing import Any

import numpy as np

from ...kernels import Kernels, Turn, best_arm, kernel
from ...kernels.turn import random_normal
from .linucb import LinUCB, State, linear, update, variance


@kernel
def act(s: State, x: np.ndarray, turn: Turn) -> int:
    for arm in range(len(turn.scores)):
        turn.scores[arm] = linear(s.weights[arm], x)
        if turn.explore:  # drawn weights matter only through this one number, so draw that
            turn.scores[arm] += s.width * math.sqrt(variance(s, x, arm)) * random_normal(turn)
    return best_arm(turn)


class LinTS(LinUCB):
    """Linear Thompson sampling (Agrawal and Goyal 2013), with a ridge regression for each arm.

    Draw each arm's weights from N(fit, v²A⁻¹), and play the highest value at (1, x).

    Args:
        width: v.
        ridge: the penalty on the weights. The intercepts are shrunk as in `LinUCB`.
    """

    kernels, revision = Kernels(State, act, update, checked=False), 1

    def __init__(
        self, env: Any, seed: int | None = None, width: float = 0.25, ridge: float = 1.0
    ) -> None:
        super().__init__(env, seed, width, ridge)
