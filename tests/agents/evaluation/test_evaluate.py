import runpy

import numpy as np
import pandas as pd
import pytest
from example_logs import always, evaluate, halves, right
from helpers import ROOT, compare, make
from sklearn.dummy import DummyRegressor

import agents
from agents.evaluation import reward_model
from agents.evaluation.estimators import METHODS, _stabilising_weights

LOGS = runpy.run_path(str(ROOT / "benchmarks" / "problems" / "logs.py"))
simulated = LOGS["short_log"]
pytestmark = pytest.mark.xdist_group("auto")


def test_each_estimator_by_hand():
    log = pd.DataFrame({"arm": ["b", "a"] * 20, "reward": [3, 1] * 20, "p": [0.4, 0.6] * 20})
    target, model = np.tile([0.3, 0.7], (40, 1)), np.tile([2.0, 2.5], (40, 1))
    # The weights are 1.75 and 0.5, and the model's value is 2.35.
    expected = [2.35 + (1.75 * 0.5 - 0.5) / 2, 5.75 / 2, 5.75 / 2.25, 2.35]
    for method, value in zip(METHODS, expected, strict=True):
        found = evaluate(lambda _: target, log, method=method, model=model)
        assert (found.value, found.difference) == pytest.approx((value, value - 2))
        assert found.effective_rows == pytest.approx(45**2 / (20 * (1.75**2 + 0.25)))


@pytest.mark.parametrize("setting", ["skewed", "rare rewards", "wrong model"])
def test_intervals_cover_the_truth_and_are_not_idle(setting):
    model, errors, widths = DummyRegressor() if setting == "wrong model" else None, [], []
    for seed in range(30):
        log, target, truth = simulated(setting, seed)
        found = agents.evaluate(lambda _, given=target: given, log, model=model)
        errors.append((found.value - truth) * (1 if found.low <= truth <= found.high else np.nan))
        widths.append(found.high - found.low)
    assert np.isnan(errors).sum() <= 3
    assert np.mean(widths) < 7 * np.nanstd(errors)


def test_the_lead_is_paired():
    alike = np.tile([0.69, 0.31], (1500, 1))
    found = evaluate(lambda _: alike, halves(), method="self-normalised")
    assert found.difference_high - found.difference_low < 0.2 * (found.high - found.low)
    assert found.difference_low < 0 < found.difference_high


def test_a_learners_log_is_modelled_from_earlier_rows_only():
    log = simulated("learning", 0)[0]
    assert reward_model.has_trend(log["probability"].to_numpy())
    assert not reward_model.has_trend(simulated("skewed", 0)[0]["probability"].to_numpy())
    t = np.arange(1000)  # as the reward, so that the mean of the earlier rows is under t / 2
    for in_order in (True, False):
        means = reward_model.fitted_means(t[:, None], 0 * t, 1.0 * t, 1, DummyRegressor(), in_order)
        assert (means[50:, 0] < t[50:] / 2).all() == in_order


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.assign(p=100 * log["p"]), "in percent"),
        (lambda log: log.assign(p=[f"{100 * p:.0f}%" for p in log["p"]]), "in percent"),
        (lambda log: log.assign(p=log["p"].where(log.index != 7)), "row 7 is empty"),
        (lambda log: log.assign(p=log["p"].where(log.index != 7, 0)), r"row 7 .* \(0, 1\]"),
        (lambda log: log.assign(p=log["p"].where(log.index != 7, 1.2)), r"row 7 .* \(0, 1\]"),
        (lambda log: log.drop(columns="p"), "no column 'p' for probability"),
        (lambda log: log.assign(p=log["p"] / 3), "do not fit the log"),
        (
            lambda log: log.assign(arm=np.where(log["x"] > 0.2, "b", "a"), p=1),
            "no overlap with about [23]\\d%",
        ),
        (lambda log: log[:12], "too little overlap"),
        (lambda log: log.assign(reward=log["reward"].where(log["reward"] > 0)), "fill in 0"),
        (lambda log: log.assign(reward=np.nan), "rewards are missing"),
    ],
)
def test_where_the_log_cannot_answer_it_says_why(change, message):
    with pytest.raises(ValueError, match=message):
        evaluate(right, change(halves()))


def test_an_arm_that_the_log_lacks():
    policy = agents.Policy(["a", "b", "c"], "uniform", 0)
    with pytest.raises(agents.Unanswerable, match="no overlap with about 3"):
        evaluate(policy, halves())
    found = evaluate({"three": policy, "right": right}, halves())
    assert "three has no figure, because the log has no overlap" in str(found)
    assert found["right"].low < 0.8 < found["right"].high


def test_replay_gives_what_the_agent_earns_in_the_env():
    env = make(horizon=8000, instance=3)
    log = compare(env, ["uniform"], 1, record=True).rounds_of("uniform")
    found = agents.evaluate("binned-ucb:bins=8", log)
    live = compare(make(horizon=found.replayed, instance=3), ["binned-ucb:bins=8"], 1, record=True)
    assert found.replayed == pytest.approx(4000, rel=0.05)
    assert found.value == pytest.approx(
        live.rounds_of("binned-ucb:bins=8")["reward"].mean(), abs=0.025
    )
    assert agents.evaluate(agents.make("binned-ucb:bins=8", env, 0), log).replayed


def test_a_recorded_log_gives_nothing_away(tmp_path):
    env, name = make(horizon=3000), "epsilon-greedy:epsilon=0.3"
    compare(env, [name], 1, record=True).rounds_of(name).to_csv(tmp_path / "log.csv")
    found = agents.evaluate([agents.make("oracle", env)], tmp_path / "log.csv")
    assert found.about["features"] == "x1"
    low, high = found.table()[["low", "high"]].iloc[0]
    assert low < env.problem.means(np.linspace(0, 1, 999)[:, None]).max(axis=1).mean() < high


def test_a_policys_own_log_can_be_evaluated():
    policy, rng, rows = (
        agents.Policy(["a", "b"], "lints", seed=0, exploration=0.1),
        np.random.default_rng(0),
        [],
    )
    for x in rng.random(2000):
        choice = policy.decide({"x": x})
        arm, chance = choice.arm, choice.probability
        reward = rng.random() < (0.8 if (arm == "b") == (x > 0.5) else 0.2)
        policy.update({"x": x}, arm, reward)
        rows.append({"x": x, "arm": arm, "reward": reward, "p": chance})
    found = evaluate(lambda features: np.full((len(features), 2), 0.5), pd.DataFrame(rows))
    assert found.low < 0.5 < found.high < found.low + 0.2
    assert found.difference_high < 0


def test_a_labelled_table_is_read_by_its_labels_and_may_lack_arms():
    swapped = evaluate(lambda f: pd.DataFrame(right(f)[:, ::-1], columns=["b", "a"]), halves())
    assert swapped.value == pytest.approx(evaluate(right, halves()).value, abs=0.003)
    only = evaluate(agents.Policy(["b"], "uniform", 0), halves())
    assert only.low < 0.5 < only.high


def test_a_labelled_table_is_refused_only_if_it_names_no_arm():
    assert evaluate(always("a"), halves()).value == pytest.approx(0.5, abs=0.05)
    with pytest.raises(ValueError, match="must be arms"):
        evaluate(always("c"), halves())


def test_a_long_log_is_modelled_well_by_fewer_trees():
    log = halves(300_000)
    x, arms = log[["x"]].to_numpy(np.float32), (log["arm"] == "b").to_numpy(int)
    assert reward_model.Effort.of(len(log)).boosts
    means = reward_model.fitted_means(x, arms, log["reward"].to_numpy(), 2, None, False)
    assert np.std(means - np.where(right(log), 0.8, 0.2)) < 0.04


def test_a_log_past_the_limit_is_refused_at_once():
    vast = pd.DataFrame(np.broadcast_to(0.5, (10**8, 11)), copy=False)
    for job in (lambda: evaluate(right, vast), lambda: agents.Policy().fit(vast)):
        with pytest.raises(ValueError, match=r"100,000,000 rows .* limit is 1,000,000,000"):
            job()
    with pytest.raises(ValueError, match="limit is"):  # as if an identifier were taken for the arm
        evaluate(right, halves(40_000).assign(arm=np.arange(40_000)))


def test_categories_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr("agents.policies.logs.MAX_NUMBERS", 1500 * 10)
    log, policy = halves().assign(kind=list("abcdefghij") * 150), agents.Policy(agent="lints")
    for job in (lambda: evaluate(right, log), lambda: policy.fit(log, drop="p")):
        with pytest.raises(ValueError, match="13 numbers each"):
            job()
    assert not policy.pulls


def test_a_small_certain_lack_of_overlap_widens_the_interval():
    log = halves(4000)
    log.loc[log["x"] < 0.08, ["arm", "p"]] = "a", 1.0
    log["reward"] = 1.0 * (log["arm"] == "b")
    assert evaluate(lambda f: np.tile([0, 1], (len(f), 1)), log).low < 0.93


def test_replay_depends_neither_on_a_sorted_export_nor_on_the_datas_seed():
    log = halves(4000)
    for rows in (log, log.sort_values("reward"), log.sort_values("arm")):
        assert evaluate("lints", rows).value == pytest.approx(0.77, abs=0.05)
    found = evaluate(agents.Policy(agent="lints", seed=0, exploration=1.0), log)
    assert found.low < 0.5 < found.high


def test_a_column_that_gives_the_arm_away_is_named():
    with pytest.raises(ValueError, match="'offer' gives away the arm"):
        evaluate("lints", halves().assign(offer=lambda log: log["arm"] + "!"))


def test_unlabelled_columns_are_refused_where_two_orders_differ():
    log = halves().replace({"arm": {"a": "email", "b": "SMS"}})
    with pytest.raises(ValueError, match="column labels"):
        evaluate(lambda rows: [[1, 0]] * len(rows), log)
    assert evaluate(lambda rows: [[0.5, 0.5]] * len(rows), log).rows == 1500


@pytest.mark.parametrize("labels", [range(1500), range(1499, -1, -1), [7, 8, 9] * 500])
def test_a_rules_rows_are_paired_by_their_labels(labels):
    def segments(rows):
        return pd.concat([always("b")(rows[rows["x"] > 0.5]), always("a")(rows[rows["x"] <= 0.5])])

    rules = [segments, lambda rows: segments(rows).sort_index(), lambda r: pd.DataFrame(right(r))]
    log, method = halves().set_axis(list(labels)), "self-normalised"
    values = evaluate([right, *rules], log, method=method).table()["value"][:4]
    assert values.tolist() == pytest.approx([values.iloc[0]] * 4)


def test_intervals_on_zhans_example_are_short_and_cover():
    found = [agents.evaluate(always(0), log) for log in LOGS["thompson_logs"](40, 0)]
    assert sum(one.low < 0.3 < one.high for one in found) >= 36
    assert np.mean([one.high - one.low for one in found]) / 2 < 0.3


def test_rows_count_for_less_as_the_loggers_floor_decays():
    rng, t = np.random.default_rng(0), np.arange(1, 20_001)
    floor = 0.5 * t**-0.4
    is_a = rng.random(len(t)) < floor
    weights = _stabilising_weights(is_a / floor)
    assert np.average(t, weights=weights) == pytest.approx(
        np.average(t, weights=floor**0.5), rel=0.06
    )


def test_the_lead_is_over_the_best_single_arm(tmp_path):
    log = halves(3000)
    log["reward"] += 0.4 * (log["arm"] == "b")  # b earns 0.9, the rule 1.0, and the log 0.62
    found = evaluate({"rule": right, "fixed": always("b")}, log)
    rule, fixed = found["rule"], found["fixed"]
    assert (rule.best_arm, rule.best_arm_value) == ("b", pytest.approx(fixed.value))
    assert 0 < rule.lead_low < 0.1 < rule.lead_high < rule.difference_low
    assert (fixed.lead_low, fixed.lead_high) == pytest.approx((0, 0), abs=1e-9)
    assert list(found.table().index) == ["rule", "fixed", "the best single arm"]
    for text in (str(found), found.report(tmp_path / "r.html").read_text(), str(rule)):
        assert "best single arm" in text
        assert f"{rule.lead_low:#.3g}" in text


def test_the_best_arm_is_not_flattered_by_its_choice():
    rng, values = np.random.default_rng(0), []
    for _ in range(20):
        log = pd.DataFrame({"arm": rng.integers(10, size=1000), "reward": rng.normal(size=1000)})
        values.append(evaluate(always(0), log.assign(p=0.1), method=METHODS[2]).best_arm_value)
    assert abs(np.mean(values)) < 0.07  # the best of ten means is 0.15 too high


def stocked(rows=4000):
    """Arms a, b and c pay 0.2, 0.5 and 0.8, and c is out of stock on 30% of the rows."""
    rng = np.random.default_rng(0)
    count = np.where(rng.random(rows) < 0.3, 2, 3)
    arms = rng.integers(count)
    log = pd.DataFrame({"x": rng.random(rows), "arm": np.array(list("abc"))[arms], "p": 1 / count})
    log["reward"] = 0.2 + 0.3 * arms + rng.normal(0, 0.05, rows)
    return log.assign(stock=np.where(count == 2, "a|b", "a|b|c"))


def test_each_kind_of_target_keeps_to_each_rows_allowed_arms(tmp_path):
    past, log = stocked()[:500].drop(columns="stock"), stocked()[500:]
    policy = agents.Policy(["c", "a", "b"], "linucb", exploration=0).fit(past, drop="p")
    log.to_csv(path := tmp_path / "log.csv")
    flags = log["stock"].str.get_dummies()
    for table, allowed in [(path, "stock"), (log.drop(columns="stock"), flags[::-1])]:
        found = evaluate([policy, "ucb", always("c")], table, allowed=allowed)
        expected = [0.71, 0.70, 0.7 * 0.8 + 0.3 * 0.35, 0.71]  # the last is the best arm
        assert found.table()["value"].tolist() == pytest.approx(expected, abs=0.015)
    with pytest.raises(ValueError, match="not among the arms that the row allowed"):
        evaluate(policy, log, allowed=flags.to_numpy()[:, ::-1], drop="stock")


def test_clicks_that_come_before_misses_do_not_raise_the_value():
    log = halves(3000)
    log.loc[(log.index >= 2000) & (log["reward"] == 0), "reward"] = np.nan
    ids = [f"d{'0' * 16}-{number}" for number in log.index]
    for given in (log, log.assign(id=ids).sort_values("reward")):
        found = evaluate(always("a"), given)
        assert found.low < 0.5 < found.high < 0.55
        assert found.left_out == {"too recent": pytest.approx(1000, abs=10)}
        assert f"latest {3000 - found.rows:,} rows are left out" in str(found)


@pytest.mark.parametrize("target", [always("a"), "uniform"])
def test_intervals_allow_for_rewards_that_went_missing_unevenly(target):
    log = halves(3000)
    is_lost = (log["reward"] == 0) & (np.random.default_rng(1).random(3000) < 0.5)
    found = evaluate(target, log.assign(reward=log["reward"].mask(is_lost)), method=METHODS[2])
    assert found.left_out == {"no reward": is_lost.sum()}
    assert found.low < 0.5 < 0.6 < found.value


def test_estimated_probabilities_undo_confounding_and_say_what_they_assume():
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    is_b = rng.random(2000) < 0.1 + 0.8 * x
    log = pd.DataFrame({"x": x, "arm": np.where(is_b, "b", "a"), "reward": x + 0.1 * is_b})
    found = agents.evaluate(always("b"), log, probability="estimate", method=METHODS[2])
    assert found.value == pytest.approx(0.6, abs=0.03)  # b's own rows average 0.73
    assert "assumes that the features" in str(found)
    with pytest.raises(agents.Unanswerable, match="no overlap"):
        agents.evaluate(
            always("b"), log.assign(arm=np.where(x > 0.5, "b", "a")), probability="estimate"
        )


def test_replay_of_a_nearly_greedy_log_is_as_live_or_refused():
    def log_of(rare, rows):
        rng = np.random.default_rng(0)
        is_b = rng.random(rows) < rare
        outcome = {"reward": 1.0 * (rng.random(rows) < 0.7 - 0.4 * is_b), "p": abs(1 - is_b - rare)}
        return pd.DataFrame({"arm": is_b.astype(int)} | outcome)

    found = evaluate("ucb", log_of(0.02, 20_000), method=METHODS[2])
    env = make("ConstantBandit-v0", means=[0.7, 0.3], horizon=found.replayed)
    live = 0.7 - compare(env, ["ucb"], 10).final_regret("ucb").mean() / found.replayed
    assert (found.replayed, found.value) == (pytest.approx(400, 0.15), pytest.approx(live, 0.05))
    with pytest.raises(agents.Unanswerable, match="replay to only about 5 pulls"):
        evaluate("ucb", log_of(0.001, 5000))


def test_a_falling_base_rate_does_not_flatter_an_arm_that_was_tried_early():
    rng, t = np.random.default_rng(0), np.arange(20_000)
    share = 0.5 * (1 + t / 200) ** -0.6
    is_b = rng.random(len(t)) < share
    log = pd.DataFrame({"x": t % 2, "arm": np.where(is_b, "b", "a")})
    log["reward"], log["p"] = (
        rng.random(len(t)) < 0.7 - 0.6 * t / len(t),
        np.where(is_b, share, 1 - share),
    )
    found = evaluate(lambda rows: [[0, 1]] * len(rows), log)
    assert found.low < 0.4 < found.high
    assert (found.lead_low < 0, "drift" in str(found)) == (True, True)


def test_a_fixed_trial_that_is_sorted_by_stratum_is_not_weighted_as_a_learners():
    rng, tier = np.random.default_rng(0), np.repeat([0, 1, 2], 1500)
    share = np.array([0.5, 0.2, 0.05])[tier]
    is_b = rng.random(len(tier)) < share
    log = pd.DataFrame({"tier": tier, "arm": np.where(is_b, "b", "a")})
    log["p"], log["reward"] = np.where(is_b, share, 1 - share), rng.normal(is_b * (1 - tier), 3)
    found = evaluate(always("b"), log)
    assert found.low < 0 < found.high
    assert found.value == pytest.approx(evaluate(always("b"), log, adaptive=False).value, abs=0.05)
