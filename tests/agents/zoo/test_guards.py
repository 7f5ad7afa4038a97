"""Ranks, winsorising and forced exploration, alone and in the two agents that share them."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit
from helpers import Halves, each, play
from scipy import stats

import agents
from agents.exploration.forced import QUOTA, RewardStats, add_reward
from agents.models.ranks import Ranks

both = each(["adaptive-partition", "auto"])
UNBOUNDED = (-np.inf, np.inf)


def test_crowded_data_are_mapped_by_rank_and_spread_data_linearly():
    u = np.random.default_rng(0).random((2000, 1))
    x = np.float32(np.hstack([10 + 20 * u, 1e4**u, np.full_like(u, 7)]))
    ranks = Ranks.fitted(x, np.array([[10.0, 1, 0], [30, 1e4, 100]]))
    points = ranks.transformed(x)
    assert points[:, 0] == pytest.approx(u[:, 0], abs=1e-6)
    assert points[:, 1] == pytest.approx(stats.rankdata(u) / 2000, abs=0.01)
    assert ranks.transformed(np.float32([[-1e30, 1e30, 1e30]])).tolist() == [[0, 1, 1]]


def stats_after(pulls):
    reward_stats = RewardStats.empty(2)
    return reward_stats, [add_reward(reward_stats, arm, float(reward)) for arm, reward in pulls]


COINS = [(t % 2, t % 3 == 0) for t in range(60)]


@pytest.mark.parametrize("size", [1000, -1000])
def test_a_lone_outlier_is_clipped_and_a_repeated_one_kept(size):
    edge = max(np.sign(size), 0)
    reward_stats, clipped = stats_after([*COINS, (0, size), (1, size), (0, 2.5), (1, size)])
    assert clipped[60:] == [edge, edge, 2.5, size]
    arms, rewards = np.transpose([*COINS, (0, size)])
    again = reward_stats.recounted(np.int16(arms[::-1]), 1.0 * rewards[::-1])
    assert again.winsoriser.limits.tolist() == [0, 1]


def test_two_early_glitches_are_clipped_once_the_arm_has_many_pulls():
    reward_stats, _ = stats_after([*COINS, (1, 1e6), (1, 1e6), *COINS * 20])
    assert reward_stats.winsoriser.limits.tolist() == [0, 1]


def test_the_first_click_is_not_clipped():
    assert stats_after([(0, 0)] * 500 + [(1, 50)])[1][-1] == 50


def test_quotas():
    constant, _ = stats_after([(0, 0.5)] * 9999 + [(1, 0)])
    assert constant.tallies[1, QUOTA] == pytest.approx(1.5 * 10_000**0.5)
    seldom_wrong, _ = stats_after([(0, t % 1000 > 0) for t in range(9999)] + [(1, 0)])
    assert seldom_wrong.tallies[1, QUOTA] == pytest.approx(np.log(10_000) / 4 + 0.1 * 11 / 2)
    outlying, _ = stats_after([(0, 0.5)] * 100 + [(1, 0)] * 9 + [(1, 20)])
    assert outlying.tallies[1, QUOTA] == 10 + 80 + 3 * 10


class Gamble(gym.Env):
    """A sure 0.5 against `pay(rng, t)`."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, pay):
        self.pay, self.t = pay, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(1, np.float32), {}

    def step(self, action):
        self.t += 1
        reward = float(self.pay(self.np_random, self.t)) if action else 0.5
        return self.reset()[0], reward, False, False, {}


def arms_of(name, env, rounds, seed=0):
    history, _ = play(env, agents.make(name, env, seed), env.reset(seed=seed)[0], rounds)
    return np.array([arm for _, arm, _, _ in history])


@both
def test_a_jackpot_is_found(name):
    for seed in range(3):
        env = Gamble(lambda rng, t: 20 * (rng.random() < 0.07))
        assert arms_of(name, env, 5000, seed)[-1000:].mean() > 0.7


@both
def test_a_useless_arm_keeps_getting_pulls_at_a_falling_rate(name):
    pulls = arms_of(name, Gamble(lambda rng, t: 0), 6400).cumsum()
    assert pulls[[1599, 6399]] == pytest.approx([60, 120], rel=0.1)


def test_auto_notices_a_poor_arm_that_becomes_the_best():
    env = Gamble(lambda rng, t: rng.random() < (0.9 if t > 2000 else 0.2))
    assert arms_of("auto", env, 10_000)[-1000:].mean() > 0.9


@both
@pytest.mark.parametrize("size", [1e6, -1e6])
@pytest.mark.parametrize("at", [2, 300])
def test_a_glitch_changes_little(name, size, at):
    env = Halves()
    agent = agents.make(name, env, 0).learn(at)
    agent.update(env.shown(0.2)[0], 1, size)
    assert env.accuracy(agent.learn(1200)) > 0.93


@both
def test_skewed_covariates_and_a_later_value_far_outside(name):
    class Incomes(Halves):
        def shown(self, u):
            return np.float32(1e3 * 1e9 ** np.reshape(u, (-1, 1)))

    env = Incomes(UNBOUNDED)
    agent = agents.make(name, env, 0).learn(500)
    assert agent.predict(np.float32([[-3e38], [3e38]]), deterministic=True)[0].tolist() == [0, 1]
    agent.update(np.float32([3e38]), agent.act(np.float32([3e38])), 1.0)
    assert env.accuracy(agent.learn(500)) > 0.93


@both
@pytest.mark.parametrize("first", [0, 1.8e9, 999_999_999_999])
def test_timestamps_keep_their_detail(name, first, tmp_path):
    class Clock(Halves):
        def shown(self, u):
            return 1.8e9 + 20 * np.reshape(u, (-1, 1))  # float32 steps by 128 here

    env = Clock()
    env.observation_space = gym.spaces.Box(0, np.inf, (1,), np.float64)
    agent = agents.make(name, TimeLimit(env, 5000), 0)
    agent.update([first], agent.act([first]), 0.0)
    agent.learn(600).save(tmp_path / "agent")
    assert env.accuracy(agents.load(tmp_path / "agent")) > 0.9


def test_the_partition_drops_its_pulls_once_its_scale_is_sure(tmp_path):
    agent, sizes = agents.make("adaptive-partition", gym.make("NonparamBandit-v0"), 0), []
    for _ in range(2):
        agent.learn(6000).save(tmp_path / "agent")
        sizes.append((tmp_path / "agent").stat().st_size)
    assert sizes[1] < sizes[0]
