"""This driver runs bayesianbandits, with a Bayesian linear regression for each arm."""

from functools import partial

import bayesianbandits as bb
import numpy as np

from benchmarks.peers import nystroem
from benchmarks.peers.batches import REFERENCE_SCHEDULE, in_batches
from benchmarks.peers.features import with_intercept


def _play(policy, regressor, z, rewards, seed, **schedule):
    arms = [bb.Arm(arm, learner=regressor()) for arm in range(rewards.shape[1])]
    model = bb.ContextualAgent(arms, policy, random_seed=seed)

    def learn(z, arms, paid):
        for arm in np.unique(arms).tolist():
            model.select_for_update(arm).update(z[arms == arm], paid[arms == arm])

    return in_batches(z.astype(float), rewards - 0.5, model.pull, learn, **schedule)


def _regressor(ridge, width):
    return partial(bb.NormalRegressor, alpha=ridge / width**2, beta=1 / width**2)


def lints(x, rewards, seed, *, width, standardise, ridge, batch_share):
    policy, z = bb.ThompsonSampling(), with_intercept(x, standardise)
    return _play(policy, _regressor(ridge, width), z, rewards, seed, batch_share=batch_share)


def gp_ucb(x, rewards, seed, *, length_scale, width, ridge, points, batch_share, samples):
    policy = bb.UpperConfidenceBound(0.84, samples)
    z = nystroem.on_first_rows(x, points, length_scale)
    return _play(policy, _regressor(ridge, width), z, rewards, seed, batch_share=batch_share)


def reference_ucb(x, rewards, seed):
    """Run UCB with empirical Bayes on Matérn features, as tuned for the reference problems."""
    policy, z = bb.UpperConfidenceBound(alpha=0.93, samples=100), nystroem.on_sobol_points(x)
    return _play(policy, bb.EmpiricalBayesNormalRegressor, z, rewards, seed, **REFERENCE_SCHEDULE)
