"""The baselines that fit a model, against other libraries and plain recomputations."""

import itertools
import math

import numpy as np
import pytest
from gymnasium.wrappers import TransformReward
from helpers import actions, by_hand, compare, make, play
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_baselines import chances_of_being_highest

import agents
from agents.zoo.squarecb import inverse_gap_weights

FIELD = {"n_arms": 3, "noise": "gaussian", "length_scale": 0.3}


def played(name, rounds, **parameters):
    """The agent, and its pulls as arrays."""
    env = make("FieldBandit-v0", **FIELD)
    agent = agents.make(name, env, 0, **parameters)
    history, _ = play(env, agent, env.reset(seed=0)[0], rounds)
    return agent, *(np.array(column) for column in list(zip(*history, strict=True))[:3])


def scores(agent, x):
    agent.act(x)
    return np.array(list(agent.diagnostics().values()))


def test_a_process_with_all_its_points_is_scikit_learns():
    fixed = {"length_scale": 0.3, "noise": 0.5, "width": 2}
    ucb, x, arms, rewards = played("gp-ucb", 52, **fixed)
    assert len(ucb.state.points) == 52
    kernel, y = Matern(0.3, nu=1.5) + ConstantKernel(1), stats.zscore(rewards)
    fits = [
        GaussianProcessRegressor(kernel, alpha=0.5, optimizer=None).fit(x[arms == a], y[arms == a])
        for a in range(3)
    ]
    amplitude = math.sqrt((sum(fit.y_train_ @ fit.alpha_ for fit in fits) + 1 / 0.5) / 53)
    for at in x[:5]:
        means, sds = np.array([fit.predict(at[None], return_std=True) for fit in fits])[..., 0].T
        expected = rewards.mean() + rewards.std() * (means + 2 * amplitude * sds)
        assert scores(ucb, at) == pytest.approx(expected, abs=1e-5)
    ts = agents.make("gp-ts", ucb.env, 0, **fixed)
    ts.state = ucb.state._replace(draws=True)
    laws = list(map(stats.norm, means, 2 * amplitude * sds))
    assert ts.probabilities(at) == pytest.approx(chances_of_being_highest(laws), abs=1e-4)


def test_a_process_finds_the_likeliest_scale_and_noise():
    rng, agent = np.random.default_rng(0), agents.make("gp-ucb", make(), 0)
    x = rng.random((346, 1), np.float32)
    y = np.sin(25 * x[:, 0]) + rng.normal(0, 0.3, len(x))
    for pull in zip(x, y, strict=True):
        agent.update(pull[0], 0, pull[1])
    agent.catch_up()
    kernel = ConstantKernel() * Matern(0.1, nu=1.5) + WhiteKernel(0.1)
    theirs = GaussianProcessRegressor(kernel).fit(x, y).kernel_
    assert agent.state.length_scale == pytest.approx(theirs.k1.k2.length_scale, rel=0.5)
    assert agent.state.deviation * agent.state.unit == pytest.approx(0.3, rel=0.1)


def test_a_forest_of_stumps_by_hand():
    agent, _, arms, rewards = played("forest", 50, leaf_size=1000, shrinkage=2.0, width=0.5)
    level, unit = agent.state.level, agent.state.unit
    pulls, totals = np.bincount(arms) + 2, np.bincount(arms, rewards) + 2 * level
    expected = totals / pulls + 0.5 * unit / np.sqrt(pulls)
    assert scores(agent, [0.3, 0.3]) == pytest.approx(expected, abs=1e-5)


def test_a_forest_predicts_as_well_as_scikit_learns():
    env, rng = make("FieldBandit-v0", **FIELD), np.random.default_rng(0)
    x, at = rng.random((2, 2000, 2), np.float32)
    y = env.problem.means(x)[:, 0] + rng.normal(0, 0.25, 2000)
    agent = agents.make("forest", env, 0, width=1e-9, trees=16, leaf_size=16, shrinkage=4.0)
    for pull in zip(x, y, strict=True):
        agent.update(pull[0], 0, pull[1])
    theirs = ExtraTreesRegressor(16, min_samples_split=17, random_state=0).fit(x, y).predict(at)
    ours, truth = [scores(agent, row)[0] for row in at], env.problem.means(at)[:, 0]
    assert np.mean((ours - truth) ** 2) < 1.1 * np.mean((theirs - truth) ** 2)


@pytest.mark.slow
def test_the_networks_bonus_and_step_are_torchs():
    import torch

    agent, x, _, rewards = played("neural-ucb", 300, steps=1, learning_rate=1e-3, width=0.7)
    s, n = agent.state, agent.state.network
    weights = [torch.tensor(w, requires_grad=True) for w in (n.first, n.biases, n.last, n.offsets)]
    u = [torch.tensor(part) for part in (s.first_u, s.biases_u, s.last_u, s.offset_u)]
    z = torch.tensor((x[7] - x[:256].mean(axis=0)) * n.scatter[1]).float()

    def value_and_gradient(arm):
        blocks = torch.kron(torch.eye(3)[arm], z)
        first, biases, last, offset = weights
        value = torch.relu(blocks @ first.reshape(6, -1) + biases) @ last[0] + offset[0]
        return value.item(), torch.autograd.grad(value, weights)

    expected = [
        value + 0.7 * sum((g * g / part).sum() for g, part in zip(gs, u, strict=True)).sqrt().item()
        for value, gs in map(value_and_gradient, range(3))
    ]
    assert scores(agent, x[7]) == pytest.approx(rewards.mean() + rewards.std() * np.array(expected))
    value, gs = value_and_gradient(1)
    agent.update(x[7], 1, 2.0)
    step = 1e-3 * (stats.zscore([*rewards, 2.0])[-1] - value)
    for ours, before, g in zip(agent.state.network, weights, gs, strict=False):
        assert ours == pytest.approx((before + step * g).detach().numpy(), abs=1e-6)
    assert agent.state.first_u == pytest.approx((u[0] + gs[0] ** 2).numpy(), rel=1e-5)


def test_neural_linear_draws_from_the_normal_inverse_gamma_posterior():
    agent, x, arms, rewards = played("neural-linear", 60, width=1.0, ridge=2.0, hidden=10)
    s, at = agent.state, np.float32([[0.5, 0.1]])
    assert s.trained_on < 60  # so some pulls were learnt one at a time
    features = np.c_[np.ones(61), s.network.hidden_at(np.r_[x, at])]
    laws = []
    for arm in range(3):
        phi, y = features[:-1][arms == arm], (rewards[arms == arm] - s.level) / s.unit
        precision = phi.T @ phi + 2 * np.eye(11)
        mean = np.linalg.solve(precision, phi.T @ y)
        a, b = 3 + len(y) / 2, 3 + (y @ y - mean @ precision @ mean) / 2
        variance = b / a * features[-1] @ np.linalg.solve(precision, features[-1])
        laws.append(stats.t(2 * a, features[-1] @ mean, variance**0.5))
    expected = chances_of_being_highest(laws)
    assert max(expected) < 0.95
    assert agent.probabilities(at[0], samples=100_000) == pytest.approx(expected, abs=0.006)


def test_inverse_gap_weights_by_hand():
    assert inverse_gap_weights([0.5, 0.4, 0.0], 10) == pytest.approx([5 / 8, 1 / 4, 1 / 8])
    assert inverse_gap_weights([math.inf, 3, math.inf], 10) == [0.5, 0, 0.5]


@pytest.mark.parametrize(
    "model", [LinearRegression(), make_pipeline(StandardScaler(), KNeighborsRegressor(3))]
)
def test_squarecb_on_any_regressor(model):
    agent, x, arms, rewards = played("squarecb", 80, model=model, gamma=2, growth=1)
    at = np.float32([[0.2, 0.9]])
    means = np.ravel([model.fit(x[arms == a], rewards[arms == a]).predict(at) for a in range(3)])
    expected = 1 / (3 + 2 * math.sqrt(3 * 81) * (means.max() - means) / rewards.std())
    expected[means.argmax()] += 1 - expected.sum()
    assert agent.probabilities(at[0]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "trees",
    [
        ExtraTreesRegressor(3, min_samples_leaf=2),
        ExtraTreesRegressor(2, random_state=4),
        RandomForestRegressor(3),
        RandomForestRegressor(2, bootstrap=False, max_depth=2),
    ],
)
def test_squarecbs_shortcut_for_forests_changes_no_decision(trees):
    env = make(horizon=80)
    plain = by_hand(env, "squarecb", model=trees)
    assert actions(by_hand(env, "squarecb", model=make_pipeline(trees))) == actions(plain)


def test_vw_is_the_library_itself():
    from vowpalwabbit import Workspace

    agent = agents.make("vw:flags=--softmax --lambda 4 -l 0.3,bins=4", make(), 0)
    theirs = Workspace("--cb_explore_adf --softmax --lambda 4 -l 0.3 -q xa -q ta --quiet")
    lines = {0.25: "0:.25 |t 0_1_0:.75 0_1_1:.25 0_4_1:1", 0.5: "0:.5 |t 0_1_0:.5 0_1_1:.5 0_4_2:1"}
    rewards = []
    for u in itertools.islice(itertools.cycle(lines), 30):
        example = [f"shared |x {lines[u]}", "|a 0", "|a 1"]
        chances = theirs.predict(example)
        assert agent.probabilities([u]) == pytest.approx(chances, abs=1e-4)
        rewards.append(float((arm := agent.act([u])) == (u > 0.3)))
        agent.update([u], arm, rewards[-1])
        cost = (np.mean(rewards) - rewards[-1]) / (np.std(rewards) or 1)
        example[1 + arm] = f"0:{cost}:{chances[arm]} |a {arm}"
        theirs.learn(example)
    assert chances[1] > 0.6


@pytest.mark.parametrize(
    "flags", ["--epsilon 0.1", "--regcbopt --mellowness=0.01", "--cover 3 --nounif"]
)
def test_vw_takes_the_callers_flags(flags):
    names = {"vw": f"vw:flags='{flags}'".replace("=0", " 0"), "uniform": "uniform"}
    regret = compare(make(horizon=1000), names, 1).table()["regret"]
    assert regret["vw"] < 0.6 * regret["uniform"]
    assert agents.make("vw", make(), flags=flags).act([0.5]) in (0, 1)


@pytest.mark.parametrize("flags", ["-f model", "--squarecb -pfile", "--final_reg=x", "data.txt"])
def test_vw_touches_no_file(flags):
    with pytest.raises(ValueError, match="flags must be"):
        agents.make("vw", make(), flags=flags)


def test_knn_ucb_lets_k_grow_so_its_regret_bends():
    names = ["knn-ucb", "knn-ucb:max_neighbours=64"]
    results = compare(make(horizon=20_000), names, 1)
    growing, bound = (
        np.interp([5000, 20_000], results.rounds, results.curves(n)[0]) for n in names
    )
    assert growing[1] / growing[0] < 2.8 < 3.4 < bound[1] / bound[0]


@pytest.mark.parametrize(
    "name", ["gp-ts", "forest", "neural-ucb", "neural-linear", "squarecb", "vw"]
)
def test_the_unit_of_the_rewards_does_not_matter(name):
    env = make(horizon=1500)
    cents = TransformReward(env, lambda reward: reward / 1000)
    ours, theirs = (compare(e, [name], 3).final_regret(name).mean() for e in (cents, env))
    assert ours < 1.4 * theirs
