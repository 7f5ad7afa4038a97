import json
import re
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from scipy import stats

import agents
from agents.core.registry import agent_class
from agents.kernels import CompiledAgent

ROOT = Path(__file__).parent.parent
DATA = Path(__file__).parent / "data"
GOLDEN = json.loads((DATA / "golden.json").read_text())

# Agents are picked by what their classes declare, so that a new one is tested as soon as it is
# registered.
CLASSES = {name: agent_class(name) for name in agents.names()}
SB3_NAMES = [name for name, cls in CLASSES.items() if issubclass(cls, agents.SB3Agent)]
NUMPY_NAMES = [name for name in CLASSES if name not in SB3_NAMES]
COMPILED = [name for name, cls in CLASSES.items() if issubclass(cls, CompiledAgent)]


def public_names():
    """As users write them. This imports torch."""
    modules = "agents", "agents.kernels", "covbandit_gym", "covbandit_gym.tables"
    names = [f"{module}.{name}" for module in modules for name in import_module(module).__all__]
    sb3 = import_module("covbandit_gym.sb3")
    names += [
        f"{sb3.__name__}.{name}"
        for name, value in vars(sb3).items()
        if getattr(value, "__module__", None) == sb3.__name__ and not name.startswith("_")
    ]
    names += [place.replace(":", ".") for place in import_module("covbandit_gym").ENV_IDS.values()]
    return [name for name in names if name not in modules]


def accepts(name, env):
    try:
        agents.make(name, env)
    except ValueError as refusal:
        assert re.search("need|at most", str(refusal))  # noqa: PT017
        return False
    return True


def each(names):
    """Parametrise over agents. Those on torch are slow, and an agent's tests share a worker."""
    slow = [pytest.mark.slow]
    return pytest.mark.parametrize(
        "name",
        [
            pytest.param(name, marks=slow if name in SB3_NAMES else pytest.mark.xdist_group(name))
            for name in names
        ],
    )


def required(env_id):
    return {"data": str(DATA / "plants.csv"), "label": "kind"} if "Dataset" in env_id else {}


def make(env_id="NonparamBandit-v0", **parameters):
    return gym.make(env_id, **required(env_id) | parameters)


@cache
def _suited_setting(name):
    usual = {"dim": 2, "n_arms": 3}
    return (
        ("NonparamBandit-v0", usual) if accepts(name, make(**usual)) else ("OneArmedBandit-v0", {})
    )


def env_for(name, horizon=600):
    env_id, parameters = _suited_setting(name)
    return make(env_id, horizon=horizon, **parameters)


CONTESTANTS = [name for name in NUMPY_NAMES if not CLASSES[name].reference]
# Those that take any env; the others have a model that the env must declare.
GENERAL = [name for name in CONTESTANTS if accepts(name, make(dim=2, n_arms=3))]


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


def assert_follows(history, rule, tolerance=1e-9):
    x, arms, rewards, _ = (np.array(column) for column in zip(*history, strict=True))
    x = x.astype(float)
    for t, arm in enumerate(arms):
        scores = np.array(rule(x[t], x[:t], arms[:t], rewards[:t]))
        assert scores[arm] >= scores.max() - tolerance, f"round {t}"


def agree(counts, chances):
    """Each count is within the central 99.99% of its binomial law."""
    low, high = stats.binom.interval(0.9999, counts.sum(), chances.clip(0, 1))
    return ((low <= counts) & (counts <= high)).all()


def rollout(env, arms):
    steps = [env.step(arm) for arm in arms]
    return [(np.asarray(obs).tolist(), *rest) for obs, *rest in steps]


def assert_same(native, looped):
    assert data_equivalence(native, looped, exact=True), (native, looped)


def same_state(ours, theirs):
    if isinstance(ours, tuple):
        return all(map(same_state, ours, theirs))
    return np.array_equal(ours, theirs, equal_nan=True)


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


def run_files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("agents/*/[0-9]*.jsonl")}


def stream_summary(env):
    """Weighted sums of observations, rewards and regrets, over a seeded and an unseeded episode."""
    rows = []
    for seed in (0, None):
        env.reset(seed=seed)
        for t in range(30):
            obs, reward, _, _, info = env.step(t % env.action_space.n)
            rows.append([np.sum(obs, dtype=float), reward, info["regret"]])
    return (np.arange(1, 61) @ np.array(rows)).round(6).tolist()


class Threshold(agents.Agent):
    """A plain agent whose every decision depends on its generator and on all its feedback."""

    def __init__(self, env, seed=None, cut=0.5):
        super().__init__(env, seed)
        self.cut, self.total = cut, 0.0

    def act(self, obs):
        return int(obs[0] + 0.3 * self.rng.normal() + self.total % 0.1 > self.cut)

    def update(self, obs, action, reward):
        self.total += reward * float(obs[0]) / 7


class Halves(gym.Env):
    """Someone else's env. Arm 0 is best in the lower half of `data`, and arm 1 in the upper."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, box=(0, 1), data=(0, 1), shift=0.0, terminates=False):
        self.observation_space = gym.spaces.Box(*box, (1,), np.float32)
        self.data, self.shift, self.terminates = data, shift, terminates

    def shown(self, u):
        return np.interp(np.reshape(u, (-1, 1)), (0, 1), self.data).astype(np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.u = self.np_random.random()
        return self.shown(self.u)[0], {}

    def step(self, action):
        right = action == (self.u > 0.5)
        reward = float(self.np_random.random() < (0.9 if right else 0.1)) + self.shift
        return self.reset()[0], reward, self.terminates, False, {"regret": 0.8 * (not right)}

    def accuracy(self, agent):
        u = np.linspace(0.005, 0.995, 100)
        return np.mean(agent.predict(self.shown(u), deterministic=True)[0] == (u > 0.5))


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
