import gymnasium as gym
import numpy as np
import pytest
from helpers import (
    GENERAL,
    Threshold,
    by_hand,
    compare,
    make,
    total_regret,
)
from hypothesis import given
from hypothesis import strategies as st

import agents


@given(
    name=st.sampled_from([*GENERAL, "oracle", "full-information"]),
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


def test_the_error_map_holds_the_regret_by_covariate():
    env = make(dim=3, horizon=900)
    x, _, _, regrets = map(np.array, zip(*by_hand(env, "uniform"), strict=True))
    expected = np.histogram2d(x[:, 0], x[:, 1], 16, [[0, 1]] * 2, weights=regrets)[0]
    assert compare(env, ["uniform"]).runs["uniform"][0].where == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper])
def test_feedback_arrives_on_schedule(wrap):
    known, seen = [], []

    class Listener(agents.Agent):
        def act(self, obs):
            known.append(len(seen))
            return 0

        def update(self, obs, action, reward):
            seen.append(obs[0])

    compare(wrap(make(horizon=12)), [Listener], 1, delay=2, batch=3)
    assert known == [0, 0, 0, 1, 1, 1, 4, 4, 4, 7, 7, 7]
    assert seen == [obs[0] for obs, *_ in by_hand(make(horizon=12), "uniform")][:10]


def test_a_plain_agent_over_many_blocks_with_late_feedback():
    env = make(dim=300, horizon=700)
    ours, stepped = (compare(e, [Threshold], delay=150, batch=7) for e in (env, gym.Wrapper(env)))
    assert np.array_equal(ours.curves(Threshold), stepped.curves(Threshold))


def test_wrappers_are_stepped_through():
    env = make(horizon=3000)
    upside_down = compare(
        gym.wrappers.TransformReward(env, lambda r: -r), ["binned-ucb", "uniform"]
    )
    assert (upside_down.final_regret("binned-ucb") > upside_down.final_regret("uniform")).all()
    mirrored = gym.wrappers.TransformObservation(env, lambda x: 1 - x, env.observation_space)
    assert not compare(mirrored, ["oracle"], horizon=200).final_regret("oracle").any()
    limited = compare(gym.make("NonparamBandit-v0", max_episode_steps=50), ["uniform"])
    assert limited.horizon == 50


def test_a_subclass_that_overrides_act_is_obeyed():
    class Contrary(agents.BinnedUCB):
        def act(self, obs):
            return 1 - super().act(obs)

    env = make(horizon=300)
    assert compare(env, [Contrary], 1).final_regret(Contrary) == total_regret(
        by_hand(env, Contrary)
    )


class Reusing(gym.ObservationWrapper):
    """Writes every observation into one array."""

    def observation(self, obs):
        self.array = getattr(self, "array", obs.copy())
        self.array[:] = obs
        return self.array


def test_learn_on_an_env_that_reuses_its_array():
    reusing, plain = (Threshold(env, 0).learn(50) for env in (Reusing(make()), make()))
    assert reusing.total == plain.total


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper])
def test_a_failure_in_update_names_its_round(wrap):
    class Fragile(Threshold):
        pulls = 0

        def update(self, obs, action, reward):
            self.pulls += 1
            assert self.pulls <= 137

    with pytest.raises(agents.RunsFailed, match="round 137: Assert"):
        compare(wrap(make(dim=300, horizon=200)), [Fragile], 1)
