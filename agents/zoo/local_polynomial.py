"""`local-polynomial` fits a polynomial in each bin, to gain from smoothness beyond Lipschitz."""

import math
from itertools import combinations_with_replacement
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.binning import bin_of, cell_of

from ..kernels import BinnedAgent, Environment, Kernels, Turn, best_arm, kernel
from ..models.ridge import linear, variance
from . import linucb

RIDGE = 1.0


class LocalPolynomialState(NamedTuple):
    """The state of local-polynomial UCB holds a linear model for each cell and arm."""

    models: linucb.LinearState  # one for each cell and arm
    factors: np.ndarray  # (monomials, degree): the axes that each multiplies; -1 for none
    monomials: np.ndarray  # scratch
    bins: int
    n_arms: int


@kernel
def locate(s: LocalPolynomialState, x: np.ndarray) -> int:
    """Fill `monomials`, in coordinates from -1 to 1 across x's cell; return its first model."""
    for term, axes in enumerate(s.factors):
        s.monomials[term] = 1.0
        for axis in axes:
            if axis >= 0:
                s.monomials[term] *= (
                    2 * (np.float64(x[axis]) * s.bins - bin_of(x[axis], s.bins)) - 1
                )
    return np.int64(cell_of(x, s.bins)) * s.n_arms  # type: ignore[return-value]


@kernel
def act(s: LocalPolynomialState, x: np.ndarray, turn: Turn) -> int:
    first, radius = locate(s, x), s.models.width * math.sqrt(2 * math.log(turn.t))
    for arm in range(s.n_arms):
        deviation = math.sqrt(variance(s.models, s.monomials, first + arm))
        fit = linear(s.models.weights[first + arm], s.monomials)
        turn.scores[arm] = fit + turn.explore * radius * deviation
    return best_arm(turn)


@kernel
def update(s: LocalPolynomialState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    linucb.update(s.models, s.monomials, locate(s, x) + arm, reward, t)


@kernel
def spread(s: LocalPolynomialState, x: np.ndarray, arm: int) -> float:
    return math.sqrt(variance(s.models, s.monomials, locate(s, x) + arm))


class LocalPolynomial(BinnedAgent):
    """Local-polynomial UCB (after Hu, Kallus and Mao 2022) fits a polynomial in each bin.

    With M = ⌊(n / ln n)^(1/(2β+d))⌋ bins per axis, fit each arm in x's bin by ridge regression on
    the monomials φ up to degree ⌈β⌉ - 1, and play the highest fit + width · √(2 ln t · φᵀA⁻¹φ).

    Args:
        beta: up to 6. By default the declared one, and 2 where none is declared.
        width: multiplies the bonus.
        bins, doubling, resolution: as for `BinnedUCB`.
    """

    kernels = Kernels(LocalPolynomialState, act, update, checked=False, spread=spread)
    shows_scores = True
    search_space: ClassVar = {"width": (0.01, 2.0), "resolution": (0.01, 1000.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        bins: int | None = None,
        beta: float | None = None,
        width: float = 0.15,
        doubling: bool = False,
        resolution: float = 1.0,
    ) -> None:
        super().__init__(env, seed, bins, None, doubling, resolution)
        self.beta = (
            min(self.task.beta or 2, 6) if beta is None else arguments.positive("beta", beta, 6)
        )
        self.width = self.task.confidence_width(width)
        self.begin()

    def plan(self, horizon: int) -> LocalPolynomialState:
        bins, (cells, n_arms) = self.grid(horizon)
        degree = math.ceil(self.beta) - 1
        size = math.comb(self.dim + degree, degree)
        what = f"local-polynomial of degree {degree} with bins={bins} in {self.dim} dimensions"
        arguments.table_fits(what, cells * n_arms * size**2, "Use fewer bins or a lower beta.")
        # The first combination is the constant, which the linear models have already.
        factors = list(combinations_with_replacement(range(-1, self.dim), degree))[1:]
        models = linucb.untrained(cells * n_arms, size, RIDGE, self.width)
        table = np.array(factors, np.int64).reshape(size - 1, degree)
        return LocalPolynomialState(models, table, np.zeros(size - 1), bins, n_arms)
