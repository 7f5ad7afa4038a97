"""Other libraries' forms of five of our methods. Each plays as those of `table_peers` do.

Most decide a batch of rows in one call and then learn it, which is by far their fastest way.
A keyword's annotation lists what the search tries, and the search starts from the first.
"""

import inspect
import time

import numpy as np
from scipy.spatial.distance import cdist, pdist
from table_peers import values_and_bins, vowpal_wabbit

from agents.models.gaussian_process import matern

SHARES = (0.1, 0.02, 0.05, 0.2, 0.5, 1.0)  # a batch, as a share of the rounds so far
WIDTHS, RIDGES, FLAG = (0.25, 0.03, 0.1, 0.5, 1.0, 2.0), (1.0, 0.1, 10.0), (True, False)
POINTS, LENGTHS, LEAVES = (96, 12, 24, 48, 192), (1.0, 0.25, 0.5, 2.0), (10, 3, 30, 100)
GAMMAS, RATES, FINENESS = (30, 3, 10, 100, 1000), (0.5, 0.03, 0.1, 2), (2, 0, 1, 4, 8)
DRAWS, SOLVERS = ("ci", "coef"), ("chol", "sm")
CROSSES = ("-q xa -q ba", "-q xa -q ba --cubic bba -b 22", "-q xa -q ba --cubic xxa")


def space_of(peer):
    parameters = inspect.signature(peer).parameters.values()
    return {p.name: p.annotation for p in parameters if p.kind is p.KEYWORD_ONLY}


def in_batches(z, rewards, share, decide, learn, refits=False):
    """The arms, and a job that gives the seconds of a decision asked for alone."""
    arms, start, end = np.arange(len(z)) % rewards.shape[1], 0, 4 * rewards.shape[1]
    while end < len(z):
        rows = np.arange(0 if refits else start, end)
        learn(z[rows], arms[rows], rewards[rows, arms[rows]])
        start, end = end, end + max(int(share * end), 4)
        arms[start:end] = decide(z[start:end])

    def alone():
        began = time.process_time()
        for row in range(50):
            decide(z[row : row + 1])
        return (time.process_time() - began) / 50

    return arms, alone


def linear(x, standard):
    z = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-3) / 4 if standard else x
    return np.column_stack([np.ones(len(x), x.dtype), z])


def nystroem(x, points, length):
    """Features whose ridge regression is a Matérn process on the first rows as inducing points."""
    points = np.unique(x[:points], axis=0).astype(float)
    scale = length * np.median(pdist(points))
    likeness = matern(cdist(points, points) / scale) + 1e-4 * np.eye(len(points))
    whitener = np.linalg.inv(np.linalg.cholesky(likeness)).T.astype(x.dtype)
    return linear(matern((cdist(x, points) / scale).astype(x.dtype)) @ whitener, False)


def _fitted_in_parts(model, z, rewards, share):
    return in_batches(z, rewards - 0.5, share, model.predict, model.partial_fit)


def _mabwiser(policy, z, rewards, seed, share, neighbourhood=None):
    from mabwiser.mab import MAB

    model = MAB(list(range(rewards.shape[1])), policy, neighbourhood, seed=seed)
    fit = model.fit if neighbourhood else model.partial_fit
    return in_batches(
        z, rewards, share, model.predict, lambda z, a, r: fit(a, r, z), bool(neighbourhood)
    )


def _bayesianbandits(policy, z, rewards, seed, share, ridge, width):
    import bayesianbandits as bb

    precisions = {"alpha": ridge / width**2, "beta": 1 / width**2}
    arms = [bb.Arm(a, learner=bb.NormalRegressor(**precisions)) for a in range(rewards.shape[1])]
    model = bb.ContextualAgent(arms, policy, random_seed=seed)

    def learn(z, arms, paid):
        for arm in np.unique(arms).tolist():
            model.select_for_update(arm).update(z[arms == arm], paid[arms == arm])

    return in_batches(z.astype(float), rewards - 0.5, share, model.pull, learn)


def _coba(learner, contexts, rewards):
    actions, arms = list(map(tuple, np.eye(rewards.shape[1], dtype=int).tolist())), []
    for context, paid in zip(contexts, rewards.tolist(), strict=True):
        action, chance, *more = learner.predict(context, actions)
        arms.append(arm := actions.index(action))
        learner.learn(context, action, paid[arm], chance, **dict(*more))
    return arms, None


def _in_blocks(z, n_arms):
    """calvera's input: (rows, arms, arms · dim), with the row in its arm's block."""
    import torch

    return torch.einsum("ab,nd->nabd", torch.eye(n_arms), torch.as_tensor(z)).flatten(2)


def contextualbandits_lints(
    x, rewards, seed, *, width: WIDTHS, standard: FLAG, ridge: RIDGES, share: SHARES,
    draw: DRAWS, method: SOLVERS, float32: FLAG,
):  # fmt: skip
    from contextualbandits.online import LinTS

    options = {"use_float": float32, "method": method, "random_state": seed + 1}
    spread = width if draw == "ci" else width**2
    model = LinTS(rewards.shape[1], ridge, False, spread, draw, **options)
    return _fitted_in_parts(model, linear(x, standard), rewards, share)


def mabwiser_lints(
    x, rewards, seed, *, width: WIDTHS, standard: FLAG, ridge: RIDGES, share: SHARES
):
    from mabwiser.mab import LearningPolicy

    policy = LearningPolicy.LinTS(width, ridge)
    return _mabwiser(policy, linear(x, standard).astype(float), rewards - 0.5, seed, share)


def bayesianbandits_lints(
    x, rewards, seed, *, width: WIDTHS, standard: FLAG, ridge: RIDGES, share: SHARES
):
    from bayesianbandits import ThompsonSampling

    z = linear(x, standard)
    return _bayesianbandits(ThompsonSampling(), z, rewards, seed, share, ridge, width)


def coba_lints(x, rewards, seed, *, width: WIDTHS, standard: FLAG):
    from coba import LinTSLearner

    learner = LinTSLearner(width**2, ["ax"], seed)
    return _coba(learner, linear(x, standard).tolist(), rewards - 0.5)


def calvera_lints(x, rewards, seed, *, width: WIDTHS, standard: FLAG, share: SHARES):
    """Its update is called without Lightning's trainer, which costs far more than the update."""
    import torch
    from calvera.bandits import LinearTSBandit

    torch.manual_seed(seed)
    z, n_arms = linear(x, standard), rewards.shape[1]
    model = LinearTSBandit(n_arms * z.shape[1], lazy_uncertainty_update=True)

    def decide(z):
        return model(_in_blocks(z, n_arms))[0].argmax(1).numpy()

    def learn(z, arms, paid):
        chosen = _in_blocks(z, n_arms)[np.arange(len(z)), arms]
        model._perform_update(chosen[:, None], torch.as_tensor(paid).float()[:, None])

    return in_batches(z, (rewards - 0.5) / width, share, decide, learn)  # it has no width


def contextualbandits_gp(
    x, rewards, seed, *, length: LENGTHS, width: WIDTHS, ridge: RIDGES, points: POINTS,
    share: SHARES, method: SOLVERS, float32: FLAG,
):  # fmt: skip
    from contextualbandits.online import LinUCB

    model = LinUCB(rewards.shape[1], width, ridge, False, float32, method, random_state=seed + 1)
    return _fitted_in_parts(model, nystroem(x, points, length), rewards, share)


def mabwiser_gp(
    x, rewards, seed, *, length: LENGTHS, width: WIDTHS, ridge: RIDGES, points: POINTS,
    share: SHARES,
):  # fmt: skip
    from mabwiser.mab import LearningPolicy

    z = nystroem(x, points, length)
    return _mabwiser(LearningPolicy.LinUCB(width, ridge), z, rewards - 0.5, seed, share)


def bayesianbandits_gp(
    x, rewards, seed, *, length: LENGTHS, width: WIDTHS, ridge: RIDGES, points: POINTS,
    share: SHARES, samples: (30, 10, 100),
):  # fmt: skip
    from bayesianbandits import UpperConfidenceBound

    policy, z = UpperConfidenceBound(0.84, samples), nystroem(x, points, length)
    return _bayesianbandits(policy, z, rewards, seed, share, ridge, width)


def contextualbandits_bagged_trees(
    x, rewards, seed, *, share: (0.2, 0.1, 0.5), leaf: LEAVES, percentile: (80, 60, 95),
    extra: FLAG, trees: (8, 4, 16),
):  # fmt: skip
    from contextualbandits.online import BootstrappedUCB
    from sklearn.tree import DecisionTreeClassifier

    splitter, splits = "random" if extra else "best", np.random.RandomState(seed)
    tree = DecisionTreeClassifier(splitter=splitter, min_samples_leaf=leaf, random_state=splits)
    options = {"random_state": seed + 1, "njobs_arms": 1}
    model = BootstrappedUCB(tree, rewards.shape[1], trees, percentile, **options)
    return in_batches(x, rewards, share, model.predict, model.fit, refits=True)


def contextualbandits_tree(
    x, rewards, seed, *, leaf: LEAVES, percentile: (80, 60, 95, 99), extra: FLAG, share: SHARES
):
    from contextualbandits.online import PartitionedUCB

    tree = {"splitter": "random" if extra else "best", "min_samples_leaf": leaf}
    model = PartitionedUCB(rewards.shape[1], percentile, random_state=seed + 1, njobs=1, **tree)
    return in_batches(x, rewards, share, model.predict, model.fit, refits=True)


def mabwiser_tree(x, rewards, seed, *, leaf: LEAVES, width: WIDTHS, share: SHARES):
    from mabwiser.mab import LearningPolicy, NeighborhoodPolicy

    trees = NeighborhoodPolicy.TreeBandit({"min_samples_leaf": leaf})
    return _mabwiser(LearningPolicy.UCB1(width), x, rewards, seed, share, trees)


def _squarecb_flags(gamma, rate, crosses):
    return f"--cb_explore_adf --squarecb --gamma_scale {gamma} -l {rate} {crosses} --quiet"


def vw_squarecb(
    x, rewards, seed, *, crosses: CROSSES, fineness: FINENESS, rate: RATES, gamma: GAMMAS
):
    return vowpal_wabbit(x, rewards, seed, _squarecb_flags(gamma, rate, crosses), fineness), None


def coba_squarecb(
    x, rewards, seed, *, crosses: CROSSES, fineness: FINENESS, rate: RATES, gamma: GAMMAS
):
    from coba import Namespaces, VowpalLearner

    rows = (Namespaces(x=row, b=dict.fromkeys(b, 1)) for row, b in values_and_bins(x, fineness))
    learner = VowpalLearner(_squarecb_flags(gamma, rate, crosses), seed=seed)
    return _coba(learner, rows, rewards - 1)


def calvera_neural_ts(
    x, rewards, seed, *, exploration: (0.003, 0.0003, 0.03), rate: (0.01, 0.003, 0.03),
    steps: (30, 100), share: (0.05, 0.2), hidden: (100, 32),
):  # fmt: skip
    """Its network is trained by a plain loop, which is faster than its Lightning trainer."""
    import torch
    from calvera.bandits import NeuralTSBandit
    from torch import nn

    torch.manual_seed(seed)
    z, n_arms = linear(x, True) * 4, rewards.shape[1]
    network = nn.Sequential(nn.Linear(n_arms * z.shape[1], hidden), nn.ReLU(), nn.Linear(hidden, 1))
    model = NeuralTSBandit(n_arms * z.shape[1], network, exploration_rate=exploration)
    optimiser = torch.optim.Adam(network.parameters(), rate, fused=True)

    def decide(z):  # each gradient goes back through its whole batch, so those are kept small
        parts = _in_blocks(z, n_arms).split(4)
        return torch.cat([model(part)[0].argmax(1) for part in parts]).numpy()

    def learn(z, arms, paid):
        chosen = np.zeros((len(z), n_arms, z.shape[1]), np.float32)
        chosen[np.arange(len(z)), arms] = z
        chosen, paid = torch.as_tensor(chosen).flatten(1), torch.as_tensor(paid).float()
        for rows in torch.randint(len(z), (steps, 128)):
            optimiser.zero_grad()
            nn.functional.mse_loss(network(chosen[rows])[:, 0], paid[rows]).backward()
            optimiser.step()

    return in_batches(z, rewards, share, decide, learn, refits=True)


METHODS = {
    "lints": [
        contextualbandits_lints,
        mabwiser_lints,
        bayesianbandits_lints,
        coba_lints,
        calvera_lints,
    ],
    "gp-ucb": [contextualbandits_gp, mabwiser_gp, bayesianbandits_gp],
    "forest": [contextualbandits_bagged_trees, contextualbandits_tree, mabwiser_tree],
    "squarecb": [vw_squarecb, coba_squarecb],
    "neural-ts": [calvera_neural_ts],
}
