"""This driver runs mabwiser's linear and tree-based bandits."""

from mabwiser.mab import MAB, LearningPolicy, NeighborhoodPolicy

from benchmarks.peers import nystroem
from benchmarks.peers.batches import REFERENCE_SCHEDULE, in_batches
from benchmarks.peers.features import with_intercept


def _play(policy, z, rewards, seed, neighbourhood=None, **schedule):
    model = MAB(list(range(rewards.shape[1])), policy, neighbourhood, seed=seed)
    fit = model.fit if neighbourhood else model.partial_fit

    def learn(z, arms, paid):
        fit(arms, paid, z)

    return in_batches(z, rewards, model.predict, learn, refits=bool(neighbourhood), **schedule)


def lints(x, rewards, seed, *, width, standardise, ridge, batch_share):
    policy, z = LearningPolicy.LinTS(width, ridge), with_intercept(x, standardise).astype(float)
    return _play(policy, z, rewards - 0.5, seed, batch_share=batch_share)


def gp_ucb(x, rewards, seed, *, length_scale, width, ridge, points, batch_share):
    policy, z = LearningPolicy.LinUCB(width, ridge), nystroem.on_first_rows(x, points, length_scale)
    return _play(policy, z, rewards - 0.5, seed, batch_share=batch_share)


def reference_ucb(x, rewards, seed, *, width=0.6, ridge=4.0):
    """Run LinUCB on Matérn features, as tuned for the reference problems."""
    policy, z = LearningPolicy.LinUCB(width, ridge), nystroem.on_sobol_points(x)
    return _play(policy, z, rewards - 0.5, seed, **REFERENCE_SCHEDULE)


def tree(x, rewards, seed, *, leaf_size, width, batch_share):
    trees = NeighborhoodPolicy.TreeBandit({"min_samples_leaf": leaf_size})
    return _play(LearningPolicy.UCB1(width), x, rewards, seed, trees, batch_share=batch_share)
