"""This family has finitely many covariates: the setting of Theorem 1."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from .. import arguments
from ..binning import bin_averages
from ..covariates import Levels
from ..noise import Noise, NoiseChoice
from ..problem import Problem, instance_rng

MAX_LEVELS = 2**20


class DiscreteCovariate(Problem):
    """The means are a table with one row for each value of a `Discrete` observation.

    Args:
        means: the table, covariates by arms. By default one is drawn from `instance`, with
            `n_covariates` (8) rows, `n_arms` (2) columns and gaps from 0.1 to 0.3.
        probabilities: the probability of each covariate; equal by default.
    """

    def __init__(
        self,
        means: ArrayLike | None = None,
        probabilities: ArrayLike | None = None,
        n_covariates: int | None = None,
        n_arms: int | None = None,
        noise: NoiseChoice = "bernoulli",
        sigma: float = 0.25,
        horizon: int = 10_000,
        instance: int = 0,
    ) -> None:
        rng = instance_rng(instance)
        if means is None:
            rows, columns = (
                8 if n_covariates is None else n_covariates,
                2 if n_arms is None else n_arms,
            )
            means = _random_table(rows, columns, rng)
        table = arguments.numbers("means", means).copy()
        if table.ndim != 2:
            raise ValueError(f"means must be a table, covariates by arms; got shape {table.shape}")
        if n_covariates not in (None, table.shape[0]) or n_arms not in (None, table.shape[1]):
            raise ValueError(f"n_covariates and n_arms must match the means' shape {table.shape}")
        super().__init__(1, table.shape[1], horizon, Noise.of(noise, sigma))
        self.n_covariates = arguments.integer("n_covariates", len(table), 1, MAX_LEVELS)
        self.table = self.noise.check(table)
        self.oracle_is_constant = bool((table == table.max(1, keepdims=True)).all(0).any())
        self.feature_names = ["covariate"]

        if probabilities is None:
            probabilities = np.full(len(table), 1 / len(table))
        shares = arguments.numbers("probabilities", probabilities)
        if shares.shape != (len(table),) or shares.min() < 0 or abs(shares.sum() - 1) > 1e-6:
            allowed = f"{len(table)} non-negative numbers that sum to 1"
            raise ValueError(arguments.refusal("probabilities", allowed, probabilities))
        self.covariates = Levels(1, np.cumsum(shares / shares.sum())[:-1])

    def observation_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.n_covariates)

    def checked_covariates(self, x: ArrayLike) -> np.ndarray:
        levels = arguments.numbers("x", x)
        valid = (levels >= 0) & (levels < self.n_covariates) & (levels == np.floor(levels))
        if levels.ndim == 0 or levels.shape[1:] not in ((), (1,)) or not valid.all():
            allowed = f"a list of integers from 0 to {self.n_covariates - 1}"
            raise ValueError(arguments.refusal("x", allowed, x))
        return levels.ravel().astype(np.int64)

    def evaluate(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        return self.table.take(x, axis=0)


def discretise(problem: Problem, bins: int) -> dict[str, Any]:
    """Return the arguments of `DiscreteCovariateBandit-v0` for a problem averaged over a grid.

    Examples:
        >>> from covbandit_gym.problems.discrete import discretise
        >>> problem = gym.make("OneArmedBandit-v0", theta=0.5).unwrapped.problem
        >>> env = gym.make("DiscreteCovariateBandit-v0", **discretise(problem, bins=2))
        >>> env.unwrapped.problem.means([0, 1]).round(2).tolist()
        [[0.0, -0.25], [0.0, 0.25]]
    """
    means, shares = bin_averages(problem, bins)
    noise = problem.noise
    is_plain = noise.kind in ("bernoulli", "gaussian")
    return {
        "means": means.tolist(),
        "probabilities": shares.tolist(),
        "noise": noise.kind if is_plain else noise,
        "horizon": problem.horizon,
    } | ({} if noise.sigma is None or not is_plain else {"sigma": noise.sigma})


def _random_table(rows: int, n_arms: int, rng: np.random.Generator) -> np.ndarray:
    rows = arguments.integer("n_covariates", rows, 1, MAX_LEVELS)
    n_arms = arguments.integer("n_arms", n_arms, 2, arguments.MAX_ARMS)
    arguments.table_fits("n_covariates × n_arms", rows * n_arms, "Use fewer of either.")
    gaps = rng.uniform(0.1, 0.3, (rows, n_arms))
    gaps[np.arange(rows), rng.permutation(rows) % n_arms] = 0
    return rng.uniform(0.5, 0.8, (rows, 1)) - gaps
