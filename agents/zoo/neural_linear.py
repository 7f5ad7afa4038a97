"""`neural-linear` is Thompson sampling on a network's hidden layer."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments

from ..exploration.gaussian import random_gamma
from ..kernels import CompiledAgent, Environment, History, Kernels, Turn, best_arm, kernel, record
from ..kernels.refitting import refit
from ..kernels.turn import random_normal
from ..models.network import Network, forward, trained
from ..models.ridge import Ridges, Sums, linear, regress, variance
from ..models.training import TrainingSet

PRIOR = 3.0  # both parameters of the noise's inverse-gamma law


class NeuralLinearState(NamedTuple):
    """The state of NeuralLinear holds the network, each arm's posterior, and the history."""

    history: History  # down to `key`, the fields that `refit` needs
    level: float
    unit: float
    key: int
    network: Network
    trained_on: int  # pulls
    ridges: Ridges
    noises: np.ndarray  # (arms, 2): the shape and the scale of the posterior of σ²
    width: float


@kernel
def act(s: NeuralLinearState, x: np.ndarray, turn: Turn) -> int:
    forward(s.network, x, 0)
    for arm in range(len(turn.scores)):
        value = linear(s.ridges.weights[arm], s.network.hidden)
        if turn.explore:
            noise = s.noises[arm, 1] / random_gamma(turn, s.noises[arm, 0])
            deviation = math.sqrt(noise * variance(s.ridges, s.network.hidden, arm))
            value += s.width * deviation * random_normal(turn)
        turn.scores[arm] = s.level + s.unit * value
    return best_arm(turn)


@kernel
def update(s: NeuralLinearState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    record(s.history, x, arm, reward)
    forward(s.network, x, 0)
    s.noises[arm, 0] += 0.5
    s.noises[arm, 1] += regress(s.ridges, s.network.hidden, arm, (reward - s.level) / s.unit) / 2


@kernel
def spread(s: NeuralLinearState, x: np.ndarray, arm: int) -> float:
    return math.sqrt(variance(s.ridges, s.network.hidden, arm))


class NeuralLinear(CompiledAgent):
    """NeuralLinear (Riquelme et al. 2018) is linear Thompson sampling on a network's features.

    A network with an output for each arm is trained whenever the pulls have grown by 15%. On its
    hidden layer each arm has a normal-inverse-gamma posterior, which learns every pull. Draw the
    noise's variance, then the weights, and play the highest value.

    Args:
        width: multiplies the draws' spread. The textbook's is 1.
        steps: of gradient descent on random past pulls, for each new pull.
        ridge: the prior's precision.
    """

    kernels = Kernels(NeuralLinearState, act, update, checked=False, spread=spread)
    scales_to_data = shows_scores = True
    shuffles_logs = True  # or the last fit could be on a sorted log's first part
    search_space: ClassVar = {
        "width": (0.1, 2.0),
        "learning_rate": (0.0001, 0.03),
        "ridge": (0.1, 30.0),
    }

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        width: float = 0.21,
        learning_rate: float = 0.001,
        steps: int = 32,
        hidden: int = 50,
        ridge: float = 1.0,
    ) -> None:
        super().__init__(env, seed)
        network = Network.random(self.dim, hidden, 1, self.n_arms, self.rng)
        size = len(network.hidden) + 1
        what = f"a regression on {hidden} units for each of {self.n_arms} arms"
        arguments.table_fits(what, self.n_arms * size**2, "Use fewer hidden units.")
        self.learning_rate = arguments.positive("learning_rate", learning_rate)
        self.steps = arguments.integer("steps", steps, 1, 10**5)
        self.ridge = arguments.number("ridge", ridge, 1e-4, 1e8)
        self.state = NeuralLinearState(
            history=History.empty(self.dim, np.float32),
            level=0.0,
            unit=1.0,
            key=int(self.rng.integers(2**62)),
            network=network,
            trained_on=0,
            ridges=Ridges.untrained(self.n_arms, size, self.ridge),
            noises=np.full((self.n_arms, 2), PRIOR),
            width=arguments.positive("width", width),
        )
        self.refit_at(1)

    def upkeep(self) -> None:
        refit(self, self._fitted, growth=1.15)

    def _fitted(
        self, s: NeuralLinearState, data: TrainingSet, rng: np.random.Generator
    ) -> NeuralLinearState:
        network = trained(s.network, data, s.trained_on, self.steps, self.learning_rate, rng)
        sums = Sums.of(network.hidden_at, *data, self.n_arms)
        ridges = sums.solved(self.ridge)
        pulls, squares = (np.bincount(data.arms, w, self.n_arms) for w in (None, data.y**2))
        errors = (squares - (ridges.weights * sums.moments).sum(axis=1)).clip(0)
        noises = PRIOR + np.column_stack([pulls, errors]) / 2
        return s._replace(network=network, trained_on=len(data.x), ridges=ridges, noises=noises)
