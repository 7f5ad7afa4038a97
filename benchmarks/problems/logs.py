"""These simulated logs have known means, so an off-policy estimate can be checked on them."""

import gymnasium as gym
import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import agents
from covbandit_gym.stream import draw

SETTINGS = ("uniform", "skewed", "learning", "rare rewards", "wrong model")
ROWS = 2000  # of a short log
NUMBERS, LEVELS, ARMS = 8, {"plan": 3, "device": 5, "region": 12}, 5  # of a long log


def short_log(setting, seed):
    """Return a log on a new instance, a target's probabilities on its rows, and its true value."""
    family = {"id": "FieldBandit-v0", "dim": 3, "n_arms": 4}
    if setting == "rare rewards":
        family = {"id": "AdBandit-v0", "dim": 3, "n_arms": 4}
    env = gym.make(**family, instance=seed, horizon=ROWS)
    block, rng = draw(env.problem, seed, 0, ROWS + 40_000), np.random.default_rng(seed)
    x, means = block.obs.astype(float), block.means
    scores = (means - means.mean()) / means.std()
    target = softmax(2 * scores + (x - 0.5) @ rng.normal(0, 3, (3, 4)), axis=1)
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


def linear_scores(frame, seed):
    rng, x = np.random.default_rng(seed), frame.iloc[:, :3].to_numpy()
    return x @ rng.normal(0, 0.5, (3, ARMS))


def long_log(rows, seed):
    """Return a log with numeric and categorical features, and the true means on its rows."""
    rng, world = np.random.default_rng(seed), np.random.default_rng(100)
    x = rng.normal(size=(rows, NUMBERS)).round(4)
    log = pd.DataFrame(x).add_prefix("x")
    logits = linear_scores(log, 1) + np.sin(2 * x[:, 3:]) + 0.5 * (x[:, :1] > 0) * x[:, 3:] - 1
    for name, levels in LEVELS.items():
        codes = rng.integers(levels, size=rows)
        log[name] = np.array([f"{name} {chr(97 + i)}" for i in range(levels)], object)[codes]
        logits += world.normal(0, 0.4, (levels, ARMS))[codes]
    means, logging = expit(logits), 0.75 * softmax(linear_scores(log, 2), axis=1) + 0.25 / ARMS
    arms = (logging.cumsum(axis=1)[:, :-1] < rng.random((rows, 1))).sum(axis=1)
    pulled = np.arange(rows), arms
    rewards = (rng.random(rows) < means[pulled]).astype(int)
    return log.assign(arm=arms, reward=rewards, probability=logging[pulled]), means


def long_log_target(frame):
    return softmax(2 * linear_scores(frame, 1), axis=1)


def thompson_logs(count, seed, clock="context", known_noise=False, rows=1000):
    """Return logs of the opening example of Zhan et al. (2021). Always pulling arm 0 is worth 0.3.

    Each of five contexts has its own Thompson sampler, and arm a pays 0.5 in context a, with unit
    noise. No arm's probability is below 0.2·t^-0.7, where t counts the rounds in the "context",
    as in the paper's code, or in the whole "log". Unless the noise is known, a sampler estimates
    it for each arm, after two pulls of each in turn.
    """
    rng, logs = np.random.default_rng(seed), np.arange(count)
    contexts = rng.choice(5, (rows, count), p=[0.6, 0.1, 0.1, 0.1, 0.1])
    pulls, totals, squares = np.zeros((3, count, 5, 5))
    outcomes = np.zeros((3, rows, count))
    for t, x in enumerate(contexts):
        n, total = pulls[logs, x], totals[logs, x]
        rounds, counts = n.sum(axis=1, keepdims=True), np.maximum(n, 1)
        noise = 1 if known_noise else squares[logs, x] / counts - (total / counts) ** 2 + 1e-9
        means, sds = total / (n + noise), np.sqrt(noise / (n + noise))
        draws = means + sds * rng.normal(size=(20, count, 5))
        wins = (draws == draws.max(axis=2, keepdims=True)).mean(axis=0)
        floor = 0.2 * (1 + (rounds if clock == "context" else t)) ** -0.7
        spare = np.maximum(wins - floor, 1e-12)
        logging = floor + (1 - 5 * floor) * spare / spare.sum(axis=1, keepdims=True)
        arms = (logging.cumsum(axis=1)[:, :-1] < rng.random((count, 1))).sum(axis=1)
        is_early = (rounds[:, 0] < 10) & (not known_noise)
        logging[is_early], arms[is_early] = 0.2, rounds[is_early, 0] % 5
        rewards = 0.5 * (arms == x) + rng.normal(size=count)
        pulls[logs, x, arms] += 1
        totals[logs, x, arms] += rewards
        squares[logs, x, arms] += rewards**2
        outcomes[:, t] = arms, rewards, logging[logs, arms]
    return [
        pd.DataFrame({"x": x, "arm": arms.astype(int), "reward": rewards, "probability": logged})
        for x, arms, rewards, logged in zip(contexts.T, *outcomes.transpose(0, 2, 1), strict=True)
    ]
