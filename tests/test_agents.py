"""What holds for every agent."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from helpers import (
    CONTESTANTS,
    NUMPY_NAMES,
    SB3_NAMES,
    Foreign,
    actions,
    by_hand,
    compare,
    env_for,
    make,
    play,
    python,
    total_regret,
)
from hypothesis import given
from hypothesis import strategies as st

import agents
from covbandit_gym import ENV_IDS

every_agent = pytest.mark.parametrize("name", agents.names())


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
    loaded = agents.load(path, env if name == "full-information" else None)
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


@pytest.mark.parametrize("name", [*CONTESTANTS, "one-armed"])
def test_the_first_arm_is_uniform_over_seeds(name):
    env = env_for(name)
    obs, _ = env.reset(seed=0)
    counts = np.bincount([agents.make(name, env, seed).act(obs) for seed in range(240)])
    assert counts.min() > 0.7 * 240 / env.action_space.n


def test_an_agents_stream_is_not_the_envs():
    history = by_hand(make(horizon=3000), "uniform", seed=4)
    assert abs(np.corrcoef([obs[0] for obs, *_ in history], actions(history))[0, 1]) < 0.06
    assert agents.make("uniform", make(), 4).rng.random() != np.random.default_rng(4).random()


@pytest.mark.parametrize("name", sorted(set(CONTESTANTS) - {"uniform", "ucb", "linucb"}))
def test_contextual_agents_beat_the_best_fixed_arm(name):
    env = make(horizon=100_000 if name == "abse" else 20_000)
    means = env.problem.means(np.linspace(0, 1, 1000)[:, None])
    best_fixed = env.horizon * (means.max(axis=1, keepdims=True) - means).mean(axis=0).min()
    assert compare(env, [name], seeds=1).final_regret(name)[0] < 0.75 * best_fixed


@pytest.mark.parametrize("name", [*CONTESTANTS, "a2c"])
def test_anyones_env_with_no_horizon_and_rewards_beyond_0_and_1(name):
    agent = agents.make(name, Foreign(), seed=0).learn(2000)
    chosen, _ = agent.predict([[[-2.0], [1.0]], [[6.0], [1.0]]], deterministic=True)
    assert chosen.tolist() == [5, 6] or (name in ("uniform", "ucb") and set(chosen) <= {5, 6})


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_every_agent_runs_on_every_env_or_says_why(env_id):
    env = make(env_id, horizon=150)
    unsuited = set() if "OneArmed" in env_id else {"one-armed"}
    unsuited |= {"binned-oracle"} if "Drifting" in env_id or "Discrete" in env_id else set()
    for name in unsuited:
        with pytest.raises(ValueError, match="need"):
            agents.make(name, env)
    names = [name for name in [*NUMPY_NAMES, "dqn"] if name not in unsuited]
    results = compare(env, names, seeds=1)
    for name in names:
        assert results.final_regret(name)[0] == total_regret(by_hand(env, name))
    assert results.final_regret("oracle")[0] == 0
    assert all((np.diff(results.curves(name)) >= 0).all() for name in names)


@given(
    name=st.sampled_from(
        [name for name in NUMPY_NAMES if name not in ("one-armed", "binned-oracle")]
    ),
    delay=st.integers(0, 300),
    batch=st.integers(1, 90),
    dim=st.integers(1, 4),
    n_arms=st.sampled_from([2, 3, 200]),
    beta=st.floats(0.3, 1),
)
def test_blocks_equal_stepping_under_any_feedback(name, delay, batch, **parameters):
    env, feedback = make(horizon=500, **parameters), {"delay": delay, "batch": batch}
    in_blocks, stepped = (compare(e, [name], 1, **feedback) for e in (env, gym.Wrapper(env)))
    assert np.array_equal(in_blocks.curves(name), stepped.curves(name))


@given(name=st.sampled_from(CONTESTANTS), cut=st.integers(0, 400), seed=st.integers(0, 99))
def test_learn_goes_on_after_a_save(tmp_path_factory, name, cut, seed):
    folder = tmp_path_factory.mktemp("agents")
    agents.make(name, make(horizon=300), seed).learn(cut).save(folder / "agent")
    resumed = agents.load(folder / "agent").learn(400 - cut)
    unbroken = agents.make(name, make(horizon=300), seed).learn(400)
    assert all(map(np.array_equal, resumed.state, unbroken.state))
    assert resumed.env.round == 100


@pytest.mark.parametrize("name", [*CONTESTANTS, "one-armed", "full-information"])
def test_built_in_agents_pass_the_check_and_copy(name):
    env = env_for(name)
    agents.check_agent(name, env)
    agent = agents.make(name, env, 0).learn(50)
    twins = copy.deepcopy(agent), pickle.loads(pickle.dumps(agent)), agent
    runs = [actions(play(twin.env, twin, twin.env.reset(seed=1)[0], 50)[0]) for twin in twins]
    assert runs[0] == runs[1] == runs[2]


def test_contestants_need_only_the_spaces():
    env = make(horizon=200)
    for name in CONTESTANTS:
        blind = agents.make(name, agents.make(name, env).task, 0)
        assert blind.env is None
        assert actions(play(env, blind, env.reset(seed=0)[0], 200)[0]) == actions(
            by_hand(env, name)
        )


def test_a_covariate_of_one_belongs_to_the_last_bin():
    agent = agents.make("binned-ucb", make(), bins=4)
    for x, arm in ((1.0, 1), (0.7, 0)):
        agent.update([x], arm, 1)
    assert agent.predict([[0.75], [0.74]], deterministic=True)[0].tolist() == [1, 0]


def test_kernels_decide_alike_without_the_compiler():
    code = (
        "import agents, gymnasium as gym, warnings; warnings.simplefilter('ignore')\n"
        "env = gym.make('NonparamBandit-v0', horizon=200)\n"
        "names = ['binned-ucb', 'abse', 'adaptive-partition', 'knn-ucb']\n"
        "print(agents.compare(env, names, 1, 1).table().regret.round(9).to_dict())"
    )
    assert python("import os; os.environ['NUMBA_DISABLE_JIT'] = '1'\n" + code) == python(code)


def test_nothing_compiles_in_a_second_process():
    code = (
        "import agents, gymnasium as gym, numba.core.event as event\n"
        "with event.install_recorder('numba:compile') as compiled:\n"
        "    env = gym.make('NonparamBandit-v0', horizon=200)\n"
        "    agents.compare(env, seeds=1, n_jobs=1)\n"
        "    agents.make('binned-ucb', env).learn(5).predict([0.5])\n"
        "print(len(compiled.buffer))"
    )
    python(code)
    assert python(code).strip() == "0"
