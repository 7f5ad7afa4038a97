"""Print gymnax's steps a second. It needs a virtual environment of its own."""

import timeit

import gymnax
import jax

COPIES, STEPS = 1024, 2000
env, params = gymnax.make("BernoulliBandit-misc")


def rollout(key):
    def step(state, key):
        obs, state, reward, *_ = env.step(key, state, (key[0] % 2).astype(int), params)
        return state, reward + obs.sum()  # so that the compiler cannot skip the observation

    return jax.lax.scan(step, env.reset(key, params)[1], jax.random.split(key, STEPS))[1].sum()


rollouts, keys = jax.jit(jax.vmap(rollout)), jax.random.split(jax.random.PRNGKey(0), COPIES)
seconds = min(timeit.repeat(lambda: rollouts(keys).block_until_ready(), number=1, repeat=6))
print(COPIES * STEPS / seconds)
