import random
import runpy
from typing import NamedTuple

import numpy as np
import pytest
from helpers import CLASSES, ROOT, SB3_NAMES, Foreign, actions, agree, each, env_for, make, play

import agents
from agents.kernels import CompiledAgent, Kernels, best_arm
from agents.kernels import random as uniform

X = np.float32([[0.1], [0.9]])


@each(CLASSES)
@pytest.mark.parametrize("rounds", [0, 7, 150, 500])
def test_they_are_the_frequencies_of_act(name, rounds):
    agent = agents.make(name, env := env_for(name), 0).learn(rounds)
    batch = np.random.default_rng(0).random((200, agent.dim), np.float32)
    chances = agent.probabilities(batch)
    assert chances.sum(axis=1) == pytest.approx(np.ones(200))
    is_exact = np.array_equal(chances, agent.probabilities(batch, samples=3))
    assert is_exact or name in ("binned-ts", "neural-linear")
    assert chances[0] == pytest.approx(agent.probabilities(batch[0]), abs=1e-6)
    assert agent.probabilities(batch[:0]).shape == (0, env.action_space.n)
    for row in (0, chances.max(axis=1).argmin()):
        arms = [agent.act(batch[row]) for _ in range(300 if name in SB3_NAMES else 2000)]
        finer = agent.probabilities(batch[row], samples=200_000)
        assert agree(np.bincount(arms, minlength=agent.n_arms), finer)


@each(CLASSES)
def test_asking_changes_no_decision(name):
    def run(asks):
        obs, _ = (env := env_for(name)).reset(seed=0)
        agent, history = agents.make(name, env, 0), []
        for _ in range(10):
            if asks:
                agent.probabilities(np.array([obs, 1 - obs]))
            played, obs = play(env, agent, obs, 20)
            history += played
        return actions(history)

    assert run(True) == run(False)


def test_epsilon_and_a_tie_by_hand():
    agent = agents.make("epsilon-greedy:epsilon=0.3,bins=2", make(n_arms=3), 0)
    for arm, reward in enumerate([1.0, 0.0, 1.0]):
        agent.update(X[0], arm, reward)
    assert agent.probabilities(X) == pytest.approx(np.array([[0.45, 0.1, 0.45], [1 / 3] * 3]))


class Coin(agents.Agent):
    """Arm 1 with chance x, from any kind of generator."""

    def __init__(self, env, seed=None, source="rng"):
        super().__init__(env, seed)
        self.source, self.own = source, {"deep": [random.Random(0), np.random.RandomState(0)]}

    def act(self, obs):
        sources = [self.rng, *self.own["deep"], np.random, random]
        return int(sources[SOURCES.index(self.source)].random() < obs[0])

    def update(self, obs, action, reward):
        pass


SOURCES = ["rng", "own Python", "own NumPy", "global NumPy", "global Python"]


@pytest.mark.parametrize("source", SOURCES)
def test_a_plain_agent_is_sampled_from_any_generator(source):
    np.random.seed(0), random.seed(0)
    agent = Coin(make(), 0, source)
    chances = agent.probabilities(X, samples=4000)
    assert chances[:, 1] == pytest.approx([0.1, 0.9], abs=0.02)
    assert np.array_equal(chances, agent.probabilities(X, samples=4000))


def test_an_act_that_counts_its_calls_is_asked_afresh_each_time():
    class Tiring(Coin):
        calls = 0

        def act(self, obs):
            self.calls += 1
            return int(self.rng.random() < 0.8 / self.calls)

    agent = Tiring(make(), 0)
    agent.act(X[0])
    assert agent.probabilities(X)[:, 1] == pytest.approx([0.4, 0.4], abs=0.06)
    assert agent.calls == 1


def test_a_compiled_agent_whose_act_is_overridden():
    class Contrary(agents.EpsilonGreedy):
        def act(self, obs):
            return 1 - super().act(obs)

    agent = Contrary(make(), 0, epsilon=0.4, bins=1)
    agent.update(X[0], 0, 1.0), agent.update(X[0], 1, 0.0)
    assert agent.probabilities(X[0]) == pytest.approx([0.2, 0.8], abs=0.05)


class Nothing(NamedTuple):
    unused: int = 0


def tie_then_coin(s, x, turn):
    turn.scores[0] = turn.scores[1] = 0.0
    return best_arm(turn) * (uniform(turn) < x[0])


def no_update(s, x, arm, reward, t):
    pass


def test_a_users_kernel_is_sampled():
    class Own(CompiledAgent):
        kernels = Kernels(Nothing, tie_then_coin, no_update)

        def __init__(self, env, seed=None):
            super().__init__(env, seed)
            self.state = Nothing()

    chances = Own(make(), 0).probabilities(X, samples=10_000)
    assert chances == pytest.approx(np.array([[0.95, 0.05], [0.55, 0.45]]), abs=0.015)


def test_the_examples_agent_and_someone_elses_env():
    agent = runpy.run_path(str(ROOT / "examples" / "my_agent.py"))["MyAgent"](make(), 0).learn(300)
    counts = np.bincount([agent.act(X[0]) for _ in range(300)], minlength=2)
    assert agent.probabilities(X[0]) == pytest.approx(counts / 300, abs=0.1)
    foreign = agents.make("binned-ucb:bins=2", Foreign(), 0).learn(400)
    assert foreign.probabilities(np.array([[[6], [0]], [[-2], [0]]])).tolist() == [[0, 1], [1, 0]]
    with pytest.raises(ValueError, match="Box"):
        foreign.probabilities(np.array([[9.0], [0]]))
