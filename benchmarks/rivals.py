"""Binned UCB on the default problem, written for that one purpose, in numba and in JAX."""

import math

import numba
import numpy as np

from covbandit_gym.problems.nonparam import Shape


def constants(problem):
    """The default problem as one tuple of numbers."""
    shape, scale = Shape(*problem._coefficients), problem._scale
    swing = scale * shape.swing * (1 if shape.sector_of_arm[0] == 0 else -1)
    return (
        *(shape.base[:, 0] * [scale, 1, 1]),
        *shape.ripple[:, 0],
        swing,
        shape.turns,
        shape.phase,
    )


def middle_and_lead(x, c, floor):
    """Arm 0's mean is middle + lead, and arm 1's middle - lead."""
    u, v, w = c[1] * x + c[2], c[4] * x + c[5], c[7] * x + c[8] + 0.25
    middle = 0.5 + c[0] * (1 - 4 * abs(u - floor(u) - 0.5))
    size = 1 + c[3] * (1 - 4 * abs(v - floor(v) - 0.5))
    return middle, c[6] * size * (1 - 4 * abs(w - floor(w) - 0.5))


_middle_and_lead = numba.njit(inline="always")(middle_and_lead)


@numba.njit(inline="always")
def _floor(u):
    return np.floor(u)


@numba.njit(error_model="numpy")
def numba_regret(c, horizon, bins, seed):
    np.random.seed(seed)
    pulls, total, regret = np.zeros((bins, 2)), np.zeros((bins, 2)), 0.0
    for t in range(1, horizon + 1):
        x = np.random.random()
        cell, squared = int(x * bins), 2 * math.log(t)
        n0, n1 = pulls[cell, 0], pulls[cell, 1]
        first = total[cell, 0] / n0 + math.sqrt(squared / n0) if n0 else math.inf
        second = total[cell, 1] / n1 + math.sqrt(squared / n1) if n1 else math.inf
        arm = int(second > first)
        middle, lead = _middle_and_lead(x, c, _floor)
        lead *= 1 - 2 * arm
        pulls[cell, arm] += 1
        total[cell, arm] += np.random.random() < middle + lead
        regret += abs(lead) - lead
    return regret


def jax_regrets(c, horizon, bins, seeds):
    """A compiled function of no arguments: scan over rounds, vmap over seeds, draws in bulk."""
    import jax
    import jax.numpy as jnp

    def one_round(carry, inputs):
        (pulls, total, regret), (t, x, u) = carry, inputs
        cell = (x * bins).astype(jnp.int32)
        n = pulls[cell]
        arm = jnp.argmax(jnp.where(n > 0, total[cell] / n + jnp.sqrt(2 * jnp.log(t) / n), jnp.inf))
        middle, lead = middle_and_lead(x, c, jnp.floor)
        lead *= 1 - 2 * arm
        pulls, total = pulls.at[cell, arm].add(1), total.at[cell, arm].add(u < middle + lead)
        return (pulls, total, regret + abs(lead) - lead), None

    def one_run(key):
        x, u = jax.random.uniform(key, (2, horizon))
        start = jnp.zeros((bins, 2)), jnp.zeros((bins, 2)), jnp.float32(0)
        return jax.lax.scan(one_round, start, (jnp.arange(1.0, horizon + 1), x, u))[0][2]

    runs, keys = jax.jit(jax.vmap(one_run)), jax.random.split(jax.random.key(0), seeds)
    return lambda: np.asarray(runs(keys))
