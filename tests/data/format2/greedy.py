"""A user's agent, as the pinned results and tuning folders ran it. Do not change what it does."""

import numpy as np

import agents


class Greedy(agents.Agent):
    search_space = {"epsilon": (0.0, 0.5)}

    def __init__(self, env, seed=None, epsilon=0.2):
        super().__init__(env, seed)
        self.epsilon, self.totals = epsilon, np.zeros(self.n_arms)

    def act(self, obs):
        if self.rng.random() < self.epsilon:
            return int(self.rng.integers(self.n_arms))
        return int(self.totals.argmax())

    def update(self, obs, action, reward):
        self.totals[action] += reward - 0.5
