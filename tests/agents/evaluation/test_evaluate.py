import runpy

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, compare, make
from sklearn.dummy import DummyRegressor

import agents
from agents.evaluation import reward_model
from agents.evaluation.estimators import METHODS

simulated = runpy.run_path(str(ROOT / "benchmarks" / "problems" / "logs.py"))["short_log"]
pytestmark = pytest.mark.xdist_group("auto")


def halves(rows=1500, seed=0, levels=None):
    """Arm "b" pays 0.8 above x = 1/2, and "a" below; otherwise 0.2."""
    rng = np.random.default_rng(seed)
    x = rng.random(rows) if levels is None else rng.integers(levels, size=rows) / (levels - 1)
    is_b = rng.random(rows) < 0.3
    reward = 1.0 * (rng.random(rows) < np.where(is_b == (x > 0.5), 0.8, 0.2))
    outcome = {"arm": np.where(is_b, "b", "a"), "reward": reward, "p": np.where(is_b, 0.3, 0.7)}
    return pd.DataFrame({"x": x} | outcome)


def right(features):
    return np.column_stack([features["x"] <= 0.5, features["x"] > 0.5])


def evaluate(target, log, **options):
    return agents.evaluate(target, log, probability="p", **options)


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
        (
            lambda log: log.assign(reward=log["reward"].where(log.index != 7)),
            "number as its reward",
        ),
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
    [[low, high]] = found.table()[["low", "high"]].to_numpy()
    assert low < env.problem.means(np.linspace(0, 1, 999)[:, None]).max(axis=1).mean() < high


@pytest.mark.parametrize("levels", [None, 4])
def test_a_policy_is_never_scored_on_the_rows_it_was_fitted_to(levels):
    log = halves(levels=levels)

    def fitted(rows):
        return agents.Policy(agent="forest", seed=0).fit(rows, drop="p")

    assert evaluate(fitted(log[:600]), log).rows == 900
    assert evaluate(fitted(log[:600]), halves(seed=1, levels=levels)).rows == 1500
    whole = evaluate(fitted(log), log.sample(frac=1, random_state=0))
    assert whole.replayed > 300
    with pytest.raises(ValueError, match="these very rows"):
        evaluate(fitted(log), log, learn=False)
    policy = fitted(log[:600])
    assert evaluate(policy, log, learn=True).replayed > 100
    assert policy.pulls == 600


def test_a_policys_own_log_can_be_evaluated():
    policy, rng, rows = (
        agents.Policy(["a", "b"], seed=0, exploration=0.1),
        np.random.default_rng(0),
        [],
    )
    for x in rng.random(2000):
        arm, chance = policy.decide({"x": x})
        reward = rng.random() < (0.8 if (arm == "b") == (x > 0.5) else 0.2)
        policy.update({"x": x}, arm, reward)
        rows.append({"x": x, "arm": arm, "reward": reward, "p": chance})
    found = evaluate(lambda features: np.full((len(features), 2), 0.5), pd.DataFrame(rows))
    assert found.low < 0.5 < found.high < found.low + 0.2
    assert found.difference_high < 0


@pytest.mark.parametrize("levels", [None, 70])
@pytest.mark.parametrize("digits", [None, 4])
def test_learnt_rows_are_known_when_mixed_or_rounded(levels, digits):
    log = halves(levels=levels).assign(reward=np.random.default_rng(1).normal(size=1500))
    policy = agents.Policy(agent="forest", seed=0).fit(log[:1000], drop="p")
    mixed = log[500:].sample(frac=1, random_state=0)
    assert evaluate(policy, mixed.round(digits) if digits else mixed).rows == pytest.approx(
        480, abs=25
    )


def test_a_labelled_table_is_read_by_its_labels_and_may_lack_arms():
    swapped = evaluate(lambda f: pd.DataFrame(right(f)[:, ::-1], columns=["b", "a"]), halves())
    assert swapped.value == pytest.approx(evaluate(right, halves()).value, abs=0.003)
    only = evaluate(agents.Policy(["b"], "uniform", 0), halves())
    assert only.low < 0.5 < only.high


def test_a_labelled_table_is_refused_only_if_it_names_no_arm():
    def always(label):
        return lambda features: pd.DataFrame({label: np.ones(len(features))})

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
