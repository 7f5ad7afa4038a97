"""A Gaussian process for each arm, as a ridge regression on the features of inducing points."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.linalg.lapack import dsytrd, dtrtri
from scipy.spatial.distance import cdist, pdist

from covbandit_gym import arguments

from ..compiler import compiled
from ..exploration.gaussian import explored_arm, unit_spread
from ..kernels import Kernels, Turn, kernel
from ..kernels.past import Past, ScheduledAgent, record
from ..models.ridge import Ridges, Sums, linear, regress, variance

NOISES = 2.0 ** np.arange(-10, 6)  # the noise's variance over the process's, to choose from
STEP, JUDGED_ROWS = 1.6, 2048  # of the search for a length scale


class State(NamedTuple):
    past_x: np.ndarray  # down to `key`, as `ScheduledAgent` needs
    past_arms: np.ndarray
    past_rewards: np.ndarray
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
def matern(r: Any) -> Any:
    """With ν = 3/2, at a distance of r length scales."""
    return (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)


@kernel
def find_features(s: State, x: np.ndarray) -> None:
    is_ready = True  # as it is for an update that follows its own decision
    for axis in range(len(x)):
        is_ready &= s.seen[axis] == x[axis]
        s.seen[axis] = x[axis]
    if is_ready:
        return
    for j in range(len(s.features)):
        s.features[j] = 0
    for i, point in enumerate(s.points):
        square = 0.0
        for axis in range(len(x)):
            square += (point[axis] - x[axis]) ** 2
        likeness = matern(math.sqrt(square) / s.length_scale)
        row, features = s.whitener[i, i:], s.features[i:]
        for j in range(len(row)):
            features[j] += likeness * row[j]


@kernel
def act(s: State, x: np.ndarray, turn: Turn) -> int:
    find_features(s, x)
    for arm in range(len(turn.scores)):
        turn.scores[arm] = s.level + s.unit * linear(s.ridges.weights[arm], s.features)
        deviation = s.unit * s.deviation * math.sqrt(variance(s.ridges, s.features, arm))
        s.spreads[arm] = s.width * deviation
    return explored_arm(turn, s.spreads, s.draws)


@kernel
def update(s: State, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    record(s, x, arm, reward, t)
    find_features(s, x)
    regress(s.ridges, s.features, arm, (reward - s.level) / s.unit)


def whitener_of(points: np.ndarray, length_scale: float) -> np.ndarray:
    likeness = matern(cdist(points, points) / length_scale) + 1e-8 * np.eye(len(points))
    return np.ascontiguousarray(dtrtri(np.linalg.cholesky(likeness).T)[0])


def sums_of(past: Past, n_arms: int, points: np.ndarray, length_scale: float) -> Sums:
    whitener = whitener_of(points, length_scale)
    return Sums.of(lambda x: matern(cdist(x, points) / length_scale) @ whitener, *past, n_arms)


@compiled
def _add_evidence(
    diagonal: np.ndarray,
    beside: np.ndarray,
    noises: np.ndarray,
    explained: np.ndarray,
    volumes: np.ndarray,
) -> None:
    """Add mᵀ(G + λ)⁻¹m and ln |1 + G/λ|, from the tridiagonal form of [[0, mᵀ], [m, G]]."""
    for place, noise in enumerate(noises):
        carried = 0.0
        for i in range(len(beside), 0, -1):
            pivot = noise + max(diagonal[i] - carried, 0.0)
            volumes[place] += math.log(pivot / noise)
            carried = beside[i - 1] ** 2 / pivot
        explained[place] += carried


def likeliest_noise(sums: Sums, y: np.ndarray, noises: np.ndarray) -> tuple[float, float, float]:
    """-2 ln(marginal likelihood) up to a constant, the relative noise, and its deviation."""
    bordered = np.pad(sums.grams, [(0, 0), (1, 0), (1, 0)])
    bordered[:, 0, 1:] = sums.moments
    explained, volumes = np.zeros((2, len(noises)))
    for matrix in bordered:  # its tridiagonal form serves every noise, at a fifth of eigh's cost
        diagonal, beside = dsytrd(matrix.T, lower=True)[1:3]
        _add_evidence(diagonal, beside, noises, explained, volumes)
    # One more pull of unit variance keeps the first fits from being sure of anything.
    variances = (1 + y @ y - explained) / (len(y) + 1)
    losses = len(y) * np.log(variances) + volumes
    best = losses.round(6).argmin()
    return round(losses[best], 6), float(noises[best]), math.sqrt(variances[best])


class GPUCB(ScheduledAgent):
    """GP-UCB (after Krause and Ong 2011), with a Matérn 3/2 process plus a constant for each arm.

    Play the highest posterior mean + width · posterior deviation. Whenever the pulls have grown by
    60%, inducing points are drawn from the past covariates, and the length scale, the amplitude
    and the noise are fitted by marginal likelihood. In between, each pull is learnt exactly.

    Args:
        points: how many. A round costs arms · points² operations.
        length_scale: fixes it, in the unit cube.
        noise: fixes the noise's variance, as a multiple of the process's.
    """

    kernels, growth, draws = (
        Kernels(State, act, update, checked=False, spread=unit_spread),
        1.6,
        False,
    )
    shows_scores = True
    search_space: ClassVar = {"width": (0.2, 4.0)}

    def __init__(
        self,
        env: Any,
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
        self.begin(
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

    def refitted(self, s: State, past: Past, rng: np.random.Generator) -> State:
        rows = rng.permutation(len(past.x))[:JUDGED_ROWS]
        sample = Past(*(part[rows] for part in past))
        points = rng.permutation(np.unique(sample.x, axis=0))[: self.points].astype(float)
        noises = NOISES if self.noise is None else np.array([self.noise])
        scales = [self.length_scale or s.length_scale]
        if self.length_scale is None and len(points) > 1:
            usual = np.median(pdist(points))
            scales = np.clip(scales[0] * STEP ** np.array([0, -1, 1]), usual / 64, 4 * usual)
        judged = {float(scale): sums_of(sample, self.n_arms, points, scale) for scale in scales}
        fits = {scale: likeliest_noise(sums, sample.y, noises) for scale, sums in judged.items()}
        scale = min(fits, key=lambda scale: fits[scale][0])
        is_whole = len(rows) == len(past.x)
        sums = judged[scale] if is_whole else sums_of(past, self.n_arms, points, scale)
        return s._replace(
            ridges=sums.solved(fits[scale][1]),
            points=points,
            whitener=whitener_of(points, scale),
            length_scale=scale,
            deviation=fits[scale][2],
            features=np.zeros(len(points)),
            seen=np.full(self.dim, np.nan),
        )


class GPTS(GPUCB):
    """Thompson sampling on `GPUCB`'s model: draw from N(mean, (width · deviation)²)."""

    draws = True

    def __init__(
        self,
        env: Any,
        seed: int | None = None,
        width: float = 0.33,
        points: int = 96,
        length_scale: float | None = None,
        noise: float | None = None,
    ) -> None:
        super().__init__(env, seed, width, points, length_scale, noise)
