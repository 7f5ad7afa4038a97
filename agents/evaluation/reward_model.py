"""Each arm's mean reward at each row of a log, predicted without that row."""

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from covbandit_gym.tables.cells import blocks

from ..models.ridge import Sums
from ..models.training import scale_of
from ..models.trees.forest import Forest, forest_means, grown_by_arm

TREND_ROWS = 2**17  # at most, evenly spaced
FIRST_ROWS, GROWTH = 20, 1.3  # of the segments that a learner's log is cut into


class Effort(NamedTuple):
    """The effort sets how much data and how many trees the reward model gets."""

    folds: int
    rows: int  # the most that a model is fitted to
    trees: int  # for each arm, in each forest
    forests: list[tuple[float, float]]  # the shrinkage and the leaf size
    boosts: bool  # each forest is fitted to what the models before it left

    @classmethod
    def of(cls, rows: int) -> "Effort":
        """Return the effort for a log. On a long one, a few trees on more rows do about as well."""
        if rows < 300_000:
            return cls(5, 50_000, 24, [(2.0, 5.0), (30.0, 30.0)], False)
        return cls(2, 150_000, 4, [(10.0, 200.0), (60.0, 40.0)], True)


def has_trend(probabilities: np.ndarray) -> bool:
    """Return whether the logging policy changed along the log, as one that learns does."""
    probabilities = probabilities[:: 1 + len(probabilities) // TREND_ROWS]
    if not np.ptp(probabilities):
        return False
    _, indices, ties = np.unique(probabilities, return_inverse=True, return_counts=True)
    ranks = (ties.cumsum() - ties / 2)[indices]
    correlation = np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]
    return bool(abs(correlation) * len(probabilities) ** 0.5 > 3)


def fitted_means(
    x: np.ndarray, arms: np.ndarray, rewards: np.ndarray, n_arms: int, model: Any, in_order: bool
) -> np.ndarray:
    """Return the predicted means, (rows, arms). With `in_order`, from earlier rows only.

    The default model is the mix of two forests and a linear model that predicts best.
    """
    has_reward = ~np.isnan(rewards)
    level, unit = float(rewards[has_reward].mean()), scale_of(rewards[has_reward])
    y, shape = (rewards - level) / unit, (len(x), n_arms)
    predictions = np.zeros((*shape, 3), np.float32) if model is None else np.zeros((*shape, 1))
    for known, wanted in splits(len(x), in_order):
        if not len(known := known[has_reward[known]]):
            continue
        if model is None:
            predict = _own_model(x[known], arms[known], y[known], n_arms, Effort.of(len(x)))
            for part in blocks(len(wanted)):
                predictions[wanted[part]] = predict(x.take(wanted[part], axis=0))
        else:
            theirs = _predictions_of(
                model, x[known], arms[known], rewards[known], n_arms, x[wanted]
            )
            predictions[wanted, :, 0] = (theirs - level) / unit
    rows = np.flatnonzero(has_reward)
    weights = nnls(predictions[rows, arms[rows]], y[rows])[0] if model is None else np.ones(1)
    return np.asarray(
        level + np.einsum("raj,j->ra", predictions, unit * weights / max(weights.sum(), 1))
    )


def splits(rows: int, in_order: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows to fit a model to, and the rows that it is then to predict."""
    rng, everything = np.random.default_rng(0), np.arange(rows)
    if in_order:
        count = int(np.log(max(rows / FIRST_ROWS, 1)) / np.log(GROWTH)) + 2
        edges = np.unique(np.geomspace(min(FIRST_ROWS, rows), rows, count).round().astype(int))
        pairs = [(everything[:start], everything[start:end]) for start, end in pairwise(edges)]
    else:
        count = Effort.of(rows).folds
        folds = rng.permutation(rows) % count
        pairs = [(everything[folds != fold], everything[folds == fold]) for fold in range(count)]
    for known, wanted in pairs:
        if len(known) and len(wanted):
            yield rng.permutation(known)[: Effort.of(rows).rows], wanted


def _own_model(
    x: np.ndarray, arms: np.ndarray, y: np.ndarray, n_arms: int, effort: Effort
) -> Callable[[np.ndarray], np.ndarray]:
    """Fit the three default models, and return a function from rows to (rows, arms, 3)."""
    centre = x.mean(axis=0)
    weights = Sums.of(lambda rows: rows - centre, x, arms, y, n_arms).solved(1.0).weights
    forests: list[Forest] = []

    def linear(at: np.ndarray) -> np.ndarray:
        return np.asarray(weights[:, 0] + (at - centre) @ weights[:, 1:].T)

    for key, restraints in enumerate(effort.forests, 1):
        if effort.boosts:
            latest = forest_means(forests[-1], x, n_arms) if forests else linear(x)
            y = y - latest[np.arange(len(x)), arms]
        forests.append(grown_by_arm(x, arms, y, n_arms, effort.trees, key, *restraints)[0])

    def predict(at: np.ndarray) -> np.ndarray:
        parts = [linear(at), *(forest_means(forest, at, n_arms) for forest in forests)]
        return np.dstack(list(accumulate(parts)) if effort.boosts else parts)

    return predict


def _predictions_of(
    model: Any, x: np.ndarray, arms: np.ndarray, rewards: np.ndarray, n_arms: int, at: np.ndarray
) -> np.ndarray:
    from sklearn.base import clone

    predictions = np.full((len(at), n_arms), rewards.mean())
    for arm in np.flatnonzero(np.bincount(arms) >= FIRST_ROWS):
        predictions[:, arm] = clone(model).fit(x[arms == arm], rewards[arms == arm]).predict(at)
    return predictions
