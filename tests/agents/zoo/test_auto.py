"""`auto`'s learners against plain recomputations, and the whole on tables, logs and drift."""

import gymnasium as gym
import numba
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import DATA, Halves, compare, make
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn import datasets

import agents
from agents.models import neighbours, tabular
from agents.models import two_head_network as network
from agents.models.spectral_process.noises import skew_factors
from agents.models.trees import heads
from agents.zoo.auto import mixture
from agents.zoo.auto.tuning import TUNED

pytestmark = pytest.mark.xdist_group("auto")


def some_pulls(rows=300, dim=5, n_arms=3):
    rng = np.random.default_rng(0)
    z, arms = rng.standard_normal((rows, dim), np.float32), rng.integers(n_arms, size=rows)
    return z, np.int16(arms), 1.0 * (arms == z[:, :n_arms].argmax(axis=1))


def leaf_and_estimate(trees, root, z, point, weights, targets, estimate, shrinkage):
    """Walk down one tree, shrinking each node's mean towards its parent's estimate."""
    node, inside = root, np.ones(len(z), bool)
    while True:
        w = weights[inside]
        estimate = (w @ targets[inside] + shrinkage * estimate) / (w.sum() + shrinkage)
        axis, child = trees.links[node]
        if not child:
            return inside, estimate
        is_above = point[axis] > trees.cuts[node]
        node, inside = child + is_above, inside & ((z[:, axis] > trees.cuts[node]) == is_above)


def test_the_forests_equal_their_trees_shrunken_means():
    (z, arms, y), point, means = some_pulls(), np.float32([0.3, 0.1, -1, 0, 2]), np.zeros(3)
    own, _ = heads.per_arm_forest(z, arms, y, 3, 0.7, key=1)
    heads.predict_per_arm(own, point, means)
    for arm, roots in enumerate(own.trees[0].reshape(3, -1)):
        rest = z, point, 1.0 * (arms == arm), y, y.mean(), 1.4 * heads.SHRINKAGE
        found = [leaf_and_estimate(own, root, *rest)[1] for root in roots]
        assert means[arm] == pytest.approx(np.mean(found), abs=1e-5)

    multiclass, explained = heads.multiclass_forest(z, arms, y, 3, 0.7, key=1)
    heads.predict_multiclass(multiclass, point, means)
    shares = np.where(y[:, None] > 0, np.eye(3)[arms], (1 - np.eye(3)[arms]) / 2)
    rest = z, point, np.where(y > 0, 1, 0.5), shares, 1 / 3, 0.7 * heads.SHRINKAGE
    found = [leaf_and_estimate(multiclass, root, *rest)[1] for root in multiclass.trees[0]]
    assert means == pytest.approx(np.mean(found, axis=0), abs=1e-5)
    assert explained[:3].min() > 2 * explained[3:].max()


@pytest.mark.parametrize("n_arms", [2, 3])
def test_the_neighbours_equal_a_dense_gaussian_process(n_arms):
    z, arms, y = some_pulls(600, n_arms=n_arms)
    near = neighbours.Neighbours.of(z[:-1], arms[:-1], y[:-1], np.ones(5))
    neighbours.find_nearest(near, z[-1])
    neighbours.learn(near, arms[-1], y[-1])
    point, (own, local_sds, multiclass) = z[-1] + np.float32(0.1), np.zeros((3, n_arms))
    size = neighbours.find_nearest(near, point)
    neighbours.find_covariances(near, size)
    neighbours.predict_per_arm(near, size, 0.2, 0.1, own, local_sds)
    neighbours.predict_multiclass(near, size, 0.1, multiclass)

    distances = cdist([point], z)[0]
    nearest = distances.argsort()[:32]

    def weights_and_variance(rows):
        reach = 4 * distances[nearest[-1]]
        between, towards = (
            (1 + cdist(z[rows], z[rows]) / reach) ** -4,
            (1 + distances[rows] / reach) ** -4,
        )
        weights = np.linalg.solve(between + 0.1 * np.eye(len(rows)), towards)
        return weights, 1 - weights @ towards

    for arm in range(n_arms):
        weights, variance = weights_and_variance(rows := nearest[arms[nearest] == arm])
        expected = 0.2 + weights @ (y[rows] - 0.2), variance**0.5
        assert (own[arm], local_sds[arm]) == pytest.approx(expected, abs=1e-4)
    rows = nearest if n_arms == 2 else nearest[y[nearest] > 0]
    classes = np.eye(n_arms)[z[rows, :n_arms].argmax(axis=1)]
    expected = 1 / n_arms + weights_and_variance(rows)[0] @ (classes - 1 / n_arms)
    assert multiclass == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("rows", [1, 31, 33, 256, 257, 3000])
@pytest.mark.parametrize("levels", [2, 1000])
def test_the_compiled_search_finds_the_nearest_and_among_equals_the_latest(rows, levels):
    rng = np.random.default_rng(rows)
    z = rng.integers(levels, size=(rows + 5, 3)).astype(np.float32) / levels
    near = neighbours.Neighbours.of(z[5:], np.zeros(rows), np.zeros(rows), np.ones(3))
    points = near.points.transpose(0, 2, 1).reshape(-1, 3)[:rows].astype(np.float32)
    for x in z[:5]:
        size = compiled_search(near, x)
        squares = np.square(points - near.work[-1, :3]).sum(axis=1)
        assert near.nearest[:size].tolist() == np.lexsort((-np.arange(rows), squares))[:32].tolist()


@numba.njit
def compiled_search(near, x):
    return neighbours.find_nearest(near, x)


def test_the_network_follows_torchs_gradient():
    z, arms, y = some_pulls(network.BATCH)
    state = network.initial_state(5, 3, 0.4, rng := np.random.default_rng(0))
    state[network.WEIGHTS] = rng.normal(0, 0.3, state.shape[1])
    net = network.TwoHeadNetwork.of(state[network.WEIGHTS], 5, 3)
    inner, outer = (torch.tensor(part, requires_grad=True) for part in net[:2])
    units = torch.tensor(z) @ inner[:-1] + inner[-1]
    outputs = units[:, network.HIDDEN :] + units[:, : network.HIDDEN].relu() @ outer
    probabilities = outputs[:, :3].sigmoid(), outputs[:, 3:].softmax(dim=1)
    pulled = [part[range(len(y)), arms.tolist()] for part in probabilities]
    sum(torch.nn.BCELoss()(part, torch.tensor(y).float()) for part in pulled).backward()

    after = network.trained(state, range(1), lambda size: (z, arms, y), 3, 0.0, True)
    expected = np.r_[inner.grad.ravel(), outer.grad.ravel()]
    assert 10 * after[network.MOMENTUM] == pytest.approx(expected, abs=1e-5)
    network.predict(net, z[0], *(ours := np.zeros((2, 3))))
    assert ours == pytest.approx(np.array([part[0].tolist() for part in probabilities]), abs=1e-5)


def test_the_weights_minimise_the_recorded_error_on_the_simplex():
    rng, mixed = np.random.default_rng(0), mixture.Mixture.starting(np.full(7, 1 / 7), 1)
    errors = rng.normal(0, [1, 1, 2, 0.7, 1, 1, 1], (200, 7)) + rng.normal(size=(200, 1))
    errors[:, 2] += errors[:, 0]
    for row in errors:
        mixed.means[:7, 0] = row
        mixture.blend(mixed)
        mixture.score(mixed, 0, 0.0)
    active, noise = np.arange(7) < 5, mixed.noise_and_contrast()[0]
    prior_strength = noise * np.r_[TUNED.process_prior_strength, np.full(4, TUNED.prior_strength)]
    best = minimize(
        lambda w: np.sum((errors[:, :5] @ w) ** 2) + prior_strength @ (w - 0.2) ** 2,
        np.full(5, 0.2),
        bounds=[(0, 1)] * 5,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    )
    assert mixed.reweighted(np.ones(7), active, 1).weights == pytest.approx(
        [*best.x, 0, 0], abs=1e-3
    )


def table(x, labels, **options):
    frame = pd.DataFrame(x).assign(label=labels)
    return make("DatasetBandit-v0", data=frame, label="label", **options)


@pytest.mark.parametrize(("name", "most"), [("digits", 0.6), ("breast_cancer", 0.9), ("wine", 0.7)])
def test_it_makes_fewer_mistakes_than_linucb_on_real_tables(name, most):
    env = table(*getattr(datasets, f"load_{name}")(return_X_y=True))
    regret = compare(env, ["auto", "linucb"]).table()["regret"]
    assert regret["auto"] < most * regret["linucb"]


def test_it_does_not_unlearn_sharp_classes_or_waste_pulls_on_rare_ones():
    x = np.random.default_rng(0).standard_t(2, (5000, 5))
    labels = np.select([x[:, 0] > 25, x[:, 1] < -25, x[:, 2] > 1], [3, 2, 1])
    results = compare(table(x, labels), ["auto"], 4)
    assert results.final_regret("auto").max() < 70
    late = results.curves("auto")[:, results.rounds >= 2500]
    assert (late[:, -1] - late[:, 0]).max() < 20


def test_rival_models_earn_no_weight_where_several_arms_pay():
    env = make("CustomBandit-v0", dim=20, means=lambda x: 0.05 + 0.9 * (x[:, :4] > 0.3))
    states = [agents.make("auto", env, seed).learn(1500).state for seed in range(8)]
    assert np.mean([state.mixture.weights[mixture.MULTICLASS].sum() for state in states]) < 0.1


@pytest.mark.parametrize("rows", [4, 6, 10, 16, 30])
@pytest.mark.parametrize("box", [(0, 1), (-np.inf, np.inf)])
def test_predict_uses_the_first_rows_of_a_log(rows, box):
    for seed in range(5):
        agent = agents.make("auto", Halves(box), seed)
        for row in range(rows):
            side, arm = row % 2, row // 2 % 2
            agent.update(np.float32([0.1 + 0.7 * side + row / 300]), arm, float(arm == side))
        assert agent.predict([[0.1], [0.9]], deterministic=True)[0].tolist() == [0, 1]


def moving(phase, horizon):
    def means(x, t):
        return np.c_[0.5 + 0.3 * np.sin(2 * np.pi * x[:, 0] + phase(t)), np.full(len(x), 0.5)]

    return make("CustomBandit-v0", means=means, horizon=horizon)


@pytest.mark.parametrize("phase", [lambda t: np.pi * (t >= 4000), lambda t: t / 2000])
def test_it_follows_drift(phase):
    regret = compare(moving(phase, 8000), ["auto", "uniform"], 8).table()["regret"]
    assert regret["auto"] < 0.2 * regret["uniform"]


def test_it_forgets_up_to_a_change_and_otherwise_nothing():
    def start(phase, seed):
        return agents.make("auto", moving(phase, 4000), seed).learn(4000)._fitter.window.start

    assert [start(lambda t: 0 * t, seed) for seed in range(4)] == [0] * 4
    starts = np.array([start(lambda t: np.pi * (t >= 3000), seed) for seed in range(10)])
    assert (abs(starts - 3000) < 100).sum() >= 9  # now and then it is taken for a trend


@pytest.mark.parametrize("is_flushed", [False, True])
def test_misses_that_are_reported_late_are_not_taken_for_drift(is_flushed):
    agent, rng, waiting = agents.make("auto", Halves(), 0), np.random.default_rng(0), []
    for t in range(5000):
        arm = agent.act(x := rng.random(1, np.float32))
        if rng.random() < 0.2 + 0.3 * (arm == (x[0] > 0.5)):
            agent.update(x, arm, 1.0)
        else:
            waiting.append((t // 200 * 200 + 199 if is_flushed else t + 200, x, arm))
        while waiting and waiting[0][0] <= t:
            agent.update(*waiting.pop(0)[1:], 0.0)
    assert (agent._fitter.window.start, Halves().accuracy(agent) > 0.9) == (0, True)


def test_late_feedback_under_drift_is_the_same_in_blocks_and_steps():
    env = moving(lambda t: np.pi * (t >= 2000), 4000)
    ours, theirs = (compare(e, ["auto"], 1, delay=30, batch=7) for e in (env, gym.Wrapper(env)))
    assert ours.final_regret("auto") == theirs.final_regret("auto") < 150


def test_it_relearns_classes_that_swap():
    def means(x, t):
        return np.eye(3)[(x[:, :3].argmax(axis=1) + (t >= 2000)) % 3]

    results = compare(make("CustomBandit-v0", dim=15, means=means, horizon=4000), ["auto"])
    before, after = results.curves("auto").mean(axis=0)[np.isin(results.rounds, (2000, 4000))]
    assert after - before < 1.3 * before + 60


def test_long_runs_and_many_arms_stay_within_their_tables(monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_ROWS", 256)
    monkeypatch.setattr(tabular, "MOST_GROWN", 300)
    monkeypatch.setattr("agents.models.trees.forest.MOST_VALUES", 2000)
    env = table(*datasets.load_digits(return_X_y=True))
    state = agents.make("auto", env, 0).learn(1500).state
    assert (len(state.tabular.neighbours.pulls), state.past_rewards[1200:1500].mean() > 0.7) == (
        256,
        True,
    )
    assert state.tabular.multiclass.values.size <= 2000 + 11 * heads.MULTICLASS_TREES


def test_it_finds_a_pocket_where_the_trend_says_that_an_arm_is_worst():
    def means(x):
        radius = np.linalg.norm(x - 0.5, axis=1)
        return np.column_stack([np.full(len(x), 0.5), 0.5 + np.cos(9 * radius) / 4])

    env = make("CustomBandit-v0", means=means, dim=2, noise="gaussian", horizon=8000)
    found = []
    for seed in range(6):
        agent, rng = agents.make("auto", env, seed), np.random.default_rng(seed)
        for t, x in enumerate(rng.random((8000, 2), np.float32)):
            arm = agent.act(x)
            if t < 1000 and np.linalg.norm(x - 0.5) < 0.3:  # the pocket is kept from it at first
                arm = 0
            agent.update(x, arm, means(x[None])[0, arm] + 0.25 * rng.standard_normal())
        found.append(agent.predict(np.float32([0.5, 0.5]), deterministic=True)[0])
    assert found == [1] * 6


def test_an_unlucky_arm_with_a_long_tail_is_taken_to_be_noisier():
    arms = np.repeat([0, 1, 2], 100)
    rewards = np.zeros(300)
    rewards[:100], rewards[100:102], rewards[200:205] = 2.0, (20, 30), 10
    # Means drawn by 30 pulls towards the overall 1; (Σy)² / Σy² payouts; power 3, halved at 40.
    ratio, payouts = (200 + 30) / (50 + 30), 50**2 / (20**2 + 30**2)
    expected = [1, ratio ** (3 * 40 / (40 + payouts)), 1]  # a fixed prize has no tail to miss
    assert skew_factors(arms, rewards, 3) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["auto-2", "auto-3", "adaptive-partition-2"])
def test_a_file_of_each_later_revision_opens(name):
    agent = agents.load(DATA / "format2" / f"{name}.npz")
    assert (agent.updates, Halves((-np.inf, np.inf), (-30, 500)).accuracy(agent) > 0.9) == (
        120,
        True,
    )
