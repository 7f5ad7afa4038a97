"""`check_agent`, and the compiled path for other people's agents."""

from typing import NamedTuple

import numpy as np
import pytest
from helpers import by_hand, compare, make, total_regret

import agents
from agents.kernels import CompiledAgent, Kernels


class Sound(agents.Agent):
    def act(self, obs):
        return int(self.rng.integers(self.n_arms))

    def update(self, obs, action, reward):
        pass


class OffByOne(Sound):
    def act(self, obs):
        return self.n_arms


class AssumesThreeArms(Sound):
    def act(self, obs):
        return self.rng.integers(3)


class Unseeded(Sound):
    def act(self, obs):
        return np.random.default_rng().integers(self.n_arms)


class Restless(Sound):
    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return np.array([self.act(obs) for obs in observation]), None


class Scribbler(Sound):
    def update(self, obs, action, reward):
        obs *= 0.5


class Unbuilt(Sound):
    def __init__(self, env, seed):
        self.rng, self.n_arms = np.random.default_rng(seed), 2


class Impatient(Sound):
    def act(self, obs):
        self.last = obs
        return 0

    def update(self, obs, action, reward):
        del self.last


def test_a_sound_agent_passes_and_predicts_without_changing():
    agents.check_agent(Sound)
    agent = Sound(make(), 0)
    assert np.array_equal(agent.predict(np.zeros((30, 1)))[0], agent.predict(np.zeros((30, 1)))[0])


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (OffByOne, "invalid action in round 0"),
        (AssumesThreeArms, "invalid action"),
        (Unseeded, "ignores its seed"),
        (Restless, "changes state in predict"),
        (Unbuilt, "must call super"),
        (Scribbler, "writes to the observation"),
        (Impatient, "AttributeError.*late and out of order"),
    ],
)
def test_each_fault_is_named(agent, message):
    with pytest.raises(AssertionError, match=f"{agent.__name__} .*{message}"):
        agents.check_agent(agent)


class State(NamedTuple):
    pulls: np.ndarray
    stray_at: int


def act(s, x, turn):
    return 7 if turn.t == s.stray_at else int(s.pulls[0] > s.pulls[1] + 5 * x[0])


def update(s, x, arm, reward, t):
    s.pulls[arm] += reward


class Compiled(CompiledAgent):
    kernels = Kernels(State, act, update)

    def __init__(self, env, seed=None, stray_at=-1):
        super().__init__(env, seed)
        self.state = State(np.zeros(self.n_arms), stray_at)


def test_a_compiled_agent_of_ones_own():
    env = make(horizon=500)
    assert compare(env, [Compiled], n_jobs=2).final_regret(Compiled)[0] == total_regret(
        by_hand(env, Compiled)
    )
    with pytest.raises(agents.RunsFailed, match=r"seed 0, round 41.*action must be from 0 to 1"):
        compare(env, [lambda env, seed: Compiled(env, seed, stray_at=42)])
