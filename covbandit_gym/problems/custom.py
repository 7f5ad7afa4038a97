"""This family takes the user's own mean function."""

from collections.abc import Callable

import numpy as np

from .. import arguments
from ..covariates import Sampled, Sampler
from ..noise import Noise, NoiseChoice
from ..problem import Problem
from ..stream import draw


def sine_against_half(x: np.ndarray) -> np.ndarray:
    """Give the default means, so that the id can be made without arguments."""
    return np.column_stack([0.5 + 0.3 * np.sin(3 * np.pi * x[:, 0]), np.full(len(x), 0.5)])


class Custom(Problem):
    """The means are given by a vectorised function.

    Args:
        means: `f(x)`, from a float64 array (n, dim) to (n, n_arms). If it has a second required
            parameter, or one named `t`, that gets each row's round, counted from 0.
        n_arms: by default, the number of columns that `means` returns.
        sampler: `g(rng, n)`, giving n covariates in the unit cube from a NumPy generator. A third
            parameter gets their rounds, by the rule for `means`.
        beta, alpha, L: what you declare about the means; agents may read `beta` and `L`.
    """

    def __init__(
        self,
        means: Callable[..., np.ndarray] = sine_against_half,
        dim: int = 1,
        n_arms: int | None = None,
        noise: NoiseChoice = "bernoulli",
        sigma: float = 0.25,
        horizon: int = 10_000,
        sampler: Sampler | None = None,
        beta: float | None = None,
        alpha: float | None = None,
        L: float | None = None,
    ) -> None:
        if not callable(means):
            raise TypeError(arguments.refusal("means", "a function of the covariates", means))
        self.function = means
        self.time_varying = arguments.takes(means, 1, "t")
        if n_arms is None:
            centre = np.full((3, arguments.integer("dim", dim, 1, arguments.MAX_DIM)), 0.5)
            shape = self._call(centre, np.zeros(3, np.int64)).shape
            n_arms = shape[1] if len(shape) == 2 else 2
        super().__init__(dim, n_arms, horizon, Noise.of(noise, sigma))
        self.beta = None if beta is None else arguments.positive("beta", beta)
        self.alpha = None if alpha is None else arguments.positive("alpha", alpha)
        self.L = None if L is None else arguments.positive("L", L)
        if sampler is not None:
            self.covariates = Sampled(self.dim, sampler, self.horizon)
        draw(self, 0, 0, 251)  # a faulty function fails now, not in the middle of a run

    def evaluate(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        means = self._call(x, t)
        if means.shape != (len(x), self.n_arms):
            raise ValueError(
                f"means must return shape (n, n_arms) = {(len(x), self.n_arms)} "
                f"for covariates of shape {x.shape}, got {means.shape}"
            )
        return self.noise.check(means)

    def _call(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        inputs = (x.astype(np.float64), t.copy())[: 1 + self.time_varying]  # it may write to them
        where = f" on covariates of shape (n, dim) = {x.shape}"
        return arguments.result_of("means", self.function, *inputs, where=where)
