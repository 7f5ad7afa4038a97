"""Each arm's mean reward at each row of a log, predicted without that row."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import nnls
from scipy.stats import rankdata

from covbandit_gym.jit import compiled

from ..zoo.linear.ridge import Sums
from ..zoo.past import spread_of
from ..zoo.trees.forest import Forest, grown_by_arm, leaf_of

FOLDS, TREES, MOST_ROWS = 5, 24, 50_000
FIRST_ROWS, GROWTH = 20, 1.3  # of the stretches that a learner's log is cut into


def has_trend(probabilities: np.ndarray) -> bool:
    """Whether the logging policy changed along the log, as one that learns does."""
    if not np.ptp(probabilities):
        return False
    correlation = np.corrcoef(rankdata(probabilities), np.arange(len(probabilities)))[0, 1]
    return bool(abs(correlation) * len(probabilities) ** 0.5 > 3)


def fitted_means(
    x: np.ndarray, arms: np.ndarray, rewards: np.ndarray, n_arms: int, model: Any, in_order: bool
) -> np.ndarray:
    """(rows, arms). With `in_order` a row is predicted from earlier rows only.

    By default, the mix of two forests and a linear model that predicts best.
    """
    level, unit = float(rewards.mean()), spread_of(rewards)
    y, guesses = (rewards - level) / unit, np.zeros((len(x), n_arms, 3 if model is None else 1))
    for known, wanted in _splits(len(x), in_order):
        pulls = x[known], arms[known], y[known]
        if model is None:
            guesses[wanted] = _own_guesses(*pulls, n_arms, x[wanted])
        else:
            theirs = _guesses_of(model, x[known], arms[known], rewards[known], n_arms, x[wanted])
            guesses[wanted, :, 0] = (theirs - level) / unit
    weights = nnls(guesses[np.arange(len(x)), arms], y)[0] if model is None else np.ones(1)
    return np.asarray(level + unit * guesses @ (weights / max(weights.sum(), 1)))


def _splits(rows: int, in_order: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng, everything = np.random.default_rng(0), np.arange(rows)
    if in_order:
        count = int(np.log(max(rows / FIRST_ROWS, 1)) / np.log(GROWTH)) + 2
        edges = np.unique(np.geomspace(min(FIRST_ROWS, rows), rows, count).round().astype(int))
        pairs = [(everything[:start], everything[start:end]) for start, end in pairwise(edges)]
    else:
        folds = rng.permutation(rows) % FOLDS
        pairs = [(everything[folds != fold], everything[folds == fold]) for fold in range(FOLDS)]
    for known, wanted in pairs:
        if len(known) and len(wanted):
            yield rng.permutation(known)[:MOST_ROWS], wanted


def _own_guesses(
    x: np.ndarray, arms: np.ndarray, y: np.ndarray, n_arms: int, at: np.ndarray
) -> np.ndarray:
    guesses, centre = np.zeros((len(at), n_arms, 3)), x.mean(axis=0)
    weights = Sums.of(lambda rows: rows - centre, x, arms, y, n_arms).solved(1.0).weights
    guesses[..., 0] = weights[:, 0] + (at - centre) @ weights[:, 1:].T
    for place, (shrinkage, leaf_size) in enumerate([(2.0, 5.0), (30.0, 30.0)], 1):
        forest = grown_by_arm(x, arms, y, n_arms, TREES, place, shrinkage, leaf_size)[0]
        guesses[..., place] = _forest_means(forest, at, n_arms)
    return guesses


@compiled
def _forest_means(forest: Forest, at: np.ndarray, n_arms: int) -> np.ndarray:
    means = np.zeros((len(at), n_arms))
    for tree in range(n_arms * TREES):
        for row in range(len(at)):
            means[row, tree // TREES] += forest.values[leaf_of(forest, tree, at[row]), 0] / TREES
    return means


def _guesses_of(
    model: Any, x: np.ndarray, arms: np.ndarray, rewards: np.ndarray, n_arms: int, at: np.ndarray
) -> np.ndarray:
    from sklearn.base import clone

    guesses = np.full((len(at), n_arms), rewards.mean())
    for arm in np.flatnonzero(np.bincount(arms) >= FIRST_ROWS):
        guesses[:, arm] = clone(model).fit(x[arms == arm], rewards[arms == arm]).predict(at)
    return guesses
