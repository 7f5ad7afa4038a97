"""GP-UCB and its Thompson sampling variant explore with a Gaussian process for each arm."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments

from ..exploration.gaussian import explored_arm, unit_spread
from ..kernels import CompiledAgent, Environment, History, Kernels, Turn, kernel, record
from ..kernels.refitting import refit
from ..models.gaussian_process import features_at, fitted_process, whitener_of
from ..models.ridge import Ridges, linear, regress, variance
from ..models.training import TrainingSet


class GPState(NamedTuple):
    """The state holds the pulls, the inducing points and each arm's regression on them."""

    history: History  # down to `key`, the fields that `refit` needs
    level: float
    unit: float
    key: int
    ridges: Ridges
    points: np.ndarray  # (m, dim)
    whitener: np.ndarray  # (m, m), upper triangular: its square is the inverse of their kernel
    length_scale: float
    deviation: float  # the noise's, as fitted
    features: np.ndarray  # (m,) scratch
    seen: np.ndarray  # (dim,) scratch: the covariate that `features` are of
    spreads: np.ndarray  # (arms,) scratch
    width: float
    draws: bool


@kernel
def find_features(s: GPState, x: np.ndarray) -> None:
    """Fill `features` at x, unless the decision that an update follows has done so already."""
    is_ready = True
    for axis in range(len(x)):
        is_ready &= s.seen[axis] == x[axis]
        s.seen[axis] = x[axis]
    if not is_ready:
        features_at(s.points, s.whitener, s.length_scale, x, s.features)


@kernel
def act(s: GPState, x: np.ndarray, turn: Turn) -> int:
    find_features(s, x)
    for arm in range(len(turn.scores)):
        turn.scores[arm] = s.level + s.unit * linear(s.ridges.weights[arm], s.features)
        deviation = s.unit * s.deviation * math.sqrt(variance(s.ridges, s.features, arm))
        s.spreads[arm] = s.width * deviation
    return explored_arm(turn, s.spreads, s.draws)


@kernel
def update(s: GPState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    record(s.history, x, arm, reward)
    find_features(s, x)
    regress(s.ridges, s.features, arm, (reward - s.level) / s.unit)


class GPUCB(CompiledAgent):
    """GP-UCB (after Krause and Ong 2011) is UCB on a Gaussian process for each arm.

    Each process has a Matérn 3/2 kernel plus a constant. The agent plays the highest posterior
    mean + width · posterior standard deviation. Whenever the pulls have grown by 60%, inducing
    points are drawn from the past covariates, and the length scale, the amplitude and the noise
    are fitted by marginal likelihood. In between, each pull is learnt exactly.

    Args:
        points: the number of inducing points. A round costs arms · points² operations.
        length_scale: fixes the kernel's length scale, in the unit cube.
        noise: fixes the noise's variance, as a multiple of the process's.
    """

    kernels = Kernels(GPState, act, update, checked=False, deviation=unit_spread)
    scales_to_data = shows_scores = True
    shuffles_logs = True  # or the last fit could be on a sorted log's first part
    draws = False
    search_space: ClassVar = {"width": (0.2, 4.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        width: float = 1.5,
        points: int = 96,
        length_scale: float | None = None,
        noise: float | None = None,
    ) -> None:
        super().__init__(env, seed)
        self.points = arguments.integer("points", points, 1, 4096)
        what = f"a process on {points} points for each of {self.n_arms} arms"
        arguments.table_fits(what, self.n_arms * self.points**2, "Use fewer points.")
        self.length_scale, self.noise = (
            None if value is None else arguments.number(name, value, 1e-6, 1e6)
            for name, value in {"length_scale": length_scale, "noise": noise}.items()
        )
        self.state = GPState(
            history=History.empty(self.dim, np.float32),
            level=0.0,
            unit=1.0,
            key=int(self.rng.integers(2**62)),
            ridges=Ridges.untrained(self.n_arms, 1, 1.0),
            points=np.zeros((0, self.dim)),
            whitener=np.zeros((0, 0)),
            length_scale=0.25 * self.dim**0.5,
            deviation=1.0,
            features=np.zeros(0),
            seen=np.full(self.dim, np.nan),
            spreads=np.zeros(self.n_arms),
            width=arguments.positive("width", width),
            draws=self.draws,
        )
        self.refit_at(1)

    def upkeep(self) -> None:
        refit(self, self._fitted, growth=1.6)

    def _fitted(self, s: GPState, data: TrainingSet, rng: np.random.Generator) -> GPState:
        scale, is_fixed = self.length_scale or s.length_scale, self.length_scale is not None
        ridges, points, scale, deviation = fitted_process(
            data, self.n_arms, self.points, scale, is_fixed, self.noise, rng
        )
        return s._replace(
            ridges=ridges,
            points=points,
            whitener=whitener_of(points, scale),
            length_scale=scale,
            deviation=deviation,
            features=np.zeros(len(points)),
            seen=np.full(self.dim, np.nan),
        )


class GPTS(GPUCB):
    """GP-TS is Thompson sampling on a Gaussian process for each arm.

    The model is `GPUCB`'s, and the draws are from N(mean, (width · sd)²).
    """

    draws = True

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        width: float = 0.33,
        points: int = 96,
        length_scale: float | None = None,
        noise: float | None = None,
    ) -> None:
        super().__init__(env, seed, width, points, length_scale, noise)
