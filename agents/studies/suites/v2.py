"""Suite v2 has test problems on which no agent was developed, the tables apart.

The tuning split has other functions, parameters, instances and tables.
"""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from scipy.special import expit

from .definition import Benchmark, Suite

HORIZON = 10_000
ROWS = {"mushroom": 8124, "satimage": 6435, "spambase": 4601}  # of the tables that are shorter
ROWS |= {"segment": 2310, "chess": 3196, "vehicle": 846}


def _branin(x: np.ndarray) -> np.ndarray:
    """Return Branin's function, its mirror image, and a constant."""
    u, v = 15 * np.stack([x[:, 0], 1 - x[:, 0]], axis=1) - 5, 15 * x[:, 1:]
    f = (v - 5.1 * (u / (2 * np.pi)) ** 2 + 5 * u / np.pi - 6) ** 2 + 9.602 * np.cos(u) + 10
    return np.column_stack([0.2 + 0.6 * np.exp(-f / 30), np.full(len(x), 0.45)])


def _friedman(x: np.ndarray) -> np.ndarray:
    """Return Friedman's first function, on five of ten coordinates that shift by one per arm."""
    a, b, c, d, e = (x[:, i : i + 3] for i in range(5))
    return 0.1 + (10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e) / 37.5


def _doppler(x: np.ndarray) -> np.ndarray:
    """Return Donoho and Johnstone's chirp, and its negative."""
    return 0.5 + np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)) * [0.4, -0.4]


def _checkers(x: np.ndarray) -> np.ndarray:
    squares = np.floor(x @ [[3.4, -1.5], [1.5, 3.4]]).sum(axis=1, keepdims=True)
    return np.where(squares % 2 == [0, 1], 0.65, 0.35)


def _spiral(x: np.ndarray) -> np.ndarray:
    z = (x - 0.5) @ [[1], [1j]]
    return 0.5 + 0.3 * np.cos(np.angle(z) + 12 * abs(z) + 2 * np.pi * np.arange(3) / 3)


def _logistic(seed: int, n_arms: int, offset: float, x: np.ndarray) -> np.ndarray:
    dim = x.shape[1]
    weights = np.random.RandomState(seed).normal(0, 3 / dim**0.5, (dim, n_arms))
    return np.asarray(expit((x - 0.5) @ weights + offset))


def _terraces(x: np.ndarray) -> np.ndarray:
    steps = np.floor(3 * x[:, :1] + 2 * x[:, 1:] ** 2)
    return np.where(steps % 3 == np.arange(3), 0.7, 0.45)


def _benchmark(aspects: str, family: str, feedback: Any = None, **parameters: Any) -> Benchmark:
    parameters.setdefault("horizon", HORIZON)
    make = partial(gym.make, f"{family}Bandit-v0", **parameters)
    return Benchmark(make, tuple(aspects.split()), feedback or {}, seen=family == "Dataset")


def _tables(*names: str) -> dict[str, Benchmark]:
    return {n: _benchmark("tables", "Dataset", name=n, horizon=ROWS.get(n, HORIZON)) for n in names}


def _field(aspects: str, instance: int, feedback: Any = None, **parameters: Any) -> Benchmark:
    return _benchmark(aspects, "Field", feedback, instance=instance, **parameters)


TEST = {
    "smooth_line": _field("smooth", 82_001, dim=1, n_arms=3, beta=3.0, length_scale=0.08),
    "smooth_cube": _field("smooth", 82_002, dim=3, n_arms=3, beta=2.5),
    "branin": _benchmark("smooth", "Custom", means=_branin, dim=2),
    "spiral": _benchmark("smooth", "Custom", means=_spiral, dim=2, noise="gaussian", sigma=0.5),
    "rough_plane": _field("rough", 82_003, beta=0.6, length_scale=0.2),
    "doppler": _benchmark("rough", "Custom", means=_doppler),
    "checkers": _benchmark("rough", "Custom", means=_checkers, dim=2),
    "thin_margin": _field("margin", 82_004, dim=2, alpha=0.5, length_scale=0.25),
    "wide_margin": _benchmark("margin", "Nonparam", instance=82_005, alpha=1.6, beta=0.6, n_arms=3),
    "friedman": _benchmark("dimension", "Custom", means=_friedman, dim=10),
    "logistic": _benchmark("dimension", "Custom", means=partial(_logistic, 82, 5, 0), dim=20),
    "field_dim7": _field("dimension", 82_006, dim=7, n_arms=3),
    "three_of_24": _field("dimension", 82_007, dim=24, relevant=3, length_scale=0.35),
    "curve_in_10": _field("manifold", 82_008, dim=10, manifold=1, n_arms=3, length_scale=0.08),
    "surface_in_32": _field("manifold", 82_009, dim=32, manifold=2, length_scale=0.2),
    "ten_arms": _field("arms", 82_010, dim=3, n_arms=10, covariates="skewed"),
    "thirty_arms": _field("arms", 82_011, dim=1, n_arms=30, length_scale=0.2),
    "heavy_tails": _field("noise", 82_012, n_arms=3, length_scale=0.25, noise="student-t"),
    "rare_sales": _field("noise", 82_013, length_scale=0.3, noise="zero-inflated", sigma=0.8),
    "rare_clicks": _benchmark("noise", "Ad", instance=82_014, dim=4, n_arms=5),
    "switch": _benchmark("drift", "Drifting", instance=82_015, changes=1, n_arms=3),
    "slide": _benchmark("drift", "Drifting", instance=82_016, drift="gradual", changes=1, beta=0.8),
    "even_batches": _field("batches", 82_017, {"batch": 500}, n_arms=3, length_scale=0.25),
    "four_batches": _field("batches", 82_018, {"batch": (200, 800, 3000)}, dim=4),
    "wheel": _benchmark("wheel", "Wheel", delta=0.9),
} | _tables("shuttle", "mushroom", "magic", "adult", "pendigits", "letter", "satimage", "spambase")

TUNE = {
    "tune_line": _field("smooth", 41_001, dim=1, length_scale=0.06),
    "tune_plane": _field("smooth", 41_002, n_arms=4, beta=3.0, length_scale=0.2),
    "tune_rough": _field("rough", 41_003, dim=1, beta=0.5, length_scale=0.1),
    "tune_terraces": _benchmark("rough", "Custom", means=_terraces, dim=2),
    "tune_margin": _benchmark("margin", "Nonparam", instance=41_004, alpha=0.6),
    "tune_dim5": _field("dimension", 41_005, dim=5, n_arms=4, noise="gaussian"),
    "tune_sparse": _field("dimension", 41_006, dim=12, relevant=2, length_scale=0.3),
    "tune_manifold": _field("manifold", 41_007, dim=8, manifold=2, n_arms=3, length_scale=0.25),
    "tune_arms": _field("arms", 41_008, n_arms=12, length_scale=0.3),
    "tune_tails": _field("noise", 41_009, dim=3, noise="student-t", sigma=0.4),
    "tune_clicks": _benchmark("noise", "Custom", means=partial(_logistic, 41, 4, -2.5), dim=6),
    "tune_drift": _benchmark("drift", "Drifting", instance=41_010, changes=2),
    "tune_batches": _field("batches", 41_011, {"batch": 300}, dim=3, n_arms=3),
} | _tables("segment", "chess", "vehicle")

SUITE = Suite(
    {"test": TEST, "tune": TUNE},
    (*dict.fromkeys(aspect for benchmark in TEST.values() for aspect in benchmark.aspects),),
    (
        *("smooth_line", "checkers", "thin_margin", "friedman", "curve_in_10"),
        *("ten_arms", "heavy_tails", "switch", "even_batches", "magic"),
    ),
)
