"""An agent learns alike through every interface, and its logged probabilities are true."""

import functools
import random
from collections import Counter, OrderedDict, defaultdict, deque

import numpy as np
import pandas as pd
import pytest
from helpers import GENERAL, actions, agree, by_hand, compare, each, make
from scipy import stats

import agents

ROUNDS, MEANS = 600, [0.1, 0.9]


class ExploreThenCommit(agents.Agent):
    """It counts the rounds in `act`."""

    def __init__(self, env, seed=None):
        super().__init__(env, seed)
        self.t, self.pulls, self.total = 0, np.ones(self.n_arms), np.zeros(self.n_arms)

    def act(self, obs):
        self.t += 1
        return self.t % self.n_arms if self.t <= 20 else int(np.argmax(self.total / self.pulls))

    def update(self, obs, action, reward):
        self.pulls[action] += 1
        self.total[action] += reward


class Decaying(ExploreThenCommit):
    """It draws in `act`, and there also counts the pulls of the arm that it drew."""

    def act(self, obs):
        self.t += 1
        explores = self.rng.random() < 20 / self.t
        arm = self.rng.integers(2) if explores else np.argmax(self.total / self.pulls)
        self.pulls[arm] += 1
        return int(arm)

    def update(self, obs, action, reward):
        self.total[action] += reward


class WithFormula(ExploreThenCommit):
    """Its formula reads what `act` counts."""

    def act(self, obs):
        second = self.chances(np.array([obs]), 1)[0, 1]
        self.t += 1
        return int(self.rng.random() < second)

    def chances(self, batch, samples):
        epsilon, best = min(20 / (1 + self.t), 1), np.argmax(self.total / self.pulls)
        return np.tile(epsilon / 2 + (1 - epsilon) * np.eye(2)[best], (len(batch), 1))


class WarmingUp(agents.BinnedUCB):
    """A built-in agent under an `act` that counts."""

    t = 0

    def act(self, obs):
        self.t += 1
        return 0 if self.t <= 30 else super().act(obs)


def env_of(horizon=ROUNDS):
    return make("ConstantBandit-v0", means=MEANS, horizon=horizon)


def under_policy(agent, seed, delay=0):
    env, waiting, choices = env_of(), [], []
    policy, (obs, _) = agents.Policy([0, 1], agent, seed, horizon=ROUNDS), env.reset(seed=seed)
    for _ in range(ROUNDS):
        choices.append(policy.decide(row := {"x": 100 * obs.item()}))
        obs, reward, *_ = env.step(choices[-1].arm)
        waiting.append((row, choices[-1].arm, reward))
        if len(waiting) > delay:
            policy.update(*waiting.pop(0))
    return np.array(choices).T


def uniform_log(seed):
    rng = np.random.default_rng(seed)
    arms = rng.integers(2, size=2 * ROUNDS)
    rewards = 1.0 * (rng.random(len(arms)) < np.take(MEANS, arms))
    columns = {"x": rng.random(len(arms)), "arm": arms, "reward": rewards, "probability": 0.5}
    return pd.DataFrame(columns)


def assert_calibrated(arms, probabilities):
    """Arm 1 was pulled as often as the logged probabilities say, where it was likely or not."""
    second = np.where(arms == 1, probabilities, 1 - probabilities)
    for rows in (second < 0.25, abs(second - 0.5) <= 0.25, second > 0.75):
        spread = np.sqrt(np.sum(second[rows] * (1 - second[rows])))
        assert abs(arms[rows].sum() - second[rows].sum()) <= 4 * spread + 2


def assert_learns_alike(agent):
    by_loop = actions(by_hand(env_of(), agent))
    rounds = compare(env_of(), [agent], 1, record=True).rounds_of(agent)
    assert rounds["arm"].tolist() == by_loop
    assert compare(env_of(), [agent], 1).final_regret(agent) == pytest.approx(
        0.8 * by_loop.count(0)
    )
    assert_calibrated(rounds["arm"], rounds["probability"])

    seeds = compare(env_of(), [agent], 8).final_regret(agent) / 0.8 / ROUNDS
    wrong = pytest.approx(seeds.mean(), abs=0.05 + 4 * seeds.std())
    arms, probabilities = under_policy(agent, 0)
    assert np.mean(arms == 0) == wrong
    assert_calibrated(arms, probabilities)
    for target in (agent, agents.Policy([0, 1], agent, 0, horizon=ROUNDS)):
        replay = agents.evaluate(
            target, uniform_log(0), model=np.tile(MEANS, (2 * ROUNDS, 1)), method="direct"
        )
        assert (MEANS[1] - replay.value) / 0.8 == wrong


@each(GENERAL)
def test_a_built_in_agent_learns_alike_in_a_loop_in_compare_in_a_policy_and_in_replay(name):
    assert_learns_alike(name)


@pytest.mark.parametrize("cls", [ExploreThenCommit, Decaying, WithFormula, WarmingUp])
def test_so_does_an_agent_with_state_in_act(cls):
    assert_learns_alike(cls)


@pytest.mark.parametrize("delay", [0, 5])
def test_a_policy_that_builds_its_agent_again_repeats_each_decision_once(delay):
    class Clock(ExploreThenCommit):
        def act(self, obs):
            self.t += 1
            return self.t % 3

    policy, rows = agents.Policy([0, 1, 2], Clock, exploration=0), []
    for t in range(1, 100):
        rows.append(({"x": 1.1**t}, arm := policy.decide({"x": 1.1**t}).arm))
        assert arm == t % 3  # although the range of x keeps growing
        if len(rows) > delay:
            policy.update(*rows.pop(0), 1.0)


class Sampling(agents.Agent):
    def __init__(self, env, seed=None, space="own"):
        super().__init__(env, seed)
        self.kind, self.kept = space, env.action_space

    def act(self, obs):
        if self.kind == "env":
            return self.env.action_space.sample()
        return (self.action_space if self.kind == "own" else self.kept).sample()

    def update(self, obs, action, reward):
        pass


@pytest.mark.parametrize("space", ["own", "kept", "env"])
def test_an_agent_that_samples_its_action_space(space):
    (env := make(n_arms=4)).action_space.seed(0)
    agent = Sampling(env, 0, space)
    assert agent.probabilities([0.5], samples=4000) == pytest.approx([0.25] * 4, abs=0.03)
    foreseen = agent.predict(np.zeros((20, 1)))[0].tolist()
    assert [agent.act([0.5]) for _ in range(20)] == foreseen


def test_the_action_space_follows_the_agents_seed_and_survives_a_save(tmp_path):
    def draws(agent):
        return [agent.act([0.5]) for _ in range(30)]

    env = make(n_arms=4)
    agent = Sampling(env, 1)
    assert draws(Sampling(env, 1)) == draws(agent) != draws(Sampling(env, 2))
    del agent.kept  # a file cannot hold a space
    agent.save(tmp_path / "agent")
    assert draws(Sampling.load(tmp_path / "agent")) == draws(agent)
    policy = agents.Policy(["a", "b", "c", "d"], Sampling, 0)
    logged = [policy.decide({"x": 1}).probability for _ in range(50)]
    assert np.mean(logged) == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("n_arms", [100, 101, 202])
def test_a_formula_is_never_taken_for_a_frequency(n_arms):
    rounds = compare(make(n_arms=n_arms, horizon=20), ["uniform"], 1, record=True).rounds_of(
        "uniform"
    )
    assert rounds["probability"].tolist() == pytest.approx([1 / n_arms] * 20)


def test_inverse_sampled_probabilities_are_unbiased():
    """Over decisions, 1 / p sums to the number of arms. A biased frequency would miss that."""
    agent = Sampling(make(n_arms=20), 0)
    weights = [1 / agents.decide(agent, [0.5]).probability for _ in range(400)]
    assert stats.ttest_1samp(weights, 20).pvalue > 0.001


def test_an_act_that_takes_allowed_is_asked_with_it():
    class Last(Sampling):
        def act(self, obs, allowed=None):
            return 0 if allowed is None else max(allowed)

    agent = Last(make(n_arms=4), 0)
    assert agent.probabilities([0.5], allowed=[0, 1, 2]).tolist() == [0, 0, 1, 0]
    assert agents.decide(agent, [0.5], [True, True, False, False]) == (1, 1.0)
    assert agents.Policy([*"abc"], Last, exploration=0).decide({}, ["a", "b"]) == ("b", 1.0)


def test_exploration_and_allowed_arms_are_in_the_probability():
    agent = ExploreThenCommit(make(n_arms=4), 0)
    agent.t, agent.total[1] = 20, 1.0
    made = [agents.decide(agent, [0.5], [0, 1, 3], exploration=0.3) for _ in range(1000)]
    expected = np.array([0.1, 0.8, 0, 0.1])
    assert [d.probability for d in made] == pytest.approx([expected[d.action] for d in made])
    assert agree(np.bincount([d.action for d in made]), expected)
    assert agent.t == 1020


def test_a_probability_that_cannot_be_known_is_refused():
    hidden = random.Random(0)

    class Hiding(Sampling):
        def act(self, obs):
            return hidden.randrange(2)

    with pytest.raises(agents.RunsFailed, match=r"probability is unknown.*self\.rng"):
        compare(env_of(), [Hiding], 1, record=True)
    rounds = compare(env_of(), [Hiding], 1, record=True, probabilities=False).rounds_of(Hiding)
    assert list(rounds) == ["x1", "arm", "reward", "regret"]


class Item:
    """It counts how often it is copied or pickled."""

    visits = 0

    def __init__(self, reward):
        self.reward = reward

    def __getstate__(self):
        Item.visits += 1
        return vars(self)


class Growing(agents.Agent):
    def __init__(self, env, seed=None, reads="nothing"):
        super().__init__(env, seed)
        self.others = deque(maxlen=1000), set(), Counter(), OrderedDict(), {}
        self.reads, self.seen, self.pulls, self.by_round = reads, [], [], defaultdict(list)

    def act(self, obs):
        share = 0.5
        if self.reads == "length":
            share = 1 / (1 + len(self.pulls) % 4)
        elif self.reads == "tail":
            share = 0.2 + 0.1 * sum(item.reward for item in self.pulls[-5:])
        elif self.reads == "own writes":
            self.seen.append(Item(0))
            self.by_round[len(self.pulls) - 1].append(Item(1))
            share = 0.2 * len(self.by_round[len(self.pulls) - 1]) + 0.3 * (len(self.seen) % 2)
        elif self.reads == "all":
            share = np.mean([0.5, *(item.reward for item in self.pulls)])
        self.share = share
        return int(self.rng.random() < share)

    def update(self, obs, action, reward):
        self.by_round[len(self.pulls)].append(Item(reward))
        self.pulls.append(item := Item(reward))
        buffer, members, counts, ordered, named = self.others
        buffer.append(item), members.add(item), counts.update([item])
        ordered[item] = named[f"round_{len(self.pulls)}"] = item

    def diagnostics(self):
        return {"share": self.share}


@pytest.mark.parametrize("reads", ["nothing", "length", "tail", "own writes", "all"])
def test_a_decision_costs_only_what_act_reads_of_a_growing_state(reads):
    def visits(pulls):
        agent = Growing(env_of(), 0, reads).learn(pulls)
        probabilities, Item.visits = agent.probabilities([0.5], samples=300), 0
        action, probability = agents.decide(agent, [0.5])
        assert probabilities[1] == pytest.approx(agent.share, abs=0.1)
        assert probability == pytest.approx(agent.share if action else 1 - agent.share, abs=0.15)
        assert (len(agent.pulls), len(agent.seen)) == (pulls, (pulls + 1) * (reads == "own writes"))
        return Item.visits

    assert (visits(40) == visits(80)) == (reads != "all")


def test_a_subclass_may_use_the_obvious_names_for_its_own_ends(tmp_path):
    class Thompson(ExploreThenCommit):
        def __init__(self, env, seed=None):
            super().__init__(env, seed)
            self.history, self._actions, self.distribution, self.pending = [], [1], "beta", {}

        def decide(self):
            return 1

        def act(self, obs):
            return self.decide()

    Thompson(env_of(), 0).save(tmp_path / "agent")
    agent = Thompson.load(tmp_path / "agent")
    assert (agents.decide(agent, [0.5]), agent._actions) == ((1, 1.0), [1])


def test_no_probability_rounds_to_more_than_one():
    agent = agents.make("binned-ts", make(n_arms=3), 0)
    assert agents.decide(agent, [0.5], allowed=[2]) == (2, 1.0)
    assert agent.probabilities([0.5], allowed=[2]).tolist() == [0, 0, 1]


class Optimist(ExploreThenCommit):
    """It is deterministic, counts its pulls in `act`, and ignores the covariate."""

    def act(self, obs):
        self.t += 1
        arm = int(np.argmax(self.total / self.pulls + np.sqrt(np.log(self.t) / self.pulls)))
        self.pulls[arm] += 1
        return arm

    def update(self, obs, action, reward):
        self.total[action] += reward


@pytest.mark.parametrize("form", ["the same rows", "other spellings", "a table"])
def test_a_policy_that_is_rebuilt_under_late_feedback_decides_as_the_loop_does(form):
    agent, policy = Optimist(env_of(), 0), agents.Policy([0, 1], Optimist, exploration=0)
    for start in range(0, 600, 50):
        rows = [
            {"day": t, "city": f"c{t // 170}", "size": None if t % 7 else 1}
            for t in range(start, start + 50)
        ]
        arms = [policy.decide(row).arm for row in rows]
        assert arms == [agent.act([0.5]) for _ in rows]
        rewards = [float(arm) for arm in arms]
        agent.update(np.zeros((50, 1)), arms, rewards)
        if form == "a table":
            policy.update(pd.DataFrame(rows), arms, rewards)
            continue
        for row, arm, reward in zip(rows, arms, rewards, strict=True):
            spelt = {
                "day": float(row["day"]),
                "city": row["city"].upper(),
                "size": row["size"] or np.nan,
            }
            policy.update(spelt if form == "other spellings" else row, arm, reward)


@pytest.mark.parametrize("cells", [31, 32, 200])
def test_an_agent_with_a_generator_for_each_cell(cells):
    class PerCell(Sampling):
        def __init__(self, env, seed=None):
            super().__init__(env, seed)
            self.streams = self.rng.spawn(cells)

        def act(self, obs):
            return int(self.streams[int(obs[0] * cells)].random() < 0.3)

    agent = PerCell(env_of(), 0)
    assert agent.probabilities([0.5], samples=2000) == pytest.approx([0.7, 0.3], abs=0.04)
    assert [agent.act([0.5]) for _ in range(20)] == PerCell(env_of(), 0).predict([[0.5]] * 20)[
        0
    ].tolist()


class Delegating(Sampling):
    def __init__(self, env, seed=None):
        super().__init__(env, seed)
        self.inner = agents.make("uniform", env, seed)

    def act(self, obs):
        return self.inner.act(obs)


def at_random(act):
    @functools.wraps(act)
    def decorated(self, *args, **kwargs):
        return int(self.rng.integers(self.n_arms))

    return decorated


class Decorated(agents.LinUCB):
    act = at_random(agents.LinUCB.act)


class WithClosure(Sampling):
    def __init__(self, env, seed=None):
        super().__init__(env, seed)
        self.xp, calls = np, [0]

        def draw():
            calls[0] += 1
            return (calls[0] + int(self.rng.integers(self.n_arms))) % self.n_arms

        self.draw = draw

    def act(self, obs):
        return self.draw()


@pytest.mark.parametrize("cls", [Delegating, Decorated, WithClosure])
def test_other_ways_to_write_a_uniform_agent(cls):
    env = make(n_arms=4, horizon=30)
    rounds = compare(env, [cls], 1, record=True).rounds_of(cls)
    assert rounds["arm"].tolist() == actions(by_hand(env, cls))
    assert rounds["probability"].mean() == pytest.approx(0.25, abs=0.03)
    policy = agents.Policy([*"abcd"], cls, 0).fit(
        pd.DataFrame({"x": 1, "arm": [*"abcd"], "reward": range(4)})
    )
    assert policy.probabilities({"x": 1}).tolist() == pytest.approx([0.25] * 4, abs=0.15)


@pytest.mark.slow
def test_an_agent_that_keeps_its_last_loss():
    import torch

    class Neural(Sampling):
        def update(self, obs, action, reward):
            self.loss = (torch.ones(1, requires_grad=True) - reward) ** 2

    assert Neural(env_of(), 0).learn(3).probabilities([0.5]) == pytest.approx([0.5, 0.5], abs=0.06)


def test_a_rebuilt_policy_tells_act_again_which_arms_were_allowed():
    class LeastOffered(Sampling):
        def __init__(self, env, seed=None):
            super().__init__(env, seed)
            self.offers = np.zeros(self.n_arms)

        def act(self, obs, allowed=None):
            arms = allowed or list(range(self.n_arms))
            self.offers[arms] += 1
            return arms[self.offers[arms].argmin()]

    policy = agents.Policy([*"abc"], LeastOffered, exploration=0)
    for _ in range(5):
        policy.update({"x": 1}, policy.decide({"x": 1}, ["a", "b"]).arm, 1.0)
    policy.add_arm("d")
    assert policy.decide({"x": 1}).arm == "c"
