"""Outside rivals on tables. Each plays rows (n, dim) with rewards (n, arms), and returns its arms.

They are handed all the covariates at once, to scale them and to save time, but no reward.
"""

import itertools

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

OPTIONS = "--cb_explore_adf --squarecb --gamma_scale 30 --gamma_exponent 0.5 -l 0.5 --quiet"


PAIRS = "-q xa -q ba --cubic bba -b 22"  # the best of eight ways on the tuning tables


def values_and_bins(x, fineness):
    """Of each row: its standardised features, and their bins, so many to a deviation."""
    is_flag = np.isin(x, (0, 1)).all(axis=0)
    z = np.where(is_flag, x, (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9)).round(3)
    is_number = (~is_flag).tolist()
    for row in z.tolist():
        binned = enumerate(row if fineness else ())
        bins = [f"{i}_{int(fineness * value // 1)}" for i, value in binned if value or is_number[i]]
        yield row, bins


def vowpal_wabbit(x, rewards, seed, options=f"{OPTIONS} {PAIRS}", fineness=2):
    """By default, SquareCB on those features, their bins, and pairs of bins."""
    from vowpalwabbit import Workspace

    model, rng = Workspace(options), np.random.default_rng(seed)
    arms, lines = [], [f"|a {a}" for a in range(rewards.shape[1])]
    for (row, bins), paid in zip(values_and_bins(x, fineness), rewards.tolist(), strict=True):
        values = " ".join(f"{axis}:{value:.3f}" for axis, value in enumerate(row) if value)
        shared = f"shared |x {values} |b {' '.join(bins)}"
        chances, draw = model.predict([shared, *lines]), rng.random()
        totals = itertools.accumulate(chances)
        arm = next((arm for arm, total in enumerate(totals) if draw < total), len(lines) - 1)
        labelled = f"0:{1 - paid[arm]}:{max(chances[arm], 1e-6)} {lines[arm]}"
        model.learn([shared, *lines[:arm], labelled, *lines[arm + 1 :]])
        arms.append(arm)
    return arms


class _ArmForest:
    """30 extra trees on half the features, regrown as the pulls grow 12%; leaves learn at once."""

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
    """A scikit-learn forest for each arm, with a bonus for small leaves."""
    forests, rng = [_ArmForest(x, seed) for _ in rewards.T], np.random.default_rng(seed)
    arms = []
    for t, paid in enumerate(rewards):
        scores = np.array([own.score(t) for own in forests])
        arms.append(arm := rng.choice(np.flatnonzero(scores == scores.max())))
        forests[arm].learn(t, paid[arm])
    return arms


TABLE_PEERS = {"Vowpal Wabbit": vowpal_wabbit, "forest": forest}
