import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

import agents

ROOT = Path(__file__).parent.parent
DATA = Path(__file__).parent / "data"
SB3_NAMES = ["ppo", "a2c", "dqn"]
REFERENCES = ["oracle", "binned-oracle", "full-information"]
NUMPY_NAMES = [name for name in agents.names() if name not in SB3_NAMES]
CONTESTANTS = [name for name in NUMPY_NAMES if name not in (*REFERENCES, "one-armed")]


def required(env_id):
    return {"data": str(DATA / "plants.csv"), "label": "kind"} if "Dataset" in env_id else {}


def make(env_id="NonparamBandit-v0", **parameters):
    return gym.make(env_id, **required(env_id) | parameters)


def env_for(name, horizon=600):
    if name == "one-armed":
        return make("OneArmedBandit-v0", horizon=horizon)
    return make(dim=2, n_arms=3, horizon=horizon)


def play(env, agent, obs, rounds):
    """The hand-written loop: (history of (obs, action, reward, regret), next observation)."""
    history = []
    for _ in range(rounds):
        action = agent.act(obs)
        following, reward, _, _, info = env.step(action)
        agent.update(obs, action, reward)
        history.append((obs, action, reward, info.get("regret")))
        obs = following
    return history, obs


def by_hand(env, name, seed=0, **parameters):
    obs, _ = env.reset(seed=seed)
    agent = agents.make(name, env, seed=seed, **parameters)
    return play(env, agent, obs, agent.horizon)[0]


def actions(history):
    return [action for _, action, _, _ in history]


def total_regret(history):
    return np.cumsum([regret for *_, regret in history])[-1]


def compare(env, names, seeds=2, **options):
    return agents.compare(env, names, seeds, **{"n_jobs": 1, "progress": False} | options)


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Foreign(gym.Env):
    """Someone else's env: a matrix for an observation, odd bounds, and actions from 5."""

    observation_space = gym.spaces.Box(-3, 7, (2, 1), np.float64)
    action_space = gym.spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-3, 7, (2, 1))
        return self.x, {}

    def step(self, action):
        assert action in self.action_space
        right = bool(action == (6 if self.x[0, 0] > 2 else 5))
        self.x = self.np_random.uniform(-3, 7, (2, 1))
        return self.x, 5.0 * right - 2, False, False, {"regret": 5.0 * (not right)}
