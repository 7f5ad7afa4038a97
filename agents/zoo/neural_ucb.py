"""NeuralUCB and NeuralTS take their uncertainty from the network's gradient."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.stream.draws import scramble, uniform

from ..exploration.gaussian import explored_arm
from ..kernels import CompiledAgent, Environment, History, Kernels, Turn, kernel, record
from ..models.network import F, Network, descend, forward, watch_scale
from ..models.vectors import dot


class NeuralUCBState(NamedTuple):
    """The state of NeuralUCB holds the network, its squared gradients, and the history."""

    history: History
    network: Network
    first_u: np.ndarray  # down to `offset_u`, U for the network's four arrays of weights
    biases_u: np.ndarray
    last_u: np.ndarray
    offset_u: np.ndarray
    moments: np.ndarray  # of the rewards: their mean, squares about it, and standard deviation
    shares: np.ndarray  # (hidden,) scratch
    spreads: np.ndarray  # (arms,) scratch
    key: int
    steps: int
    rate: float
    width: float
    draws: bool


@kernel
def gradient_variance(s: NeuralUCBState, arm: int) -> float:
    """Return Σ g²/U over the gradient g at the last `forward`."""
    n = s.network
    for j in range(len(s.shares)):
        s.shares[j] = n.hidden[j] / s.last_u[j]
    total = 1 / s.offset_u[0] + dot(s.shares, n.hidden)
    for j in range(len(s.shares)):
        s.shares[j] = n.slopes[j] / s.biases_u[j]
    for axis in range(len(n.inputs)):
        row, square = s.first_u[arm, axis], n.inputs[axis] * n.inputs[axis]
        for j in range(len(row)):
            s.shares[j] += square * n.slopes[j] / row[j]
    return total + dot(s.shares, n.slopes)


@kernel
def act(s: NeuralUCBState, x: np.ndarray, turn: Turn) -> int:
    for arm in range(len(turn.scores)):
        turn.scores[arm] = s.moments[0] + s.moments[2] * forward(s.network, x, arm)
        s.spreads[arm] = s.width * s.moments[2] * math.sqrt(gradient_variance(s, arm))
    return explored_arm(turn, s.spreads, s.draws)


@kernel
def add_gradient(s: NeuralUCBState, x: np.ndarray, arm: int) -> None:
    """Add the squared gradient at this pull to U."""
    n = s.network
    forward(n, x, arm)
    for axis in range(len(x)):
        row = s.first_u[arm, axis]
        for j in range(len(row)):
            row[j] += (n.inputs[axis] * n.slopes[j]) ** 2
    for j in range(len(n.hidden)):
        s.biases_u[j] += n.slopes[j] ** 2
        s.last_u[j] += n.hidden[j] ** 2
    s.offset_u[0] += 1


@kernel
def update(s: NeuralUCBState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    record(s.history, x, arm, reward)
    watch_scale(s.network, x, t)
    residual = reward - s.moments[0]
    s.moments[0] += residual / t
    s.moments[1] += residual * (reward - s.moments[0])
    s.moments[2] = math.sqrt(s.moments[1] / t) or 1.0
    add_gradient(s, x, arm)
    key = scramble(np.uint64(s.key), t)
    for step in range(min(s.steps, 4 * t)):
        row = int(uniform(key, step) * t) if step else t - 1
        y = (s.history.rewards[row] - s.moments[0]) / s.moments[2]
        descend(s.network, s.history.x[row], s.history.arms[row], y, s.rate)


@kernel
def spread(s: NeuralUCBState, x: np.ndarray, arm: int) -> float:
    return s.spreads[arm] / (s.width * s.moments[2])


class NeuralUCB(CompiledAgent):
    """NeuralUCB (Zhou et al. 2020) is UCB on a neural network, with a bonus from its gradient.

    One network f(x, arm) takes x in the arm's own block of inputs. With g its gradient at (x, arm),
    and U = ridge + the sum of g² over the pulls, play the highest f + width · √(Σ g²/U).
    This is the diagonal form of its authors' code. Covariates and rewards are standardised.

    Args:
        steps: of gradient descent after each pull: one on it, and the rest on random past pulls.
    """

    kernels = Kernels(NeuralUCBState, act, update, checked=False, spread=spread)
    scales_to_data = shuffles_logs = shows_scores = True
    draws = False
    search_space: ClassVar = {"width": (0.01, 2.0), "learning_rate": (0.0001, 0.03)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        width: float = 0.24,
        learning_rate: float = 0.002,
        steps: int = 64,
        hidden: int = 100,
        ridge: float = 1.0,
    ) -> None:
        super().__init__(env, seed)
        network = Network.random(self.dim, hidden, self.n_arms, 1, self.rng)
        ridge, size = arguments.number("ridge", ridge, 1e-8, 1e8), len(network.hidden)
        self.state = NeuralUCBState(
            history=History.empty(self.dim, np.float32),
            network=network,
            first_u=np.full_like(network.first, ridge),
            biases_u=np.full(size, ridge, F),
            last_u=np.full(size, ridge, F),
            offset_u=np.full(1, ridge),
            moments=np.array([0.0, 0.0, 1.0]),
            shares=np.zeros(size, F),
            spreads=np.zeros(self.n_arms),
            key=int(self.rng.integers(2**62)),
            steps=arguments.integer("steps", steps, 1, 10**5),
            rate=arguments.positive("learning_rate", learning_rate),
            width=arguments.positive("width", width),
            draws=self.draws,
        )
        self.refit_at(64)

    def upkeep(self) -> None:
        self.refit_at(2 * self.updates)


class NeuralTS(NeuralUCB):
    """NeuralTS (Zhang et al. 2021) is Thompson sampling on a neural network.

    `NeuralUCB`'s bonus is the standard deviation of its normal draws.
    """

    draws = True

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        width: float = 0.094,
        learning_rate: float = 0.004,
        steps: int = 64,
        hidden: int = 100,
        ridge: float = 1.0,
    ) -> None:
        super().__init__(env, seed, width, learning_rate, steps, hidden, ridge)
