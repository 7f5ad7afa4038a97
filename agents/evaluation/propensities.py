"""Estimate the logging policy's probabilities from the features, for a log that has none."""

import warnings

import numpy as np

from .reward_model import splits

NEGLIGIBLE = 0.02  # of an even share: the logging policy is taken never to pull a rarer arm
SHARES = np.linspace(0, 1, 11)  # of the trees in the mix of the two classifiers
ASSUMPTION = (
    "The probabilities were estimated. That assumes that the features hold everything that both "
    "swayed the choice of arm and bears on the reward; the log cannot show whether they do, and "
    "the intervals do not allow for it."
)


def estimated_probabilities(
    x: np.ndarray, arms: np.ndarray, n_arms: int, flags: np.ndarray | None
) -> np.ndarray:
    """Return each arm's probability on each row, (rows, arms), predicted without that row.

    The model is the mix of a logistic regression and boosted trees with the least log loss.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x = x if flags is None else np.column_stack([x, flags])
    found = np.zeros((2, len(x), n_arms))
    for known, wanted in splits(len(x), in_order=False):
        known = known[np.bincount(arms[known])[arms[known]] > 1]  # early stopping needs two of each
        if len(classes := np.unique(arms[known])) < 2 or len(known) < 10 * len(classes):
            found[:, wanted] = np.bincount(arms[known], minlength=n_arms) / max(len(known), 1)
            continue
        trees = HistGradientBoostingClassifier(
            learning_rate=0.2, max_leaf_nodes=8, l2_regularization=1.0, early_stopping=True
        ).set_params(validation_fraction=0.2, n_iter_no_change=5, random_state=0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            for table, model in zip(
                found, (make_pipeline(StandardScaler(), LogisticRegression()), trees), strict=True
            ):
                model.fit(x[known], arms[known])
                table[np.ix_(wanted, classes)] = model.predict_proba(x[wanted])
    found = (found + 1e-9) * (1 if flags is None else flags)
    found /= found.sum(axis=2, keepdims=True)
    linear, boosted = found[:, np.arange(len(x)), arms]
    share = max(SHARES, key=lambda share: np.log((1 - share) * linear + share * boosted).sum())
    return np.asarray((1 - share) * found[0] + share * found[1])
