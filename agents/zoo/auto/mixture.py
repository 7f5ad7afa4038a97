"""The models are stacked: weighted by their errors on pulls that they had not yet seen."""

from typing import NamedTuple

import numpy as np

from ...compiler import kernel
from .tuning import TUNED

MODELS = 7
# The process comes first, then the tabular models in their own order.
PROCESS, PER_ARM, MULTICLASS = 0, slice(1, 4), slice(4, MODELS)
# The last row of `error_sums` counts the rounds, and sums the mixture's squared errors and the best
# arm's estimated lead over the average arm.
ROUNDS, SQUARES, CONTRAST = range(3)


class Mixture(NamedTuple):
    """A mixture holds the models' weights, estimates and errors, for rewards scaled to [0, 1]."""

    weights: np.ndarray  # (MODELS,)
    means: np.ndarray  # (MODELS + 1, arms) scratch: each model's estimates, then the mixture's
    error_sums: np.ndarray  # (MODELS + 1, MODELS): sums of products of the models' errors

    @classmethod
    def starting(cls, weights: np.ndarray, n_arms: int) -> "Mixture":
        return cls(weights, np.zeros((MODELS + 1, n_arms)), np.zeros((MODELS + 1, MODELS)))

    def reweighted(self, prior: np.ndarray, active: np.ndarray, discount: float) -> "Mixture":
        """Return the mixture with the weights of least squared error on the simplex.

        A ridge penalty draws them towards `prior`, and a model that is not `active` gets none.
        The errors so far are then multiplied by `discount`.
        """
        from scipy.optimize import nnls  # slow to import, and a study's parent process never fits

        is_process = np.flatnonzero(active) == PROCESS
        strengths = np.where(is_process, TUNED.process_prior_strength, TUNED.prior_strength)
        penalties, prior = (
            noise_and_contrast(self)[0] * strengths,
            prior[active] / prior[active].sum(),
        )
        quadratic = self.error_sums[:MODELS][active][:, active] + np.diag(penalties)
        constraint = 1e4 * quadratic.max()  # a penalty that holds the sum at 1
        root = np.linalg.cholesky(quadratic + constraint)
        found = nnls(root.T, np.linalg.solve(root, penalties * prior + constraint))[0]
        weights = np.zeros(MODELS)
        weights[active] = found / found.sum()
        return self._replace(weights=weights, error_sums=discount * self.error_sums)


def prior_weights(process: float) -> np.ndarray:
    """Return weights that give the process this share, and split the rest evenly."""
    return np.r_[process, np.full(MODELS - 1, (1 - process) / (MODELS - 1))]


@kernel
def noise_and_contrast(m: Mixture) -> tuple[float, float]:
    """Return the mixture's mean squared error, and the best arm's mean lead over the average arm.

    Five pseudo-rounds start both at the values of a table with little noise.
    """
    sums = m.error_sums[MODELS]
    return (sums[SQUARES] + 0.5) / (sums[ROUNDS] + 5), (sums[CONTRAST] + 2.5) / (sums[ROUNDS] + 5)


@kernel
def blend(m: Mixture) -> None:
    """Fill the last row of `means` with the weighted average of the others."""
    for arm in range(m.means.shape[1]):
        total = 0.0
        for model in range(MODELS):
            total += m.weights[model] * m.means[model, arm]
        m.means[MODELS, arm] = total


@kernel
def score(m: Mixture, arm: int, y: float) -> float:
    """Add the models' errors on a pull to the sums, and return the mixture's residual."""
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
