"""Compare agents on your own mean function, and write a report."""

import gymnasium as gym
import numpy as np

import agents


def means(x):
    hill = np.exp(-8 * ((x - 0.6) ** 2).sum(axis=1))
    return np.column_stack([0.3 + 0.5 * hill, 0.6 - 0.2 * x[:, 0]])


if __name__ == "__main__":
    env = gym.make("CustomBandit-v0", means=means, dim=2, horizon=10_000)
    contestants = ["oracle", "binned-ucb", "binned-ucb:bins=4,width=0.3", "linucb", "auto"]
    results = agents.compare(env, contestants, seeds=5, out="runs/hill")
    print(results)
    results.report("runs/hill/report.html")
