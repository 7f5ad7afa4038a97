"""This driver runs Open Bandit Pipeline's estimators, reward models and replay on a log.

A log is a DataFrame of features, followed by the columns arm, reward and probability. A target is
an array of probabilities, of shape (rows, arms).
"""

from obp import ope
from obp.policy import LinTS
from obp.simulator import run_bandit_simulation

ESTIMATORS = {
    "IPW": ope.InverseProbabilityWeighting(),
    "SNIPW": ope.SelfNormalizedInverseProbabilityWeighting(),
    "DM": ope.DirectMethod(),
    "DR": ope.DoublyRobust(),
    "SNDR": ope.SelfNormalizedDoublyRobust(),
    "Switch-DR": ope.SwitchDoublyRobust("switch", 10),
    "DRos": ope.DoublyRobustWithShrinkage(lambda_=100),
}
MODEL_FREE = ("IPW", "SNIPW")


def _pulls(log):
    names = {"action": "arm", "reward": "reward", "pscore": "probability"}
    return {key: log[name].to_numpy() for key, name in names.items()}


def _inputs(log, target, means):
    model = {} if means is None else {"estimated_rewards_by_reg_model": means[..., None]}
    return _pulls(log) | {"action_dist": target[..., None]} | model


def fitted_means(regressor, x, log, n_arms, folds):
    """Return every arm's cross-fitted mean reward on every row."""
    pulls = x, log["arm"].to_numpy(), log["reward"].to_numpy()
    model = ope.RegressionModel(regressor, n_arms)
    return model.fit_predict(*pulls, n_folds=folds, random_state=0)[..., 0]


def value(estimator, log, target, means=None):
    return ESTIMATORS[estimator].estimate_policy_value(**_inputs(log, target, means))


def interval(estimator, log, target, means=None, resamples=100):
    """Return the bootstrap's mean and 95% interval. 100 resamples are its lowest default."""
    inputs = _inputs(log, target, means)
    return [
        *ESTIMATORS[estimator].estimate_interval(**inputs, n_bootstrap_samples=resamples).values()
    ]


def replay_lints(x, log, n_arms):
    feedback = _pulls(log) | {"context": x, "position": None, "n_rounds": len(x)}
    return run_bandit_simulation(feedback, LinTS(x.shape[1], n_arms, random_state=0))
