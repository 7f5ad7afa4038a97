"""Interrupted at any line, an agent goes on."""

import linecache
import sys
from collections import Counter

import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit
from helpers import COMPILED, ROOT, Halves, accepts, each, env_for, make, same_state

import agents
from agents.core.sampling import GENERATORS_LOCK
from agents.kernels.agent import UPKEEP_LOCK

SOURCE = (str(ROOT / "agents"), str(ROOT / "covbandit_gym"))


class Interrupter:
    """Raises KeyboardInterrupt at the first and the third visit to each line of the package."""

    def __init__(self):
        self.visits, self.interrupts = Counter(), 0

    def trace(self, frame, event, _):
        if not frame.f_code.co_filename.startswith(SOURCE):
            return None
        place = frame.f_code.co_filename, frame.f_lineno
        # No signal gets in at `try:`, or between a `with` block and its exit on the same line.
        is_safe = linecache.getline(*place).lstrip().startswith(("with ", "try:"))
        if event == "line" and not is_safe:
            self.visits[place] += 1
            if self.visits[place] in (1, 3):
                self.interrupts += 1
                raise KeyboardInterrupt
        return self.trace

    def persist(self, call):
        """Call it again and again, until it gets through."""
        before = sys.gettrace()
        while True:
            sys.settrace(self.trace)
            try:
                return call()
            except KeyboardInterrupt:
                pass
            finally:
                sys.settrace(before)


@pytest.fixture(autouse=True)
def _no_lock_stays_held():
    engine = np.random.get_bit_generator()
    yield
    np.random.set_bit_generator(engine)
    for lock in (GENERATORS_LOCK, UPKEEP_LOCK):
        with pytest.raises(RuntimeError, match="un-acquired"):
            lock.release()


@each(agents.names())
@pytest.mark.parametrize("is_loose", [False, True])
def test_an_agent_interrupted_at_every_line_goes_on_and_learns_as_much(name, is_loose):
    halves = Halves(box=(-1000, 1000)) if is_loose else Halves()
    if not accepts(name, halves):
        env = TimeLimit(env_for(name), 1) if is_loose else env_for(name)
        agent, interrupter = agents.make(name, env, 0).learn(1), Interrupter()
        interrupter.persist(lambda: agent.learn(100))
        assert interrupter.interrupts > 50
        assert agent.learn(300).predict(env.reset(seed=0)[0])[0] in env.action_space
        return
    unbroken = agents.make(name, halves, 0).learn(1000)
    expected = halves.accuracy(unbroken)
    agent, interrupter = agents.make(name, halves, 0), Interrupter()
    for _ in range(6):
        interrupter.persist(lambda: agent.learn(40))
        interrupter.persist(lambda: agent.update(halves.shown(0.9)[0], 1, 1.0))
        interrupter.persist(lambda: halves.accuracy(agent))
    assert interrupter.interrupts > 100
    assert halves.accuracy(agent.learn(1000)) >= expected - 0.1


@each(COMPILED)
def test_an_upkeep_that_was_cut_short_is_made_up_even_after_a_save(name, tmp_path, monkeypatch):
    unbroken = agents.make(name, env_for(name, 2000), 0).learn(400)
    agent, upkeep, calls = agents.make(name, env_for(name, 2000), 0), type(unbroken).upkeep, []

    def failing_every_other_time(self):
        if self is agent and len(calls) % 2 == 0:
            calls.append(None)
            raise KeyboardInterrupt
        calls.append(None) if self is agent else None
        upkeep(self)

    monkeypatch.setattr(type(agent), "upkeep", failing_every_other_time)
    while agent.env.round < 400:
        try:
            agent.learn(400 - agent.env.round)
        except KeyboardInterrupt:
            agent.save(tmp_path / "agent")
    monkeypatch.undo()
    agent.catch_up()
    assert same_state(agent.state, unbroken.state)
    if calls:
        loaded = agents.load(tmp_path / "agent")
        loaded.learn(400 - loaded.updates).catch_up()
        assert same_state(loaded.state, unbroken.state)


def test_learn_does_not_replay_the_rounds_before_an_interrupt():
    class Stopper(agents.Agent):
        def act(self, obs):
            if len(seen) == 5 and not stops:
                stops.append(None)
                raise KeyboardInterrupt
            return 0

        def update(self, obs, action, reward):
            seen.append(obs[0])

    seen, stops = [], []
    agent = Stopper(make(), 0)
    with pytest.raises(KeyboardInterrupt):
        agent.learn(10)
    agent.learn(5)
    Stopper(make(), 0).learn(10)
    assert seen[:10] == seen[10:]
