"""Weigh the models by how they predicted pulls that they had not yet seen."""

from typing import NamedTuple

import numpy as np

from ...compiler import kernel
from .tuning import TUNED

MODELS = 7
WAVES, FOREST, NEIGHBOURS, NETWORK, RIVAL_FOREST, RIVAL_NEIGHBOURS, RIVAL_NETWORK = range(MODELS)
OWN, RIVALS = slice(FOREST, RIVAL_FOREST), slice(RIVAL_FOREST, MODELS)
# What the record's last row sums: rounds, the mixture's squared errors, and how far the best arm's
# estimate stood above the average arm's.
ROUNDS, SQUARES, CONTRAST = range(3)


class Mixture(NamedTuple):
    """All in units of the believed range of rewards, from its low end."""

    weights: np.ndarray  # (MODELS,)
    means: np.ndarray  # (MODELS + 1, arms) scratch: each model's estimates, then the mixture's
    record: np.ndarray  # (MODELS + 1, MODELS): sums of products of the models' errors

    @classmethod
    def starting(cls, weights: np.ndarray, n_arms: int) -> "Mixture":
        return cls(weights, np.zeros((MODELS + 1, n_arms)), np.zeros((MODELS + 1, MODELS)))

    def noise_and_contrast(self) -> tuple[float, float]:
        """The mean squared error, and the best arm's usual lead. Both start as on a clean table."""
        rounds, squares, contrast = self.record[MODELS, : CONTRAST + 1]
        return (squares + 0.5) / (rounds + 5), (contrast + 2.5) / (rounds + 5)

    def reweighted(self, prior: np.ndarray, awake: np.ndarray, fading: float) -> "Mixture":
        """The weights of least squared error among those that sum to 1, drawn towards `prior`."""
        from scipy.optimize import nnls  # slow to import, and a study's own process never fits

        noise = self.noise_and_contrast()[0]
        firmness = np.where(np.arange(MODELS) == WAVES, TUNED.waves_firmness, TUNED.firmness)
        firmness, prior = noise * firmness[awake], prior[awake] / prior[awake].sum()
        quadratic = self.record[:MODELS][awake][:, awake] + np.diag(firmness)
        binding = 1e4 * quadratic.max()  # it holds the sum at 1
        root = np.linalg.cholesky(quadratic + binding)
        found = nnls(root.T, np.linalg.solve(root, firmness * prior + binding))[0]
        weights = np.zeros(MODELS)
        weights[awake] = found / found.sum()
        return self._replace(weights=weights, record=fading * self.record)


def prior_weights(waves: float) -> np.ndarray:
    return np.r_[waves, np.full(MODELS - 1, (1 - waves) / (MODELS - 1))]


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
            m.record[model, other] += error * (m.means[other, arm] - y)
    best, total = -np.inf, 0.0
    for mean in m.means[MODELS]:
        best, total = max(best, mean), total + mean
    surprise = y - m.means[MODELS, arm]
    m.record[MODELS, ROUNDS] += 1
    m.record[MODELS, SQUARES] += surprise**2
    m.record[MODELS, CONTRAST] += best - total / m.means.shape[1]
    return surprise
