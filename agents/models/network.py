"""This network of one hidden ReLU layer learns by stochastic gradient descent, a pull at a time.

Either layer may have a block of weights for each arm, or one that the arms share.
"""

import copy
import math
from typing import NamedTuple

import numpy as np

from covbandit_gym import arguments

from ..compiler import compiled, kernel
from .training import TrainingSet
from .vectors import add_scaled, dot

F = np.float32
SETTLED = 256  # pulls, after which the inputs' scale stays
LENGTH = 3.0  # of an input, on average


class Network(NamedTuple):
    """A network holds its weights, the scale of its inputs and its last activations."""

    first: np.ndarray  # (blocks, dim, hidden)
    biases: np.ndarray  # (hidden,)
    last: np.ndarray  # (blocks, hidden)
    offsets: np.ndarray  # (blocks,), of the last layer
    centre: np.ndarray  # (dim,), of the covariates
    scatter: np.ndarray  # (2,): their squared distances from it, summed; and the inputs' gain
    inputs: np.ndarray  # (dim,) scratch, like the rest
    hidden: np.ndarray
    slopes: np.ndarray  # of the output, along each hidden unit's input

    @classmethod
    def random(
        cls, dim: int, hidden: int, first_blocks: int, last_blocks: int, rng: np.random.Generator
    ) -> "Network":
        hidden = arguments.integer("hidden", hidden, 1, 4096)
        what = f"a network from {first_blocks * dim} inputs to {hidden} units"
        arguments.table_fits(what, first_blocks * dim * hidden, "Use fewer hidden units.")
        return cls(
            rng.normal(0, 1 / LENGTH, (first_blocks, dim, hidden)).astype(F),
            rng.uniform(-1, 1, hidden).astype(F),
            rng.normal(0, 0.5 / hidden**0.5, (last_blocks, hidden)).astype(F),
            np.zeros(last_blocks, F),
            np.full(dim, 0.5),
            np.array([0.0, 1.0]),
            *(np.zeros(size, F) for size in (dim, hidden, hidden)),
        )

    def hidden_at(self, x: np.ndarray) -> np.ndarray:
        """Return the hidden units at many rows, for a network whose first layer is shared."""
        inputs = ((x - self.centre) * self.scatter[1]).astype(F)
        return np.asarray(np.maximum(inputs @ self.first[0] + self.biases, 0))


@kernel
def watch_scale(n: Network, x: np.ndarray, t: int) -> None:
    """Update the inputs' centre and gain with the t-th covariate, until they are settled."""
    if t <= SETTLED:
        for axis in range(len(x)):
            step = x[axis] - n.centre[axis]
            n.centre[axis] += step / t
            n.scatter[0] += step * (x[axis] - n.centre[axis])
        n.scatter[1] = LENGTH / math.sqrt((n.scatter[0] + 0.1) / t)


@kernel
def forward(n: Network, x: np.ndarray, arm: int) -> float:
    """Return the arm's output at x, and leave the inputs, the hidden units and their slopes."""
    first, last = n.first[arm % len(n.first)], n.last[arm % len(n.last)]
    for j in range(len(n.hidden)):
        n.hidden[j] = n.biases[j]
    for axis in range(len(x)):
        n.inputs[axis] = F((x[axis] - n.centre[axis]) * n.scatter[1])
    whole = len(x) & -4
    for axis in range(0, whole, 4):  # four axes a pass, which spares loads and stores
        z0, z1, z2, z3 = n.inputs[axis], n.inputs[axis + 1], n.inputs[axis + 2], n.inputs[axis + 3]
        r0, r1, r2, r3 = first[axis], first[axis + 1], first[axis + 2], first[axis + 3]
        for j in range(len(r0)):
            n.hidden[j] = n.hidden[j] + z0 * r0[j] + z1 * r1[j] + z2 * r2[j] + z3 * r3[j]
    for axis in range(whole, len(x)):
        add_scaled(n.hidden, n.inputs[axis], first[axis])
    for j in range(len(n.hidden)):
        n.slopes[j] = last[j] * F(n.hidden[j] > 0)
    for j in range(len(n.hidden)):
        n.hidden[j] = max(n.hidden[j], F(0))
    return n.offsets[arm % len(n.last)] + dot(last, n.hidden)


@kernel
def descend(n: Network, x: np.ndarray, arm: int, y: float, rate: float) -> None:
    """Take one gradient step on half the squared error, shortened where it would overshoot."""
    error = y - forward(n, x, arm)
    steepness = 1 + dot(n.hidden, n.hidden)
    steepness += dot(n.slopes, n.slopes) * (1 + dot(n.inputs, n.inputs))
    step = F(error * min(rate, 1 / steepness))
    first, last = n.first[arm % len(n.first)], n.last[arm % len(n.last)]
    for axis in range(len(x)):
        add_scaled(first[axis], step * n.inputs[axis], n.slopes)
    add_scaled(n.biases, step, n.slopes)
    add_scaled(last, step, n.hidden)
    n.offsets[arm % len(n.last)] += step


def trained(
    n: Network, data: TrainingSet, seen: int, steps: int, rate: float, rng: np.random.Generator
) -> Network:
    """Return a copy that took `steps` steps on random rows, for each row after the first `seen`."""
    n, size = copy.deepcopy(n), len(data.x)
    for step in range(steps):
        _train(n, data, size if step else seen, rng.integers(size, size=size - seen), rate)
    return n


@compiled
def _train(n: Network, data: TrainingSet, seen: int, rows: np.ndarray, rate: float) -> None:
    for row in range(seen, len(data.x)):
        watch_scale(n, data.x[row], row + 1)
    for row in rows:
        descend(n, data.x[row], data.arms[row], data.y[row], rate)
