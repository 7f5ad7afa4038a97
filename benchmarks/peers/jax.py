"""This driver is a JAX scan, written only to run binned UCB on the default problem."""

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.problems.default import middle_and_half_gap


def binned_ucb(c, horizon, bins, seeds):
    """Return a job that gives each seed's regret: a scan over rounds, in a vmap over seeds."""

    def one_round(carry, inputs):
        (pulls, total, regret), (t, x, u) = carry, inputs
        cell = (x * bins).astype(jnp.int32)
        n = pulls[cell]
        arm = jnp.argmax(jnp.where(n > 0, total[cell] / n + jnp.sqrt(2 * jnp.log(t) / n), jnp.inf))
        middle, half_gap = middle_and_half_gap(x, c, jnp.floor)
        half_gap *= 1 - 2 * arm
        pulls, total = pulls.at[cell, arm].add(1), total.at[cell, arm].add(u < middle + half_gap)
        return (pulls, total, regret + abs(half_gap) - half_gap), None

    def one_run(key):
        x, u = jax.random.uniform(key, (2, horizon))
        start = jnp.zeros((bins, 2)), jnp.zeros((bins, 2)), jnp.float32(0)
        return jax.lax.scan(one_round, start, (jnp.arange(1.0, horizon + 1), x, u))[0][2]

    runs, keys = jax.jit(jax.vmap(one_run)), jax.random.split(jax.random.key(0), seeds)
    return lambda: np.asarray(runs(keys))
