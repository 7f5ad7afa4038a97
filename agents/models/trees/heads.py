"""A forest predicts the arms' rewards through a per-arm head or a multiclass one.

In a per-arm forest each arm has its own trees. In a multiclass forest the arms share them, and a
hit counts against every other arm, as it does where just one arm pays.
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
    """Return a per-arm forest, and how much each axis explained.

    `noise` is the noise's variance over the signal's, and sets the regularisation.
    """
    each = max(PER_ARM_TREES // n_arms, FEWEST_TREES if n_arms <= 64 else 2)
    shrinkage, least = 2 * SHRINKAGE * noise, 2 * SMALLEST_SPLIT * noise
    return grown_by_arm(z, arms, y, n_arms, each, key, shrinkage, least)


def multiclass_forest(
    z: np.ndarray, arms: np.ndarray, y: np.ndarray, n_arms: int, noise: float, key: int
) -> tuple[Forest, np.ndarray]:
    """Return a multiclass forest for binary rewards, and how much each axis explained."""
    weights = np.where(y > 0.5, 1, miss_weight(n_arms))
    rows = Rows.of(z, arms, np.where(y > 0.5, 1, -1 / (n_arms - 1)), weights, key)
    spans = np.tile([0, len(y)], (MULTICLASS_TREES, 1))
    return grown(rows, spans, n_arms, 0.0, key, SHRINKAGE * noise, SMALLEST_SPLIT * noise)


@kernel
def miss_weight(n_arms: int) -> float:
    """Return the weight of a miss, which says less than a hit about which arm pays."""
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
    """Add a reward to the arm's leaves at the covariate last predicted."""
    each = f.trees.shape[1] // n_arms
    for tree in range(arm * each, (arm + 1) * each):
        learn_mean(f.values[f.trees[1, tree]], y)


@kernel
def learn_multiclass(f: Forest, n_arms: int, arm: int, y: float) -> None:
    """Add a hit or a miss to the leaves at the covariate last predicted."""
    value, weight = (1.0, 1.0) if y > 0.5 else (-1 / (n_arms - 1), miss_weight(n_arms))
    for found in f.trees[1]:
        leaf = f.values[found]
        leaf[n_arms] += weight
        rate = weight / leaf[n_arms]
        for other in range(n_arms):
            leaf[other] += rate * (value * ((other == arm) - 1 / n_arms) - leaf[other])
