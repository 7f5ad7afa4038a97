"""A target is never scored on a row that it has learnt, whatever that row's reward."""

import numpy as np
import pandas as pd
import pytest
from example_logs import evaluate, halves
from helpers import make

import agents
from agents.policies.access import PolicyAccess

pytestmark = pytest.mark.xdist_group("auto")


def noise(seed=0, rows=1000):
    """Every policy is worth 0.5 here, but a forest scores far more on its own rows."""
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(rng.random((rows, 3)), columns=list("xyz"))
    return log.assign(arm=rng.integers(2, size=rows), reward=rng.integers(2, size=rows), p=0.5)


def fitted(log):
    return agents.Policy(agent="forest", seed=0).fit(log, drop="p")


def fitted_with_ids(log):
    return agents.Policy(agent="forest", seed=0).fit(log, drop="p", id="n")


@pytest.mark.parametrize(
    "export",
    [
        lambda log: log,
        lambda log: log.round(2),
        lambda log: log.astype({"x": "float32", "y": str}).sample(frac=1, random_state=0),
        lambda log: log.assign(reward=5 * log["reward"] - 2),
    ],
)
def test_a_policys_own_rows_are_cross_fitted(export):
    policy, log = fitted(noise()), export(noise())
    found, flattered = evaluate(policy, log), evaluate(policy, log, held_out=True)
    assert found.low < 0.5 < found.high < flattered.low
    assert (found.rows, "cross-fitted" in str(found), policy.pulls) == (1000, True, 1000)


def test_cross_fitting_keeps_what_a_policy_has_really_learnt():
    assert evaluate(fitted(halves()), halves()).value == pytest.approx(0.78, abs=0.04)


@pytest.mark.parametrize(
    ("log", "export"),
    [
        (noise(), lambda log: log.assign(x=log["x"] + 0.001)),
        (halves(), lambda log: log.round(2)),
        (halves(levels=4), lambda log: log[::-1]),
        (halves(levels=70), lambda log: log[300:]),
    ],
)
def test_copies_that_cannot_be_singled_out_are_refused(log, export):
    with pytest.raises(agents.Unanswerable, match="id="):
        evaluate(fitted(log), export(log))
    assert evaluate(fitted(log), export(log)[:400], learn=True).replayed


@pytest.mark.parametrize("levels", [None, 4])
def test_a_log_that_has_grown_is_scored_on_its_new_rows(levels):
    policy, log = fitted(halves(levels=levels)[:600]), halves(levels=levels)
    found = evaluate(policy, log, method="self-normalised")
    alone = evaluate(policy, log[600:], method="self-normalised", held_out=True)
    assert (found.value, found.left_out) == (pytest.approx(alone.value), {"learnt": 600})
    assert "600 rows are left out" in str(found)
    assert evaluate(policy, log, learn=True).replayed == pytest.approx(270, rel=0.2)
    assert policy.pulls == 600


def test_rewards_do_not_decide_which_rows_are_scored():
    policy, mixed = fitted(noise()[:600]), noise()[300:].sample(frac=1, random_state=0)
    for log in (mixed, mixed.assign(reward=1 - mixed["reward"])):
        assert evaluate(policy, log).left_out == {"learnt": 300}


def test_returning_customers_are_all_scored():
    february = noise().assign(**noise(1)[["arm", "reward"]])
    found = evaluate(policy := fitted(noise()), february)
    assert found == evaluate(policy, february, held_out=True)
    both = evaluate(policy, pd.concat([noise(), february]).sample(frac=1, random_state=0))
    assert (both.rows, both.low < 0.5 < both.high) == (2000, True)


def test_unproven_copies_lower_the_interval():
    policy, log = fitted(halves(levels=4)), halves(seed=1, levels=4)
    found, vouched = evaluate(policy, log), evaluate(policy, log, held_out=True)
    assert (found.value, found.high) == (vouched.value, vouched.high)
    assert (found.low < vouched.low, found.lead_low < vouched.lead_low) == (True, True)
    assert ("id=" in str(found), vouched.notes) == (True, ())


def test_ids_settle_it_whatever_became_of_the_features():
    log = noise().assign(n=range(1000))
    policy, changed = fitted_with_ids(log[::2]), log.assign(x=log["x"] + 0.001)
    assert evaluate(policy, changed, id="n").left_out == {"learnt": 500}
    found = evaluate(policy, changed[::2], id="n")
    assert (found.low < 0.5 < found.high, "cross-fitted" in str(found)) == (True, True)
    assert evaluate(policy, noise(1).assign(n=log["n"] + 1000), id="n").notes == ()
    assert (
        evaluate(policy, log.assign(n=log["n"].map("{:06}".format)[1:]).dropna(), id="n").rows
        == 500
    )


def test_rows_with_ids_and_rows_without_are_both_found():
    log = noise().assign(n=range(1000))
    policy = fitted(noise()[:300]).fit(log[300:600], drop="p", id="n")
    assert evaluate(policy, log, id="n").left_out == {"learnt": 600}


def test_overlapping_exports_are_not_taken_for_a_grown_log():
    found = evaluate(fitted(noise()[:600]), pd.concat([noise()[:600], noise()]))
    assert found.low < 0.5 < found.high


@pytest.mark.parametrize("are_dropped", [False, True])
@pytest.mark.parametrize("id", ["n", None])
def test_rewards_that_came_after_the_fit_are_no_fair_sample(are_dropped, id):
    log = noise().assign(**{"n": range(1000)} if id else {})
    then = log.assign(reward=log["reward"].mask((log.index >= 300) & (log["reward"] == 0)))[:800]
    policy = agents.Policy(agent="linucb").fit(
        then.dropna() if are_dropped else then, drop="p", id=id
    )
    found = evaluate(policy, log, id=id)
    assert found.value == pytest.approx(log["reward"][-found.rows :].mean(), abs=0.05)
    assert found.rows == (1000 if are_dropped else 200)


def test_what_a_policy_in_service_has_skipped_is_no_fair_sample():
    log = noise().assign(n=[f"d{'0' * 16}-{number}" for number in range(1000)])
    policy = fitted_with_ids(log[(log.index < 500) | (log["reward"] == 1)])  # misses are late
    found = evaluate(policy, log, id="n")
    assert found.low < 0.5 < found.high


@pytest.mark.parametrize("name", ["forest", "squarecb", "binned-ucb:bins=4"])
def test_a_bare_agent_is_refused_on_its_own_rows_only(name):
    agent, log = agents.make(name, make("FieldBandit-v0", dim=3, n_arms=2), 0), noise()
    agent.update(log[list("xyz")].to_numpy(), log["arm"].to_numpy(), log["reward"].to_numpy(float))
    with pytest.raises(agents.Unanswerable, match="seems to have learnt"):
        evaluate(agent, log.assign(reward=20 * log["reward"]))
    found = evaluate(agent, noise(1))
    assert found.low < 0.5 < found.high


def test_a_refit_does_not_learn_the_clicks_that_the_policy_holds_back():
    rng, policy = (
        np.random.default_rng(0),
        agents.Policy(["a", "b"], "linucb", seed=0, exploration=1.0),
    )
    for share in (1, 0):  # of the misses that have been reported
        for x in rng.random(400):
            choice = policy.decide({"x": x})
            if (click := rng.random() < 0.2) or share:
                policy.reward(choice.id, float(click))
    access = PolicyAccess(policy)
    refitted = access.without(np.zeros(800, bool))
    own, refits = (one.estimate({"x": 0.5})[0].tolist() for one in (policy, refitted))
    assert refits == pytest.approx(own, abs=0.02)
