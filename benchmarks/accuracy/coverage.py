"""This script prints how often `auto`'s 90% intervals cover the true means.

python -m benchmarks.accuracy.coverage
"""

import gymnasium as gym
import numpy as np

import agents
from benchmarks.play import on_every_core
from benchmarks.script import parser_for

FIELDS = [
    {},
    {"dim": 1},
    {"n_arms": 5},
    {"beta": 0.7},
    {"dim": 3, "beta": 3.0, "noise": "gaussian"},
    {"dim": 6, "n_arms": 3},
    {"dim": 12},
]


def covered(parameters, seed):
    """Return the share of random covariates that is covered after 1,000 and 10,000 rounds."""
    env = gym.make("FieldBandit-v0", instance=9100 + seed, **parameters)
    agent, shares = agents.make("auto", env, seed), []
    x = np.random.default_rng(seed).random((500, agent.dim))
    for rounds in (1000, 9000):
        means, sds = agent.learn(rounds).estimate(x)
        shares.append(np.mean(abs(means - env.problem.means(x)) < 1.645 * sds))
    return shares


if __name__ == "__main__":
    parser_for(__doc__).parse_args()
    for parameters, shares in zip(FIELDS, on_every_core(covered, FIELDS, range(6)), strict=True):
        print(parameters, shares.mean(axis=0).round(3))
