"""This driver runs coba: one learner on given draws, or a whole experiment on a table."""

import coba as cb
import numpy as np

from benchmarks.peers import Run
from benchmarks.peers.features import values_and_bins, with_intercept


def _play(learner, contexts, rewards):
    actions, arms = list(map(tuple, np.eye(rewards.shape[1], dtype=int).tolist())), []
    for context, paid in zip(contexts, rewards.tolist(), strict=True):
        action, probability, *more = learner.predict(context, actions)
        arms.append(arm := actions.index(action))
        learner.learn(context, action, paid[arm], probability, **dict(*more))
    return Run(arms)


def lints(x, rewards, seed, *, width, standardise):
    learner = cb.LinTSLearner(width**2, ["ax"], seed)
    return _play(learner, with_intercept(x, standardise).tolist(), rewards - 0.5)


def squarecb(x, rewards, seed, *, interactions, bins_per_sd, learning_rate, gamma):
    # That driver imports covbandit_gym, which a timed `experiment` must not pay for.
    from benchmarks.peers.vowpal_wabbit import squarecb_options

    rows = values_and_bins(x, bins_per_sd)
    contexts = (cb.Namespaces(x=row, b=dict.fromkeys(bins, 1)) for row, bins in rows)
    learner = cb.VowpalLearner(squarecb_options(gamma, learning_rate, interactions), seed=seed)
    return _play(learner, contexts, rewards - 1)


def _learner(name, setting):
    """Make coba's form of our agent `name`. The setting is a width, or (gamma, learning rate)."""
    if name == "squarecb":
        return cb.VowpalSquarecbLearner("standard", setting[0], [1, "a", "ax"], l=setting[1])
    if name in ("linucb", "lints"):
        return (cb.LinUCBLearner if name == "linucb" else cb.LinTSLearner)(setting, ["a", "ax"])
    return cb.RandomLearner() if name == "uniform" else cb.BanditUCBLearner()


def experiment(frame, settings, seeds):
    """Return the mean mistakes on a table for each (name, setting).

    The rows are scaled and encoded once, and only the rewards are recorded.
    """
    x, labels = frame.drop(columns="label"), frame["label"].astype(str)
    x = ((x - x.mean()) / (x.std() + 1e-9)).to_numpy().tolist()
    levels = sorted(set(labels))
    labels = [cb.Categorical(label, levels) for label in labels]
    envs = cb.Environments.from_supervised(x, labels, "c").materialize().shuffle(n=seeds)
    learners = [_learner(*each) for each in settings]
    study = cb.Experiment(envs, learners, cb.SequentialCB(record=["reward"]))
    pulls = study.run(quiet=True, processes=1).interactions.to_pandas()
    assert len(pulls) == len(x) * seeds * len(learners)  # coba only logs a learner's error
    return (len(x) * (1 - pulls.groupby("learner_id")["reward"].mean())).tolist()
