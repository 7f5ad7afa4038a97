"""The wheel of Riquelme, Tucker and Snoek (2018) tests exploration."""

from dataclasses import dataclass

import numpy as np

from .. import arguments
from ..covariates import Covariates
from ..jit import compiled
from ..noise import Noise
from ..problem import Problem
from ..stream.draws import Rounds

SAFE, PLAIN, PRIZE = 1.2, 1.0, 50.0


@dataclass
class Disc(Covariates):
    """Covariates are uniform on the disc that is inscribed in the unit square."""

    def draw(self, rounds: Rounds) -> np.ndarray:
        return _onto_disc(super().draw(rounds))


class Wheel(Problem):
    """Arm 0 pays 1.2 and four others 1, but at the disc's rim the quadrant's own arm pays 50.

    The paper's covariate, in the unit disc, is 2·x - 1.

    Args:
        delta: the rim begins at this share of the radius, and holds 1 - δ² of the covariates.
        sigma: the standard deviation of the Gaussian noise.
    """

    def __init__(self, delta: float = 0.95, sigma: float = 0.01, horizon: int = 10_000) -> None:
        super().__init__(2, 5, horizon, Noise("gaussian", sigma))
        self.delta = arguments.number("delta", delta, 0, 1)
        self.covariates = Disc(2)
        self.arm_names = ["safe", "upper right", "lower right", "upper left", "lower left"]

    def evaluate(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        return _means(x, self.delta)


@compiled
def _onto_disc(points: np.ndarray) -> np.ndarray:
    for point in points:
        radius, angle = np.sqrt(np.float64(point[0])) / 2, 2 * np.pi * np.float64(point[1])
        point[0], point[1] = 0.5 + radius * np.cos(angle), 0.5 + radius * np.sin(angle)
    return points


@compiled
def _means(x: np.ndarray, delta: float) -> np.ndarray:
    means = np.full((len(x), 5), PLAIN)
    for row in range(len(x)):
        across, up = 2 * np.float64(x[row, 0]) - 1, 2 * np.float64(x[row, 1]) - 1
        means[row, 0] = SAFE
        if across**2 + up**2 > delta**2:
            means[row, 1 + 2 * (across < 0) + (up < 0)] = PRIZE
    return means
