import numpy as np
import pytest
from helpers import compare, make
from measure import margin_exponent, smoothness_exponent
from scipy.special import bernoulli, comb

from covbandit_gym.problems.random_fields import wave


def field(**parameters):
    return make("FieldBandit-v0", **parameters).problem


@pytest.mark.parametrize(("dim", "n_arms"), [(1, 2), (2, 3), (6, 5), (16, 2)])
@pytest.mark.parametrize(
    ("beta", "alpha"),
    [
        *[(0.2, 1), (0.2, 5), (0.5, 0.5), (0.5, 2), (0.8, 1), (1, 1), (1, 0.4), (1.5, 0.6)],
        *[(2, 1), (2, 0.5), (3, 1), (3, 0.5), (4, 1), (4, 1 / 3), (4, 0.25)],
    ],
)
def test_beta_and_alpha_are_true(beta, alpha, dim, n_arms):
    problem = field(dim=dim, n_arms=n_arms, beta=beta, alpha=alpha, instance=dim)
    # Steps well inside the length scale, and gaps small enough to lie at the borders.
    steps = problem.length_scale / dim**0.5 * 2.0 ** np.arange(-11, -6)
    assert smoothness_exponent(problem, steps) == pytest.approx(beta, abs=0.1, rel=0.07)
    margin = margin_exponent(problem, 0.0005, 0.02, 200_000)
    assert margin == pytest.approx(alpha, rel=0.1 if dim > 1 else 0.15)  # a line has few borders
    means = problem.means(np.random.default_rng(0).random((3000, dim)))
    assert 0 <= means.min() < means.max() <= 1
    assert len(set(means.argmax(axis=1))) == n_arms


@pytest.mark.parametrize(
    ("beta", "alpha", "message"),
    [(0.5, 2.1, "at most 2"), (2, 1.5, "at most 1"), (2, 0.7, "at most 0.5"), (4.5, 1, "beta")],
)
def test_pairs_that_cannot_exist_are_refused(beta, alpha, message):
    with pytest.raises(ValueError, match=message):
        field(beta=beta, alpha=alpha)


def test_the_wave_is_bernoullis_polynomial():
    u = np.linspace(0, 1, 101)
    plain = sum(comb(6, k) * bernoulli(6)[k] * u ** (6 - k) for k in range(7))
    assert wave(u + 3) == pytest.approx(-42 * plain)
    assert wave(u) == pytest.approx(-np.cos(2 * np.pi * u), abs=0.035)


def test_no_direction_is_left_unused():
    problem, x = field(dim=16), np.random.default_rng(0).random((500, 16))

    def lead(x):
        return np.diff(problem.means(x))[:, 0]

    gradients = np.array([lead(x + 1e-5 * step) - lead(x) for step in np.eye(16)])
    sizes = np.linalg.svd(gradients, compute_uv=False)
    assert sizes[-1] > 0.01 * sizes[0]


def test_a_shorter_length_scale_changes_the_best_arm_more_often():
    def changes(length_scale):
        x = np.linspace(0, 1, 5000)[:, None]
        problems = (field(dim=1, length_scale=length_scale, instance=i) for i in range(10))
        return np.mean([np.count_nonzero(np.diff(p.means(x).argmax(axis=1))) for p in problems])

    assert changes(0.01) == pytest.approx(5 * changes(0.05), rel=0.25)


def test_unseen_instances_are_no_near_copies():
    env, x = make("FieldBandit-v0", dim=1, instances=300), np.linspace(0, 1, 1000)[:, None]
    best = np.array([env.instances.problem(i).means(x).argmax(axis=1) for i in range(300)])
    assert max((best[:200] == unseen).mean(axis=1).max() for unseen in best[200:]) < 0.9


@pytest.mark.xdist_group("auto")
@pytest.mark.parametrize("dim", [1, 4, 16])
def test_the_defaults_can_be_learnt(dim):
    regret = compare(make("FieldBandit-v0", dim=dim), ["auto", "uniform"], 1).table()["regret"]
    assert regret["auto"] < 0.5 * regret["uniform"]


def test_the_default_length_scale_is_valid_in_every_dimension():
    assert field(dim=4096).means(np.zeros((1, 4096))).shape == (1, 2)
