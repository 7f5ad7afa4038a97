"""This network has one hidden layer beside a linear part, and two heads.

The per-arm head has a sigmoid for each arm. The multiclass head is a softmax over the arms, for
problems in which exactly one arm pays.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..compiler import in_place, kernel
from .vectors import add_scaled

F = np.float32
WEIGHTS, MOMENTUM, POWER, AVERAGE = range(4)  # the rows of a training state
HIDDEN, BATCH = 64, 64  # units, and rows in a step
RATE, AVERAGING = 0.01, 0.1  # of Adam, and of the moving average of the weights


class TwoHeadNetwork(NamedTuple):
    """A network holds the weights of its two layers, and scratch for its units."""

    inner: np.ndarray  # (dim + 1, hidden + 2·arms) float32: to the hidden units and the outputs
    outer: np.ndarray  # (hidden, 2·arms)
    units: np.ndarray  # (hidden + 2·arms,) scratch

    @classmethod
    def of(cls, weights: np.ndarray, dim: int, n_arms: int) -> "TwoHeadNetwork":
        """Return a network whose layers are views of these flat weights."""
        width = HIDDEN + 2 * n_arms
        inner, outer = np.split(weights, [(dim + 1) * width])
        return cls(inner.reshape(dim + 1, -1), outer.reshape(HIDDEN, -1), np.zeros(width, F))


def initial_state(dim: int, n_arms: int, mean: float, key: int) -> np.ndarray:
    """Return a training state with random weights, whose per-arm head predicts `mean`."""
    state = np.zeros((4, (dim + 1) * (HIDDEN + 2 * n_arms) + HIDDEN * 2 * n_arms), F)
    inner = TwoHeadNetwork.of(state[WEIGHTS], dim, n_arms).inner
    inner[:, :HIDDEN] = np.random.default_rng(key).normal(0, (dim + 1) ** -0.5, (dim + 1, HIDDEN))
    probability = min(max(mean, 0.01), 0.99)
    inner[-1, HIDDEN:-n_arms] = math.log(probability / (1 - probability))
    state[AVERAGE] = state[WEIGHTS]
    return state


def trained(
    state: np.ndarray,
    steps: range,
    batch: Callable[[int], tuple[np.ndarray, np.ndarray, np.ndarray]],
    n_arms: int,
    decay: float,
    is_multiclass: bool,
) -> np.ndarray:
    """Return the training state after these steps of Adam on the log loss.

    `batch(n)` samples n rows of features, arms and rewards, and `decay` is the weight decay.
    """
    state, gradient = state.copy(), np.empty_like(state[0])
    z, arms, y = batch(len(steps) * BATCH)
    net, slopes = (
        TwoHeadNetwork.of(flat, z.shape[1], n_arms) for flat in (state[WEIGHTS], gradient)
    )
    z = np.hstack([z, np.ones((len(z), 1), F)])
    for start, step in zip(range(0, len(z), BATCH), steps, strict=True):
        rows = slice(start, start + BATCH)
        units = z[rows] @ net.inner
        active = np.maximum(units[:, :HIDDEN], 0)
        errors = units[:, HIDDEN:] + active @ net.outer
        _to_errors(errors, arms[rows], y[rows], is_multiclass)
        units[:, :HIDDEN], units[:, HIDDEN:] = (errors @ net.outer.T) * (active > 0), errors
        np.matmul(active.T, errors, out=slopes.outer)
        np.matmul(z[rows].T, units, out=slopes.inner)
        rate = RATE * math.sqrt(1 - 0.99 ** (step + 1)) / (1 - 0.9 ** (step + 1))
        _step(state, gradient, F(rate), F(decay))
    return state


@kernel
def _softmax(outputs: np.ndarray, n_arms: int) -> None:
    """Turn the multiclass head's outputs into probabilities, in place."""
    highest, total = -np.inf, 0.0
    for arm in range(n_arms):
        highest = max(highest, outputs[n_arms + arm])
    for arm in range(n_arms):
        outputs[n_arms + arm] = np.exp(F(max(outputs[n_arms + arm] - highest, -30)))
        total += outputs[n_arms + arm]
    for arm in range(n_arms):
        outputs[n_arms + arm] /= total


@in_place
def _to_errors(outputs: np.ndarray, arms: np.ndarray, y: np.ndarray, is_multiclass: bool) -> None:
    """Replace each output by the mean loss's derivative with respect to it."""
    n_arms = outputs.shape[1] // 2
    for row in range(len(outputs)):
        out, pulled, others = outputs[row], arms[row], 0.0
        per_arm = 1 / (1 + math.exp(-out[pulled])) - y[row]
        _softmax(out, n_arms)
        for arm in range(n_arms):
            others += out[n_arms + arm] * (arm != pulled)
        for arm in range(n_arms):  # after a miss, the others share the hit by their probabilities
            target = y[row] if arm == pulled else (1 - y[row]) * out[n_arms + arm] / others
            out[arm] = per_arm * (arm == pulled) / len(outputs)
            out[n_arms + arm] = (out[n_arms + arm] - target) / len(outputs) if is_multiclass else 0


@in_place
def _step(state: np.ndarray, gradient: np.ndarray, rate: F, decay: F) -> None:
    """Take one step of Adam, and update the moving average of the weights."""
    weights, average = state[WEIGHTS], state[AVERAGE]
    momentum, power = state[MOMENTUM], state[POWER]
    for i in range(len(weights)):
        slope = gradient[i] + decay * weights[i]
        slope = slope if abs(slope) > F(1e-12) else F(0)  # subnormal numbers are slow
        velocity = momentum[i] + F(0.1) * (slope - momentum[i])
        momentum[i] = velocity if abs(velocity) > F(1e-14) else F(0)
        power[i] += F(0.01) * (slope * slope + F(1e-20) - power[i])
        weights[i] -= rate * momentum[i] / (np.sqrt(power[i]) + F(1e-4))
        average[i] += F(AVERAGING) * (weights[i] - average[i])


@kernel
def predict_heads(
    net: TwoHeadNetwork, z: np.ndarray, per_arm: np.ndarray, multiclass: np.ndarray
) -> None:
    """Fill `per_arm` and `multiclass` with the two heads' estimates at the features z."""
    units, hidden = net.units, len(net.outer)
    for unit in range(len(units)):
        units[unit] = net.inner[len(z), unit]
    for axis in range(len(z)):
        add_scaled(units, z[axis], net.inner[axis])
    outputs = units[hidden:]
    for unit in range(hidden):
        add_scaled(outputs, max(units[unit], F(0)), net.outer[unit])
    _softmax(outputs, len(per_arm))
    for arm in range(len(per_arm)):
        per_arm[arm], multiclass[arm] = (
            1 / (1 + math.exp(-outputs[arm])),
            outputs[len(per_arm) + arm],
        )
