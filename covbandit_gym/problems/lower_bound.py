"""This family holds the hard problems behind Theorem 3."""

import math

import numpy as np

from .. import arguments
from ..binning import cell_of
from ..covariates import Sampler
from ..jit import compiled
from ..layout import covariates_for, layout_for
from ..noise import Noise, NoiseChoice
from ..problem import Problem, instance_rng


class LowerBound(Problem):
    """Arm 1 has mean 1/2; arm 0 has a bump of random sign in a few cells of a grid.

    With M cells per axis, ⌈M^(d-αβ)⌉ of them have a bump h · (1 - 2M‖x - centre‖∞)^β, of height
    h = c · M^(-β). Elsewhere the arms tie.

    Args:
        cells: M. By default ⌊horizon^(1/(2β+d))⌋, the hardest for that horizon.
        height: c, at most 1/2. It is lowered if L needs that.

    The other arguments are `Nonparam`'s; αβ must be at most 1.
    """

    beta: float

    def __init__(
        self,
        dim: int = 1,
        beta: float = 1.0,
        alpha: float = 0.5,
        L: float = 1.0,
        cells: int | None = None,
        height: float = 0.45,
        noise: NoiseChoice = "bernoulli",
        sigma: float = 0.25,
        horizon: int = 10_000,
        instance: int = 0,
        relevant: int | None = None,
        manifold: int | None = None,
        shift: str | None = None,
        sampler: Sampler | None = None,
    ) -> None:
        super().__init__(dim, 2, horizon, Noise.of(noise, sigma))
        self.beta = beta = arguments.positive("beta", beta, 1)
        self.alpha = alpha = arguments.positive("alpha", alpha)
        L = arguments.positive("L", L)
        if alpha * beta > 1 + 1e-9:
            raise ValueError(
                f"alpha * beta must be at most 1, got {alpha * beta:g}: "
                "beyond that one arm is best everywhere and Theorem 3 does not apply"
            )
        self.layout = layout_for(self.dim, relevant, manifold, instance)
        self.L, dim = L * self.layout.stretch**beta, self.layout.dim
        if cells is None:
            cells = int(self.horizon ** (1 / (2 * beta + dim)) + 1e-9)
        self.cells = arguments.integer("cells", cells, 1, 2**20)
        total = self.cells**dim
        arguments.table_fits(f"cells={cells} in {dim} dimensions", total, "Use fewer cells.")
        # Bumps of opposite signs that touch give a Hölder constant of 2c, whatever β.
        self.bump_height = min(arguments.positive("height", height, 0.5), L / 2) / self.cells**beta

        rng = instance_rng(instance)
        active = min(math.ceil(self.cells ** (dim - alpha * beta) - 1e-9), total)
        self.signs = np.zeros(total, np.int8)
        self.signs[rng.choice(total, active, replace=False)] = 2 * rng.integers(2, size=active) - 1
        self.oracle_is_constant = not (self.signs.min() < 0 < self.signs.max())
        self.covariates = covariates_for(
            self.layout, self.dim, self.horizon, rng, "uniform", sampler, shift
        )

    def evaluate(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        inner = self.layout.inner(x).clip(0, 1)
        return _means(inner, self.signs, self.cells, self.bump_height, self.beta)


@compiled
def _means(x: np.ndarray, signs: np.ndarray, cells: int, height: float, beta: float) -> np.ndarray:
    means = np.full((len(x), 2), 0.5)
    for row in range(len(x)):
        sign = signs[cell_of(x[row], cells)]
        if sign:
            depth = 1.0
            for axis in range(x.shape[1]):
                position = np.float64(x[row, axis]) * cells
                depth = min(depth, 1 - abs(2 * (position - np.floor(position)) - 1))
            means[row, 0] += sign * height * (depth if beta == 1 else depth**beta)
    return means
