"""The same idea as my_agent.py on the compiled path, for one covariate."""

import math
from typing import NamedTuple

import numpy as np

import agents
from agents.kernels import CompiledAgent, Kernels, best_arm, random


class State(NamedTuple):
    pulls: np.ndarray  # (bins, arms), like `total`
    total: np.ndarray


def act(s, x, turn):
    cell = min(int(x[0] * len(s.pulls)), len(s.pulls) - 1)
    for arm in range(len(turn.scores)):
        u = random(turn)
        noise = 0.28 * math.log(u / (1 - u)) if turn.explore else 0.0  # logistic, spread 0.5
        pulls = s.pulls[cell, arm]
        turn.scores[arm] = s.total[cell, arm] / pulls + noise / math.sqrt(pulls)
    return best_arm(turn)


def update(s, x, arm, reward, t):
    cell = min(int(x[0] * len(s.pulls)), len(s.pulls) - 1)
    s.pulls[cell, arm] += 1
    s.total[cell, arm] += reward


class FastAgent(CompiledAgent):
    kernels = Kernels(State, act, update)

    def __init__(self, env, seed=None, bins=32):
        super().__init__(env, seed)
        self.state = State(np.ones((bins, self.n_arms)), np.full((bins, self.n_arms), 0.5))


if __name__ == "__main__":
    print(agents.compare("NonparamBandit-v0", [FastAgent, "binned-ucb"], seeds=4, horizon=10**6))
