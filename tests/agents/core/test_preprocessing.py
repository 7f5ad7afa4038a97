"""On other people's envs and logs, an agent learns as it does on a tidy env, or says why not."""

import pickle
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import NormalizeObservation, TimeLimit
from helpers import (
    CLASSES,
    COMPILED,
    GENERAL,
    Halves,
    Threshold,
    accepts,
    actions,
    compare,
    each,
    make,
    play,
)

import agents
from agents.core import preprocessing

ROUNDS, WIDEST = 1200, float(np.finfo(np.float32).max)
UNTIDY = {
    "shifted up": lambda: TimeLimit(Halves(shift=100), ROUNDS),
    "shifted down": lambda: TimeLimit(Halves(shift=-1e4), ROUNDS),
    "limit of one step": lambda: TimeLimit(Halves(), 1),
    "limit of five steps": lambda: TimeLimit(Halves(), 5),
    "ends at each step": lambda: Halves(terminates=True),
    "unbounded": lambda: Halves((-np.inf, np.inf), (-30, 500)),
    "half bounded": lambda: TimeLimit(Halves((0, np.inf), (1.7e9, 1.8e9)), ROUNDS),
    "loose": lambda: TimeLimit(Halves((0, 100)), ROUNDS),
    "widest": lambda: TimeLimit(Halves((-WIDEST, WIDEST), (0, 100)), ROUNDS),
    "corner of the cube": lambda: TimeLimit(Halves(data=(0, 0.01)), ROUNDS),
}
ON_ANY_ENV = [name for name in agents.names() if not CLASSES[name].reference]


@cache
def learns_when_tidy(name):
    env = TimeLimit(Halves(), ROUNDS)
    return env.unwrapped.accuracy(agents.make(name, env, 0).learn(ROUNDS)) > 0.85


def log_of(rows, order):
    rng = np.random.default_rng(0)
    u, arms = rng.random(rows), rng.integers(2, size=rows)
    rewards = 1.0 * (rng.random(rows) < np.where(arms == (u > 0.5), 0.9, 0.1))
    key = {"time": np.arange(rows), "arm": arms, "covariate": u, "reward": rewards}[order]
    return (column[np.argsort(key, kind="stable")] for column in (u, arms, rewards))


def fed(agent, halves, rows, order):
    u, arms, rewards = log_of(rows, order)
    for pull in zip(halves.shown(u), arms, rewards, strict=True):
        agent.update(*pull)
    return agent


@each(ON_ANY_ENV)
def test_only_the_agents_that_ignore_the_covariate_fail_the_tidy_env(name):
    if accepts(name, Halves()):
        assert learns_when_tidy(name) == (name not in ("uniform", "ucb"))


@each(ON_ANY_ENV)
@pytest.mark.parametrize("case", UNTIDY)
def test_untidy_envs(name, case):
    env = UNTIDY[case]()
    if accepts(name, env):
        accuracy = env.unwrapped.accuracy(agents.make(name, env, 0).learn(ROUNDS))
        assert accuracy > 0.85 or not learns_when_tidy(name)


@each(ON_ANY_ENV)
@pytest.mark.parametrize("order", ["time", "arm", "covariate", "reward"])
@pytest.mark.parametrize("box", ["tight", "unbounded"])
def test_a_log_in_any_order(name, order, box):
    env = TimeLimit(Halves(), 2047) if box == "tight" else UNTIDY["unbounded"]()
    if accepts(name, env):
        agent = fed(agents.make(name, env, 0), env.unwrapped, 2047, order)
        assert env.unwrapped.accuracy(agent) > 0.85 or not learns_when_tidy(name)


@each(GENERAL)
def test_a_shift_changes_no_decision(name):
    env = make(dim=2, n_arms=3, noise="gaussian", horizon=600)
    shifted = gym.wrappers.TransformReward(env, lambda reward: reward + 100)
    ours, theirs = (compare(e, [name], 1).final_regret(name) for e in (env, shifted))
    assert ours == pytest.approx(theirs, rel=0.02)


@pytest.mark.parametrize("shift", [100, 1, -1])
@pytest.mark.parametrize("seed", range(4))
def test_one_armed_refuses_a_known_arm_that_does_not_pay_zero(shift, seed):
    env = gym.wrappers.TransformReward(make("OneArmedBandit-v0"), lambda reward: reward + shift)
    with pytest.raises(ValueError, match="needs the known arm to have mean 0"):
        agents.make("one-armed", env, seed).learn(300)


@pytest.mark.parametrize("rows", [4094, 4095, 4096])
@pytest.mark.parametrize("name", ["binned-ucb", "epsilon-greedy"])
def test_a_finer_grid_holds_every_pull(name, rows):
    agent = fed(agents.make(name, Halves(), 0), Halves(), rows, "arm")
    u, arms, _ = log_of(rows, "arm")
    assert agent.bins == (7 if rows == 4096 else 6)  # ⌊(n / ln n)^(1/3)⌋ at n = 4096 and 2048
    expected = np.histogram2d(u, arms, [agent.bins, 2], [[0, 1], [0, 1]])[0]
    pulls = agent.state.stats[..., 0] if name == "binned-ucb" else agent.state.pulls
    assert pulls.tolist() == expected.tolist()


def test_only_doubling_restarts():
    agent = fed(agents.make("binned-ucb", Halves(), 0, doubling=True), Halves(), 4095, "time")
    assert not agent.state.stats.any()


def test_compare_runs_across_one_step_episodes():
    gym.register("Halves-v0", Halves, max_episode_steps=1)
    try:
        with pytest.raises(ValueError, match="pass horizon="):
            compare("Halves-v0", ["binned-ucb"])
        ours = compare("Halves-v0", ["binned-ucb"], horizon=2000)
    finally:
        del gym.registry["Halves-v0"]
    whole = compare(Halves(), ["binned-ucb"], horizon=2000)
    longer = compare(TimeLimit(Halves(), 7), ["binned-ucb"], horizon=2000)
    for results in (ours, whole, longer):
        assert results.horizon == 2000
        assert (results.final_regret("binned-ucb") < 0.2 * 800).all()  # a random arm has 800


def test_normalised_observations_run_for_everyone(tmp_path):
    env = NormalizeObservation(make("OneArmedBandit-v0", sigma=0.1, horizon=1000))
    results = compare(env, [Threshold, "oracle", "binned-ucb:width=0.2", "uniform"], 1)
    regret = results.table()["regret"]
    assert regret["oracle"] == 0
    assert regret["binned-ucb:width=0.2"] < 0.3 * regret["uniform"]
    assert (results.runs["uniform"][0].where > 0).mean() > 0.8  # the map spans the data


def cells_hit(agent, points):
    """The cell of binned UCB's grid in which each point is counted."""
    found = []
    for point in points:
        before = agent.state.stats[:, 0, 0].copy()
        agent.update(np.float32([point]), 0, 1.0)
        found.append((agent.state.stats[:, 0, 0] - before).argmax())
    return found


def test_tight_bounds_are_kept_and_then_cost_no_memory():
    agent = agents.make("binned-ucb:bins=10", TimeLimit(Halves((-3, 7), (-3, 7)), 5000), 0)
    size = len(pickle.dumps(agent.learn(400)))
    assert len(pickle.dumps(agent.learn(2000))) < size + 100
    assert cells_hit(agent, [-2.01, -1.99, 5.99, 6.01]) == [0, 1, 8, 9]


def test_an_outlier_does_not_stretch_the_scale():
    env = UNTIDY["unbounded"]()
    agent = agents.make("binned-ucb", env, 0).learn(50)
    agent.update(np.float32([1e12]), 0, 1.0)
    assert env.accuracy(agent.learn(1000)) > 0.85


def test_past_its_limit_an_agent_keeps_what_it_has(monkeypatch):
    monkeypatch.setattr(preprocessing, "MAX_KEPT", 3 * 600)
    env = UNTIDY["unbounded"]()
    agent = agents.make("epsilon-greedy", env, 0).learn(3000)
    assert (agent.bins, agent.state.pulls.sum()) == (4, 3000)


@each([name for name in ON_ANY_ENV if name in GENERAL or name not in COMPILED])
def test_a_save_keeps_the_scale_the_history_and_the_waiting_log(name, tmp_path):
    env = UNTIDY["unbounded"]()
    agent = fed(agents.make(name, env, 0).learn(70), env, 30, "arm")
    agent.save(tmp_path / "agent")
    ours, theirs = (
        actions(play(env, twin, env.reset(seed=1)[0], 200)[0])
        for twin in (agents.load(tmp_path / "agent"), agent)
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("env", "obs", "message"),
    [
        (make(dim=300), np.eye(300, dtype=np.float32)[217] * 1.5, r"obs\[217\] is 1.5;.* 0 to 1$"),
        (Halves((-np.inf, np.inf)), [np.nan], r"obs\[0\] is nan"),
        (Halves((0, np.inf)), [-1], r"obs\[0\] is -1;.* 0 to inf"),
        (make("DiscreteCovariateBandit-v0"), 8, "integer from 0 to 7, got 8"),
    ],
)
def test_a_bad_observation_is_named_by_its_coordinate(env, obs, message):
    with pytest.raises(ValueError, match=message):
        agents.make("ucb", env).act(obs)
    with pytest.raises(ValueError, match="in row 1"):
        agents.make("ucb", env).predict([np.zeros_like(obs), obs])


@pytest.mark.parametrize("top", [1, 50])
def test_a_rare_region_within_honest_bounds_keeps_its_place(top):
    rng, agent = np.random.default_rng(0), agents.make("binned-ucb:bins=10", Halves((0, top)), 0)
    for t in range(1, 2000):
        agent.update(np.float32([top * rng.uniform(0, 0.2 if t % 70 else 1)]), 0, 1.0)
    assert cells_hit(agent, top * np.array([0.05, 0.55, 0.95])) == [0, 5, 9]
