"""The tabular models are the forests, the neighbours and the network, which suit real tables.

Each has a per-arm head and, for binary rewards, a multiclass head that assumes one arm pays.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler import kernel, long_kernel
from . import neighbours
from .neighbours import Neighbours
from .squashing import features_of, find_features, squash_for
from .training import TrainingSet
from .trees import heads
from .trees.forest import Forest
from .two_head_network import AVERAGE, TwoHeadNetwork, predict_heads, trained

# The rows of the estimates: each model's per-arm head, then each one's multiclass head.
FOREST, NEIGHBOURS, NETWORK, MULTICLASS_FOREST, MULTICLASS_NEIGHBOURS, MULTICLASS_NETWORK = range(6)
NUGGET, LEAST_NUGGET = 0.08, 0.03  # the neighbours' noise; the first is times noise over signal
WEIGHT_DECAY = 0.5
MOST_GROWN = 2**16  # the latest pulls that trees are grown on


class TabularModels(NamedTuple):
    """This holds the three models, and the squashing of covariates that they share."""

    squash: np.ndarray
    z: np.ndarray  # (dim,) float32 scratch
    per_arm: Forest
    multiclass: Forest  # with no trees unless the rewards are binary
    neighbours: Neighbours
    network: TwoHeadNetwork
    prior: float  # the estimate for an arm that was never pulled nearby
    nugget: float

    @classmethod
    def empty(cls, dim: int) -> "TabularModels":
        nothing, z = np.zeros(0), np.zeros((0, 1), np.float32)
        near = Neighbours.of(z, nothing, nothing, np.ones(1))
        network = TwoHeadNetwork(z, z, z[:, 0].copy())
        squash, features = z.astype(float), np.zeros(dim, np.float32)
        return cls(squash, features, Forest.empty(), Forest.empty(), near, network, 0.0, 0.0)

    def regrown(
        self, pulls: TrainingSet, n_arms: int, noise: float, is_multiclass: bool, key: int
    ) -> "TabularModels":
        """Return the models with a new squashing, new trees and a new metric for the neighbours.

        `noise` is the noise's variance over the signal's.
        """
        x, arms, y = (part[-MOST_GROWN:] for part in pulls)
        z, multiclass = features_of(squash := squash_for(x), x), Forest.empty()
        per_arm, explained = heads.per_arm_forest(z, arms, y, n_arms, noise, key)
        prior = y.mean() - y.std() / 2
        if is_multiclass:
            multiclass, explained = heads.multiclass_forest(z, arms, y, n_arms, noise, key + 1)
            prior = min(y.mean(), 1 / n_arms)
        near = Neighbours.of(z, arms, y, np.r_[explained, np.zeros(z.shape[1] - len(explained))])
        return self._replace(
            squash=squash,
            per_arm=per_arm,
            multiclass=multiclass,
            neighbours=near,
            prior=float(prior),
            nugget=float(max(NUGGET * noise, LEAST_NUGGET)),
        )

    def trained(
        self,
        training: np.ndarray,
        steps: range,
        pulls: TrainingSet,
        n_arms: int,
        noise: float,
        key: int,
    ) -> tuple["TabularModels", np.ndarray]:
        """Return the models and the network's training state after these steps."""

        def batch(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            rows = np.random.default_rng(key).integers(len(pulls.y), size=size)
            return features_of(self.squash, pulls.x[rows]), pulls.arms[rows], pulls.y[rows]

        decay = WEIGHT_DECAY * math.sqrt(max(noise, 1)) / len(pulls.y)
        training = trained(training, steps, batch, n_arms, decay, len(self.multiclass.cuts) > 0)
        network = TwoHeadNetwork.of(training[AVERAGE].copy(), len(self.z), n_arms)
        return self._replace(network=network), training


@long_kernel
def predict_quickly(s: TabularModels, x: np.ndarray, means: np.ndarray, sds: np.ndarray) -> None:
    """Fill a row of `means` for each head. The neighbours' rows, and `sds`, are left at 0."""
    find_features(s.squash, x, s.z)
    heads.predict_per_arm(s.per_arm, s.z, means[FOREST])
    predict_heads(s.network, s.z, means[NETWORK], means[MULTICLASS_NETWORK])
    if len(s.multiclass.cuts):
        heads.predict_multiclass(s.multiclass, s.z, means[MULTICLASS_FOREST])
    for arm in range(len(sds)):
        means[NEIGHBOURS, arm] = means[MULTICLASS_NEIGHBOURS, arm] = sds[arm] = 0.0
    _clip(means)


@long_kernel
def predict_neighbours(s: TabularModels, means: np.ndarray, sds: np.ndarray) -> None:
    """Complete the last quick prediction, and fill `sds` with the relative deviations."""
    size = neighbours.find_nearest(s.neighbours, s.z)
    neighbours.find_covariances(s.neighbours, size)
    neighbours.predict_per_arm(s.neighbours, size, s.prior, s.nugget, means[NEIGHBOURS], sds)
    if len(s.multiclass.cuts):
        neighbours.predict_multiclass(s.neighbours, size, s.nugget, means[MULTICLASS_NEIGHBOURS])
    _clip(means)


@kernel
def _clip(means: np.ndarray) -> None:
    for model in range(means.shape[0]):
        for arm in range(means.shape[1]):
            means[model, arm] = min(max(means[model, arm], 0.0), 1.0)


@kernel
def learn(s: TabularModels, n_arms: int, arm: int, y: float) -> None:
    """Add a pull at the covariate last predicted to the forests and the neighbours."""
    heads.learn_per_arm(s.per_arm, n_arms, arm, y)
    neighbours.learn(s.neighbours, arm, y)
    if len(s.multiclass.cuts):
        heads.learn_multiclass(s.multiclass, n_arms, arm, y)
