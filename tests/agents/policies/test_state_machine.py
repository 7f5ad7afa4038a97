"""Any interleaving of a policy's calls leaves it knowing what a plain model says it should."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import agents

REWARDS, PICKS = st.sampled_from([0.0, 1.0]), st.integers(0, 1000)


class Service(RuleBasedStateMachine):
    """The model is a list of decisions and a dict of fitted rows. UCB estimates sample means."""

    @initialize(wait=st.sampled_from([None, 2, 6]), default=st.sampled_from([None, 0.0]))
    def start(self, wait, default):
        self.policy = agents.Policy(["a", "b"], "ucb", 0, wait=wait, default_reward=default)
        self.wait, self.default, self.arms = wait, default, ["a", "b"]
        self.decisions, self.fitted = [], {}

    @rule(rows=st.integers(1, 4), bars_first=st.booleans())
    def decide(self, rows, bars_first):
        xs, allowed = len(self.decisions) + np.arange(rows), self.arms[bars_first:]
        if rows == 1:
            made = [(choice := self.policy.decide({"x": xs[0]}, allowed)).arm], [choice.id]
        else:
            table = self.policy.decide(pd.DataFrame({"x": xs}), allowed)
            made = table["arm"], table["id"]
        for x, arm, id in zip(xs, *made, strict=True):
            assert arm in allowed
            self.decisions.append({"x": x, "id": id, "arm": arm, "reward": None})

    @precondition(lambda self: self.decisions)
    @rule(pick=PICKS, reward=REWARDS, by_row=st.booleans())
    def reward(self, pick, reward, by_row):
        decision = self.decisions[pick % len(self.decisions)]
        if by_row and decision["reward"] is None:
            self.policy.update({"x": decision["x"]}, decision["arm"], reward)
        else:
            self.policy.reward(decision["id"], reward)
        decision["reward"] = reward

    @rule(rewards=st.dictionaries(st.integers(0, 9), REWARDS, min_size=1, max_size=5))
    def fit(self, rewards):
        rows = {n: {"x": -1 - n, "arm": "ab"[n % 2], "reward": r} for n, r in rewards.items()}
        self.policy.fit(pd.DataFrame(rows.values()).assign(order=list(rows)), id="order")
        self.fitted |= rows

    @precondition(lambda self: self.decisions)
    @rule()
    def fit_own_log(self):
        self.policy.fit(self.policy.log())

    @precondition(lambda self: len(self.arms) < 4)
    @rule()
    def add_arm(self):
        self.arms.append("abcd"[len(self.arms)])
        self.policy.add_arm(self.arms[-1])

    @rule()
    def restart(self):
        with tempfile.TemporaryDirectory() as folder:
            self.policy.save(Path(folder) / "policy.npz")
            self.policy = agents.load(Path(folder) / "policy.npz")

    def is_over(self, order):
        return self.wait is not None and len(self.decisions) - 1 - order > self.wait

    def rewards(self):
        return [
            self.default if d["reward"] is None and self.is_over(order) else d["reward"]
            for order, d in enumerate(self.decisions)
        ]

    @invariant()
    def the_record_is_right(self):
        log, rewards = self.policy.log(), self.rewards()
        assert log["id"].tolist() == [decision["id"] for decision in self.decisions]
        assert log["arm"].tolist() == [decision["arm"] for decision in self.decisions]
        assert np.array_equal(log["reward"], np.array(rewards, float), equal_nan=True)
        assert self.policy.pulls == len(self.fitted) + sum(r is not None for r in rewards)
        waiting = [r is None and not self.is_over(order) for order, r in enumerate(rewards)]
        assert self.policy.pending == sum(waiting)

    def teardown(self):
        """Once every reward is in, the agent has learnt each exactly once."""
        for decision in self.decisions:
            if decision["reward"] is None:
                self.policy.reward(decision["id"], 1.0)
                decision["reward"] = 1.0
        if pulls := [*self.decisions, *self.fitted.values()]:
            expected = pd.DataFrame(pulls).groupby("arm")["reward"].mean().to_dict()
            assert self.policy.estimate({"x": 0})[0].dropna().to_dict() == pytest.approx(expected)


TestService = Service.TestCase
TestService.settings = settings(max_examples=20, stateful_step_count=25)
