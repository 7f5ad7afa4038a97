"""A policy in service gets its feedback late, twice or never, and is copied, forked and shared."""

import copy
import itertools
import multiprocessing
import pickle
import sys
import threading
from collections import defaultdict, deque
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from helpers import agree

import agents
from agents.core.ordering import ReorderBuffer
from agents.policies import ledger

pytestmark = pytest.mark.xdist_group("auto")
RATES = {"a": 0.3, "b": 0.1}


class Listener(agents.Agent):
    """The agent that was last asked leaves the rewards that it has learnt on the class."""

    heard = ()

    def __init__(self, env, seed=None):
        super().__init__(env, seed)
        self.rewards = []

    def act(self, obs):
        return 0

    def chances(self, batch, samples):
        Listener.heard = self.rewards
        return np.eye(self.n_arms)[[0] * len(batch)]

    def update(self, obs, action, reward):
        self.rewards.append(reward)


def heard(policy):
    policy.probabilities({"x": 0})
    return Listener.heard


def clicks(rows, seed=0):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame({"x": rng.random(rows), "arm": rng.choice(list(RATES), rows)})
    return log.assign(reward=1.0 * (rng.random(rows) < log["arm"].map(RATES)))


@pytest.mark.parametrize("form", ["id", "row", "ids", "table"])
def test_rewards_are_learnt_in_the_order_of_the_decisions(form):
    policy, rows = agents.Policy(["a", "b"], Listener, 0), pd.DataFrame({"x": range(30)})
    made = policy.decide(rows).join(rows).drop(index=[3, 17]).sample(frac=1, random_state=0)
    if form == "ids":
        policy.reward(made["id"], made["x"].sort_index())
    elif form == "table":
        policy.update(made[["x"]], made["arm"].sort_index(), made["x"].sort_index())
    for _, row in made.iterrows() if form in ("id", "row") else ():
        x = row["x"]
        policy.reward(row["id"], x) if form == "id" else policy.update({"x": x}, row["arm"], x)
    assert (heard(policy), policy.pending) == (sorted(made["x"]), 2)


@pytest.mark.parametrize(
    ("early", "form", "fitted"),
    [(1, "id", 4000), (1, "row", 0), (0, "row", 4000), (1, "alike", 4000), (1, "wait", 0)],
)
def test_an_outcome_that_is_reported_first_misleads_nobody(early, form, fitted):
    policy = agents.Policy(list(RATES), seed=0, wait=400 if form == "wait" else None)
    if fitted:
        policy.fit(clicks(fitted))
    rng, due, arms, highest = np.random.default_rng(1), defaultdict(list), [], 0
    for t in range(1500):
        choice = policy.decide(row := {"x": t % 2 if form == "alike" else rng.random()})
        reward = float(rng.random() < RATES[choice.arm])
        if reward or form != "wait":
            due[t + 400 * (reward != early)].append((row, choice, reward))
        for row, old, reward in due.pop(t, []):
            is_by_row = form in ("row", "alike")
            policy.update(row, old.arm, reward) if is_by_row else policy.reward(old.id, reward)
        arms.append(choice.arm)
        if fitted and not t % 50:
            highest = max(highest, abs(policy.estimate({"x": 0.5})[0]["a"] - RATES["a"]))
    assert arms[0 if fitted else 800 :].count("b") < 40
    assert highest < 0.05
    assert policy.estimate({"x": 0.5})[0]["a"] == pytest.approx(RATES["a"], abs=0.06)


@pytest.mark.parametrize("delay", [300, 3000, 40_000])
@pytest.mark.parametrize("is_nightly", [False, True])
def test_clicks_are_never_released_long_before_their_misses(delay, is_nightly):
    buffer, rng, misses, released = ReorderBuffer(), np.random.default_rng(0), deque(), []
    buffer.observe((rng.random(4000) < 0.2).astype(float))
    rewards = (rng.random(int(2.2 * delay)) < 0.2).astype(float).tolist()
    for t, reward in enumerate(rewards):
        arrived = [t] * int(reward)
        misses.extend([t] * int(1 - reward))
        while misses and (t % delay == delay - 1 if is_nightly else misses[0] <= t - delay):
            arrived.append(misses.popleft())
        for order in arrived:
            if not buffer.holds(order, rewards[order], t + 1):
                released.append(rewards[order])
        while buffer.is_due(t + 2):
            released.append(rewards[buffer.pop()])
    assert len(released) >= delay
    assert np.convolve(released, np.ones(100), "valid").max() < 42


def test_a_drift_is_not_taken_for_an_outcome_that_comes_late():
    buffer, rng, t = ReorderBuffer(), np.random.default_rng(0), np.arange(12_000)
    rewards = (rng.random(len(t)) < np.where(t < 6000, 0.1, 0.22)).astype(float)
    arrivals = t + rng.exponential(1500, len(t)).astype(int)
    for order in np.argsort(arrivals)[: (arrivals < len(t)).sum()].tolist():
        buffer.holds(order, rewards[order], int(arrivals[order]) + 1)
        assert buffer.allowed_lateness == 0


def test_rewards_that_prove_to_have_come_early_are_unlearnt():
    """Purchases all differ, so nothing shows that the zeros are missing until one comes."""
    policy, rng = agents.Policy(["a"], Listener, 0), np.random.default_rng(0)
    spends, ids = (rng.random(700) < 0.3) * rng.lognormal(size=700), []
    for t, spend in enumerate(spends):
        ids.append(policy.decide({"x": 0}).id)
        if spend:
            policy.reward(ids[t], spend)
        if t >= 500 and not spends[t - 500]:
            policy.reward(ids[t - 500], 0)
    assert heard(policy)[30:190] == spends[30:190].tolist()
    assert len(heard(policy)) < 220


@pytest.mark.parametrize("lost", [0.05, 0.8])
def test_lost_rewards_hold_nothing_up(lost):
    policy, rng, sent = agents.Policy(["a"], Listener, 0), np.random.default_rng(0), []
    for _ in range(600):
        choice = policy.decide({"x": rng.random()})
        if rng.random() > lost:
            sent.append(float(rng.random() < 0.4))
            policy.reward(choice.id, sent[-1])
    assert heard(policy) == sent


def test_after_the_wait_the_default_applies_until_the_true_reward_comes():
    policy = agents.Policy(["a"], Listener, wait=3, default_reward=-1)
    ids = [policy.decide({"x": x}).id for x in range(7)]
    policy.reward(ids[1], 5)
    assert (heard(policy), policy.pending) == ([-1, 5, -1], 4)
    policy.update({"x": 0}, "a", 9)
    policy.reward(ids[1], 6)
    assert policy.log()["reward"].tolist()[:3] == heard(policy) == [9, 6, -1]


def test_a_wait_in_time_goes_on_while_the_policy_is_saved(monkeypatch, tmp_path):
    now = [1e9]
    monkeypatch.setattr(ledger.time, "time", lambda: now[0])
    policy = agents.Policy(["a"], "ucb", wait=timedelta(hours=1))
    first = policy.decide({"x": 0})
    now[0] += 1800
    second = policy.decide({"x": 1})
    policy.save(tmp_path / "policy.npz")
    now[0] += 2000
    policy = agents.load(tmp_path / "policy.npz")
    assert (policy.pulls, policy.pending) == (1, 1)
    policy.reward(second.id, 4)
    assert policy.log().set_index("id")["reward"].to_dict() == {first.id: 0, second.id: 4}


def test_decisions_without_a_reward_are_bounded(monkeypatch):
    for module in ("ledger", "trainer"):
        monkeypatch.setattr(f"agents.policies.{module}.MAX_PENDING", 50)
    policy, ids = agents.Policy(["a"], "ucb"), []
    for x in range(400):
        ids.append(policy.decide({"x": x}).id)
        if not x % 10:
            policy.update({"x": x}, "a", x)
    log = policy.log()
    assert (policy.pending, policy.pulls, len(log) <= 40 + 102) == (50, 40, True)
    assert log.dropna()["reward"].tolist() == log.dropna()["x"].tolist() == list(range(0, 400, 10))
    policy.reward(ids[-1], 1)
    with pytest.raises(ValueError, match="no decision with the id"):
        policy.reward(ids[1], 1)


def test_a_bad_reward_or_id_changes_nothing():
    policy = agents.Policy(["a", "b"], "ucb:bound=kl", 0)
    first, second = (policy.decide({"x": x}) for x in range(2))
    for id, value, message in [
        (second.id, 5, "reward must be"),
        (second.id, np.nan, "reward must be"),
        ([first.id, "17"], [1, 1], "no decision with the id '17'"),
        ([first.id, second.id], [1], "2 ids, but 1 rewards"),
        (agents.Policy(["a"], "ucb", 0).decide({}).id, 1, "no decision"),
    ]:
        with pytest.raises(ValueError, match=message):
            policy.reward(id, value)
    assert (policy.pulls, policy.pending) == (0, 2)
    with pytest.raises(ValueError, match="give wait="):
        agents.Policy(default_reward=1)


def test_a_default_in_an_old_log_replaces_no_reward():
    policy = agents.Policy(["a"], "ucb", wait=0)
    ids = [policy.decide({"x": x}).id for x in range(4)]
    old = policy.log()
    policy.reward(ids[0], 7)
    policy.fit(old).update({"x": 1}, "a", 8)
    assert policy.log()["reward"].tolist()[:3] == [7, 8, 0]
    pooled = agents.Policy(agent="ucb").fit(pd.concat([policy.log(), old]))
    assert (pooled.estimate({"x": 0})[0]["a"], pooled.columns) == (5, ["x"])


@pytest.mark.parametrize("arms", [[0, 1, 2], ["a", "b", "c"]])
def test_flags_for_one_row(arms):
    policy, flags = agents.Policy(arms, "uniform"), [False, False, True]
    for allowed in (
        flags,
        np.array(flags),
        pd.Series(flags, arms),
        dict(zip(arms, flags, strict=True)),
    ):
        assert policy.decide({}, allowed) == (arms[2], 1)


@pytest.mark.parametrize("wait", [None, 2])
def test_an_interrupt_at_any_line_loses_at_most_the_call_in_hand(wait):
    def interrupted(line):
        policy, count = copy.deepcopy(start), itertools.count()

        def trace(frame, event, _):
            if event == "line" and next(count) == line:
                raise KeyboardInterrupt
            return (
                trace if frame.f_code.co_filename.endswith(("ledger.py", "ordering.py")) else None
            )

        sys.settrace(trace)
        try:
            policy.reward(policy.decide({"x": 10}).id, 10)
            policy.reward(ids[-1], 3)
            policy.decide({"x": 11})
        except KeyboardInterrupt:
            return policy
        finally:
            sys.settrace(None)

    start = agents.Policy(["a"], Listener, 0, wait=wait)
    ids = [start.decide({"x": x}).id for x in range(4)]
    start.reward(ids[0], 0)
    start.probabilities({"x": 0})
    policies = itertools.takewhile(bool, map(interrupted, itertools.count(0, 5)))
    for policy in policies:
        last = policy.decide({"x": 12})
        log = policy.log()
        policy.reward(log["id"], log["x"])
        assert log.set_index("id")["x"][last.id] == 12
        assert sorted(heard(policy)) == log["x"].tolist()


def test_a_choice_still_unpacks_as_a_pair_and_keeps_its_id():
    choice = agents.Policy(["a"], "ucb").decide({})
    arm, probability = choice
    assert (arm, probability, pickle.loads(pickle.dumps(choice)).id) == ("a", 1, choice.id)


def test_a_table_is_decided_as_its_probabilities_say():
    policy = agents.Policy([*"abc"], "lints", 0, exploration=0.3).fit(clicks(300))
    rows = pd.DataFrame({"x": [0.2, 0.9] * 2000}, index=range(9000, 5000, -1))
    flags = pd.DataFrame({"c": True, "b": True, "a": rows["x"] < 0.5}).sort_index()
    made, expected = policy.decide(rows, flags), policy.probabilities(rows, flags)
    for x, own in made.groupby(rows["x"]):
        shares = policy.probabilities({"x": x}, ["b", "c"] + ["a"] * (x < 0.5))
        assert np.allclose(expected.loc[own.index], shares)
        assert np.allclose(own["probability"], shares[own["arm"]])
        assert agree(np.array([(own["arm"] == arm).sum() for arm in "abc"]), shares.values)
    log = policy.log()
    assert log[["id", "arm"]].to_numpy().tolist() == made[["id", "arm"]].to_numpy().tolist()
    assert log["allowed"][:2].tolist() == ['["a", "b", "c"]', '["b", "c"]']
    assert policy.rank(rows[:2], flags)[3].isna().tolist() == [False, True]


@pytest.mark.parametrize("agent", ["auto", "linucb"])
def test_a_new_arm_gets_no_more_than_an_even_share_until_its_results_are_in(agent):
    policy, day = agents.Policy(agent=agent, seed=0).fit(clicks(1000)), clicks(900, 1)[["x"]]
    policy.add_arm("c")
    assert policy.probabilities(day)["c"].max() == pytest.approx(1 / 3)
    assert policy.probabilities({"x": 0.5}, ["a", "c"])["c"] <= 0.5 + 1e-9
    made = policy.decide(day)
    policy.reward(made["id"], made["arm"] == "c")
    assert policy.probabilities(day)["c"].mean() > 0.6


class Coin(Listener):
    def act(self, obs):
        return int(self.rng.integers(2))

    def chances(self, batch, samples):
        return np.full((len(batch), 2), 0.5)


@pytest.mark.parametrize("agent", ["uniform", Coin])
@pytest.mark.parametrize("seed", [None, 0])
def test_copies_draw_alike_only_if_seeded_and_never_share_an_id(agent, seed, tmp_path):
    policy = agents.Policy(["a", "b"], agent, seed)
    policy.decide({})
    policy.save(path := tmp_path / "policy.npz")
    given = {} if agent == "uniform" else {"agent": agent}
    for twin in (lambda: agents.load(path, **given), lambda: copy.deepcopy(policy)):
        choices = [twin().decide({}) for _ in range(30)]
        assert len({choice.arm for choice in choices}) == (2 if seed is None else 1)
        assert len({choice.id for choice in choices}) == 30
    twins = [copy.deepcopy(policy) for _ in range(2)]
    for twin in twins:
        twin.reward(twin.decide({}).id, 1)
        twin.add_arm("c") if agent == "uniform" else twin.update({"x": 1}, "a", 0)
    first, second = ([twin.decide({}).arm for _ in range(40)] for twin in twins)
    assert (first == second) == (seed is not None)


class Slow(Listener):
    """Its `update` waits at a gate."""

    entered, gate = threading.Event(), threading.Event()

    def update(self, obs, action, reward):
        if reward == 7:
            Slow.entered.set()
            assert Slow.gate.wait(30)
        super().update(obs, action, reward)


@pytest.mark.parametrize("work", ["update", "add_arm", "fit"])
def test_decisions_and_rewards_go_on_while_another_thread_learns(work):
    policy, log = agents.Policy(["a", "b"], Slow, 0), clicks(300)
    Slow.gate.set()
    policy.fit(log.assign(reward=7 * (log.index == 0) * (work == "add_arm")))
    Slow.gate.clear(), Slow.entered.clear()

    def learn():
        if work == "update":
            policy.update({"x": 0}, "a", 1)
            policy.update({"x": 0}, "a", 7)
        policy.add_arm("c") if work == "add_arm" else policy.fit(clicks(5, 1).assign(reward=7))

    (thread := threading.Thread(target=learn)).start()
    assert Slow.entered.wait(30)
    policy.reward(policy.decide({"x": 0.5}).id, 3)
    assert thread.is_alive()
    Slow.gate.set()
    thread.join()
    assert heard(policy).count(3) == 1
    assert len(heard(policy)) == policy.pulls


def draws_of(policy, queue):
    queue.put("".join(policy.decide({"x": 0.5}).arm for _ in range(60)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_workers_forked_beside_busy_threads_decide_independently():
    policy, stop = agents.Policy(["a", "b"], "linucb", exploration=1), threading.Event()
    policy.update({"x": 0}, "a", 1)

    def serve():
        while not stop.is_set():
            policy.reward(policy.decide({"x": 0.1}).id, 1)

    (thread := threading.Thread(target=serve)).start()
    queue = (context := multiprocessing.get_context("fork")).Queue()
    workers = [context.Process(target=draws_of, args=(policy, queue)) for _ in range(3)]
    try:
        for worker in workers:
            worker.start()
        assert len({queue.get(timeout=30) for _ in workers}) == 3
    finally:
        stop.set()
        thread.join()
        for worker in workers:
            worker.kill()
