"""An agent or a peer is played here on the draws that `agents.compare` makes for a seed."""

import joblib
import numpy as np

import agents
from benchmarks.peers import Peer, Run
from covbandit_gym.stream import draw, seed_key


def draws(env, seed, rounds=None):
    """Return the covariates, and every arm's means and rewards, with a row for each round."""
    block = draw(env.problem, seed_key(seed), 0, rounds or env.horizon)
    return block.obs, block.means, block.rewards


def play(player, env, x, rewards, seed):
    """Run a `Peer`, or a named agent through `act` and `update`."""
    if isinstance(player, Peer):
        return player(x, rewards, seed)
    agent, arms = agents.make(player, env, seed), []
    for obs, paid in zip(x, rewards.tolist(), strict=True):
        arms.append(arm := agent.act(obs))
        agent.update(obs, arm, paid[arm])
    return Run(arms)


def regret(means, arms):
    return (means.max(axis=1) - means[np.arange(len(means)), arms]).sum()


def on_every_core(job, problems, seeds):
    """Return `job(problem, seed)` as an array of shape (problems, seeds, ...)."""
    found = joblib.Parallel(-1)(joblib.delayed(job)(p, s) for p in problems for s in seeds)
    return np.reshape(found, (len(problems), len(seeds), *np.shape(found[0])))
