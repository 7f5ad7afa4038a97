"""Shared by the speed benchmarks. Each figure is the best of several repeats."""

import time

import numpy as np

import agents


def seconds(*jobs, repeats=5):
    """The jobs take turns, so that a slow spell of the machine hits them all."""
    best = np.full(len(jobs), np.inf)
    for _ in range(repeats + 1):  # the first may compile
        for i, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[i] = min(best[i], time.perf_counter() - start)
    return best


def stepping(env, steps):
    def job():
        env.reset(seed=0)
        step = env.step
        for t in range(steps):
            _, _, terminated, truncated, _ = step(t & 1)
            if terminated or truncated:
                env.reset()

    return job


def vector_stepping(envs, steps):
    actions = list(np.random.default_rng(0).integers(2, size=(16, envs.num_envs)))
    envs.reset()

    def job():
        for t in range(steps):
            envs.step(actions[t & 15])

    return job


def deciding(agent, env, rounds):
    """`act` and `update` from Python on draws made beforehand; a new agent each time."""
    from covbandit_gym.stream import draw

    block = draw(env.problem, 0, 0, rounds)
    pulls = list(zip(block.obs, block.rewards.tolist(), strict=True))

    def job():
        player = agents.make(agent, env, seed=0)
        act, update = player.act, player.update
        for obs, rewards in pulls:
            arm = act(obs)
            update(obs, arm, rewards[arm])

    return job


def comparing(agent, env, seeds=1, n_jobs=1, **options):
    return lambda: agents.compare(env, [agent], seeds, n_jobs, progress=False, **options)
