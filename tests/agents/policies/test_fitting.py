"""`fit` learns each pull once, whichever logs it comes in."""

import numpy as np
import pandas as pd
import pytest

import agents

pytestmark = pytest.mark.xdist_group("auto")
ROWS = 600


def month(seed, people="new"):
    """The same people may return each month, or there may be just two kinds of them."""
    rng = np.random.default_rng(seed)
    x = np.random.default_rng([9, seed * (people != "returning")]).random(ROWS)
    arms = rng.choice(["a", "b"], ROWS)
    log = pd.DataFrame({"x": x.round() if people == "alike" else x, "arm": arms})
    log["reward"] = 1.0 * (rng.random(ROWS) < np.where(arms == "a", 0.3, 0.15))
    return log.set_axis(seed * ROWS + log.index)


def new_policy():
    return agents.Policy(agent="ucb", seed=0)


def knows_exactly(policy, log):
    """Plain UCB's estimates are the sample means."""
    means = log.groupby("arm")["reward"].mean().to_dict()
    found = policy.estimate(log.iloc[0])[0].to_dict()
    return (policy.pulls, found) == (log["reward"].count(), pytest.approx(means))


LOGS = {
    "twice": [[0], [0]],
    "fresh": [[0], [1], [2]],
    "growing": [[0], [0, 1], [0, 1, 2]],
    "newest first": [[0], [1, 0], [2, 1, 0]],
    "window": [[0, 1], [1, 2]],
    "part again": [[0, 1, 2], [1]],
}


@pytest.mark.parametrize("people", ["new", "returning", "alike"])
@pytest.mark.parametrize("logs", LOGS)
def test_without_ids_repeats_are_told_from_new_pulls(people, logs):
    policy = new_policy()
    for months in LOGS[logs]:
        policy.fit(pd.concat(month(seed, people) for seed in months))
    seeds = set().union(*LOGS[logs])
    assert knows_exactly(policy, pd.concat(month(seed, people) for seed in seeds))


@pytest.mark.parametrize(
    ("people", "logs"),
    [*(("new", logs) for logs in LOGS), ("returning", "growing"), ("alike", "twice")],
)
def test_repeats_are_found_in_another_order_and_through_a_file(people, logs, tmp_path):
    policy = new_policy()
    for seed, months in enumerate(LOGS[logs]):
        log = pd.concat(month(m, people) for m in months).sample(frac=1, random_state=seed)
        log.to_csv(tmp_path / "log.csv", index=False)
        policy.fit(tmp_path / "log.csv" if seed else log)
    assert knows_exactly(policy, pd.concat(month(m, people) for m in set().union(*LOGS[logs])))


def test_the_same_people_with_the_same_arms_and_new_outcomes_are_new_pulls():
    first = month(0)
    second = first.assign(reward=month(1)["reward"].to_numpy())
    assert knows_exactly(new_policy().fit(first).fit(second), pd.concat([first, second]))


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_many_late_purchases_correct_a_log_without_ids(is_shuffled):
    early = month(0)
    late = early.assign(reward=np.maximum(early["reward"], month(1)["reward"].to_numpy()))
    policy = new_policy().fit(early)
    assert knows_exactly(
        policy.fit(late.sample(frac=1, random_state=0) if is_shuffled else late), late
    )


def test_rare_clicks_and_small_batches_do_not_confuse_the_search_for_repeats():
    log = pd.concat([month(0, "alike"), month(1, "alike")]).assign(reward=0.0)
    log.loc[[5, 300], "reward"] = 1.0
    assert knows_exactly(new_policy().fit(log[:ROWS]).fit(log), log)
    policy, batches = agents.Policy(["a", "b"], "ucb"), month(2, "alike")[:200]
    for _, batch in batches.groupby(np.arange(200) // 4):
        policy.update(batch[["x"]], batch["arm"], batch["reward"])
    assert knows_exactly(policy.fit(month(3, "alike")), pd.concat([batches, month(3, "alike")]))


@pytest.mark.parametrize("id", ["order", None])
def test_missing_rewards_wait_and_corrected_ones_replace_the_old(id):
    log, policy = month(0).assign(order=range(ROWS)), new_policy()
    options = {"id": id} if id else {"drop": ["order"]}
    early = log.assign(reward=log["reward"].mask(log.index >= 500).mask(log.index < 20, 0.0))
    assert knows_exactly(policy.fit(early, **options), early)
    assert "after 500 pulls, with 100 awaiting a reward" in repr(policy)
    assert knows_exactly(policy.fit(log, **options), log)
    assert policy.pending == 0


def test_ids_tell_equal_rows_apart_and_take_rewards():
    log, policy = month(0).assign(order=range(ROWS)), new_policy()
    again = log.assign(order=log["order"] + ROWS, reward=log["reward"].mask(log.index == 0))
    policy.fit(log, id="order").fit(again, id="order").reward(ROWS, log["reward"][0])
    assert knows_exactly(policy, pd.concat([log, log]))
    with pytest.raises(ValueError, match="learnt before with another arm"):
        policy.fit(month(1).assign(order=range(ROWS)), id="order")
    assert knows_exactly(policy, pd.concat([log, log]))


@pytest.mark.parametrize("export", ["log", "file", "without ids", "other ids"])
def test_a_policys_own_decisions_are_not_learnt_twice(export, tmp_path):
    policy, rows = agents.Policy(["a", "b"], "ucb", 0), month(0)
    made = policy.decide(rows[["x"]])
    policy.reward(made["id"][:400], rows["reward"][:400])
    log, options = policy.log().assign(reward=rows["reward"]), {}
    if export == "file":
        log.to_csv(tmp_path / "log.csv", index=False)
    elif export == "without ids":
        log = log.drop(columns="id")
    elif export == "other ids":
        log, options = log.assign(id=range(ROWS)), {"id": "id"}
    for learner in (policy, policy, new_policy()):
        learner.fit(tmp_path / "log.csv" if export == "file" else log, **options)
        assert knows_exactly(learner, log)
        assert learner.columns == ["x"]


def test_a_feature_may_have_the_name_of_one_of_the_logs_columns():
    policy = agents.Policy(["a", "b"], "ucb", 0)
    for x in range(4):
        policy.reward(policy.decide({"arm": "left", "reward": x}).id, 7)
    heir = new_policy().fit(policy.log())
    assert heir.columns == ["arm", "reward"]
    assert heir.estimate({"arm": "left", "reward": 1})[0].tolist() == [7, 7]


def test_a_log_serves_as_it_is_whatever_the_policy_took():
    policy, rng = agents.Policy(["a", "b"], "ucb", 0, exploration=1), np.random.default_rng(0)
    for n in range(200):
        row = {"request": f"r-{n}", "size": "n.k." if n == 3 else rng.random()}
        choice = policy.decide(row)
        policy.reward(choice.id, choice.arm == "a")
    heir = new_policy().fit(policy.log())
    assert (heir.pulls, heir.columns, "request" in heir.columns.left_out) == (200, ["size"], True)
    assert agents.evaluate(heir, policy.log()).value > 0.9


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_weights_give_the_weighted_means_at_any_scale(scale):
    log = month(0).assign(w=lambda log: scale * (1 + 3 * log["reward"]) * (log.index >= 50))
    means = (log["w"] * log["reward"]).groupby(log["arm"]).sum() / log.groupby("arm")["w"].sum()
    found = new_policy().fit(log, weight="w").estimate({"x": 0.5})[0]
    assert found.to_dict() == pytest.approx(means.to_dict(), abs=0.01)


def test_a_table_of_counts_is_as_good_as_its_rows():
    log = month(0, "alike")
    counts = log.value_counts().rename("n").reset_index()
    ours, theirs = new_policy().fit(counts, weight="n"), new_policy().fit(log)
    assert np.allclose(ours.estimate({"x": 1}), theirs.estimate({"x": 1}), rtol=0.05)
    assert ours.fit(counts, weight="n").pulls == len(counts)
    shares = new_policy().fit(counts.assign(n=counts["n"] / ROWS), weight="n")
    assert np.allclose(shares.estimate({"x": 1})[0], theirs.estimate({"x": 1})[0], atol=0.003)


def test_pulls_that_follow_a_weighted_log_count_once_each_also_after_a_rebuild():
    policy, later = new_policy().fit(month(0).assign(w=1000), weight="w"), month(1)
    policy.update(later[["x"]], later["arm"], later["reward"] + 1)
    policy.add_arm("c")
    policy.retire_arm("c")
    assert knows_exactly(policy, pd.concat([month(0), later.assign(reward=later["reward"] + 1)]))


@pytest.mark.parametrize("agent", ["linucb", "gp-ucb", "forest"])
@pytest.mark.parametrize("at", [0, 700])
def test_one_wild_reward_does_not_mislead_any_agent(agent, at):
    log = pd.concat([month(0), month(1)])
    log["reward"] = np.random.default_rng(0).normal(1.0 * ((log.x > 0.5) == (log.arm == "a")), 0.3)
    log.loc[at, "reward"] = 99_999
    policy = agents.Policy(["a", "b"], agent, 0)
    for row in log[:5].itertuples():
        policy.update({"x": row.x}, row.arm, row.reward)
    policy.fit(log[5:699]).update(log.loc[[700], ["x"]], log.arm[[700]], log.reward[[700]])
    assert (policy.best(log) == np.where(log.x > 0.5, "a", "b")).mean() > 0.9


def test_a_log_that_the_agent_refuses_leaves_nothing_behind():
    policy = agents.Policy(["a", "b"], "ucb:bound=kl")
    with pytest.raises(ValueError, match="reward must be"):
        policy.fit(month(0).assign(reward=5, junk=1))
    assert knows_exactly(policy.fit(month(1)), month(1))
    assert (policy.columns, list(policy.columns.left_out)) == (["x"], ["arm", "reward"])
