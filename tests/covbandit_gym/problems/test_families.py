"""Each family is what it says it is."""

import itertools

import numpy as np
import pytest
from helpers import (
    compare,
    make,
)
from hypothesis import given
from hypothesis import strategies as st
from measure import gaps, holder_constant, margin_exponent, roughness_exponent
from scipy import stats

import agents
from covbandit_gym.problems.discrete import discretise
from covbandit_gym.stream import draw

SMOOTHNESS_AND_MARGIN = [
    (1, 1),
    (1, 0.4),
    (0.8, 1.2),
    (0.5, 1),
    (0.5, 2),
    (0.3, 0.5),
    (0.3, 3),
    (0.1, 5),
]
SHAPES = [(1, 2), (1, 20), (2, 3), (5, 2), (16, 8)]


@pytest.mark.parametrize(
    ("means", "message"),
    [
        (lambda x: np.hstack([x, 1 + x]), r"\[0, 1\] under Bernoulli"),
        (lambda x: np.hstack([x, x * np.nan]), "finite"),
        (lambda x: x[:, [0, 1]], "means raised IndexError"),
        (lambda x: x[:, 0], "must return shape"),
        (lambda x: np.hstack([x, x]).T, "must return shape"),
    ],
)
def test_custom_means_are_checked_at_once(means, message):
    with pytest.raises(ValueError, match=message):
        make("CustomBandit-v0", means=means, n_arms=2)


def test_custom_means_are_checked_wherever_they_go_wrong():
    env = make("CustomBandit-v0", means=lambda x, t: np.hstack([x, (t[:, None] > 5000) * 2.0]))
    with pytest.raises(ValueError, match="Bernoulli"):
        agents.make("uniform", env).learn(6000)


def test_problem_means_checks_its_input():
    for env_id, x in [
        ("NonparamBandit-v0", [0.5]),
        ("NonparamBandit-v0", [[np.nan]]),
        ("DiscreteCovariateBandit-v0", [8]),
    ]:
        with pytest.raises(ValueError, match="x must"):
            make(env_id).problem.means(x)


@pytest.mark.parametrize(
    ("exponents", "shape"), list(itertools.product(SMOOTHNESS_AND_MARGIN, SHAPES))
)
def test_the_parameters_are_tight(exponents, shape):
    (beta, alpha), (dim, n_arms) = exponents, shape
    problem = make(dim=dim, n_arms=n_arms, beta=beta, alpha=alpha, L=2.0, instance=dim).problem
    assert margin_exponent(problem) == pytest.approx(alpha, rel=0.1)
    for axis in (None, 0, dim - 1):
        assert roughness_exponent(problem, axis) == pytest.approx(beta, abs=0.1)
    assert 0.25 * problem.L < holder_constant(problem) <= problem.L

    x = np.random.default_rng(0).random((4000, dim))
    best = problem.means(x).argmax(axis=1)
    assert len(set(best)) == n_arms
    for axis in range(dim):
        moved = x.copy()
        moved[:, axis] = np.roll(x[:, axis], 1)
        assert (problem.means(moved).argmax(axis=1) != best).mean() > 0.02


@given(
    dim=st.integers(1, 20),
    n_arms=st.integers(2, 30),
    beta=st.floats(0.05, 1),
    alpha=st.floats(0.2, 5),
    L=st.floats(0.05, 50),
    instance=st.integers(0, 10**6),
)
def test_the_declared_smoothness_and_margin_hold(**parameters):
    problem = make(**parameters).problem
    means = problem.means(np.random.default_rng(0).random((5000, problem.dim)))
    assert 0 <= means.min() <= means.max() <= 1
    assert holder_constant(problem) <= problem.holder_bound <= problem.L
    assert problem.oracle_is_constant == (len(set(means.argmax(axis=1))) == 1)
    if problem.oracle_is_constant:
        assert problem.alpha * problem.beta > 1
        assert gaps(problem, 5000).min() > 0.1 * gaps(problem, 5000).max()
    else:
        assert margin_exponent(problem) == pytest.approx(problem.alpha, rel=0.1)


def test_the_default_problem_is_worth_solving():
    env = make()
    best = env.problem.means(np.linspace(0, 1, 1000)[:, None]).argmax(axis=1)
    assert np.count_nonzero(np.diff(best)) >= 3
    results = compare(env, ["uniform", "ucb", "linucb", "binned-ucb"], seeds=3)
    regret = results.table()["regret"]
    assert regret["binned-ucb"] < 0.4 * regret["uniform"]
    for blind in ("ucb", "linucb"):
        curve = results.curves(blind).mean(axis=0)
        assert curve[-1] > 1.8 * curve[results.rounds == 5000][0]


@pytest.mark.parametrize(
    ("dim", "beta", "alpha"), [(1, 1, 0.5), (1, 0.5, 2), (2, 0.5, 1), (2, 1, 1)]
)
def test_the_lower_bound_family(dim, beta, alpha):
    problem = make("LowerBoundBandit-v0", dim=dim, beta=beta, alpha=alpha, cells=8, L=0.6).problem
    centres = (np.indices((8,) * dim).reshape(dim, -1).T + 0.5) / 8
    peaks = problem.means(centres) - 0.5
    assert np.count_nonzero(peaks) == np.ceil(8 ** (dim - alpha * beta))
    assert abs(peaks).max() == pytest.approx(0.3 * 8**-beta)
    assert 0.3 < holder_constant(problem) <= 0.6 + 1e-9
    gap = gaps(problem)
    for delta in 0.3 * 8**-beta * np.array([0.1, 0.5, 1]):  # the constant is free of the cells
        assert ((gap > 0) & (gap <= delta)).mean() <= 2 * dim * (delta / 0.3) ** alpha


def test_the_lower_bound_family_follows_the_horizon():
    assert make("LowerBoundBandit-v0", horizon=10**6).problem.cells == 100


def test_drift_passes_regions_between_arms():
    x = np.linspace(0, 1, 999)[:, None]
    abrupt = make("DriftingBandit-v0", horizon=1000, changes=1).problem
    assert np.array_equal(abrupt.means(x, 0), abrupt.means(x, 499))
    assert np.allclose(abrupt.means(x, 500), abrupt.means(x, 499)[:, ::-1])
    gradual = make("DriftingBandit-v0", horizon=1000, changes=1, drift="gradual").problem
    assert 0 < abs(gradual.means(x, 500) - gradual.means(x, 499)).max() < 0.001
    assert np.allclose(gradual.means(x, 1000), abrupt.means(x, 999))
    assert holder_constant(gradual, t=321) <= gradual.L


def test_simple_families_have_their_stated_means():
    x = np.array([[0.1], [0.9]])
    assert np.allclose(make("OneArmedBandit-v0", theta=0.3).problem.means(x), [[0, -0.2], [0, 0.6]])
    assert make("ConstantBandit-v0", means=[0.2, 0.7]).problem.means(x).tolist() == [[0.2, 0.7]] * 2


def test_discrete_covariates_follow_their_probabilities():
    table, shares = [[0.1, 0.9], [0.6, 0.4], [0.5, 0.5]], [0.7, 0.0, 0.3]
    problem = make("DiscreteCovariateBandit-v0", means=table, probabilities=shares).problem
    assert problem.means([1, 0]).tolist() == [table[1], table[0]]
    seen = np.bincount(draw(problem, 0, 0, 20_000).obs) / 20_000
    assert seen == pytest.approx(shares, abs=0.01)


def test_averaging_over_bins_gives_a_discrete_problem():
    env = make("DiscreteCovariateBandit-v0", **discretise(make("OneArmedBandit-v0").problem, 2))
    assert env.problem.means([0, 1])[:, 1] == pytest.approx([0.25 - 0.4, 0.75 - 0.4], abs=0.003)


def test_ads_pay_their_value_at_realistic_rates():
    problem = make("AdBandit-v0").problem
    block = draw(problem, 0, 0, 20_000)
    rates = problem.means(block.obs) / problem.values
    assert 0.01 <= rates.min() < 0.012 < 0.1 < rates.max() <= 0.15
    assert [set(column) for column in block.rewards.T] == [{0, value} for value in problem.values]
    assert len(set(block.best_arm)) == problem.n_arms
    assert np.histogram2d(*block.obs.T, 10)[0].max() > 3 * 200
    assert holder_constant(problem) <= problem.L


@pytest.mark.parametrize(("name", "peak"), [("centred", 0.5), ("skewed", 0)])
def test_named_covariates_have_their_density(name, peak):
    x = draw(make(covariates=name).problem, 0, 0, 20_000).obs[:, 0]
    assert stats.kstest(x, lambda u: 0.8 * stats.triang.cdf(u, peak) + 0.2 * u).pvalue > 0.01


def test_custom_samplers_and_times():
    table = np.linspace(0, 1, 600)
    env = make(
        "CustomBandit-v0",
        means=lambda x, t: np.column_stack([table[t], x[:, 0]]),
        sampler=lambda rng, n: rng.beta(2, 5, (n, 1)),
        horizon=600,
    )
    whole = draw(env.problem, 7, 0, 600)
    assert np.array_equal(whole.means[:, 0], table)
    assert np.array_equal(draw(env.problem, 7, 250, 10).obs, whole.obs[250:260])
    assert stats.kstest(whole.obs[:, 0], stats.beta(2, 5).cdf).pvalue > 0.01
    assert compare(env, ["oracle"]).final_regret("oracle").tolist() == [0, 0]


def test_gaussian_rewards_are_not_clipped():
    rewards = draw(make(noise="gaussian", sigma=1.0).problem, 0, 0, 1000).rewards
    assert rewards.min() < -1 < 2 < rewards.max()


def test_the_wheel_by_hand():
    problem = make("WheelBandit-v0", delta=0.8).problem
    x, means, rewards, best = draw(problem, 0, 0, 10_000)
    across, up = 2 * x.T.astype(float) - 1
    radius = np.hypot(across, up)
    assert stats.kstest(radius**2, "uniform").pvalue > 0.01
    assert stats.kstest(np.arctan2(up, across), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.01
    quadrant = np.select([(across > 0) & (up > 0), across > 0, up > 0], [1, 2, 3], 4)
    expected = np.tile([1.2, 1, 1, 1, 1], (10_000, 1))
    expected[radius > 0.8, quadrant[radius > 0.8]] = 50
    assert np.array_equal(means, expected)
    assert (np.mean(best > 0), np.std(rewards - means)) == pytest.approx((0.36, 0.01), rel=0.03)


def test_any_beta_is_a_label_and_bins_take_it_as_1():
    envs = [make("CustomBandit-v0", beta=beta) for beta in (2.5, 1)]
    assert envs[0].problem.beta == 2.5
    assert agents.make("binned-ucb", envs[0]).bins == agents.make("binned-ucb", envs[1]).bins
