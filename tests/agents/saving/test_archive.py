import json
from collections import defaultdict
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit
from helpers import (
    Halves,
    Threshold,
    actions,
    by_hand,
    make,
    play,
)
from own_agents import Compiled

import agents
from agents.saving.files import seal


def test_damaged_agents_are_refused(tmp_path):
    path = tmp_path / "agent.npz"
    agents.make("adaptive-partition", make(), 0).learn(50).save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path, allow_pickle=False))
    assert json.loads(arrays["description"].tobytes().splitlines()[0])["version"] == 3
    for content in (
        whole[: len(whole) // 2],
        b"",
        b"text",
        whole[:900] + b"x" * 200 + whole[1100:],
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            agents.load(path)
    for name in arrays:
        np.savez(path, **arrays | {name: arrays[name].ravel()[:-1]})
        if name != "description" and arrays[name].size:
            with pytest.raises(ValueError, match="altered"):
                agents.load(path)
    path.write_bytes(whole)
    with pytest.raises(ValueError, match="saved agent's spaces"):
        agents.load(path, make(dim=2))


def test_a_users_agent_saves_its_attributes(tmp_path):
    class Tally(agents.Agent):
        def __init__(self, env, seed=None, bins=2):
            super().__init__(env, seed)
            self.bins, self.totals = bins, {}

        def act(self, obs):
            return int(self.totals.get((int(obs[0] * self.bins), 1), 0) > self.rng.normal())

        def update(self, obs, action, reward):
            key = int(obs[0] * self.bins), action
            self.totals[key] = self.totals.get(key, 0) + reward - 0.5

    env, path = make(horizon=100), tmp_path / "agent.npz"
    agent = Tally(env, 0, 5)
    first, obs = play(env, agent, env.reset(seed=0)[0], 50)
    agent.save(path)
    with pytest.raises(ValueError, match=r"Tally\.load"):
        agents.load(path)
    agent.model = object()
    with pytest.raises(TypeError, match=r"cannot save.*model"):
        agent.save(path)
    assert actions(first + play(env, Tally.load(path), obs, 50)[0]) == actions(
        by_hand(env, Tally, bins=5)
    )


def test_views_and_defaultdicts_survive_saving_on_a_wrapped_env(tmp_path):
    class Viewer(agents.Agent):
        def __init__(self, env, seed=None):
            super().__init__(env, seed)
            self.stats = np.ones((2, env.action_space.n))
            self.pulls, self.total = self.stats
            self.seen = defaultdict(lambda: defaultdict(int))

        def act(self, obs):
            return int(np.argmax(self.total / self.pulls))

        def update(self, obs, action, reward):
            self.stats[:, action] += 1, reward
            self.seen[action][int(1000 * obs[0])] += 1

    def env():
        return gym.wrappers.TransformReward(make(), lambda reward: reward / 2)

    Viewer(env(), 0).learn(50).save(tmp_path / "agent.npz")
    assert Viewer.load(tmp_path / "agent.npz").pulls.sum() == 52
    resumed, unbroken = (
        Viewer.load(tmp_path / "agent.npz", env()).learn(50),
        Viewer(env(), 0).learn(100),
    )
    assert (resumed.total.tolist(), resumed.seen) == (unbroken.total.tolist(), unbroken.seen)


def rewritten(path, change):
    """Alter the description and seal it again, as someone who crafts a file can."""
    arrays = dict(np.load(path))
    content = json.loads(arrays["description"].tobytes().splitlines()[1])
    change(content)
    description = np.frombuffer(seal("covbandit agent", 2, content), np.uint8)
    np.savez(path, **arrays | {"description": description})


@pytest.mark.slow
def test_a_field_that_the_file_lacks_keeps_the_constructors_value(tmp_path):
    agent = Compiled(make(), 0, noise=3.0).learn(20)
    agent.save(path := tmp_path / "agent.npz")
    rewritten(path, lambda content: content["state"]["_state"]["dict"].pop())
    loaded = Compiled.load(path)
    assert (loaded.state.noise, loaded.state.total.tolist()) == (3.0, agent.state.total.tolist())


def test_another_revision_is_rebuilt_or_refused(tmp_path, monkeypatch):
    Threshold(make(), 0).learn(20).save(path := tmp_path / "agent.npz")
    total = Threshold.load(path).total
    monkeypatch.setattr(Threshold, "revision", 2)
    with pytest.raises(ValueError, match=r"revision 1; .* defines no rebuild"):
        Threshold.load(path)

    def rebuild(self, snapshot, revision):
        self.total = (snapshot["total"], revision)

    monkeypatch.setattr(Threshold, "rebuild", rebuild)
    assert Threshold.load(path).total == (total, 1)
    Threshold(make(), 0).save(path)
    monkeypatch.undo()
    with pytest.raises(ValueError, match="holds revision 2 of Threshold, and this code has 1"):
        Threshold.load(path)


@pytest.mark.parametrize("name", ["auto", "kernel-ucb"])
def test_an_agent_whose_method_changed_is_rebuilt_from_its_history(name, tmp_path, monkeypatch):
    env = TimeLimit(Halves(), 1000)
    agent = agents.make(name, env, 0).learn(400)
    agent.save(path := tmp_path / "agent.npz")
    monkeypatch.setattr(type(agent), "revision", agent.revision + 1)
    loaded = agents.load(path)
    assert np.array_equal(loaded.state.past_rewards[:400], agent.state.past_rewards[:400])
    assert (loaded.updates, env.unwrapped.accuracy(loaded) > 0.9) == (400, True)


@pytest.mark.parametrize(
    "planted",
    [
        {"torch": ["class", "os:system"]},
        {"torch": ["subprocess:Popen", {"dict": []}]},
        {"torch": ["torch.fx.graph_module:GraphModule", {"dict": []}]},
        {"code": "system"},
        {"defaultdict of": ["exit", []]},
    ],
)
def test_a_file_cannot_name_code_to_run(planted, tmp_path):
    agents.make("ucb", make(), 0).save(path := tmp_path / "agent.npz")
    rewritten(path, lambda content: content["state"].update(planted=planted))
    with pytest.raises((TypeError, KeyError)):
        agents.load(path)


def test_a_files_env_cannot_name_code_to_run(tmp_path):
    agents.make("ucb", make(), 0).save(path := tmp_path / "agent.npz")
    call = {"problem": "os:mkdir", "path": str(tmp_path / "made")}
    rewritten(path, lambda content: content["env"]["parameters"].update(call))
    with pytest.raises(TypeError, match="no parameter 'path'"):
        agents.load(path)
    assert not (tmp_path / "made").exists()


def halved(x):
    return x / 2


class Holder(Threshold):
    def __init__(self, env, *weights, rule=None):
        super().__init__(env, 0)
        self.weights, self.rule, self.table = weights, rule, np.zeros(2)
        self.squash, self.step, self.decay = np.tanh, partial(round, ndigits=2), lambda t: 1 / t


def test_stateless_functions_given_functions_and_unnamed_arguments_come_back(tmp_path):
    table = np.arange(3)
    agent = Holder(make(), 3, 5, rule=(rule := lambda i: table[i]))
    agent.squash = halved
    agent.save(tmp_path / "agent")
    loaded = Holder.load(tmp_path / "agent", rule=rule)
    assert (loaded.weights, loaded.rule, loaded.squash) == ((3, 5), rule, halved)
    assert (loaded.step(0.123), loaded.decay(4)) == (0.12, 0.25)
    agent.decay = lambda t: 2 / t
    agent.save(tmp_path / "agent")
    with pytest.raises(TypeError, match="held the function <lambda>"):
        Holder.load(tmp_path / "agent", rule=rule)


@pytest.mark.parametrize(
    "bound",
    [
        lambda agent: agent.rng.random,
        lambda agent: agent.act,
        lambda agent: partial(np.argmax, agent.table),
        lambda agent: lambda: agent.table.argmax(),
    ],
)
def test_a_function_that_holds_state_is_refused(bound, tmp_path):
    agent = Holder(make())
    agent.step = bound(agent)
    with pytest.raises(TypeError, match="cannot save step"):
        agent.save(tmp_path / "agent")
