"""This driver runs contextualbandits' linear and tree-based bandits."""

import numpy as np
from contextualbandits.online import BootstrappedUCB, LinTS, LinUCB, PartitionedUCB
from sklearn.tree import DecisionTreeClassifier

from benchmarks.peers import nystroem
from benchmarks.peers.batches import REFERENCE_SCHEDULE, in_batches
from benchmarks.peers.features import with_intercept
from covbandit_gym.stream import seed_key


def _play_linear(model, z, rewards, **schedule):
    return in_batches(z, rewards - 0.5, model.predict, model.partial_fit, **schedule)


def lints(x, rewards, seed, *, width, standardise, ridge, batch_share, draw, method, float32):
    options = {"use_float": float32, "method": method, "random_state": seed + 1}
    spread = width if draw == "ci" else width**2
    model = LinTS(rewards.shape[1], ridge, False, spread, draw, **options)
    return _play_linear(model, with_intercept(x, standardise), rewards, batch_share=batch_share)


def gp_ucb(x, rewards, seed, *, length_scale, width, ridge, points, batch_share, method, float32):
    model = LinUCB(rewards.shape[1], width, ridge, False, float32, method, random_state=seed + 1)
    z = nystroem.on_first_rows(x, points, length_scale)
    return _play_linear(model, z, rewards, batch_share=batch_share)


def reference_ucb(x, rewards, seed, *, width=0.6, ridge=4.0):
    """Run LinUCB on Matérn features, as tuned for the reference problems."""
    rng = np.random.default_rng(seed_key(seed, "agent"))  # as an `Agent` with this seed has
    options = {"fit_intercept": False, "use_float": False, "ucb_from_empty": True, "njobs": 1}
    model = LinUCB(rewards.shape[1], width, ridge, random_state=rng, **options)
    return _play_linear(model, nystroem.on_sobol_points(x), rewards, **REFERENCE_SCHEDULE)


def bagged_trees(x, rewards, seed, *, batch_share, leaf_size, percentile, splitter, trees):
    rng = np.random.RandomState(seed)
    tree = DecisionTreeClassifier(splitter=splitter, min_samples_leaf=leaf_size, random_state=rng)
    options = {"random_state": seed + 1, "njobs_arms": 1}
    model = BootstrappedUCB(tree, rewards.shape[1], trees, percentile, **options)
    return in_batches(x, rewards, model.predict, model.fit, batch_share, refits=True)


def tree(x, rewards, seed, *, leaf_size, percentile, splitter, batch_share):
    options = {"splitter": splitter, "min_samples_leaf": leaf_size, "njobs": 1}
    model = PartitionedUCB(rewards.shape[1], percentile, random_state=seed + 1, **options)
    return in_batches(x, rewards, model.predict, model.fit, batch_share, refits=True)
