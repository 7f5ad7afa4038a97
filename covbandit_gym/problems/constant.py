"""This family is the classical bandit of Lai and Robbins."""

from collections.abc import Sequence

import numpy as np

from .. import arguments
from ..noise import Noise, NoiseChoice
from ..problem import Problem


class Constant(Problem):
    """The means are constant: the covariate is emitted but irrelevant.

    Args:
        means: one mean per arm. By default `n_arms` values from 0.4 to 0.6.
    """

    beta, L = 1.0, 0.0
    oracle_is_constant = True

    def __init__(
        self,
        means: Sequence[float] | None = None,
        n_arms: int | None = None,
        dim: int = 1,
        noise: NoiseChoice = "bernoulli",
        sigma: float = 0.25,
        horizon: int = 10_000,
    ) -> None:
        given = None if means is None else arguments.numbers("means", means)
        if given is not None and (given.ndim != 1 or n_arms not in (None, len(given))):
            raise ValueError(arguments.refusal("means", "a list with one number an arm", means))
        if n_arms is None:
            n_arms = 3 if given is None else len(given)
        super().__init__(dim, n_arms, horizon, Noise.of(noise, sigma))
        values = np.linspace(0.4, 0.6, self.n_arms) if given is None else given.copy()
        self._values = self.noise.check(values)

    def evaluate(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        return np.repeat(self._values[None], len(x), axis=0)
