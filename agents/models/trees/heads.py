"""Forests of randomised trees, regrown now and then; their leaves learn each pull at once.

In an own forest each arm has its trees. In a rival forest the arms share them, and a hit counts
against every other arm, as it does where just one arm pays.
"""

import numpy as np

from ...compiler import kernel
from .forest import Forest, grown, grown_by_arm, leaf_of, learn_mean
from .growth import Rows

MULTICLASS_TREES = 14
PER_ARM_TREES, FEWEST_TREES = 16, 6  # for all arms together, and for each
LEAST_MISS_WEIGHT = 0.15
SHRINKAGE, SMALLEST_SPLIT = 1.0, 4.0  # in rows, for each unit of noise over signal


def per_arm_forest(
    z: np.ndarray, arms: np.ndarray, y: np.ndarray, n_arms: int, noise: float, key: int
) -> tuple[Forest, np.ndarray]:
    """The forest, and how much each axis explained. `noise` is relative to the signal."""
    each = max(PER_ARM_TREES // n_arms, FEWEST_TREES if n_arms <= 64 else 2)
    return grown_by_arm(z, arms, y, n_arms, each, key, *_regularisation(2 * noise))


def multiclass_forest(
    z: np.ndarray, arms: np.ndarray, y: np.ndarray, n_arms: int, noise: float, key: int
) -> tuple[Forest, np.ndarray]:
    weights = np.where(y > 0.5, 1, miss_weight(n_arms))
    rows = Rows.of(z, arms, np.where(y > 0.5, 1, -1 / (n_arms - 1)), weights, key)
    spans = np.tile([0, len(y)], (MULTICLASS_TREES, 1))
    return grown(rows, spans, n_arms, 0.0, key, *_regularisation(noise))


def _regularisation(noise: float) -> tuple[float, float]:
    return SHRINKAGE * noise, SMALLEST_SPLIT * noise


@kernel
def miss_weight(n_arms: int) -> float:
    return max(1 / (n_arms - 1), LEAST_MISS_WEIGHT)


@kernel
def find_leaves(f: Forest, z: np.ndarray) -> None:
    for tree in range(f.trees.shape[1]):
        f.trees[1, tree] = leaf_of(f, tree, z)


@kernel
def predict_per_arm(f: Forest, z: np.ndarray, means: np.ndarray) -> None:
    find_leaves(f, z)
    each = f.trees.shape[1] // len(means)
    for arm in range(len(means)):
        total = 0.0
        for tree in range(arm * each, (arm + 1) * each):
            total += f.values[f.trees[1, tree], 0]
        means[arm] = total / each


@kernel
def predict_multiclass(f: Forest, z: np.ndarray, means: np.ndarray) -> None:
    find_leaves(f, z)
    for arm in range(len(means)):
        total = 0.0
        for leaf in f.trees[1]:
            total += f.values[leaf, arm]
        means[arm] = total / f.trees.shape[1] + 1 / len(means)


@kernel
def learn_per_arm(f: Forest, n_arms: int, arm: int, y: float) -> None:
    """At the leaves last found, like the next."""
    each = f.trees.shape[1] // n_arms
    for tree in range(arm * each, (arm + 1) * each):
        learn_mean(f.values[f.trees[1, tree]], y)


@kernel
def learn_multiclass(f: Forest, n_arms: int, arm: int, y: float) -> None:
    value, weight = (1.0, 1.0) if y > 0.5 else (-1 / (n_arms - 1), miss_weight(n_arms))
    for found in f.trees[1]:
        leaf = f.values[found]
        leaf[n_arms] += weight
        rate = weight / leaf[n_arms]
        for other in range(n_arms):
            leaf[other] += rate * (value * ((other == arm) - 1 / n_arms) - leaf[other])
