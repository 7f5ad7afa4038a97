"""From a new agent to a tuned comparison, an ablation and camera-ready figures, in paper/."""

from functools import partial

import gymnasium as gym
import numpy as np

import agents


class Tiles(agents.Agent):
    """UCB on the average of several grids, each shifted at random."""

    search_space = {"bins": (2, 24), "width": (0.003, 1.0)}

    def __init__(self, env, seed=None, bins=8, width=0.3, grids=8):
        super().__init__(env, seed)
        self.bins, self.width = bins, width
        self.shifts = self.rng.random((grids, self.dim))
        self.pulls = np.ones((grids, *[bins + 1] * self.dim, self.n_arms))
        self.total = self.pulls / 2

    def cells(self, obs):
        return np.arange(len(self.shifts)), *(obs * self.bins + self.shifts).astype(int).T

    def act(self, obs):
        cells = self.cells(obs)
        pulls, total = self.pulls[cells].sum(axis=0), self.total[cells].sum(axis=0)
        bonus = self.exploring * self.width * np.sqrt(len(self.shifts) / pulls)
        return int(np.argmax(total / pulls + bonus))

    def update(self, obs, action, reward):
        cells = (*self.cells(obs), action)
        self.pulls[cells] += 1
        self.total[cells] += reward


def main(horizon=5000, trials=20, seeds=10):
    field = partial(gym.make, "FieldBandit-v0", horizon=horizon, instances=seeds)
    envs = {
        "smooth line": field(dim=1),
        "smooth plane": field(dim=2, n_arms=3),
        "rough plane": field(dim=2, beta=0.5),
    }
    # Each gets the same budget, on other seeds and instances than those below.
    rivals = {"Tiles": Tiles, "binned UCB": "binned-ucb", "forest": "forest"}
    best = {
        name: agents.tune(agent, envs, trials, seeds=2, out=f"paper/tuning/{name}")
        for name, agent in rivals.items()
    }
    tuned = {name: found.agent for name, found in best.items()}
    results = agents.compare(envs, tuned | {"auto": "auto"}, seeds, out="paper/runs")
    print(results)
    results.export("paper/regret.tex")
    results.plot("paper/regret.pdf", size=(6.75, 2.6), colors={"Tiles": "crimson"})

    mine = partial(Tiles, **best["Tiles"].params)
    parts = {"Tiles": mine, "one grid": partial(mine, grids=1), "no bonus": partial(mine, width=0)}
    ablation = agents.compare(envs["smooth plane"], parts, seeds, out="paper/ablation")
    print(ablation.differences("Tiles"))
    ablation.plot("paper/ablation.pdf", size=(3.25, 2.8), colors={"Tiles": "crimson"})


if __name__ == "__main__":
    main()
