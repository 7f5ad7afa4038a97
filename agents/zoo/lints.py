"""`lints` is Thompson sampling on LinUCB's model."""

import math

import numpy as np

from ..exploration.gaussian import explored_arm
from ..kernels import Environment, Kernels, Turn, kernel
from ..models.ridge import linear, variance
from .linucb import LinearState, LinUCB, spread, update


@kernel
def act(s: LinearState, x: np.ndarray, turn: Turn) -> int:
    # Drawn weights matter only through their value at x, so that is drawn.
    for arm in range(len(turn.scores)):
        turn.scores[arm] = linear(s.weights[arm], x)
        s.spreads[arm] = s.width * math.sqrt(variance(s, x, arm))
    return explored_arm(turn, s.spreads, True)


class LinTS(LinUCB):
    """Linear Thompson sampling (Agrawal and Goyal 2013) draws from a ridge regression for each arm.

    Draw each arm's weights from N(fit, v²A⁻¹), and play the highest value at (1, x).

    Args:
        width: v.
        ridge: the penalty on the weights. The intercepts are shrunk as in `LinUCB`.
    """

    kernels, revision = Kernels(LinearState, act, update, checked=False, spread=spread), 1

    def __init__(
        self, env: Environment, seed: int | None = None, width: float = 0.25, ridge: float = 1.0
    ) -> None:
        super().__init__(env, seed, width, ridge)
