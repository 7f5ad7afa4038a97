"""Each function here prepares a job: a function of no arguments for `measure.seconds` to time."""

import numpy as np

import agents
from benchmarks.peers import Peer
from covbandit_gym.stream import draw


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
    """The job has a new agent or `Peer` decide and learn, on draws made beforehand."""
    block = draw(env.problem, 0, 0, rounds)
    if isinstance(agent, Peer):
        return lambda: agent(block.obs, block.rewards, 0)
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
