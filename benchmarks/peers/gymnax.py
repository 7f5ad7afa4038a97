"""This driver prints the steps per second of gymnax's Bernoulli bandit.

gymnax downgrades Gymnasium, so it runs under an interpreter of its own:

    PYTHON -m benchmarks.peers.gymnax
"""

import timeit

import gymnax
import jax


def steps_per_second(copies=1024, steps=2000):
    env, params = gymnax.make("BernoulliBandit-misc")

    def step(state, key):
        obs, state, reward, *_ = env.step(key, state, (key[0] % 2).astype(int), params)
        return state, reward + obs.sum()  # so that the compiler cannot skip the observation

    def rollout(key):
        return jax.lax.scan(step, env.reset(key, params)[1], jax.random.split(key, steps))[1].sum()

    rollouts, keys = jax.jit(jax.vmap(rollout)), jax.random.split(jax.random.PRNGKey(0), copies)
    seconds = min(timeit.repeat(lambda: rollouts(keys).block_until_ready(), number=1, repeat=6))
    return copies * steps / seconds


if __name__ == "__main__":
    print(steps_per_second())
