"""Suite v1 has twenty problems, on half of which `auto` was developed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from .definition import FIRST_SEED, Benchmark, Suite

HORIZON = 20_000
Means = Callable[[np.ndarray], np.ndarray]


def _zigzag(u: np.ndarray) -> np.ndarray:
    return 1 - abs(4 * (u % 1) - 2)


def _two(first: Any, second: Any) -> np.ndarray:
    return np.column_stack(np.broadcast_arrays(first, second))


def _sine(x: np.ndarray) -> np.ndarray:
    return _two(0.5 + np.sin(4 * np.pi * x[:, 0]) / 4, 0.5)


def _rough(x: np.ndarray) -> np.ndarray:
    u, total, norm = x + np.array([0, 0.3]), np.zeros((len(x), 2)), 0.0
    for octave in range(12):
        total += 2 ** (-octave / 2) * _zigzag(2**octave * u + 0.37 * octave)
        norm += 2 ** (-octave / 2)
    return 0.5 + 0.3 * total / norm


def _crossing(power: float, sway: float, x: np.ndarray) -> np.ndarray:
    wave = _zigzag(0.1 + 1.5 * x[:, 0])
    lead, middle = np.copysign(0.2 * abs(wave) ** power, wave), 0.5 + sway * np.cos(5 * x[:, 0])
    return _two(middle + lead, middle - lead)


def _bumps(x: np.ndarray) -> np.ndarray:
    dips = np.isin(np.floor(12 * x[:, 0]), [1, 2, 4, 7, 9])
    return _two(0.5 + np.where(dips, -0.1, 0.1) * (1 + _zigzag(12 * x[:, 0])), 0.5)


def _ring(x: np.ndarray) -> np.ndarray:
    radius = np.linalg.norm(x - [0.45, 0.55], axis=1)
    return _two(0.5 + np.cos(9 * radius) / 4, 0.4 + x[:, 0] / 5)


def _ads(x: np.ndarray) -> np.ndarray:
    distances = ((x[:, None] - [[0.2, 0.3], [0.8, 0.4], [0.5, 0.9]]) ** 2).sum(axis=2)
    return np.column_stack([0.02 + 0.13 * np.exp(-12.5 * distances), np.full(len(x), 0.05)])


def _waves(seed: int, axes: list[int], n_arms: int, frequency: float, x: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(seed)
    directions = frequency * rng.standard_normal((n_arms, len(axes), 16))
    phases = 2 * np.pi * rng.random((n_arms, 1, 16))
    return 0.5 + 0.35 * np.tanh(np.cos(x[:, axes] @ directions + phases).sum(axis=2).T / 4)


def _disguised(means: Means, x: np.ndarray) -> np.ndarray:
    """Vary means for tuning: the axes reversed, flipped, cropped and bent; the arms reversed."""
    return means(0.05 + 0.9 * (1 - x[:, ::-1]) ** 1.25)[:, ::-1]


@dataclass(frozen=True)
class SuiteProblem:
    aspects: tuple[str, ...]
    env_id: str
    parameters: dict[str, Any]

    def make(self, split: str = "test", horizon: int = HORIZON) -> Any:
        parameters = dict(self.parameters)
        if "means" not in parameters:
            parameters["instance"] = 1 + FIRST_SEED[split]
        elif split == "tune":
            parameters["means"] = partial(_disguised, parameters["means"])
        return gym.make(self.env_id, horizon=horizon, **parameters)


def _custom(aspects: str, means: Means, dim: int = 1, noise: str = "bernoulli") -> SuiteProblem:
    return _family(aspects, "CustomBandit-v0", means=means, dim=dim, noise=noise)


def _family(aspects: str, env_id: str = "NonparamBandit-v0", **parameters: Any) -> SuiteProblem:
    return SuiteProblem(tuple(aspects.split()), env_id, parameters)


# The ten on which other libraries are compared.
REFERENCE_PROBLEMS = {
    "sine": _custom("smooth", _sine),
    "rough": _custom("rough", _rough),
    "flat": _custom("margin", partial(_crossing, 2, 0.15)),
    "steep": _custom("margin noise", partial(_crossing, 0.5, 0), noise="gaussian"),
    "bumps": _custom("rough", _bumps),
    "ring": _custom("smooth noise", _ring, 2, "gaussian"),
    "five_arm": _custom("smooth arms", partial(_waves, 1, [0, 1], 5, 3), 2),
    "ads": _custom("rare", _ads, 2),
    "dim4": _custom("smooth dimension", partial(_waves, 2, [0, 1, 2, 3], 2, 2.5), 4),
    "sparse8": _custom("dimension", partial(_waves, 3, [2, 5], 3, 4), 8),
}
PROBLEMS = REFERENCE_PROBLEMS | {
    "jagged": _family("rough", beta=0.3),
    "jagged_plane": _family("rough", dim=2, beta=0.5),
    "thin_margin": _family("margin", alpha=0.4),
    "wide_margin": _family("margin", alpha=2.0, beta=0.5),
    "dim5": _family("dimension", dim=5),
    "twelve_arm": _family("arms", n_arms=12, L=8.0),
    "loud": _family("noise", noise="gaussian", sigma=1.0),
    "clicks": _family("rare arms", "AdBandit-v0", dim=3, n_arms=6),
    "switches": _family("drift", "DriftingBandit-v0", changes=2),
    "slide": _family("drift", "DriftingBandit-v0", drift="gradual", changes=2),
}
ASPECTS = ("smooth", "rough", "margin", "dimension", "arms", "noise", "rare", "drift")


def _benchmarks(split: str) -> dict[str, Benchmark]:
    return {name: Benchmark(partial(p.make, split), p.aspects) for name, p in PROBLEMS.items()}


SUITE = Suite({split: _benchmarks(split) for split in FIRST_SEED}, ASPECTS, (*REFERENCE_PROBLEMS,))
