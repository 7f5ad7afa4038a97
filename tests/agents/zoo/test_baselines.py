"""Later papers' baselines against plain recomputations."""

import math

import numpy as np
import pytest
from helpers import assert_follows, by_hand, compare, make
from scipy import integrate, stats
from sklearn.preprocessing import PolynomialFeatures

import agents

N = 500


def chances_of_being_highest(laws):
    def chance(law):
        others = [other for other in laws if other is not law]
        return integrate.quad(lambda u: math.prod(o.cdf(law.ppf(u)) for o in others), 0, 1)[0]

    return [chance(law) for law in laws]


def ridge(features, rewards, level, at):
    """The fit and its variance, with the intercept shrunk towards `level`."""
    gram = np.eye(len(at)) + features.T @ features
    weights = np.linalg.solve(gram, features.T @ (rewards - level))
    return level + at @ weights, at @ np.linalg.solve(gram, at)


@pytest.mark.parametrize("width", [1, 0.5])
@pytest.mark.parametrize("noise", ["bernoulli", "gaussian"])
def test_binned_thompson_sampling(noise, width):
    agent = agents.make("binned-ts", make(n_arms=3, noise=noise, sigma=0.8), 0, bins=2, width=width)
    paid = np.array([[1, 1, 0, 1], [0, 1, 0, 1], [0, 0, 0, 1]]) + 0.1 * (noise == "gaussian")
    for (arm, _), reward in np.ndenumerate(paid):
        agent.update([0.7], arm, reward)
        agent.update([0.2], arm, reward if arm else 0)  # another bin
    laws = [
        stats.beta(1 + y.sum() / width**2, 1 + (4 - y.sum()) / width**2)
        if noise == "bernoulli"
        else stats.norm(y.mean(), width * 0.8 / 2)
        for y in paid
    ]
    ours = agent.probabilities([0.9], samples=100_000)
    assert ours == pytest.approx(chances_of_being_highest(laws), abs=0.006)


def test_linear_thompson_sampling():
    rng, agent = np.random.default_rng(0), agents.make("lints:width=1", make(dim=2, n_arms=3), 0)
    x, arms, rewards = rng.random((30, 2), np.float32), rng.integers(3, size=30), rng.random(30)
    for pull in zip(x, arms, rewards, strict=True):
        agent.update(*pull)
    features, at = np.c_[np.ones(30), x], np.array([1, 0.9, 0.2])
    fits = [
        ridge(features[arms == a], rewards[arms == a], rewards[:20].mean(), at) for a in range(3)
    ]
    expected = chances_of_being_highest(
        [stats.norm(mean, variance**0.5) for mean, variance in fits]
    )
    assert agent.probabilities(at[1:]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("beta", "degree"), [(1, 0), (2, 1), (2.5, 2)])
def test_local_polynomial(beta, degree):
    bins = int((N / math.log(N)) ** (1 / (2 * beta + 2)))
    monomials = PolynomialFeatures(degree).fit(np.zeros((1, 2))).powers_

    def rule(x, past, arms, rewards):
        points = np.vstack([past, x]) * bins
        features = ((2 * (points % 1) - 1)[:, None] ** monomials).prod(axis=2)
        near, level = (points[:-1] // 1 == points[-1] // 1).all(axis=1), rewards[:20].sum()
        level /= np.clip(len(past), 1, 20)
        rows = (near & (arms == arm) for arm in range(3))
        fits = [ridge(features[:-1][own], rewards[own], level, features[-1]) for own in rows]
        return [mean + 0.15 * math.sqrt(2 * math.log(len(points)) * var) for mean, var in fits]

    env = make("FieldBandit-v0", n_arms=3, beta=beta, horizon=N)
    assert_follows(by_hand(env, "local-polynomial"), rule, 1e-7)


def test_a_polynomial_gains_from_smoothness():
    env = make("FieldBandit-v0", dim=1, beta=3, length_scale=0.15, horizon=200_000, instances=4)
    regret = compare(env, ["local-polynomial", "local-polynomial:beta=1"], 4).table()["regret"]
    assert regret["local-polynomial"] < 0.7 * regret["local-polynomial:beta=1"]


def test_zooming():
    confidence = 0.1 * math.sqrt(math.log(N))
    balls = [[(np.full(2, 0.5), 0.5, [])] for _ in range(3)]

    def ball_of(x, arm):
        around = [(r, abs(x - c).max(), paid) for c, r, paid in balls[arm] if abs(x - c).max() <= r]
        return min(around, key=lambda ball: ball[:2])[::2]

    def rule(x, past, arms, rewards):
        if len(past):
            radius, paid = ball_of(past[-1], arms[-1])
            if paid and confidence / math.sqrt(len(paid)) <= 0.5 * radius**0.5:
                balls[arms[-1]].append((past[-1], radius / 2, paid := []))
            paid.append(rewards[-1])
        return [
            np.mean(paid) + 0.5 * r**0.5 + confidence / math.sqrt(len(paid)) if paid else math.inf
            for r, paid in (ball_of(x, arm) for arm in range(3))
        ]

    assert_follows(by_hand(make(dim=2, n_arms=3, beta=0.5, horizon=N), "zooming", width=0.1), rule)
    assert min(radius for _, radius, _ in balls[0]) < 0.05
