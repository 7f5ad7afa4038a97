"""`auto`'s models against plain recomputations, and the whole on tables, logs and drift."""

import gymnasium as gym
import numba
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import DATA, Halves, actions, compare, make, play
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn import datasets

import agents
from agents.models import neighbours, tabular
from agents.models import two_head_network as network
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
    per_arm, _ = heads.per_arm_forest(z, arms, y, 3, 0.7, key=1)
    heads.predict_per_arm(per_arm, point, means)
    for arm, roots in enumerate(per_arm.trees[0].reshape(3, -1)):
        rest = z, point, 1.0 * (arms == arm), y, y.mean(), 1.4 * heads.SHRINKAGE
        found = [leaf_and_estimate(per_arm, root, *rest)[1] for root in roots]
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
    point, (per_arm, sds, multiclass) = z[-1] + np.float32(0.1), np.zeros((3, n_arms))
    size = neighbours.find_nearest(near, point)
    neighbours.find_covariances(near, size)
    neighbours.predict_per_arm(near, size, 0.2, 0.1, per_arm, sds)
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
        assert (per_arm[arm], sds[arm]) == pytest.approx(expected, abs=1e-4)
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
    points = np.rint(z @ near.projection)  # the search is exact on this grid
    for x, point in zip(z[:5], points, strict=False):
        size, squares = compiled_search(near, x), np.square(points[5:] - point).sum(axis=1)
        assert near.nearest[:size].tolist() == np.lexsort((-np.arange(rows), squares))[:32].tolist()


@numba.njit
def compiled_search(near, x):
    return neighbours.find_nearest(near, x)


def test_the_network_follows_torchs_gradient():
    z, arms, y = some_pulls(network.BATCH)
    state = network.initial_state(5, 3, 0.4, key=0)
    state[network.WEIGHTS] = np.random.default_rng(0).normal(0, 0.3, state.shape[1])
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
    network.predict_heads(net, z[0], *(ours := np.zeros((2, 3))))
    assert ours == pytest.approx(np.array([part[0].tolist() for part in probabilities]), abs=1e-5)


def test_the_weights_minimise_the_recorded_error_on_the_simplex():
    rng, mixed = np.random.default_rng(0), mixture.Mixture.starting(np.full(7, 1 / 7), 1)
    errors = rng.normal(0, [1, 1, 2, 0.7, 1, 1, 1], (200, 7)) + rng.normal(size=(200, 1))
    errors[:, 2] += errors[:, 0]
    for row in errors:
        mixed.means[:7, 0] = row
        mixture.blend(mixed)
        mixture.score(mixed, 0, 0.0)
    active, noise = np.arange(7) < 5, mixture.noise_and_contrast(mixed)[0]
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


def test_multiclass_heads_earn_no_weight_where_several_arms_pay():
    env = make("CustomBandit-v0", dim=20, means=lambda x: 0.05 + 0.9 * (x[:, :4] > 0.3))
    runs = pd.DataFrame(
        agents.make("auto", env, seed).learn(1500).diagnostics() for seed in range(8)
    )
    assert runs.filter(like="weight_rival").sum(axis=1).mean() < 0.1
    assert runs.sum(axis=1).tolist() == pytest.approx([1] * 8)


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


GRID = np.linspace(0.05, 0.95, 19, dtype=np.float32)[:, None]


def sine(x, sign=1):
    return 0.5 + sign * 0.3 * np.sin(2 * np.pi * x[:, 0])


def told(agent, x, arms, rewards):
    """The agent after these pulls, in this order."""
    for pull in zip(np.float32(x), arms, rewards, strict=True):
        agent.act(pull[0])  # or they would be a log, which is learnt in random order
        agent.update(*pull)
    return agent


@pytest.mark.parametrize("sign", [1, -1])
def test_it_forgets_up_to_a_change_and_otherwise_nothing(sign):
    def errors(seed):
        rng = np.random.default_rng(seed)
        x, arms, is_late = (
            rng.random((4000, 1)),
            rng.integers(2, size=4000),
            np.arange(4000) >= 3000,
        )
        x[1000:] /= 2  # only the earliest pulls show the upper half
        means = np.where(arms, 0.5, sine(x, np.where(is_late, sign, 1)))
        agent = told(agents.make("auto", Halves(), seed), x, arms, rng.normal(means, 0.2))
        return abs(agent.estimate(GRID)[0][:, 0] - sine(GRID, sign))

    found = np.mean([errors(seed) for seed in range(4)], axis=0)
    assert found[:9].mean() < 0.03
    assert (found[10:].mean() < 0.03) == (sign == 1)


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
    # All 5,000 pulls count: about 2,000 for the better arm in each half, whose mean is 0.5.
    means, sds = agent.estimate([[0.25], [0.75]])
    assert means.diagonal() == pytest.approx([0.5, 0.5], abs=0.08)
    assert (sds.diagonal().max() < 0.04, Halves().accuracy(agent) > 0.9) == (True, True)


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


def test_the_neighbours_overwrite_their_oldest_pulls(monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_ROWS", 256)
    z, _, _ = some_pulls(256)
    near, (means, sds) = (
        neighbours.Neighbours.of(z, np.zeros(256), np.zeros(256), np.ones(5)),
        np.zeros((2, 1)),
    )
    for point in z + np.float32(0.5):
        compiled_search(near, point)
        neighbours.learn(near, 0, 1.0)
    neighbours.find_covariances(near, size := compiled_search(near, z[0]))
    neighbours.predict_per_arm(near, size, 1.0, 0.1, means, sds)
    assert means == pytest.approx([1])  # no reward of 0 is left


def test_it_still_learns_when_its_models_run_out_of_room(monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_ROWS", 256)
    monkeypatch.setattr(tabular, "MOST_GROWN", 300)
    monkeypatch.setattr("agents.models.trees.forest.MOST_VALUES", 2000)
    env = table(*datasets.load_digits(return_X_y=True))
    history, _ = play(env, agents.make("auto", env, 0), env.reset(seed=0)[0], 1500)
    assert np.mean([reward for _, _, reward, _ in history[1200:]]) > 0.7
    forest, _ = heads.multiclass_forest(*some_pulls(3000), 3, 0.2, key=0)
    assert forest.values.size <= 2000 + 4 * heads.MULTICLASS_TREES


def choices_after(pulls, gap, horizon=100_000):
    """Arm 1's probability, and whether it looks best, after a log in which it trails by `gap`."""
    rng = np.random.default_rng(0)
    arms = rng.permutation(np.repeat([0, 1], pulls))
    x, rewards = rng.random((len(arms), 1)), rng.normal(size=len(arms))
    for arm in (0, 1):
        rewards[arms == arm] -= rewards[arms == arm].mean() + gap * arm
    agent = told(agents.make("auto", make(horizon=horizon, noise="gaussian"), 0), x, arms, rewards)
    greedy = agent.predict(GRID, deterministic=True)[0]
    return agent.probabilities(GRID)[:, 1].mean(), greedy.mean()


@pytest.mark.parametrize(
    ("pulls", "gap", "horizon", "is_explored"),
    [
        ((3000, 60), 0.13, 100_000, True),  # one standard error behind
        ((3000, 60), 1.0, 100_000, False),  # eight
        ((3000, 3000), 0.13, 100_000, False),  # five
        ((3000, 60), 0.13, 3061, False),  # one, but no rounds are left to gain in
    ],
)
def test_the_bonus_favours_an_arm_while_it_may_be_best(pulls, gap, horizon, is_explored):
    probability, greedy = choices_after(pulls, gap, horizon)
    assert greedy < 0.3
    assert probability > 0.9 if is_explored else probability < greedy + 0.3


def test_it_finds_an_enclosed_region_where_the_trend_says_that_an_arm_is_worst():
    def means(x):
        radius = np.linalg.norm(x - 0.5, axis=1)
        return np.column_stack([np.full(len(x), 0.5), 0.5 + np.cos(9 * radius) / 4])

    env = make("CustomBandit-v0", means=means, dim=2, noise="gaussian", horizon=8000)
    found = []
    for seed in range(6):
        agent, rng = agents.make("auto", env, seed), np.random.default_rng(seed)
        for t, x in enumerate(rng.random((8000, 2), np.float32)):
            arm = agent.act(x)
            if t < 1000 and np.linalg.norm(x - 0.5) < 0.3:  # the region is kept from it at first
                arm = 0
            agent.update(x, arm, means(x[None])[0, arm] + 0.25 * rng.standard_normal())
        found.append(agent.predict(np.float32([0.5, 0.5]), deterministic=True)[0])
    assert found == [1] * 6


def test_intervals_allow_for_the_unseen_tail_of_a_skewed_arm():
    def z_score(seed):
        """How many standard deviations the true mean, which is 1, lies above the estimate."""
        rng = np.random.default_rng(seed)
        arms = rng.permutation(np.repeat([0, 1], [1500, 150]))
        rewards = 10 * (rng.random(1650) < 0.1) * rng.lognormal(-0.125, 0.5, 1650)
        unlucky = np.flatnonzero(arms * rewards)
        rewards[unlucky[5:]] = 0  # it has paid 5 times, where 15 are expected
        agent = told(agents.make("auto", Halves(), seed), np.full((1650, 1), 0.5), arms, rewards)
        means, sds = agent.estimate([0.5])
        return (1 - means[1]) / sds[1]

    assert np.mean([z_score(seed) for seed in range(5)]) < 1


class Labelled(agents.Auto):
    """A user's subclass, whose own attribute uses words that `auto`'s state no longer does."""

    def __init__(self, env, seed=None):
        super().__init__(env, seed)
        self.labels = {"guard": "waves"}


def test_a_subclass_saved_with_its_process_paused_goes_on_like_an_unbroken_run():
    env = make("CustomBandit-v0", means=lambda x: np.c_[x < 0.5, x >= 0.5] * 1.0, horizon=2000)
    unbroken = Labelled(env, 0)
    play(env, unbroken, env.reset(seed=0)[0], 100)
    loaded = Labelled.load(DATA / "format2" / "auto-subclass.npz", env)
    assert (loaded.labels, loaded.diagnostics()["weight_process"]) == ({"guard": "waves"}, 0)
    runs = [actions(play(env, a, env.reset(seed=1)[0], 20)[0]) for a in (loaded, unbroken)]
    assert runs[0] == runs[1]
    assert loaded.diagnostics() == pytest.approx(unbroken.diagnostics(), abs=1e-3)


@pytest.mark.parametrize("name", ["auto-2", "auto-3", "adaptive-partition-2"])
def test_a_file_of_each_later_revision_opens(name):
    agent = agents.load(DATA / "format2" / f"{name}.npz")
    assert (agent.updates, Halves((-np.inf, np.inf), (-30, 500)).accuracy(agent) > 0.9) == (
        120,
        True,
    )


def test_probabilities_that_skip_the_neighbours_are_those_of_act():
    env = gym.make("DatasetBandit-v0", name="segment")
    agent, x = agents.make("auto", env, 0).learn(1500), np.random.default_rng(0).random((300, 1))
    rows = np.array([env.step(0)[0] for _ in range(300)])
    rows = (x * rows + (1 - x) * rows[::-1]).astype(np.float32).clip(0, 1)  # some are near a border
    probabilities, chosen = agent.probabilities(rows), [agent.act(row) for row in rows]
    assert probabilities[range(300), chosen].min() > 0
