"""What holds for every agent."""

import copy
import pickle

import joblib
import numpy as np
import pytest
from helpers import (
    CLASSES,
    COMPILED,
    CONTESTANTS,
    GENERAL,
    NUMPY_NAMES,
    SB3_NAMES,
    Foreign,
    accepts,
    actions,
    by_hand,
    compare,
    each,
    env_for,
    make,
    play,
    same_state,
    total_regret,
)
from hypothesis import given
from hypothesis import strategies as st

import agents
from agents.core.registry import agent_class
from covbandit_gym import ENV_IDS
from covbandit_gym.arguments import keywords

every_agent = each(agents.names())
NEVER_RIGHT = [float("nan"), float("inf"), "nonsense", {"a": 1}, -1e9]


def rounds_for(name):
    return 280 if name in SB3_NAMES else 900


@every_agent
def test_compare_equals_the_hand_written_loop(name):
    env = env_for(name, rounds_for(name))
    results = compare(env, [name], seeds=[7])
    regrets = np.cumsum([regret for *_, regret in by_hand(env, name, 7)])
    assert results.curves(name)[0].tolist() == regrets[results.rounds - 1].tolist()


@every_agent
def test_save_load_and_continue_equals_an_unbroken_run(name, tmp_path):
    env, path = env_for(name, rounds_for(name)), tmp_path / "agent.npz"
    unbroken = actions(by_hand(env, name))
    agent = agents.make(name, env, seed=0)
    first, obs = play(env, agent, env.reset(seed=0)[0], 141)
    agent.save(path)
    loaded = agents.load(path, env if agent.reference else None)
    assert type(loaded) is type(agent)
    assert actions(first + play(env, loaded, obs, rounds_for(name) - 141)[0]) == unbroken


@every_agent
def test_predict_and_refused_calls_leave_the_run_unchanged(name):
    env = env_for(name, 200)
    unbroken, history = actions(by_hand(env, name)), []
    agent, (obs, _) = agents.make(name, env, seed=0), env.reset(seed=0)
    batch = np.random.default_rng(0).random((5, agent.dim))
    for _ in range(10):
        for deterministic in (True, False):
            chosen, state = agent.predict(batch, deterministic=deterministic)
            assert (chosen.shape, state) == ((5,), None)
            assert np.array_equal(agent.predict(batch, deterministic=deterministic)[0], chosen)
        assert agent.predict(obs)[0].shape == ()
        for bad in (obs + 1.5, -obs, obs * np.nan, np.r_[obs, obs], obs[None], "a", None):
            for call in (agent.act, lambda bad: agent.update(bad, 0, 1.0)):
                with pytest.raises(ValueError, match="obs must"):
                    call(bad)
        for action, reward in ((-1, 0.0), (3, 0.0), (0.5, 0.0), (0, np.nan), (0, np.inf), (0, "1")):
            with pytest.raises((ValueError, TypeError), match=r"(action|reward) must"):
                agent.update(obs, action, reward)
        part, obs = play(env, agent, obs, 20)
        history += part
    assert actions(history) == unbroken


@each(CONTESTANTS)
def test_the_first_arm_is_uniform_over_seeds(name):
    env = env_for(name)
    obs, _ = env.reset(seed=0)
    counts = np.bincount([agents.make(name, env, seed).act(obs) for seed in range(240)])
    assert counts.min() > 0.7 * 240 / env.action_space.n


def test_an_agents_stream_is_not_the_envs():
    history = by_hand(make(horizon=3000), "uniform", seed=4)
    assert abs(np.corrcoef([obs[0] for obs, *_ in history], actions(history))[0, 1]) < 0.06
    assert agents.make("uniform", make(), 4).rng.random() != np.random.default_rng(4).random()


@each(sorted(set(GENERAL) - {"uniform", "ucb", "linucb", "lints"}))
def test_contextual_agents_beat_the_best_fixed_arm(name):
    env = make(horizon=100_000 if name == "abse" else 20_000)
    means = env.problem.means(np.linspace(0, 1, 1000)[:, None])
    best_fixed = env.horizon * (means.max(axis=1, keepdims=True) - means).mean(axis=0).min()
    assert compare(env, [name], seeds=1).final_regret(name)[0] < 0.75 * best_fixed


@each([*GENERAL, "a2c"])
def test_anyones_env_with_no_horizon_and_rewards_beyond_0_and_1(name):
    agent = agents.make(name, Foreign(), seed=0).learn(2000)
    chosen, _ = agent.predict([[[-2.0], [1.0]], [[6.0], [1.0]]], deterministic=True)
    assert chosen.tolist() == [5, 6] or (name in ("uniform", "ucb") and set(chosen) <= {5, 6})


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_every_agent_runs_on_every_env_or_says_why(env_id):
    env = make(env_id, horizon=150)
    names = [name for name in NUMPY_NAMES if accepts(name, env)]
    assert set(GENERAL) < set(names)
    results = compare(env, names, seeds=1)
    for name in names:
        assert results.final_regret(name)[0] == total_regret(by_hand(env, name))
    assert results.final_regret("oracle")[0] == 0
    assert all((np.diff(results.curves(name)) >= 0).all() for name in names)


@given(name=st.sampled_from(GENERAL), cut=st.integers(0, 700), seed=st.integers(0, 99))
def test_learn_goes_on_after_a_save(tmp_path_factory, name, cut, seed):
    folder = tmp_path_factory.mktemp("agents")
    agents.make(name, make(horizon=300), seed).learn(cut).save(folder / "agent")
    resumed = agents.load(folder / "agent").learn(700 - cut)
    unbroken = agents.make(name, make(horizon=300), seed).learn(700)
    x = np.linspace(0, 1, 50)[:, None]
    assert np.array_equal(resumed.probabilities(x), unbroken.probabilities(x))
    assert name not in COMPILED or same_state(resumed.state, unbroken.state)
    assert resumed.env.round == 100


@each(COMPILED)
def test_built_in_agents_pass_the_check_and_copy(name):
    env = env_for(name)
    agents.check_agent(name, env)
    agent = agents.make(name, env, 0).learn(50)
    twins = copy.deepcopy(agent), pickle.loads(pickle.dumps(agent)), agent
    runs = [actions(play(twin.env, twin, twin.env.reset(seed=1)[0], 50)[0]) for twin in twins]
    assert runs[0] == runs[1] == runs[2]


def test_contestants_need_only_the_spaces():
    env = make(horizon=200)
    for name in GENERAL:
        blind = agents.make(name, agents.make(name, env).task, 0)
        assert blind.env is None
        assert actions(play(env, blind, env.reset(seed=0)[0], 200)[0]) == actions(
            by_hand(env, name)
        )


@each(NUMPY_NAMES)
def test_every_agent_argument_is_checked_by_name(name):
    env = env_for(name)
    for parameter in [*keywords(agent_class(name).__init__)][2:]:
        zero_is_right = parameter in ("seed", "epsilon", "known_arm")
        for value in NEVER_RIGHT + [0] * (not zero_is_right):
            with pytest.raises((ValueError, TypeError), match=f"{parameter} must be"):
                agents.make(name, env, **{parameter: value})
    with pytest.raises(TypeError, match="env must be"):
        agents.make(name, "NonparamBandit-v0")


@every_agent
def test_it_is_exported_and_knows_its_parameters(name):
    agent = agents.make(name, env_for(name), seed=3)
    assert getattr(agents, type(agent).__name__) is CLASSES[name]
    assert agent.get_params()["seed"] == 3
    assert actions(by_hand(env_for(name, 30), CLASSES[name], **agent.get_params())) == actions(
        by_hand(env_for(name, 30), name, 3)
    )


@each(COMPILED)
def test_an_agent_mapped_read_only_from_a_file_goes_on(name, tmp_path):
    agent = agents.make(name, env_for(name), 0).learn(150)
    joblib.dump(agent, tmp_path / "agent")
    mapped, x = joblib.load(tmp_path / "agent", mmap_mode="r"), np.full((3, agent.dim), 0.3)
    assert np.array_equal(mapped.predict(x)[0], agent.predict(x)[0])
    assert same_state(mapped.learn(150).state, agent.learn(150).state)


@each(["squarecb", "vw"])
def test_so_does_one_whose_model_another_library_holds(name, tmp_path):
    agent = agents.make(name, env_for(name), 0).learn(150)
    joblib.dump(agent, tmp_path / "agent")
    mapped, x = joblib.load(tmp_path / "agent", mmap_mode="r"), np.full((3, agent.dim), 0.3)
    assert np.array_equal(mapped.learn(50).probabilities(x), agent.learn(50).probabilities(x))
