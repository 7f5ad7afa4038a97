"""Estimate the logging policy's probabilities from the features, for a log that has none."""

import warnings

import numpy as np

from .reward_model import splits

NEGLIGIBLE = 0.02  # of an even share: the logging policy is taken never to pull a rarer arm
MOST_ROWS = 20_000  # for each extra tree
ASSUMPTION = (
    "The probabilities were estimated. That assumes that the features hold everything that both "
    "swayed the choice of arm and bears on the reward, and that the model of that choice is "
    "right. The log cannot show either, and the intervals do not allow for them."
)


def estimated_probabilities(
    x: np.ndarray, arms: np.ndarray, n_arms: int, flags: np.ndarray | None
) -> np.ndarray:
    """Return each arm's probability on each row, (rows, arms), predicted without that row.

    The model is the mix of a logistic regression, boosted trees and extra trees with the least log
    loss. Extra trees find interactions that have no main effect, which boosting misses.
    """
    from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x = x if flags is None else np.column_stack([x, flags])
    found = np.zeros((3, len(x), n_arms))
    for known, wanted in splits(len(x), in_order=False):
        known = known[np.bincount(arms[known])[arms[known]] > 1]  # early stopping needs two of each
        if len(classes := np.unique(arms[known])) < 2 or len(known) < 10 * len(classes):
            found[:, wanted] = np.bincount(arms[known], minlength=n_arms) / max(len(known), 1)
            continue
        trees = HistGradientBoostingClassifier(
            learning_rate=0.2, max_leaf_nodes=8, l2_regularization=1.0, early_stopping=True
        ).set_params(validation_fraction=0.2, n_iter_no_change=5, random_state=0)
        forest = ExtraTreesClassifier(
            50, min_samples_leaf=15, max_features=0.5, bootstrap=True, random_state=0
        ).set_params(max_samples=min(len(known), MOST_ROWS))
        models = make_pipeline(StandardScaler(), LogisticRegression()), trees, forest
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            for table, model in zip(found, models, strict=True):
                model.fit(x[known], arms[known])
                table[np.ix_(wanted, classes)] = model.predict_proba(x[wanted])
    found = (found + 1e-9) * (1 if flags is None else flags)
    found /= found.sum(axis=2, keepdims=True)
    likelihoods, shares = found[:, np.arange(len(x)), arms], np.full(3, 1 / 3)
    for _ in range(200):  # expectation-maximisation
        shares *= likelihoods @ (1 / (shares @ likelihoods)) / len(x)
    return np.tensordot(shares, found, 1)
