import numpy as np
import pytest
from helpers import make
from measure import exponent_of
from scipy.spatial import KDTree

from covbandit_gym import check_problem
from covbandit_gym.binning import bin_averages
from covbandit_gym.stream import draw

synthetic = pytest.mark.parametrize(
    "env_id", [f"{family}Bandit-v0" for family in ("Nonparam", "Field", "Drifting", "LowerBound")]
)


@synthetic
@pytest.mark.parametrize(
    "options",
    [
        {"relevant": 1},
        {"manifold": 1},
        {"manifold": 2, "shift": "gradual"},
        {"relevant": 3, "sampler": lambda rng, n, t: rng.beta(1 + t[:, None] / 100, 2, (n, 6))},
    ],
    ids=lambda options: " ".join(options),
)
def test_the_contract_holds_and_it_renders(env_id, options):
    env = make(env_id, dim=6, horizon=500, render_mode="rgb_array", **options)
    check_problem(env)
    env.reset(seed=0)
    env.step(0)
    assert env.render().shape == (400, 640, 3)


@synthetic
def test_only_the_relevant_coordinates_matter(env_id):
    problem = make(env_id, dim=16, relevant=2).problem
    x, other = np.random.default_rng(0).random((2, 500, 16))
    moved = (np.where(np.arange(16) == axis, other, x) for axis in range(16))
    matter = [axis for axis, y in enumerate(moved) if (problem.means(y) != problem.means(x)).any()]
    assert matter == problem.layout.axes.tolist()
    assert np.array_equal(problem.means(x), make(env_id, dim=2).problem.means(x[:, matter]))
    assert make(env_id, dim=16, relevant=2, instance=1).problem.layout.axes.tolist() != matter


@pytest.mark.parametrize("manifold", [1, 2, 3])
def test_covariates_lie_on_a_curved_surface_and_keep_the_margin(manifold):
    x, means, *_ = draw(make(dim=16, manifold=manifold, alpha=0.5).problem, 0, 0, 10_000)
    # The distance to the kth neighbour grows like k^(1/dimension).
    distances = KDTree(x).query(x[:1000], [11, 41])[0]
    assert np.log(4) / np.diff(np.log(distances)).mean() == pytest.approx(manifold, rel=0.12)
    spreads = np.linalg.svd(x - x.mean(axis=0), compute_uv=False)
    assert spreads[manifold + 1] > 0.2 * spreads[0]
    assert np.ptp(x, axis=0).min() > 0.3
    assert exponent_of(abs(np.diff(means)), 0.01, 0.2) == pytest.approx(0.5, rel=0.12)


@pytest.mark.parametrize(("shift", "odds"), [("abrupt", [-1, -1, 1]), ("gradual", [-1, -0.5, 1])])
def test_a_shift_moves_the_covariates_alone(shift, odds):
    problem = make(dim=2, shift=shift, horizon=10**6).problem
    blocks = [draw(problem, 0, start, 4000) for start in (0, 248_000, 996_000)]
    medians = [np.median(block.obs) for block in blocks]
    assert medians == pytest.approx(1 / (1 + 6.0 ** -np.array(odds)), abs=0.02)
    assert np.array_equal(blocks[2].means, make(dim=2).problem.means(blocks[2].obs))
    assert bin_averages(problem, 2)[1][[0, 3]] == pytest.approx([0.35] * 2, abs=0.12)


@pytest.mark.parametrize("env_id", ["CustomBandit-v0", "FieldBandit-v0"])
def test_a_sampler_may_see_the_round(env_id):
    env = make(env_id, dim=1, horizon=700, sampler=lambda rng, n, t: t[:, None] / 699)
    assert draw(env.problem, 0, 250, 450).obs[:, 0] * 699 == pytest.approx(range(250, 700))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"relevant": 4}, "relevant must be an integer from 1 to 3"),
        ({"relevant": 1, "manifold": 1}, "not both"),
        ({"shift": "slow"}, "gradual, abrupt"),
        ({"manifold": 2, "sampler": lambda rng, n: rng.random((n, 3))}, r"\(256, 2\)"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        make(dim=3, **options)
