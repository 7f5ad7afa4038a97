import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from helpers import (
    SB3_NAMES,
    Foreign,
    actions,
    by_hand,
    compare,
    make,
    play,
    python,
)
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.monitor import Monitor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import agents
from agents.adapters.sb3.agent import PRESETS
from agents.adapters.sb3.features import FourierFeatures

pytestmark = pytest.mark.slow


pytestmark = pytest.mark.slow


class Recorder(gym.Wrapper):
    """Keeps the actions, and the seed that SB3 would override."""

    def reset(self, **_):
        self.actions = getattr(self, "actions", [])
        return self.env.reset(seed=3)

    def step(self, action):
        self.actions.append(int(action))
        return self.env.step(action)


@pytest.mark.parametrize("name", SB3_NAMES)
@pytest.mark.parametrize("preset", ["bandit", "default"])
def test_decisions_equal_the_librarys_own_learn(name, preset):
    env, settings = make(horizon=520), {"n_steps": 128} if name == "ppo" else {}
    ours = actions(by_hand(env, name, 3, preset=preset, **settings))
    if preset == "bandit":
        features = {"features_extractor_class": FourierFeatures}
        settings = PRESETS[name.upper()] | {"gamma": 0.0, "policy_kwargs": features}
    recorder, seed = Recorder(env), agents.make(name, env, seed=3).model.seed
    getattr(sb3, name.upper())("MlpPolicy", recorder, seed=seed, **settings).learn(520)
    assert ours == recorder.actions[:520]


@pytest.mark.parametrize("name", SB3_NAMES)
def test_the_presets_learn(name):
    results = compare(make(horizon=3000), ["uniform", name], seeds=1)
    assert results.final_regret(name) < 0.6 * results.final_regret("uniform")


def test_agents_leave_each_other_and_the_global_generators_alone():
    alone = actions(by_hand(make(horizon=150), "dqn"))
    torch.manual_seed(1)
    np.random.seed(1)
    expected = torch.rand(1), np.random.rand()
    torch.manual_seed(1)
    np.random.seed(1)
    env = make(horizon=150)
    obs, _ = env.reset(seed=0)
    agent, other, together = agents.make("dqn", env, 0), agents.make("ppo", env, 5), []
    for _ in range(150):
        other.act(obs)
        history, obs = play(env, agent, obs, 1)
        together += actions(history)
    assert together == alone
    assert (torch.rand(1), np.random.rand()) == expected


@pytest.mark.parametrize("algorithm", ["TRPO", "QRDQN"])
def test_any_other_algorithm(algorithm, tmp_path):
    import sb3_contrib

    settings = {"n_steps": 128} if algorithm == "TRPO" else {}
    cls = getattr(sb3_contrib, algorithm)
    agent = agents.SB3Agent(make(), np.int64(0), cls, **settings).learn(200)
    assert isinstance(agent.model, cls)
    assert agent.model._n_updates > 0
    agent.save(tmp_path / "agent.npz")
    x = np.linspace(0, 1, 20)[:, None]
    assert np.array_equal(
        agents.SB3Agent.load(tmp_path / "agent.npz").predict(x)[0], agent.predict(x)[0]
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "sb3_contrib.RecurrentPPO"}, "standard on-policy or off-policy"),
        ({"algorithm": "antigravity.Fly"}, "algorithm must be a class"),
        ({"algorithm": sb3.SAC, "preset": "default"}, "SAC refuses"),
        ({"n_step": 5}, "valid names: .*n_steps"),
    ],
)
def test_unfit_algorithms_are_refused(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        agents.SB3Agent(make(), 0, **settings)


def test_torch_is_needed_only_for_these_agents():
    message = python(
        "import sys; sys.modules['torch'] = None\n"
        "import agents, gymnasium as gym\n"
        "env = gym.make('NonparamBandit-v0', horizon=100)\n"
        "agents.compare(env, seeds=1, n_jobs=1)\n"
        "try: agents.make('ppo', env)\n"
        "except ImportError as error: print(error)"
    )
    assert 'pip install "covbandit-gym[sb3]"' in message


def library(name, env, seed, **settings):
    return getattr(sb3, name.upper())("MlpPolicy", env, seed=seed, **settings)


def weights(model):
    return model.policy.parameters_to_vector()


class Chained(gym.Wrapper):
    """Starts from seed 3, whatever SB3 asks, and then goes on to further episodes."""

    def reset(self, **_):
        seed, self.has_begun = None if hasattr(self, "has_begun") else 3, True
        return self.env.reset(seed=seed)


class Terminating(gym.Wrapper):
    def step(self, action):
        obs, reward, _, truncated, info = self.env.step(action)
        return obs, reward, bool(obs[0] > 0.9), truncated, info


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ppo", {"n_steps": 64}),
        ("a2c", {}),
        ("dqn", {}),
        ("dqn", {"buffer_size": 130}),
        (
            "dqn",
            {
                "optimize_memory_usage": True,
                "replay_buffer_kwargs": {"handle_timeout_termination": False},
            },
        ),
    ],
)
def test_weights_equal_the_librarys_across_the_ends_of_episodes(name, settings, tmp_path):
    def env():
        return Terminating(make(horizon=12))

    settings |= {"gamma": 0.9}
    agent = agents.make(name, env(), 3, preset="default", **settings).learn(320)
    theirs = library(name, Chained(env()), agent.model.seed, **settings).learn(320)
    assert weights(agent.model) == pytest.approx(weights(theirs), abs=1e-6)
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent", env())
    assert np.array_equal(weights(loaded.learn(130).model), weights(agent.learn(130).model))


def test_learn_trains_on_its_last_rollout():
    assert agents.make("ppo", make(), 0, preset="default").learn(2048).model._n_updates == 10


def test_the_replay_buffer_is_no_longer_than_the_run():
    agent = agents.make("dqn", make(dim=500, horizon=150), 0).learn(150)
    assert len(agent.model.replay_buffer.observations) == 150


def test_a_spare_normal_draw_of_the_users_survives():
    np.random.seed(1)
    expected = np.random.randn(6).tolist()
    agent = agents.make("dqn", make(), 0, learning_starts=0)
    np.random.seed(1)
    assert [(np.random.randn(), agent.act([0.5]))[0] for _ in range(6)] == expected


def test_agents_in_two_threads_decide_as_they_do_alone():
    def run(seed):
        return actions(by_hand(make(horizon=200), "ppo", seed))

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, [0, 1])) == [run(0), run(1)]


def test_a_decaying_learning_rate_keeps_learning_past_the_horizon():
    agent = agents.make("a2c", make(horizon=64), 0, learning_rate=lambda left: 0.01 * left)
    before = weights(agent.learn(64).model)
    assert not np.array_equal(weights(agent.learn(64).model), before)


def test_classes_are_saved_and_a_function_is_asked_for_again(tmp_path):
    def schedule(left):
        return 0.01 * left

    policy = {"activation_fn": torch.nn.ReLU, "optimizer_class": torch.optim.AdamW}
    agent = agents.make("ppo", make(), 0, policy_kwargs=policy, learning_rate=schedule).learn(200)
    agent.save(tmp_path / "agent")
    with pytest.raises(TypeError, match=r"load\(path, env, learning_rate=\.\.\.\)"):
        agents.load(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent", learning_rate=schedule)
    assert np.array_equal(weights(loaded.learn(200).model), weights(agent.learn(200).model))


class Counting(BaseCallback):
    def __init__(self, stop_at=None):
        super().__init__()
        self.events, self.stop_at = [], stop_at

    def _on_step(self):
        info = self.locals["infos"][0]
        self.events.append((self.num_timesteps, float(self.locals["rewards"][0]), info["regret"]))
        return self.num_timesteps != self.stop_at

    def _on_rollout_start(self):
        self.events.append("start")

    def _on_rollout_end(self):
        self.events.append("end")


@pytest.mark.parametrize("name", ["a2c", "dqn"])
def test_callbacks_hear_what_the_library_tells_them(name):
    ours, theirs, env = Counting(), Counting(), make(horizon=120)
    agent = agents.make(name, env, 3, preset="default").learn(120, callback=ours)
    library(name, Chained(env), agent.model.seed).learn(120, callback=theirs)
    assert ours.events == theirs.events
    assert agent.learn(100, callback=Counting(stop_at=130)).model.num_timesteps == 130


@pytest.mark.parametrize("name", ["a2c", "dqn"])
def test_logs_are_written(name, tmp_path, capsys):
    agents.make(name, make(), 0, verbose=1, tensorboard_log=str(tmp_path)).learn(130)
    assert "total_timesteps" in capsys.readouterr().out
    events = EventAccumulator(str(tmp_path / f"{name.upper()}_1")).Reload()
    assert {"rollout/mean_reward", "train/learning_rate"} <= set(events.Tags()["scalars"])


def test_the_models_own_learn_and_evaluation_work_on_anyones_env(tmp_path):
    agent = agents.make("a2c", Foreign(), 0)
    agent.model.learn(1500)
    assert agent.predict([[[-2.0], [1.0]], [[6.0], [1.0]]], deterministic=True)[0].tolist() == [
        5,
        6,
    ]
    seen = Monitor(agent.as_model_sees(gym.wrappers.TimeLimit(Foreign(), 50)))
    evaluation = EvalCallback(seen, eval_freq=10, n_eval_episodes=1, verbose=0)
    agent.learn(10, callback=evaluation)
    assert evaluation.last_mean_reward > 100  # always right gives 150, and a random arm 25


def test_the_librarys_zip_is_told_from_a_saved_agent(tmp_path):
    agents.make("ppo", make()).model.save(tmp_path / "model.zip")
    with pytest.raises(ValueError, match=r"written by Stable-Baselines3's model\.save"):
        agents.load(tmp_path / "model.zip")


def test_a_zip_of_the_first_release_finds_its_features():
    assert pickle.loads(b"cagents.sb3_bridge.features\nFourierFeatures\n.") is FourierFeatures
