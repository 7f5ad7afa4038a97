"""This driver makes a bandit of scikit-learn's extra trees, with one forest for each arm."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from benchmarks.peers import Run


class _ArmForest:
    """An arm's 30 trees are regrown when its pulls have grown by 12%. Leaves learn at once."""

    def __init__(self, x, seed):
        self.x, self.seed, self.rows, self.y, self.grown = x, seed, [], [], 0

    def score(self, t):
        if len(self.y) < 2:
            return np.inf
        if len(self.y) >= 1.12 * self.grown:
            model = ExtraTreesRegressor(30, max_features=0.5, random_state=self.seed)
            self.trees = [e.tree_ for e in model.fit(self.x[self.rows], self.y).estimators_]
            self.means = np.concatenate([tree.value.ravel() for tree in self.trees])
            self.sizes = np.concatenate([tree.n_node_samples for tree in self.trees])
            self.firsts = np.cumsum([0] + [tree.node_count for tree in self.trees[:-1]])
            self.grown, self.start = len(self.y), -np.inf
        if t >= self.start + 256:
            found = [tree.apply(self.x[t : t + 256]) for tree in self.trees]
            self.start, self.leaves = t, np.transpose(found) + self.firsts
        leaves = self.leaves[t - self.start]
        means = self.means[leaves]
        return means.mean() + 0.25 * means.std() + 0.75 * np.mean(1 / self.sizes[leaves]) ** 0.5

    def learn(self, t, reward):
        if self.grown:
            leaves = self.leaves[t - self.start]
            self.sizes[leaves] += 1
            self.means[leaves] += (reward - self.means[leaves]) / self.sizes[leaves]
        self.rows.append(t)
        self.y.append(reward)


def forest(x, rewards, seed):
    """Pull the arm with the best upper bound, whose bonus is largest in small leaves."""
    forests, rng = [_ArmForest(x, seed) for _ in rewards.T], np.random.default_rng(seed)
    arms = []
    for t, paid in enumerate(rewards):
        scores = np.array([own.score(t) for own in forests])
        arms.append(arm := rng.choice(np.flatnonzero(scores == scores.max())))
        forests[arm].learn(t, paid[arm])
    return Run(arms)
