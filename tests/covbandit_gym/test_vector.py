"""The native vector envs equal the looped ones."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from helpers import (
    assert_same,
    make,
    required,
)
from hypothesis import given
from hypothesis import strategies as st

from covbandit_gym import ENV_IDS
from covbandit_gym.vector import BanditVectorEnv


def pair(env_id, copies, mode=AutoresetMode.NEXT_STEP, **parameters):
    native = gym.make_vec(env_id, copies, autoreset_mode=mode, **required(env_id), **parameters)
    assert isinstance(native, BanditVectorEnv)
    return native, SyncVectorEnv([lambda: make(env_id, **parameters)] * copies, autoreset_mode=mode)


@pytest.mark.parametrize("env_id", ENV_IDS)
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_equal_to_sync_across_resets(env_id, mode):
    native, looped = pair(env_id, 3, mode, horizon=7)
    assert native.metadata["autoreset_mode"] == mode
    assert (native.observation_space, native.action_space) == (
        looped.observation_space,
        looped.action_space,
    )
    assert_same(native.reset(seed=5), looped.reset(seed=5))
    for t, arms in enumerate(np.random.default_rng(0).integers(2, size=(40, 3))):
        step = native.step(arms)
        assert_same(step, looped.step(arms))
        mask = step[3] if mode == AutoresetMode.DISABLED else np.zeros(3, bool)
        mask = mask | (np.arange(3) == (1 if t == 10 else -1))
        if mask.any():
            assert_same(*(env.reset(options={"reset_mask": mask}) for env in (native, looped)))
    assert_same(native.reset(seed=[9, None, 3]), looped.reset(seed=[9, None, 3]))


@given(
    copies=st.integers(1, 5),
    seed=st.integers(0, 2**40),
    dim=st.sampled_from([1, 3, 3000]),
    n_arms=st.integers(2, 5),
    beta=st.floats(0.2, 1),
    horizon=st.integers(1, 30),
    noise=st.sampled_from(["bernoulli", "gaussian"]),
)
def test_equal_for_any_parameters(copies, seed, **parameters):
    native, looped = pair("NonparamBandit-v0", copies, **parameters)
    assert_same(native.reset(seed=seed), looped.reset(seed=seed))
    for arms in np.random.default_rng(0).integers(2, size=(35, copies)):
        assert_same(native.step(arms), looped.step(arms))


def test_a_sampler_and_a_pickle_keep_the_stream():
    native, looped = pair("CustomBandit-v0", 2, sampler=lambda rng, n: rng.random((n, 1)) ** 2)
    assert_same(native.reset(seed=0), looped.reset(seed=0))
    for t in range(300):
        native = pickle.loads(pickle.dumps(native)) if t == 100 else native
        assert_same(native.step([0, 1]), looped.step([0, 1]))


def test_refused_actions_cost_no_round():
    native, looped = pair("NonparamBandit-v0", 2)
    with pytest.raises(gym.error.ResetNeeded):
        native.step([0, 1])
    assert_same(native.reset(seed=0), looped.reset(seed=0))
    for arms in ([0, 2], [-1, 0], [0.5, 1], [0], [[0, 1]], 0):
        with pytest.raises(ValueError, match="actions must be 2 integers from 0 to 1"):
            native.step(arms)
    assert_same(native.step([1, 1]), looped.step([1, 1]))


def test_frames_and_wrappers():
    native, looped = pair("NonparamBandit-v0", 2, render_mode="rgb_array")
    for env in (native, looped):
        env.reset(seed=0)
        env.step([0, 1])
    assert_same(native.render(), looped.render())
    wrappers = [gym.wrappers.RecordEpisodeStatistics]
    with pytest.raises(gym.error.Error, match="wrappers"):
        gym.make_vec("NonparamBandit-v0", 2, wrappers=wrappers)
    wrapped = gym.make_vec("NonparamBandit-v0", 2, "sync", wrappers=wrappers, horizon=1)
    wrapped.reset(seed=0)
    assert wrapped.step([0, 0])[4]["episode"]["l"].tolist() == [1, 1]


@pytest.mark.parametrize("limit", [1, 5, 50])
def test_max_episode_steps_equals_the_time_limit_wrapper(limit):
    native, looped = pair("DriftingBandit-v0", 2, horizon=20, max_episode_steps=limit)
    assert_same(native.reset(seed=0), looped.reset(seed=0))
    for _ in range(45):
        assert_same(native.step([0, 1]), looped.step([0, 1]))


def test_call_and_get_attr_see_each_copy():
    native, looped = pair("NonparamBandit-v0", 2, horizon=20)
    for env in (native, looped):
        env.reset(seed=3)
        env.step([0, 1])
    for name in ("round", "episode", "horizon", "np_random_seed"):
        assert native.get_attr(name) == looped.get_attr(name)
    assert_same(native.call("reset", seed=9), looped.call("reset", seed=9))
    assert_same(native.step([0, 1]), looped.step([0, 1]))
    with pytest.raises(AttributeError, match="nothing"):
        native.get_attr("nothing")


def test_each_env_has_its_own_metadata():
    """Gymnasium 1.1.0's vector envs write their autoreset mode into their first env's."""
    first = gym.make("ConstantBandit-v0")
    envs = [first, copy.copy(first), gym.make("ConstantBandit-v0")]
    envs += [gym.make_vec("ConstantBandit-v0") for _ in range(2)]
    for number, env in enumerate(envs):
        env.metadata["mark"] = number
        env.metadata["render_modes"].append(number)
    assert [env.metadata["mark"] for env in envs] == [0, 1, 2, 3, 4]
    assert [env.metadata["render_modes"][1:] for env in envs] == [[0], [1], [2], [3], [4]]
    assert "mark" not in gym.make("ConstantBandit-v0").metadata
