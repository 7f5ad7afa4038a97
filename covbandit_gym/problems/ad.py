"""This family simulates the paper's motivating example: which ad to show to which visitor."""

import numpy as np

from .. import arguments
from ..covariates import Clusters
from ..jit import compiled
from ..noise import Noise
from ..problem import Problem, instance_rng
from ..stream.draws import Rounds

FEATURES = ("age", "income", "time of day", "past visits", "screen size", "time on page")
LOWEST_RATE, HIGHEST_RATE = 0.01, 0.15


class Ad(Problem):
    """Visitors come in segments. Each ad appeals to one, with click rates from 1% to 15%.

    A click pays the ad's value, at most 1; no click pays 0. The means are rate × value.

    Args:
        dim: how many of the named visitor features are emitted, up to 6.
        n_arms: the number of ads, and of segments.
    """

    beta = 1.0

    def __init__(
        self, dim: int = 2, n_arms: int = 4, horizon: int = 50_000, instance: int = 0
    ) -> None:
        super().__init__(arguments.integer("dim", dim, 1, len(FEATURES)), n_arms, horizon, Noise())
        rng = instance_rng(instance)
        # A Latin hypercube keeps the segments apart.
        strata = np.stack([rng.permutation(self.n_arms) for _ in range(self.dim)], axis=1)
        self._audiences = 0.1 + 0.8 * (strata + rng.uniform(0.2, 0.8, strata.shape)) / self.n_arms
        self._reach = rng.uniform(0.13, 0.2, self.n_arms) * np.sqrt(self.dim)
        self._peaks = rng.uniform(0.1, HIGHEST_RATE, self.n_arms)
        self.values = rng.uniform(0.5, 1.0, self.n_arms).round(2)
        sizes = rng.uniform(1, 3, self.n_arms)
        self.covariates = Clusters(self._audiences, 0.25, 0.85 * sizes / sizes.sum())
        # A Gaussian bell's steepest slope, converted to the maximum norm.
        slopes = self.values * (self._peaks - LOWEST_RATE) / self._reach * np.exp(-0.5)
        self.L = float(slopes.max() * np.sqrt(self.dim))
        self.feature_names = list(FEATURES[: self.dim])
        self.arm_names = [f"ad {arm}" for arm in range(self.n_arms)]

    def evaluate(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        return _click_rates(x, self._audiences, self._reach, self._peaks) * self.values

    def draw(self, rounds: Rounds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        x = self.covariates.draw(rounds)
        means = self.evaluate(x, rounds.t)
        return x, means, self.noise.rewards(rounds.key, means / self.values) * self.values


@compiled
def _click_rates(
    x: np.ndarray, audiences: np.ndarray, reach: np.ndarray, peaks: np.ndarray
) -> np.ndarray:
    rates = np.empty((len(x), len(peaks)))
    for row in range(len(x)):
        for ad in range(len(peaks)):
            distance = 0.0
            for axis in range(x.shape[1]):
                distance += (x[row, axis] - audiences[ad, axis]) ** 2
            appeal = np.exp(-0.5 * distance / reach[ad] ** 2)
            rates[row, ad] = LOWEST_RATE + (peaks[ad] - LOWEST_RATE) * appeal
    return rates
