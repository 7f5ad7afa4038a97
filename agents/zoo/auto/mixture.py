"""Weigh the models by how they predicted pulls that they had not yet seen."""

from typing import NamedTuple

import numpy as np

from ...compiler import kernel
from .tuning import TUNED

MODELS = 7
# The process comes first, then the tabular models in their own order.
PROCESS, PER_ARM, MULTICLASS = 0, slice(1, 4), slice(4, MODELS)
# What the record's last row sums: rounds, the mixture's squared errors, and how far the best arm's
# estimate stood above the average arm's.
ROUNDS, SQUARES, CONTRAST = range(3)


class Mixture(NamedTuple):
    """All in units of the believed range of rewards, from its low end."""

    weights: np.ndarray  # (MODELS,)
    means: np.ndarray  # (MODELS + 1, arms) scratch: each model's estimates, then the mixture's
    error_sums: np.ndarray  # (MODELS + 1, MODELS): sums of products of the models' errors

    @classmethod
    def starting(cls, weights: np.ndarray, n_arms: int) -> "Mixture":
        return cls(weights, np.zeros((MODELS + 1, n_arms)), np.zeros((MODELS + 1, MODELS)))

    def noise_and_contrast(self) -> tuple[float, float]:
        """The mean squared error, and the best arm's usual lead. Both start as on a clean table."""
        rounds, squares, contrast = self.error_sums[MODELS, : CONTRAST + 1]
        return (squares + 0.5) / (rounds + 5), (contrast + 2.5) / (rounds + 5)

    def reweighted(self, prior: np.ndarray, active: np.ndarray, discount: float) -> "Mixture":
        """The weights of least squared error among those that sum to 1, drawn towards `prior`."""
        from scipy.optimize import nnls  # slow to import, and a study's own process never fits

        noise = self.noise_and_contrast()[0]
        prior_strength = np.where(
            np.arange(MODELS) == PROCESS, TUNED.process_prior_strength, TUNED.prior_strength
        )
        prior_strength, prior = noise * prior_strength[active], prior[active] / prior[active].sum()
        quadratic = self.error_sums[:MODELS][active][:, active] + np.diag(prior_strength)
        binding = 1e4 * quadratic.max()  # it holds the sum at 1
        root = np.linalg.cholesky(quadratic + binding)
        found = nnls(root.T, np.linalg.solve(root, prior_strength * prior + binding))[0]
        weights = np.zeros(MODELS)
        weights[active] = found / found.sum()
        return self._replace(weights=weights, error_sums=discount * self.error_sums)


def prior_weights(process: float) -> np.ndarray:
    return np.r_[process, np.full(MODELS - 1, (1 - process) / (MODELS - 1))]


@kernel
def blend(m: Mixture) -> None:
    for arm in range(m.means.shape[1]):
        total = 0.0
        for model in range(MODELS):
            total += m.weights[model] * m.means[model, arm]
        m.means[MODELS, arm] = total


@kernel
def score(m: Mixture, arm: int, y: float) -> float:
    """Add a pull to the record, and return its surprise."""
    for model in range(MODELS):
        error = m.means[model, arm] - y
        for other in range(MODELS):
            m.error_sums[model, other] += error * (m.means[other, arm] - y)
    best, total = -np.inf, 0.0
    for mean in m.means[MODELS]:
        best, total = max(best, mean), total + mean
    residual = y - m.means[MODELS, arm]
    m.error_sums[MODELS, ROUNDS] += 1
    m.error_sums[MODELS, SQUARES] += residual**2
    m.error_sums[MODELS, CONTRAST] += best - total / m.means.shape[1]
    return residual
