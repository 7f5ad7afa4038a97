import datetime
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, GENERAL, Threshold, agree, compare, each, make

import agents

ARMS = ["letter", "coupon", "none"]
ROW = {"age": 80, "city": "Paris", "income": None, "joined": "2021-05-01"}
pytestmark = pytest.mark.xdist_group("auto")


def customers(rows, seed=0):
    """A uniform log, and each row's best offer: a letter in Lyon, else a coupon from age 50."""
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, rows), "D")
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "city": rng.choice(["Lyon", "Paris", "Nice"], rows),
            "income": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(10, 1, rows)),
            "joined": days.strftime("%Y-%m-%d"),
        }
    )
    best = np.where(
        frame["city"] == "Lyon", "letter", np.where(frame["age"] < 50, "none", "coupon")
    )
    offers = rng.choice(ARMS, rows)
    return frame.assign(
        offer=offers, spend=rng.normal(40 + 10 * (offers == best), 3), p=1 / 3
    ), best


def fitted(log=None, **options):
    log = customers(1500)[0] if log is None else log
    return agents.Policy(ARMS, seed=0, **options).fit(log, arm="offer", reward="spend", drop=["p"])


def test_it_learns_a_log_in_real_units():
    policy, (new, best) = fitted(), customers(300, 1)
    assert (policy.best(new) == best).mean() > 0.95
    assert policy.estimate(ROW)[0].to_dict() == pytest.approx(
        {"letter": 40, "coupon": 50, "none": 40}, abs=2
    )
    assert policy.importances()[["city", "age"]].sum() > 0.95
    assert policy.rank(ROW)[0] == policy.best(ROW) == "coupon"
    assert policy.rank(new, allowed=["none", "letter"]).shape == (300, 2)
    assert policy.probabilities(new[:0]).shape == (0, 3)


def test_the_order_and_the_file_do_not_matter(tmp_path):
    log, new = customers(400)[0], customers(50, 1)[0]
    log.sort_values("spend").to_csv(tmp_path / "log.csv", sep=";", decimal=",", index=False)
    ours, theirs = (fitted(source, agent="forest") for source in (log, tmp_path / "log.csv"))
    assert np.allclose(ours.estimate(new)[0], theirs.estimate(new)[0])


def test_a_dict_is_read_as_its_table_would_be():
    policy, new = fitted(agent="linucb"), customers(20, 1)[0]
    whole = policy.estimate(new)[0].to_numpy()
    assert np.allclose([policy.estimate(row)[0] for row in new.to_dict("records")], whole)
    spellings = {
        "AGE": "80",
        "city": " paris",
        "income": "n/a",
        "joined": datetime.date(2021, 5, 1),
    }
    for other in (
        spellings,
        ROW | {"income": pd.NA, "joined": pd.Timestamp("2021-05-01"), "id": 7},
    ):
        assert policy.estimate(other)[0].equals(policy.estimate(ROW)[0])


def test_odd_values_are_ordinary_and_odd_columns_are_named():
    policy = fitted()
    for odd in (
        {"city": "Oslo"},
        {"city": None},
        {"income": 1e30},
        {"age": np.inf},
        {"joined": "2099-01-01"},
    ):
        choice = policy.decide(ROW | odd)
        policy.update(ROW | odd, choice.arm, 40)
    assert policy.best(ROW | {"income": 1e30}) == "coupon"
    with pytest.raises(ValueError, match="'income' is missing; is 'incme' meant"):
        policy.decide({"age": 1, "city": "Lyon", "incme": 2, "joined": None})
    with pytest.raises(ValueError, match="'age' is missing"):
        policy.probabilities(customers(5)[0].drop(columns="age"))
    with pytest.raises(ValueError, match=r"'age'.*'old'"):
        policy.update(ROW | {"age": "old"}, "none", 1)
    with pytest.raises(ValueError, match="no arm 'call'"):
        policy.decide(ROW, allowed=["call"])
    with pytest.raises(ValueError, match="'call', which is not among the arms"):
        policy.fit(customers(5)[0].assign(offer="call"), "offer", "spend")
    assert policy.pulls == 1505


def test_a_choice_has_the_probability_that_it_states():
    policy, allowed = fitted(agent="lints", exploration=0.2), ["letter", "none"]
    chances = policy.probabilities(ROW, allowed)
    choices = [policy.decide(ROW, allowed) for _ in range(2000)]
    assert all(choice.probability == chances[choice.arm] >= 0.1 for choice in choices)
    assert agree(np.array([sum(c.arm == arm for c in choices) for arm in ARMS]), chances.to_numpy())
    assert fitted().probabilities(customers(100)[0]).min(axis=None) > 0


def test_from_nothing_it_learns_late_categories_and_gaps():
    policy, (rows, best) = agents.Policy(ARMS, seed=0), customers(2000)
    order = np.argsort((rows["city"] == "Lyon") & (rows.index < 300), kind="stable")
    rows = rows.iloc[np.r_[order[:200], order[:199:-1]], :4]
    for index, row in zip(rows.index, rows.to_dict("records"), strict=True):
        arm = policy.decide(row).arm
        policy.update(row, arm, 40 + 10 * (arm == best[index]))
    assert (policy.best(rows.sort_index()) == best).mean() > 0.9


def test_its_exploration_costs_little_beside_auto():
    env, regrets = make("FieldBandit-v0", horizon=4000, instances=4), 0.0
    for seed in range(4):
        policy, obs = agents.Policy([0, 1], seed=seed), env.reset(seed=seed)[0]
        for _ in range(4000):
            arm = policy.decide(row := dict(enumerate(obs))).arm
            obs, reward, _, _, info = env.step(arm)
            policy.update(row, arm, reward)
            regrets += info["regret"]
    assert regrets < 1.25 * compare(env, ["auto"], 4).final_regret("auto").sum()


def test_arms_come_and_go_and_what_was_learnt_stays():
    policy, (new, best) = fitted(), customers(200, 1)
    policy.add_arm("call")
    assert (policy.best(new) == best).mean() > 0.95
    for row in new.to_dict("records"):
        arm = policy.decide(row).arm
        policy.update(row, arm, 70 if arm == "call" else 40)
    assert (policy.best(new) == "call").mean() > 0.9
    policy.retire_arm("call")
    policy.update(ROW, "call", 70)
    assert list(policy.probabilities(new)) == policy.arms == ARMS
    assert "call" not in {policy.decide(ROW).arm for _ in range(100)}
    policy.add_arm("call")
    assert policy.best(ROW) == "call"


def goes_on(policy):
    arms = []
    for row in customers(40, 2)[0].to_dict("records"):
        arms.append(policy.decide(row))
        policy.update(row, arms[-1].arm, row["spend"])
    return arms


@each([*GENERAL, "dqn"])
def test_any_agent_saves_and_goes_on_alike(name, tmp_path):
    policy = fitted(customers(150)[0], agent=name)
    goes_on(policy)
    policy.save(tmp_path / "policy.npz")
    assert goes_on(agents.load(tmp_path / "policy.npz")) == goes_on(policy)
    assert set(policy.rank(ROW)) == set(ARMS)


def test_an_agent_of_ones_own(tmp_path):
    policy = fitted(customers(50)[0], agent=Threshold)
    policy.save(tmp_path / "policy.npz")
    with pytest.raises(TypeError, match="agent="):
        agents.load(tmp_path / "policy.npz")
    twins = (
        agents.Policy.load(tmp_path / "policy.npz", Threshold),
        pickle.loads(pickle.dumps(policy)),
    )
    assert goes_on(twins[0]) == goes_on(twins[1]) == goes_on(policy)


def test_two_threads_lose_no_pull():
    policy = agents.Policy(ARMS, "forest", seed=0)
    policy.update(customers(9)[0].iloc[:, :4], ARMS * 3, range(9))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(goes_on, [policy] * 6))
    assert policy.pulls == 9 + 6 * 40


def test_an_interrupted_update_is_made_up(monkeypatch):
    policy = fitted(agent="ucb")
    with monkeypatch.context() as patch:
        patch.setattr(agents.UCB, "update", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            policy.update(ROW, "none", 60)
        with pytest.raises(KeyboardInterrupt):
            policy.fit(customers(10)[0], "offer", "spend")
    nones = [*customers(1500)[0].query("offer == 'none'")["spend"], 60]
    assert (policy.pulls, policy.estimate(ROW)[0]["none"]) == (1501, pytest.approx(np.mean(nones)))


def test_a_third_category_is_neither_of_two_and_an_unpulled_arm_comes_last():
    log = customers(600)[0].query("city != 'Nice'").eval("spend = -spend")
    policy = fitted(log.rename(columns={"income": "probability"}), agent="linucb")
    assert policy.columns == ["age", "city", "joined"]
    lyon, paris, oslo = (policy.estimate(ROW | {"city": c})[0] for c in ("Lyon", "Paris", "Oslo"))
    assert oslo.tolist() == pytest.approx(((lyon + paris) / 2).tolist())
    policy.add_arm("call")
    assert policy.rank(ROW)[-1] == "call"
    policy.update(log[:0], [], [])
    policy.update(log[:1].assign(probability=1), "call", 0.0)
    assert policy.pulls == len(log) + 1


def test_a_stored_policy_opens_whole():
    policy = agents.load(DATA / "policy-format2.npz")
    assert policy.estimate(ROW)[0].to_dict() == pytest.approx(
        {"letter": 39.375211, "coupon": 47.011007, "call": 44.212492}
    )
    assert (policy.pulls, len(goes_on(policy))) == (40, 40)


def test_a_pull_that_the_agent_refuses_is_not_kept():
    policy = agents.Policy(ARMS, "ucb:bound=kl", seed=0)
    for pulls in range(3):
        with pytest.raises(ValueError, match="reward must be"):
            policy.update(ROW, "none", 5)
        assert policy.pulls == pulls
        policy.update(ROW, policy.decide(ROW).arm, 1)


def test_a_dict_in_another_unit_is_refused_as_its_table_is():
    log = customers(100)[0].assign(way=[f"{km} km" for km in range(100)])
    policy = fitted(log, agent="linucb")
    plain = policy.estimate(ROW | {"way": 50})[0]
    assert policy.estimate(ROW | {"way": "50 km"})[0].equals(plain)
    for rows in (ROW | {"way": "50 m"}, [ROW | {"way": "50 m"}]):
        with pytest.raises(ValueError, match="numbers of km"):
            policy.estimate(rows)
