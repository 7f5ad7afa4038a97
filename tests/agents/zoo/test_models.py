"""`adaptive-partition` and `auto`: their inference against dense algebra, and their robustness."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import (
    compare,
    make,
    play,
)
from scipy.stats import multivariate_normal

import agents
from agents.core.arrays import doubled
from agents.models.partition import beliefs, growth
from agents.models.spectral_process import prediction
from agents.models.spectral_process.basis import BEND, Basis
from agents.models.spectral_process.fit import SpectralProcess
from agents.models.spectral_process.posterior import SufficientStatistics, posterior
from agents.studies.suites.v1 import REFERENCE_PROBLEMS
from agents.zoo.adaptive_partition import NODE_TABLES

both = pytest.mark.parametrize("name", ["adaptive-partition", "auto"])


def path_of(forest, root, x):
    path = [root]
    while child := forest.links[path[-1], beliefs.CHILD]:
        axis = forest.links[path[-1], beliefs.AXIS]
        path.append(child + (x[axis] > forest.sizes[path[-1], beliefs.CUT]))
    return path


def dense_posterior(forest, pulls, x):
    """Each arm's mean and variance, in a Gaussian process whose kernel counts shared ancestors."""
    prior, (means, variances) = forest.sizes[:, beliefs.VARIANCE], np.zeros((2, 3))
    for root, arm in np.ndindex(4, 3):
        mine = [pull for pull in pulls if pull[1] == arm]
        # A pull belongs to the leaf that took it, and moves down once, when that leaf splits.
        paths = [path_of(forest, root, point)[: depths[root] + 1] for point, _, _, depths in mine]
        rows = np.array([np.isin(range(len(prior)), path) for path in paths])
        here = np.isin(range(len(prior)), path_of(forest, root, x)) * prior
        gain = np.linalg.solve(rows * prior @ rows.T + np.eye(len(rows)), rows @ here)
        means[arm] += gain @ [reward for _, _, reward, _ in mine] / 4
        variances[arm] += (here.sum() - gain @ rows @ here) / 4
    return np.column_stack([means, variances])


@np.errstate(over="ignore")  # the hash wraps around
def test_the_forest_equals_a_dense_gaussian_posterior():
    rng, pulls = np.random.default_rng(0), []
    forest = growth.new_forest(2, 3, rng)
    for _ in range(5):
        forest = doubled(forest, NODE_TABLES)
    forest.totals[[beliefs.SQUARES, beliefs.ROUNDS]] = 1  # a noise of 1, about a prior mean of 0
    for t, x in enumerate(rng.random((200, 2), np.float32)):
        arm, reward, length = t % 3, rng.normal(x[0]), beliefs.find_paths(forest, x)
        pulls.append((x, arm, reward, [len(path_of(forest, root, x)) for root in range(4)]))
        beliefs.observe(forest, length, arm, reward)
        for leaf in forest.paths[length]:
            if growth.should_split(forest, leaf, x, arm, reward):
                growth.split(forest, leaf)
    beliefs.learn_variances(forest)
    for x in rng.random((5, 2), np.float32):
        length = beliefs.find_paths(forest, x)
        found = np.array([beliefs.posterior(forest, length, arm) for arm in range(3)])
        assert (length > 3, found) == (True, pytest.approx(dense_posterior(forest, pulls, x)))


def test_the_partition_tiles_the_cube_and_is_fine_where_arms_are_close():
    env = make("OneArmedBandit-v0", sigma=0.2, theta=0.3)
    runs = (agents.make("adaptive-partition", env, seed).learn(10_000) for seed in range(8))
    low, high = np.concatenate([agent.partition() for agent in runs])[:, :, 0].T
    assert (high - low).sum() == pytest.approx(8)
    assert np.median((high - low)[abs(low - 0.3) < 0.03]) < 0.8 * np.median((high - low)[low > 0.6])


def test_the_basis_is_chebyshev_in_a_bent_coordinate():
    terms = np.array([[0, 0, 0], [3, 0, 0], [0, 0, 7], [1, 0, 2]])
    x = np.random.default_rng(0).random((20, 3), np.float32)
    angles = np.arccos(np.sin(BEND * np.pi * (x.astype(float) - 0.5)) / np.sin(BEND * np.pi / 2))
    expected = np.where(terms > 0, np.sqrt(2) * np.cos(terms * angles[:, None]), 1).prod(axis=2)
    assert Basis.of(terms).at(x) == pytest.approx(expected, abs=1e-9)


def test_the_spectral_posterior_equals_dense_algebra():
    rng = np.random.default_rng(0)
    features, arms, y = rng.normal(size=(30, 4)), rng.integers(3, size=30), rng.normal(size=30)
    variances, loadings = rng.uniform(0.1, 1, (4, 4)), np.array([1.0, -0.5, 0.2])
    parts = [(features[arms == a], y[arms == a]) for a in range(3)]
    sums = SufficientStatistics(
        *map(np.array, zip(*[(f.T @ f, r @ f, r @ r) for f, r in parts], strict=True))
    )
    fit = posterior(sums, variances, loadings, np.full(3, 0.7))

    mixing = np.kron(np.column_stack([np.eye(3), loadings]), np.eye(4))
    rows = np.array([np.kron(np.eye(3)[a], f) for a, f in zip(arms, features, strict=True)])

    def evidence(variances):
        covariance = rows @ (mixing * variances.ravel()) @ mixing.T @ rows.T + 0.7 * np.eye(30)
        return multivariate_normal.logpdf(y, cov=covariance)

    prior = (mixing * variances.ravel()) @ mixing.T
    covariance = np.linalg.inv(np.linalg.inv(prior) + rows.T @ rows / 0.7)
    assert fit.means.ravel() == pytest.approx(covariance @ rows.T @ y / 0.7)
    assert fit.residuals.sum() == pytest.approx(((y - rows @ fit.means.ravel()) ** 2).sum())
    for index in np.ndindex(4, 4):
        nudged = variances.copy()
        nudged[index] *= np.exp(1e-6)
        assert fit.gradient[index] == pytest.approx(
            (evidence(nudged) - evidence(variances)) / 1e-6, abs=1e-4
        )
    apart = posterior(sums, variances, np.zeros(3), np.full(3, 0.7))
    expected = np.linalg.inv(np.diag(1 / variances[1]) + sums.gram[1] / 0.7)
    assert apart.roots[1] @ apart.roots[1].T == pytest.approx(expected)


def test_the_packed_predictor_equals_the_plain_posterior():
    rng = np.random.default_rng(0)
    points, arms = rng.random((300, 2), np.float32), rng.integers(3, size=300)
    rewards, x = rng.normal(arms * points[:, 0]), np.float32([[0.3, 0.8]])
    basis, fit = SpectralProcess(2, 3).fit(points.__getitem__, arms, rewards, True)
    process, means = prediction.SpectralPredictor.of(basis, fit, 0, 1), np.zeros(3)
    prediction.predict(process, x[0], means)
    assert means == pytest.approx(fit.means @ basis.at(x)[0], rel=1e-4)
    prediction.find_variances(process)
    plain = ((basis.at(x)[0] @ fit.roots) ** 2).sum(axis=1)
    assert process.variances == pytest.approx(plain, rel=1e-4)


@both
@pytest.mark.parametrize(("scale", "shift"), [(1000, 0), (1e-6, 0), (1, -1e4)])
def test_the_units_of_reward_do_not_matter(name, scale, shift):
    env = make(horizon=2000, noise="gaussian")
    rescaled = gym.wrappers.TransformReward(env, lambda reward: scale * reward + shift)
    ours, theirs = (compare(e, [name]).final_regret(name) for e in (env, rescaled))
    assert ours == pytest.approx(theirs, rel=0.02)


@both
@pytest.mark.parametrize(
    "settings",
    [
        {"sigma": 0.0},
        {"sigma": 0.0, "means": lambda x: np.tile([3.0, 3.5], (len(x), 1))},
        {"sampler": lambda rng, n: np.full((n, 1), 0.2)},
        {"sampler": lambda rng, n: rng.choice([0, 0.2, 0.5, 1], (n, 1))},
    ],
)
def test_noiseless_rewards_and_repeated_covariates(name, settings):
    env = make("CustomBandit-v0", noise="gaussian", horizon=5000, **settings)
    results = compare(env, [name, "uniform"])
    assert (results.final_regret(name) < 0.12 * results.final_regret("uniform")).all()


@both
def test_constant_rewards_keep_every_arm_in_play(name):
    env = make("ConstantBandit-v0", means=[2, 2], noise="gaussian", sigma=0)
    history, _ = play(env, agents.make(name, env, 0), env.reset(seed=0)[0], 1000)
    assert 0.3 < np.mean([arm for _, arm, _, _ in history]) < 0.7


def test_a_numerical_failure_does_not_end_the_run(monkeypatch):
    calls = []

    def failing(*arguments):
        calls.append(None)
        if len(calls) % 25 == 0:
            raise np.linalg.LinAlgError
        return posterior(*arguments)

    monkeypatch.setattr("agents.models.spectral_process.fit.posterior", failing)
    results = compare(make(horizon=4000), ["auto", "uniform"], seeds=1)
    assert len(calls) > 50
    assert results.final_regret("auto") < 0.3 * results.final_regret("uniform")


def test_auto_finds_the_relevant_coordinates():
    agent = agents.make("auto", REFERENCE_PROBLEMS["sparse8"].make(), 0).learn(8000)
    assert agent.importances()[[2, 5]].sum() > 0.95
