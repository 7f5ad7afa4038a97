"""Other libraries' bandits as agents, each with one tuned set-up for all problems."""

import itertools
import warnings
from functools import cache

import numpy as np
from scipy.stats import qmc
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_approximation import Nystroem

import agents

WARM_UP = 15  # pulls of each arm


@cache
def nystroem(dim):
    """scikit-learn's feature map, taken apart so that the kernel is called on whole arrays."""
    kernel, count = Matern(0.15 * dim, nu=1.5), {1: 48, 2: 128}.get(dim, 256)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # 48 is no power of two
        points = qmc.Sobol(dim, seed=0).random(count)
    fitted = Nystroem(kernel, n_components=count, random_state=0).fit(points)
    return kernel, fitted.components_, fitted.normalization_.T


class MaternPeer(agents.Agent):
    """A linear bandit on an intercept and Nyström features of a Matérn kernel, fed in batches."""

    def __init__(self, env, seed=None):
        super().__init__(env, seed)
        self.kernel, self.points, self.whitener = nystroem(self.dim)
        self.batch, self.t = [], 0

    def features(self, x):
        return np.column_stack([np.ones(len(x)), self.kernel(x, self.points) @ self.whitener])

    def act(self, obs):
        return int(self.act_on_many(obs[None])[0])

    def act_on_many(self, x):
        """Decisions between two fits do not depend on each other, so they can be made at once."""
        if self.t < WARM_UP * self.n_arms:
            return (self.t + len(self.batch) + np.arange(len(x))) % self.n_arms
        return np.reshape(self.decide(self.features(x)), -1)

    def batch_size(self):
        return int(np.clip(self.t // 40, 4, 200)) if self.t else WARM_UP * self.n_arms

    def update(self, obs, action, reward):
        self.batch.append((obs, action, reward - 0.5))
        if len(self.batch) == self.batch_size():
            x, arms, rewards = map(np.array, zip(*self.batch, strict=True))
            self.fit(self.features(x), arms, rewards)
            self.batch, self.t = [], self.t + len(arms)


class BayesianBandits(MaternPeer):
    def __init__(self, env, seed=None):
        import bayesianbandits as bb

        super().__init__(env, seed)
        arms = [bb.Arm(a, learner=bb.EmpiricalBayesNormalRegressor()) for a in range(self.n_arms)]
        policy = bb.UpperConfidenceBound(alpha=0.93, samples=100)
        self.model = bb.ContextualAgent(arms, policy, random_seed=seed)

    def decide(self, features):
        return self.model.pull(features)

    def fit(self, features, arms, rewards):
        for arm in np.unique(arms).tolist():
            self.model.select_for_update(arm).update(features[arms == arm], rewards[arms == arm])


class ContextualBandits(MaternPeer):
    def __init__(self, env, seed=None, alpha=0.6, ridge=4.0):
        from contextualbandits.online import LinUCB

        super().__init__(env, seed)
        self.model = LinUCB(
            self.n_arms,
            alpha=alpha,
            lambda_=ridge,
            fit_intercept=False,
            use_float=False,
            ucb_from_empty=True,
            random_state=self.rng,
            njobs=1,
        )

    def decide(self, features):
        return self.model.predict(features)

    def fit(self, features, arms, rewards):
        self.model.partial_fit(features, arms, rewards)


class Mabwiser(MaternPeer):
    def __init__(self, env, seed=None, alpha=0.6, ridge=4.0):
        from mabwiser.mab import MAB, LearningPolicy

        super().__init__(env, seed)
        policy = LearningPolicy.LinUCB(alpha=alpha, l2_lambda=ridge)
        self.model = MAB(list(range(self.n_arms)), policy, seed=self.seed)

    def decide(self, features):
        return self.model.predict(features)

    def fit(self, features, arms, rewards):
        self.model.partial_fit(arms, rewards, features)


class VowpalWabbit(agents.Agent):
    """RegCB on piecewise-linear features: 4 to 32 cells an axis, and 3 and 6 a side for pairs."""

    OPTIONS = (
        "--cb_explore_adf -q xa --regcbopt --mellowness .03 -l .06 "
        "--cb_min_cost -.5 --cb_max_cost .5 --quiet"
    )

    def __init__(self, env, seed=None):
        from vowpalwabbit import Workspace

        super().__init__(env, seed)
        self.model = Workspace(self.OPTIONS)
        self.lines = [f"|a {arm}" for arm in range(self.n_arms)]

    def context(self, x):
        def tents(u, cells):
            below = min(int(u * cells), cells - 1)
            return (below, below + 1 - u * cells), (below + 1, u * cells - below)

        parts = [
            f"{axis}_{cells}_{node}:{weight:.4f}"
            for axis, u in enumerate(x)
            for cells in (4, 8, 16, 32)
            for node, weight in tents(u, cells)
        ]
        parts += [
            f"{i}_{j}_{cells}_{a}_{b}:{v * w:.4f}"
            for i, j in itertools.combinations(range(len(x)), 2)
            for cells in (3, 6)
            for a, v in tents(x[i], cells)
            for b, w in tents(x[j], cells)
        ]
        return "shared |x " + " ".join(parts)

    def act(self, obs):
        self.shared = self.context(obs.tolist())
        self.chances = self.model.predict([self.shared, *self.lines])
        draw = self.rng.random()
        totals = itertools.accumulate(self.chances)
        return next((arm for arm, total in enumerate(totals) if draw < total), self.n_arms - 1)

    def update(self, obs, action, reward):
        lines = self.lines.copy()
        lines[action] = f"0:{0.5 - reward}:{max(self.chances[action], 1e-6)} {lines[action]}"
        self.model.learn([self.shared, *lines])


PEERS = {
    "bayesianbandits": BayesianBandits,
    "contextualbandits": ContextualBandits,
    "mabwiser": Mabwiser,
    "Vowpal Wabbit": VowpalWabbit,
}
