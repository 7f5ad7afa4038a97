"""A history holds the pulls with the order in which they were decided."""

import numpy as np
import pytest
from helpers import Halves, each

import agents
from agents.core.history import NO_DECISION, History, Pending, record

X = np.float32([[0.1], [0.7], [0.4], [0.9]])


def test_it_grows_and_is_saved_without_its_spare_room():
    history = History.empty(1)
    for t in range(5):
        history = history.added([t], t % 2, 10 * t, 4 - t, 0.5)
    twice = History(**history.snapshot()).followed_by(history.select(np.array([1])))
    assert [(x.item(), *rest) for x, *rest in twice.pulls()] == [
        (t, t % 2, 10 * t, 4 - t, 0.5) for t in (0, 1, 2, 3, 4, 1)
    ]


def test_a_reward_answers_the_earliest_like_decision_until_that_is_long_overdue():
    pending = Pending(longest_wait=4)
    for covariate, arm, probability in [(b"a", 0, 0.1), (b"a", 1, 0.2), (b"a", 0, 0.3)]:
        pending.add(covariate, arm, probability)
    assert [pending.take(b"a", 0), pending.take(b"a", 0)] == [(0, 0.1), (2, 0.3)]
    assert pending.take(b"a", 0)[0] == pending.take(b"b", 1)[0] == NO_DECISION
    for _ in range(6):
        pending.add(b"c", 0)
    assert [pending.take(b"c", 0)[0] for _ in range(6)] == [4, 5, 6, 7, 8, NO_DECISION]
    assert pending.take(b"a", 1)[0] == NO_DECISION


def history_of(agent):
    own = getattr(getattr(agent, "state", None), "history", None)
    return (own or agent.preprocessing.history).select()


@each(["auto", "adaptive-partition", "forest", "binned-ucb", "squarecb", "ppo"])
@pytest.mark.parametrize("box", [(0, 1), (-np.inf, np.inf)])
def test_rewards_out_of_order_keep_the_order_of_their_decisions_over_a_save(name, box, tmp_path):
    agent = agents.make(name, Halves(box), 0)
    chosen = [agent.act(x) for x in X]
    agent.update(X[2], chosen[2], 1.0)
    agent.save(tmp_path / "agent")
    agent = agents.load(tmp_path / "agent")
    for t in (3, 0, 1):
        agent.update(X[t].tolist(), chosen[t], 0.0)
    assert history_of(agent).order.tolist() == ([0, 1, 2, 3] if name == "auto" else [2, 3, 0, 1])


def test_a_kernel_cannot_lose_a_pull_to_a_full_history():
    record(history := History.empty(1).with_room(1), X[0], 0, 1.0)
    with pytest.raises(IndexError, match="call refit_at"):
        record(history, X[1], 0, 1.0)
