import numpy as np
import pytest
from helpers import compare, make
from scipy import stats

from covbandit_gym import Noise, check_problem
from covbandit_gym.noise import KINDS
from covbandit_gym.stream import draw


def drawn(noise, **parameters):
    env = make("ConstantBandit-v0", means=[0.2, 0.7], noise=noise, horizon=40_000, **parameters)
    return draw(env.problem, 3, 0, 40_000)


def follows(sample, law):
    return stats.kstest(sample, law.cdf).pvalue > 0.001


@pytest.mark.parametrize(("noise", "df"), [("student-t", 3), (Noise("student-t", df=1.5), 1.5)])
def test_students_t(noise, df):
    assert follows(drawn(noise).rewards[:, 1], stats.t(df, 0.7, 0.25))


def test_heteroscedastic_noise_varies_with_place_and_arm():
    x, means, rewards, _ = drawn("heteroscedastic", sigma=2.0)
    sizes = 3 ** np.sin(2 * np.pi * (x + np.array([0, 0.5])))
    sizes *= 2 / np.sqrt(np.mean(sizes**2))
    assert follows(((rewards - means) / sizes).ravel(), stats.norm())


def test_zero_inflated_rewards_keep_their_mean():
    rewards = drawn(Noise("zero-inflated", 0.5, zeros=0.9)).rewards[:, 1]
    assert np.mean(rewards == 0) == pytest.approx(0.9, abs=0.005)
    assert follows(rewards[rewards > 0], stats.lognorm(0.5, scale=7 * np.exp(-0.125)))
    assert rewards.mean() == pytest.approx(0.7, rel=0.05)


def test_a_function_may_see_the_covariates():
    def noise(rng, means, x):
        return means + x * rng.uniform(-1, 1, means.shape)

    x, means, rewards, _ = drawn(noise)
    assert follows(((rewards - means) / x).ravel(), stats.uniform(-1, 2))


@pytest.mark.parametrize("noise", [*KINDS, lambda rng, means: rng.poisson(means)])
@pytest.mark.parametrize(
    "family", ["Nonparam", "Field", "LowerBound", "Drifting", "DiscreteCovariate", "Custom"]
)
def test_every_family_keeps_its_contract_under_every_noise(family, noise):
    env = make(f"{family}Bandit-v0", noise=noise, horizon=600)
    check_problem(env)
    assert compare(env, ["oracle", "ucb"], 1).final_regret("oracle") == 0


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        ("cauchy", "student-t"),
        (lambda rng, means: rng.random(len(means)), "means' shape"),
        (lambda rng, means: means * np.nan, "finite"),
        (lambda means: means, r"noise\(rng, means\) raised TypeError"),
    ],
)
def test_a_faulty_noise_is_named(noise, message):
    with pytest.raises(ValueError, match=message):
        make(noise=noise).reset()
