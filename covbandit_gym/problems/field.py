"""This family's random fields use all their dimensions, from very rough to very smooth."""

import copy
import math

import numpy as np

from .. import arguments
from ..covariates import Sampler
from ..jit import compiled, kernel
from ..layout import covariates_for, layout_for
from ..noise import Noise, NoiseChoice
from ..problem import Problem, instance_rng
from ..stream.draws import seed_key
from .random_fields import CHUNK, count_waves, drawn_fields, sum_waves

MAX_ARMS = 256


class Field(Problem):
    """Each arm has its own random field g_k, which gives true smoothness β and margin α.

    With α = 1, f_k is g_k squashed into [0, 1]. Otherwise an arm's mean falls short of the best
    by Σ_j (g_j - g_k)₊^(1/α), squashed, and one more field gives the best mean and the scale.
    That is too rough for α = 1/2 or 1/3 with αβ > 1, where a power of the extra field scales
    the squashed g_k instead.

    Args:
        beta: from 0.2 to 4. Above 1, derivatives exist, and the highest is Hölder.
        alpha: at most 1/β, or else 1, 1/2 or 1/3.
        length_scale: over about this distance a field forgets its value, so less is harder. Far
            above 1, fields are near planes, as each is scaled to the cube. By default it grows
            with the dimension, which keeps the problem learnable.

    The other arguments are `Nonparam`'s.
    """

    beta: float
    alpha: float

    def __init__(
        self,
        dim: int = 2,
        n_arms: int = 2,
        beta: float = 2.0,
        alpha: float = 1.0,
        length_scale: float | None = None,
        noise: NoiseChoice = "bernoulli",
        sigma: float = 0.25,
        horizon: int = 10_000,
        instance: int = 0,
        covariates: str = "uniform",
        relevant: int | None = None,
        manifold: int | None = None,
        shift: str | None = None,
        sampler: Sampler | None = None,
    ) -> None:
        n_arms = arguments.integer("n_arms", n_arms, 2, MAX_ARMS)
        super().__init__(dim, n_arms, horizon, Noise.of(noise, sigma))
        self.beta = arguments.number("beta", beta, 0.2, 4)
        self.alpha = arguments.number("alpha", alpha, 0.1, 5)
        self._power, self._is_ranked = _construction(self.beta, self.alpha)
        self.layout = layout_for(self.dim, relevant, manifold, instance)
        inner = self.layout.dim
        if length_scale is None:
            length_scale = 0.05 * inner**2 / (1.3 + inner / 3)
        self.length_scale = arguments.number("length_scale", length_scale, 0.001, 1000)
        # Taking the power 1/α roughens the arms' fields, so they start smoother.
        own = self.beta * max(self.alpha, 1)
        if self.alpha > 1 and own > 1 - 1e-9:  # at 1, a field is not quite Lipschitz
            own = 2.0
        exponents = [own] * self.n_arms + [self.beta] * (self._power != 1)
        waves = count_waves(inner, self.length_scale, self.beta)
        entries = len(exponents) * sum(waves) * inner
        arguments.table_fits("the fields", entries, "Use fewer arms or dimensions.")
        self._recipe = np.array(exponents), inner, self.length_scale, *waves
        self._draw_fields(instance)
        rng = instance_rng(instance) if covariates == "clustered" else None
        self.covariates = covariates_for(
            self.layout, self.dim, self.horizon, rng, covariates, sampler, shift
        )
        self._only_fields_differ = rng is None and relevant is None and manifold is None

    def sibling(self, instance: int) -> "Field | None":
        if type(self) is not Field or not self._only_fields_differ:
            return None
        twin = copy.copy(self)
        twin._draw_fields(instance)
        return twin

    def evaluate(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        return _means(self.layout.inner(x), self._fields, self.n_arms, self._power, self._is_ranked)

    def _draw_fields(self, instance: int) -> None:
        key = np.uint64(seed_key(arguments.integer("instance", instance, 0), "field"))
        self._fields = drawn_fields(key, *self._recipe)


def _construction(beta: float, alpha: float) -> tuple[float, bool]:
    """Return the power 1/α, and whether to build the means from the shortfalls."""
    for power in (1.0, 2.0, 3.0):
        if math.isclose(alpha * power, 1, rel_tol=0.011) and (power == 1 or beta > power):
            return power, False
    if alpha * beta <= 1 + 1e-9:
        return 1 / alpha, True
    if alpha > 1:
        raise ValueError(
            f"no problem in which the best arm changes has beta={beta:g} and alpha={alpha:g}: "
            f"alpha must be at most {1 / min(beta, 1):g}"
        )
    raise ValueError(
        f"with beta={beta:g}, alpha must be at most {1 / beta:.3g}, or else 1, 1/2 or 1/3, got "
        f"{alpha:g}; in one dimension no other margin exists"
    )


@kernel
def _squashed(g: float) -> float:
    """Squash a value into (-1, 1), gently enough not to hide the field's derivatives."""
    return g / np.sqrt(4 + g * g)


@compiled
def _means(
    x: np.ndarray, fields: np.ndarray, n_arms: int, power: float, is_ranked: bool
) -> np.ndarray:
    means, dim = np.empty((len(x), n_arms)), x.shape[1]
    axes, angle, g = np.empty((dim, CHUNK)), np.empty(CHUNK), np.empty((len(fields), CHUNK))
    for start in range(0, len(x), CHUNK):
        n = min(CHUNK, len(x) - start)
        for i in range(n):
            for axis in range(dim):
                axes[axis, i] = x[start + i, axis]
        for f in range(len(fields)):
            sum_waves(fields[f], axes, angle, g[f, :n])
        if is_ranked:
            _from_shortfalls(g, power, means[start : start + n])
            continue
        for arm in range(n_arms):
            for i in range(n):
                g[arm, i] = _squashed(g[arm, i])
            for i in range(n * (power > 1)):
                g[arm, i] *= _squashed(2 * g[n_arms, i]) ** int(power)
            for i in range(n):
                means[start + i, arm] = 0.5 + 0.5 * g[arm, i]
    return means


@kernel
def _from_shortfalls(g: np.ndarray, power: float, means: np.ndarray) -> None:
    n_arms, root = means.shape[1], min(power, 1.0)
    for i in range(len(means)):
        extra = _squashed(1.5 * g[n_arms, i])
        for arm in range(n_arms):
            shortfall = 0.0
            for other in range(n_arms):
                if g[other, i] > g[arm, i]:
                    shortfall += (0.7 * (g[other, i] - g[arm, i])) ** power
            if shortfall:  # into [0, 1), and unchanged where it is small
                shortfall /= (1 + shortfall ** (1 / root)) ** root if root < 1 else 1 + shortfall
            means[i, arm] = 0.7 + 0.3 * extra - (0.45 + 0.05 * extra) * shortfall
