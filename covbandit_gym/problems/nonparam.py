"""In the main family, smoothness and margin are exactly those asked for."""

import math
from collections.abc import Sized

import numpy as np

from .. import arguments
from ..covariates import Sampler
from ..jit import compiled, sized
from ..layout import covariates_for, layout_for
from ..noise import Noise, NoiseChoice
from ..problem import Problem, instance_rng
from .takagi import TERMS, add_takagi, modulus, takagi, triangle

CHUNK = 512  # rows worked on at once: few enough for the fastest cache


class Shape:
    """A shape holds the mean functions' coefficients, whose names `Nonparam` explains."""

    def __init__(self, problem: "Nonparam", turns: int, rng: np.random.Generator) -> None:
        dim, n_arms, beta = problem.layout.dim, problem.n_arms, problem.beta
        phases = rng.random((4, TERMS))
        self.turns, self.phase = float(turns), phases[3, 0]
        self.folds = rng.random((2, 2, dim - 1))  # slopes and phases of the warp, then of the ridge
        # The warp's spread is the same in every dimension.
        self.folds[:, 0] = (0.6 + 0.4 * self.folds[:, 0]) / math.sqrt(max(dim - 1, 1))
        self.sector_of_arm = rng.permutation(n_arms).astype(float)

        height = 0.19 + 0.09 * beta**2  # the levels and the swing are in units of the amplitude
        self.levels, self.swing, self.power = np.zeros(n_arms), height, 1 / problem.alpha
        if problem.oracle_is_constant:
            self.levels = np.where(self.sector_of_arm == 0, 0.6, -0.6) * height
            self.swing, self.power = 0.4 * height, 1.0
        # The rough terms must outweigh the sectors' slope, which grows with the turns.
        frequency = turns * (0.45 + 2.5 * (1 - beta))
        warp_exponent = min(1.0, beta / min(self.power, 1.0))
        warp_height = 0.1 / n_arms if dim > 1 and warp_exponent < 1 else 0.0
        self.warp = takagi(warp_exponent if warp_height else 1, warp_height, frequency, phases[0])
        self.base = takagi(beta, 0.495 - 1.15 * height, frequency, phases[1])
        self.ripple = takagi(beta, 0.15, 0.7 * frequency, phases[2])  # amplitude = 1 + ripple

    def holder_bound(self, beta: float) -> float:
        """Bound the Hölder constant from above, from the parts' moduli of continuity."""
        h = np.exp2(np.linspace(-32, 0, 1025))
        warp_step, ridge_step = self.folds[0, 0].sum() * h, (1 + self.folds[1, 0].sum()) * h
        phase_step = self.turns * (h + warp_step) + modulus(self.warp, warp_step)
        half_depth_step = np.minimum(len(self.levels) * phase_step, 1)
        if self.power <= 1:  # steepest where the sign changes
            profile_step = 2 * half_depth_step**self.power
        else:  # steepest at the peak
            profile_step = np.minimum(2 * self.power * half_depth_step, 2)
        change = (
            modulus(self.base, ridge_step)
            + modulus(self.ripple, ridge_step) * (self.swing + abs(self.levels).max())
            + (1 + self.ripple[0].sum()) * self.swing * profile_step
        )
        # The modulus is increasing, so pairing it with the step below covers the steps between.
        return float((change[1:] / h[:-1] ** beta).max())


class Nonparam(Problem):
    """The means are Hölder-smooth, with a chosen margin exponent.

    A phase θ = turns · (x₁ + warp(x₂, …)) mod 1 is uniform whatever the warp. Each arm owns one
    sector of that circle, and with s_k the signed distance into it (clipped at -1),

        f_k = base(x) + amplitude(x) · sign(s_k) · |s_k|^(1/α).

    So the gap is 2 · amplitude · s^(1/α) with s uniform, which gives the margin. Base, amplitude
    and warp are Takagi sums, which give the roughness. If αβ > 1 no gap can vanish, and one arm
    is ahead everywhere.

    Args:
        dim, n_arms: the covariate's dimension and the number of arms.
        beta, L: |f(x) - f(x')| <= L · ‖x - x'‖∞^β. `holder_bound` is the constant reached.
        alpha: P(0 < gap <= δ) is proportional to δ^α for small δ.
        noise, sigma: a kind or a function, with its scale, as for `Noise`; or a `Noise`.
        horizon: pulls in an episode.
        instance: picks the mean functions.
        covariates: "uniform", "centred", "skewed" or "clustered".
        relevant: only this many coordinates matter; `layout.axes` lists them.
        manifold: the covariates lie on a curved surface of this dimension. L then holds in the
            surface's own coordinates, and the attribute `L` is the larger constant in the cube's.
        shift: "gradual" or "abrupt" moves the covariates from one corner to the opposite one.
        sampler: `g(rng, n)` or `g(rng, n, t)`, giving n covariates in the unit cube.
    """

    beta: float
    alpha: float
    L: float

    def __init__(
        self,
        dim: int = 1,
        n_arms: int = 2,
        beta: float = 1.0,
        alpha: float = 1.0,
        L: float = 3.0,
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
        super().__init__(dim, n_arms, horizon, Noise.of(noise, sigma))
        self.beta = arguments.positive("beta", beta, 1)
        self.alpha = arguments.number("alpha", alpha, 0.05, 100)
        self.L = arguments.positive("L", L)
        self.oracle_is_constant = self.alpha * self.beta > 1 + 1e-9
        self.layout = layout_for(self.dim, relevant, manifold, instance)

        # Means must stay in [0, 1], so a larger L is spent on more turns.
        fewest_turns = 2 if self.n_arms < 4 else 1
        for turns in range(fewest_turns, int(2 + 6 * self.beta**2) + 1):
            rng = instance_rng(instance)
            self._shape = Shape(self, turns, rng)
            bound = self._shape.holder_bound(self.beta)
            if bound >= self.L:
                break
        self._scale = min(1.0, self.L / bound)
        self.holder_bound = min(bound, self.L) * self.layout.stretch**self.beta
        self.L *= self.layout.stretch**self.beta
        self.covariates = covariates_for(
            self.layout, self.dim, self.horizon, rng, covariates, sampler, shift
        )

    def evaluate(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        x, means = self.layout.inner(x), np.empty((len(x), self.n_arms))
        shape = self._shape
        _means(
            sized(x.shape[1]),
            sized(self.n_arms),
            x.ravel(),
            self.rotation(t),
            np.empty((5, CHUNK)),
            means.ravel(),
            self._scale,
            shape.folds if shape.folds.size else None,  # numba then leaves out the code for them
            shape.warp,
            shape.base,
            shape.ripple,
            shape.sector_of_arm,
            shape.levels,
            shape.swing,
            shape.power,
            shape.turns,
            shape.phase,
        )
        return means

    def rotation(self, t: np.ndarray) -> np.ndarray:
        """Return what each round's time adds to the phase."""
        return np.zeros(len(t))


@compiled
def _means(
    axes: Sized,
    arms: Sized,
    x: np.ndarray,
    rotation: np.ndarray,
    scratch: np.ndarray,
    means: np.ndarray,
    scale: float,
    folds: np.ndarray | None,
    warp: np.ndarray,
    base: np.ndarray,
    ripple: np.ndarray,
    sector_of_arm: np.ndarray,
    levels: np.ndarray,
    swing: float,
    power: float,
    turns: float,
    phase: float,
) -> None:
    """Fill `means` in one pass over the rows for each term, so that the passes are vectorised."""
    dim, n_arms = len(axes), len(arms)
    theta, bend, ridge, centre, amplitude = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    for start in range(0, len(means) // n_arms, CHUNK):
        n = min(CHUNK, len(means) // n_arms - start)
        # Reduce each covariate to the two numbers that the Takagi sums take.
        for row in range(n):
            ridge[row] = first = np.float64(x[np.uint64((start + row) * dim)])
            theta[row] = rotation[np.uint64(start + row)] + turns * first
            bend[row], centre[row], amplitude[row] = 0.0, 0.0, 1.0
        if folds is not None:
            for axis in range(1, dim):
                warp_slope, warp_phase = folds[0, 0, axis - 1], folds[0, 1, axis - 1]
                ridge_slope, ridge_phase = folds[1, 0, axis - 1], folds[1, 1, axis - 1]
                for row in range(n):
                    half = 0.5 * x[np.uint64((start + row) * dim + axis)]
                    bend[row] += 0.5 * warp_slope * triangle(half + warp_phase)
                    ridge[row] += 0.5 * ridge_slope * triangle(half + ridge_phase)
            add_takagi(theta, bend, n * (warp[0, 0] != 0), warp)
        add_takagi(centre, ridge, n, base)
        add_takagi(amplitude, ridge, n, ripple)

        position, profile = theta, ridge  # in sectors; both reuse memory
        for row in range(n):
            angle = theta[row] + phase + turns * bend[row]
            unclipped, last = (angle - np.floor(angle)) * n_arms, n_arms * (1 - 1e-15)
            position[row] = last if last < unclipped else unclipped
            profile[row] = 1 - abs(2 * (position[row] - np.floor(position[row])) - 1)
        for row in range(n * (power != 1)):
            profile[row] **= power
        for row in range(n):
            # A sector's owner is up by the profile, its nearest neighbour down, the rest at -1.
            sector, height = np.floor(position[row]), profile[row]
            neighbour = sector + (1.0 if position[row] - sector > 0.5 else -1.0)
            neighbour -= n_arms * np.floor(neighbour / n_arms)
            middle, size = 0.5 + scale * centre[row], amplitude[row]
            for arm in range(n_arms):
                own = sector_of_arm[arm]
                side = height if own == sector else (-height if own == neighbour else -1.0)
                lead = scale * levels[arm] + scale * swing * side
                means[np.uint64((start + row) * n_arms + arm)] = middle + size * lead
