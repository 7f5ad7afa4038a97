"""`estimate`, `allowed=` and many rows at once, on every agent."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import CLASSES, CONTESTANTS, Foreign, Threshold, agree, compare, each, env_for, make
from scipy import stats
from sklearn.linear_model import Ridge

import agents

NO_MODEL = {"uniform", "one-armed", "vw", "ppo", "a2c", "binned-oracle", "full-information"}


def pulls(rows, dim=2, n_arms=3):
    rng = np.random.default_rng(0)
    x, arms = rng.random((rows, dim), np.float32), rng.integers(n_arms, size=rows)
    return x, arms, 100 + 10 * arms + rng.normal(0, 5, rows)


@each(sorted(set(CLASSES) - NO_MODEL - {"oracle", "dqn", "bse", "abse"}))
def test_estimates_are_in_the_rewards_units(name):
    agent = agents.make(name, make(dim=2, n_arms=3, horizon=2000), 0)
    agent.update(*pulls(2000))
    means, sds = agent.estimate(pulls(50)[0])
    assert np.nanmedian(means, axis=0) == pytest.approx([100, 110, 120], abs=2.5)
    assert name == "squarecb" or 0.05 < np.nanmedian(sds) < 10
    assert agent.estimate([0.5, 0.5])[0].shape == (3,)


@each(sorted(NO_MODEL))
def test_an_agent_with_no_model_says_so(name):
    agent = agents.make(name, env_for(name))
    with pytest.raises(TypeError, match="no model of the rewards"):
        agent.estimate(np.zeros(agent.dim))


def test_estimates_by_hand():
    x, arms, rewards = pulls(400)
    binned, linear = (agents.make(n, make(dim=2, n_arms=4)) for n in ("ucb", "linucb:ridge=1e-6"))
    for agent in (binned, linear):
        agent.update(x, arms, rewards)
    means, sds = binned.estimate(x[0])
    assert means[:3] == pytest.approx(np.bincount(arms, rewards) / np.bincount(arms))
    assert sds[:3] == pytest.approx([stats.sem(rewards[arms == arm]) for arm in range(3)], rel=0.15)
    assert np.isnan([means[3], sds[3]]).all()
    theirs = Ridge(1e-6).fit(x[arms == 1], rewards[arms == 1]).predict(x[:5])
    assert linear.estimate(x[:5])[0][:, 1] == pytest.approx(theirs, abs=1e-3)


# At the mean covariate, NeuralUCB's network cannot tell the arms apart, so its error is large.
@each(
    sorted(
        set(CLASSES) - NO_MODEL - {"oracle", "dqn", "squarecb", "auto", "neural-ucb", "neural-ts"}
    )
)
def test_the_gap_between_arms_is_not_taken_for_noise(name):
    def deviation(gap):
        rng, agent = np.random.default_rng(0), agents.make(name, make(horizon=2000), 0)
        x, arms = rng.random((2000, 1)), rng.integers(2, size=2000)
        agent.update(x, arms, 0.1 + gap * arms + rng.normal(0, 0.01, 2000))
        return np.nanmedian(agent.estimate(x[:50])[1][:, 1])

    assert deviation(0.8) < 3 * deviation(0.0)


@pytest.mark.parametrize(("name", "slope"), [("ucb", 0), ("linucb", 0), ("linucb", 0.5)])
def test_a_deviation_is_the_scatter_of_the_estimate_over_repeated_logs(name, slope):
    found = []
    for seed in range(100):
        rng, agent = np.random.default_rng(seed), agents.make(name, make(), 0)
        x, arms = rng.random((2000, 1)), np.arange(2000) % 2
        agent.update(x, arms, 0.1 + 0.8 * arms + slope * x[:, 0] + rng.normal(0, 0.01, 2000))
        found.append(agent.estimate([0.5]))
    means, sds = np.moveaxis(found, 1, 0)
    assert sds.mean(axis=0) == pytest.approx(means.std(axis=0), rel=0.35)
    assert sds.mean(axis=0) == pytest.approx([0.01 / 1000**0.5] * 2, rel=0.2)


def test_a_reward_out_of_an_agents_range_is_refused_in_every_loop():
    def noise(rng, means):
        return means + rng.normal(0, 0.3, means.shape)

    env = make(noise=noise, horizon=500)
    with pytest.raises(ValueError, match=r"reward must be a number in \[0, 1\]") as by_learn:
        agents.make("ucb:bound=kl", env, 0).learn(500)
    for stepped in (env, gym.Wrapper(env)):
        with pytest.raises(agents.RunsFailed) as by_compare:
            compare(stepped, ["ucb:bound=kl"], 1)
        assert str(by_learn.value) in str(by_compare.value)


@pytest.mark.xdist_group("auto")
def test_autos_intervals_cover_and_it_names_the_features_that_matter():
    x, covered = np.random.default_rng(0).random((400, 2)), []
    for instance in range(6):
        env = make("FieldBandit-v0", instance=instance)
        means, sds = agents.make("auto", env, 0).learn(3000).estimate(x)
        covered.append(abs(means - env.problem.means(x)) < 1.645 * sds)
    assert 0.85 < np.mean(covered) < 0.95
    env = make("FieldBandit-v0", dim=6, relevant=2, length_scale=0.3)
    shares = agents.make("auto", env, 0).learn(3000).importances()
    assert shares[list(env.problem.layout.axes)].sum() > 0.9


@each(CLASSES)
def test_only_allowed_arms_are_pulled_as_often_as_is_said(name):
    agent = agents.make(name, env := env_for(name), 0).learn(200)
    obs = env.reset(seed=1)[0]
    allowed = sorted(set(range(agent.n_arms)) - {agent.probabilities(obs).argmax()})
    chances = agent.probabilities(obs, 20_000, allowed=allowed)
    assert chances[allowed].sum() == pytest.approx(1)
    arms = [agent.act(obs, allowed=allowed) for _ in range(200)]
    assert agree(np.bincount(arms, minlength=agent.n_arms), chances)


def test_the_next_best_takes_a_barred_arms_place():
    for name in (
        "binned-ucb:bins=1",
        "lints",
        "squarecb:gamma=1e4",
        "epsilon-greedy:epsilon=0,bins=1",
    ):
        agent = agents.make(name, make(dim=2, n_arms=3), 0)
        agent.update(*pulls(300))
        assert agent.probabilities([0.5, 0.5], allowed=[0, 1]) == pytest.approx([0, 1, 0], abs=1e-3)
    greedy = agents.make("epsilon-greedy:epsilon=0.3,bins=1", make(dim=2, n_arms=3), 0)
    greedy.update(*pulls(300))
    flags = [True, True, False]
    assert greedy.probabilities([0.5, 0.5], allowed=flags) == pytest.approx([0.15, 0.85, 0])


def test_a_plain_agent_gets_both_forms():
    agent, twin = (Threshold(make(dim=2, n_arms=3), 0) for _ in range(2))
    assert {agent.act([0.5, 0], allowed=[1, 2]) for _ in range(50)} == {1, 2}
    x, arms, rewards = pulls(20)
    agent.update(x, reward=rewards, action=arms)
    for pull in zip(*pulls(20), strict=True):
        twin.update(*pull)
    assert agent.total == twin.total > 0
    foreign = agents.make("ucb", Foreign())
    assert foreign.act(np.zeros((2, 1)), allowed=[6]) == 6
    for bad in ([], [0], 5, [True]):
        with pytest.raises((ValueError, TypeError), match="allowed"):
            foreign.act(np.zeros((2, 1)), allowed=bad)


@each(CONTESTANTS)
def test_many_rows_equal_one_at_a_time_and_a_bad_one_stops_all(name):
    many, single = (agents.make(name, env_for(name), 0) for _ in range(2))
    x, arms, rewards = pulls(60, many.dim, many.n_arms)
    rewards = (rewards - 100) / 100 * (arms > 0)
    for bad in (
        (x, arms[1:], rewards),
        (x, arms + 1, rewards),
        (x, arms, np.r_[rewards[1:], np.nan]),
    ):
        with pytest.raises(ValueError, match=r"action|reward"):
            many.update(*bad)
    many.update(x, arms, rewards)
    for pull in zip(x, arms, rewards, strict=True):
        single.update(*pull)
    assert np.array_equal(many.probabilities(x), single.probabilities(x))


def test_the_oracle_estimates_the_truth():
    env, x = make(dim=2, n_arms=3), pulls(5)[0]
    means, sds = agents.make("oracle", gym.wrappers.TimeLimit(env, 9)).estimate(x)
    assert (means.tolist(), sds.any()) == (env.problem.means(x).tolist(), False)
