"""The forests, the neighbours and the network together: the models that suit real tables."""

import math
from typing import NamedTuple

import numpy as np

from ...compiler import kernel, long_kernel
from ...models.trees.forest import Forest
from . import forest, neighbours, network
from .features import features_of, find_features, squash_for
from .mixture import (
    FOREST,
    NEIGHBOURS,
    NETWORK,
    RIVAL_FOREST,
    RIVAL_NEIGHBOURS,
    RIVAL_NETWORK,
)
from .neighbours import Neighbours
from .network import Network
from .tuning import TUNED

MOST_GROWN = 2**16  # the latest pulls that trees are grown on


class Pulls(NamedTuple):
    """Those in memory. `y` is the tamed reward, from 0 at the believed range's low end to 1."""

    x: np.ndarray
    arms: np.ndarray
    y: np.ndarray


class Learners(NamedTuple):
    squash: np.ndarray
    z: np.ndarray  # (dim,) float32 scratch
    own: Forest
    rival: Forest  # with no trees unless each reward is a hit or a miss
    near: Neighbours
    net: Network
    prior: float  # of an arm that was never pulled nearby
    nugget: float

    @classmethod
    def empty(cls, dim: int) -> "Learners":
        nothing, z = np.zeros(0), np.zeros((0, 1), np.float32)
        near = Neighbours.of(z, nothing, nothing, np.ones(1))
        net = Network(z, z, z[:, 0].copy())
        squash, features = z.astype(float), np.zeros(dim, np.float32)
        return cls(squash, features, Forest.empty(), Forest.empty(), near, net, 0.0, 0.0)

    def regrown(
        self, pulls: Pulls, n_arms: int, noise: float, has_rivals: bool, key: int
    ) -> "Learners":
        """A new scale, trees and metric. `noise` is relative to the signal."""
        x, arms, y = (part[-MOST_GROWN:] for part in pulls)
        z, rival = features_of(squash := squash_for(x), x), Forest.empty()
        own, explained = forest.own_forest(z, arms, y, n_arms, noise, key)
        prior = y.mean() - y.std() / 2
        if has_rivals:
            rival, explained = forest.rival_forest(z, arms, y, n_arms, noise, key + 1)
            prior = min(y.mean(), 1 / n_arms)
        near = Neighbours.of(z, arms, y, np.r_[explained, np.zeros(z.shape[1] - len(explained))])
        nugget = float(max(TUNED.nugget * noise, TUNED.least_nugget))
        return self._replace(
            squash=squash, own=own, rival=rival, near=near, prior=float(prior), nugget=nugget
        )

    def trained(
        self, training: np.ndarray, steps: range, pulls: Pulls, n_arms: int, noise: float, key: int
    ) -> tuple["Learners", np.ndarray]:
        def batch(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            rows = np.random.default_rng(key).integers(len(pulls.y), size=size)
            return features_of(self.squash, pulls.x[rows]), pulls.arms[rows], pulls.y[rows]

        decay = TUNED.decay * math.sqrt(max(noise, 1)) / len(pulls.y)
        training = network.trained(training, steps, batch, n_arms, decay, len(self.rival.cuts) > 0)
        net = Network.of(training[network.AVERAGE].copy(), len(self.z), n_arms)
        return self._replace(net=net), training


@long_kernel
def predict(s: Learners, x: np.ndarray, means: np.ndarray, doubts: np.ndarray) -> None:
    find_features(s.squash, x, s.z)
    forest.predict_own(s.own, s.z, means[FOREST])
    network.predict(s.net, s.z, means[NETWORK], means[RIVAL_NETWORK])
    size = neighbours.find_nearest(s.near, s.z)
    neighbours.relate(s.near, size)
    neighbours.predict_own(s.near, size, s.prior, s.nugget, means[NEIGHBOURS], doubts)
    if len(s.rival.cuts):
        forest.predict_rival(s.rival, s.z, means[RIVAL_FOREST])
        neighbours.predict_rival(s.near, size, s.nugget, means[RIVAL_NEIGHBOURS])
    for model in range(FOREST, RIVAL_NETWORK + 1):
        for arm in range(len(doubts)):
            means[model, arm] = min(max(means[model, arm], 0.0), 1.0)


@kernel
def learn(s: Learners, n_arms: int, arm: int, y: float) -> None:
    """At the covariate last predicted."""
    forest.learn_own(s.own, n_arms, arm, y)
    neighbours.learn(s.near, arm, y)
    if len(s.rival.cuts):
        forest.learn_rival(s.rival, n_arms, arm, y)
