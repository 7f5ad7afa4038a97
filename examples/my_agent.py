"""Your own agent. Score it with: covbandit suite --agent examples/my_agent.py:MyAgent"""

import numpy as np

import agents


class MyAgent(agents.Agent):
    """Gaussian Thompson sampling in each cell of a grid."""

    search_space = {"bins": (2, 32)}

    def __init__(self, env, seed=None, bins=8):
        super().__init__(env, seed)
        self.bins, self.cells = bins, {}

    def tallies(self, obs):
        cell = tuple((obs * self.bins).astype(int).tolist())
        return self.cells.setdefault(cell, np.full((2, self.n_arms), [[1.0], [0.5]]))

    def act(self, obs):
        pulls, total = self.tallies(obs)
        noise = self.rng.standard_normal(self.n_arms) if self.exploring else 0.0
        return int(np.argmax(total / pulls + 0.5 * noise / np.sqrt(pulls)))

    def update(self, obs, action, reward):
        self.tallies(obs)[:, action] += 1, reward


if __name__ == "__main__":
    agents.check_agent(MyAgent)
    print(agents.compare("NonparamBandit-v0", [MyAgent, "binned-ucb"], seeds=4))
