"""Off-policy estimates against the truth, and beside Open Bandit Pipeline on the same logs.

python benchmarks/evaluation.py [LOGS] [SETTING ...]
The peer needs `pip install --no-deps obp seaborn pyyaml`; its own pins are too old to install.
"""

import sys
import time
import warnings
from importlib.util import find_spec

import gymnasium as gym
import joblib
import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

import agents
from agents.evaluation.estimators import METHODS
from covbandit_gym.stream import draw

ROWS, PEER_LOGS = 2000, 250
SETTINGS = ("uniform", "skewed", "learning", "rare rewards", "wrong model")


def simulated(setting, seed):
    """A log on a new instance, a target's probabilities on its rows, and its true value."""
    family = {"id": "FieldBandit-v0", "dim": 3, "n_arms": 4}
    if setting == "rare rewards":
        family = {"id": "AdBandit-v0", "dim": 3, "n_arms": 4}
    env = gym.make(**family, instance=seed, horizon=ROWS)
    block, rng = draw(env.problem, seed, 0, ROWS + 40_000), np.random.default_rng(seed)
    x, means = block.obs.astype(float), block.means
    merits = (means - means.mean()) / means.std()
    target = softmax(2 * merits + (x - 0.5) @ rng.normal(0, 3, (3, 4)), axis=1)
    scale = 0.2 if setting == "rare rewards" else 1  # to click rates near 1%
    truth = scale * (target * means).sum(axis=1)[ROWS:].mean()
    rewards = (rng.random(means.shape) < scale * means)[:ROWS].astype(float)
    logging = np.full((ROWS, 4), 0.25)
    if setting in ("skewed", "wrong model"):
        logging = 0.96 * softmax((x[:ROWS] - 0.5) @ rng.normal(0, 5, (3, 4)), axis=1) + 0.01
    arms, learner = (logging.cumsum(axis=1) < rng.random((ROWS, 1))).sum(axis=1), None
    if setting == "learning":
        learner = agents.make("lints", env, seed)
        for t in range(ROWS):  # exploring less and less
            share = (1 + t / 20) ** -0.5
            logging[t] = (1 - share) * learner.probabilities(x[t]) + share / 4
            arms[t] = rng.choice(4, p=logging[t])
            learner.update(x[t], arms[t], rewards[t, arms[t]])
    pulled = np.arange(ROWS), arms
    log = pd.DataFrame(x[:ROWS]).assign(
        arm=arms, reward=rewards[pulled], probability=logging[pulled]
    )
    return log, target[:ROWS], truth


def peers(log, target):
    """Each of its estimators, with each of two cross-fitted reward models."""
    from obp import ope

    pulls = {"reward": log["reward"].to_numpy(), "action": log["arm"].to_numpy()}
    known = pulls | {"pscore": log["probability"].to_numpy(), "action_dist": target[..., None]}
    found = {
        "IPW": ope.InverseProbabilityWeighting().estimate_policy_value(**known),
        "SNIPW": ope.SelfNormalizedInverseProbabilityWeighting().estimate_policy_value(**known),
    }
    models = {"ridge": Ridge(), "forest": RandomForestRegressor(30, min_samples_leaf=15)}
    for name, model in models.items():
        fitted = ope.RegressionModel(model, target.shape[1]).fit_predict(
            log.iloc[:, :3].to_numpy(), **pulls, n_folds=3, random_state=0
        )
        estimators = {
            "DM": ope.DirectMethod(),
            "DR": ope.DoublyRobust(),
            "SNDR": ope.SelfNormalizedDoublyRobust(),
            "Switch-DR": ope.SwitchDoublyRobust("switch", 10),
            "DRos": ope.DoublyRobustWithShrinkage(lambda_=100),
        }
        for kind, estimator in estimators.items():
            value = estimator.estimate_policy_value(**known, estimated_rewards_by_reg_model=fitted)
            found[f"{kind}, {name}"] = value
    same = found["DR, forest"], found["IPW"], found["SNIPW"], found["DM, forest"]
    for method, theirs in zip(METHODS, same, strict=True):
        ours = agents.evaluate(lambda _: target, log, method=method, model=fitted[..., 0]).value
        assert abs(ours - theirs) < 1e-12, (method, ours, theirs)
    return found


def one(setting, seed):
    warnings.simplefilter("ignore")
    log, target, truth = simulated(setting, seed)
    model = DummyRegressor(strategy="constant", constant=0.9) if setting == "wrong model" else None
    row = {}
    for method in METHODS[:3]:
        start = time.perf_counter()
        try:
            found = agents.evaluate(lambda _: target, log, method=method, model=model)
        except agents.Unanswerable:
            return {("refused", ""): 1}
        row["seconds", method] = time.perf_counter() - start
        row["covered", method] = found.low <= truth <= found.high
        row["width", method], row["error", method] = found.high - found.low, found.value - truth
    if seed < PEER_LOGS and setting != "wrong model" and find_spec("obp"):
        row |= {("peer", name): value - truth for name, value in peers(log, target).items()}
    return row | {("refused", ""): 0}


if __name__ == "__main__":
    logs = int(sys.argv[1]) if sys.argv[1:] else 500
    for setting in sys.argv[2:] or SETTINGS:
        rows = joblib.Parallel(-1)(joblib.delayed(one)(setting, seed) for seed in range(logs))
        found = pd.DataFrame(rows, dtype=float)
        found.columns = pd.MultiIndex.from_tuples(found.columns)
        print(f"\n{setting}: {found['refused'].sum():.0f} of {logs} refused")
        table = found[["covered", "width", "seconds"]].mean().unstack(0)
        print(table.assign(rmse=found["error"].pow(2).mean() ** 0.5).round(4))
        if "peer" in found:
            both = found["peer"].assign(ours=found["error"][METHODS[0]]).dropna()
            print((both.pow(2).mean() ** 0.5).sort_values().round(4).to_dict(), flush=True)
