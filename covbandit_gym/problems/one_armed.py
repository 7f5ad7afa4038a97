"""This family is the one-armed bandit of Goldenshluger and Zeevi."""

import numpy as np

from .. import arguments
from ..noise import Noise
from ..problem import Problem


class OneArmedProblem(Problem):
    """Arm 0 has the known mean 0 and arm 1 has mean x - θ, with Gaussian noise.

    Args:
        theta: the unknown threshold above which arm 1 pays.
    """

    beta, alpha, L = 1.0, 1.0, 1.0
    known_arm = 0

    def __init__(self, theta: float = 0.4, sigma: float = 0.5, horizon: int = 10_000) -> None:
        super().__init__(1, 2, horizon, Noise("gaussian", sigma))
        self.theta = arguments.number("theta", theta, -1e6, 1e6)
        self.oracle_is_constant = not 0 < self.theta < 1
        self.arm_names = ["known arm", "unknown arm"]

    def evaluate(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        means = np.zeros((len(x), 2))
        means[:, 1] = x[:, 0].astype(np.float64) - self.theta
        return means
