import gymnasium as gym
import numpy as np
import pytest
from helpers import compare, make

import agents
from covbandit_gym import LastPull

SETTINGS = {"dim": 1, "instances": range(20), "horizon": 40}


def timed(env):
    return gym.wrappers.TimeAwareObservation(LastPull(env))


def regret_by_hand(env, decide, seed):
    (obs, _), state, info = env.reset(seed=seed), None, {}
    while "episode_regret" not in info:
        action, state = decide(obs, state)
        obs, *_, info = env.step(action)
    return info["episode_regret"]


def stay_if_paid(obs, state):
    arm = 0 if state is None else state if obs[4] else 1 - state
    return arm, arm


@pytest.mark.parametrize("wrap", [LastPull, timed])
def test_a_function_with_a_state_equals_its_loop(wrap):
    env = make("FieldBandit-v0", **SETTINGS)
    results = compare(env, [agents.trained(stay_if_paid, wrap), "uniform"], 3)
    own = wrap(make("FieldBandit-v0", max_episode_steps=40, **SETTINGS))
    expected = [regret_by_hand(own, stay_if_paid, seed) for seed in range(3)]
    assert results.final_regret("stay_if_paid").tolist() == expected
    with pytest.raises(agents.RunsFailed, match="delay or batch"):
        compare(env, [agents.trained(stay_if_paid, wrap)], delay=2)


def test_a_random_function_follows_the_seed():
    coin = agents.trained(lambda obs, state, rng: (rng.integers(2), None))
    first, second = (compare(make(horizon=99), {"coin": coin}).final_regret("coin") for _ in "ab")
    assert first.tolist() == second.tolist()
    with pytest.raises(agents.RunsFailed, match=r"\(action, state\)"):
        compare(make(horizon=9), [agents.trained(lambda obs, state: 0)])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["recurrent", "normalised", "dqn"])
def test_a_model_enters_as_it_is(kind):
    from sb3_contrib import RecurrentPPO
    from stable_baselines3 import DQN, PPO
    from stable_baselines3.common.vec_env import VecNormalize

    from covbandit_gym.sb3 import BanditVecEnv, VecLastPull

    envs = VecLastPull(BanditVecEnv("FieldBandit-v0", 4, **SETTINGS))
    if kind == "recurrent":
        small = {"lstm_hidden_size": 8}
        model = RecurrentPPO("MlpLstmPolicy", envs, n_steps=16, n_epochs=1, policy_kwargs=small)
    elif kind == "normalised":
        model = PPO("MlpPolicy", envs := VecNormalize(envs), n_steps=16, n_epochs=1, seed=0)
    else:
        model = DQN("MlpPolicy", envs, seed=0)
    model.learn(128)

    def decide(obs, state):
        obs = envs.normalize_obs(obs) if kind == "normalised" else obs
        return model.predict(obs, state, deterministic=True)

    env = make("FieldBandit-v0", **SETTINGS)
    expected = [regret_by_hand(LastPull(env), decide, seed) for seed in range(3)]
    sampling = agents.trained(model, deterministic=False)
    here, there = (
        compare(env, {"as is": model, "sampling": sampling}, 3, n_jobs=n) for n in (1, 2)
    )
    assert here.final_regret("as is").tolist() == there.final_regret("as is").tolist() == expected
    assert np.array_equal(here.curves("sampling"), there.curves("sampling"))
    with pytest.raises(ValueError, match=r"shape \(5,\).*wrap="):
        compare(make(dim=3), [model])
