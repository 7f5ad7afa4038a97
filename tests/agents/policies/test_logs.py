"""A log says which columns are features, which rows are one decision, and which arms were open."""

import numpy as np
import pandas as pd
import pytest
from helpers import Threshold, compare, make

from agents.policies.allowed import aligned, allowed_flags
from agents.policies.logs import Log

LOG = pd.DataFrame({"x": [0.5, 1.5, 2.5], "arm": ["a", "b", "a"], "reward": [1.0, 0.0, 2.0]})
IDS = [f"d3fa9c20b71e4a5f6-{number}" for number in range(3)]
ARMS, ROWS = ["a", "b", "c"], pd.Index([7, 5, 9])
NAMES, FLAGS = [["a", "c"], ["b"], ["a", "b", "c"]], [[1, 0, 1], [0, 1, 0], [1, 1, 1]]


def read(log, **options):
    return Log.read(log, "arm", "reward", **options)


@pytest.fixture(params=["frame", "file", "read back"])
def passed_on(request, tmp_path):
    def passed(frame, **options):
        frame.to_csv(path := tmp_path / "log.csv", **options)
        return {"frame": frame, "file": path, "read back": pd.read_csv(path)}[request.param]

    return passed


def test_ids_are_the_same_however_they_are_typed(tmp_path):
    for ids in ([17, 18, 19], [17.0, 18.0, 19.0], ["17", " 18", "19.0"], [17, "18", 19.0]):
        assert read(LOG.assign(n=ids), id="n").ids.tolist() == ["17", "18", "19"]
    for ids in (["007", "7", "07"], [2**70, 2**70 + 1, 3], [2**62, 2**62 + 1, 3]):
        LOG.assign(n=ids).to_csv(path := tmp_path / "log.csv")
        for log in (LOG.assign(n=ids), path):
            assert read(log, id="n").ids.tolist() == list(map(str, ids))


@pytest.mark.parametrize(
    ("column", "role", "message"),
    [
        ([1, None, 3], "id", "row 1 is empty"),
        (["a", "b", " "], "id", "row 2 is empty"),
        ([1, 2, 2.0**60], "id", "row 2 .* too long"),
        ([1, 2, 1], "id", "row 2 .* another 'x'. Ids must name decisions, not people"),
        ([1, 1, 3], "id", "row 1 .* another 'arm'"),
        ([1, -1, 3], "weight", "row 1 .* negative"),
        ([1, np.inf, 3], "weight", "row 1 .* finite"),
        ([1, None, 3], "weight", "row 1 is empty"),
    ],
)
def test_a_flawed_id_or_weight_is_refused_by_its_row(column, role, message):
    with pytest.raises(ValueError, match=message):
        read(LOG.assign(n=column), **{role: "n"})


def test_a_retried_write_is_one_decision_in_its_first_place(passed_on):
    log = LOG.assign(n=[1, 2, 3]).iloc[[0, 1, 2, 0, 0, 2]]
    found = read(passed_on(log.assign(reward=[1, 2, None, 5, None, None])), id="n")
    assert found.ids.tolist() == ["1", "2", "3"]
    np.testing.assert_array_equal(found.rewards, [5, 2, np.nan])
    assert found.select(np.array([False, True, False])).arm.tolist() == ["b"]


@pytest.mark.parametrize("rewards", [[True, None, False], ["yes", "", "no"], ["1", "NA", "0"]])
def test_a_missing_reward_is_nan(rewards):
    np.testing.assert_array_equal(read(LOG.assign(reward=rewards)).rewards, [1, np.nan, 0])


@pytest.mark.parametrize("feature", ["x", "id", "arm", "probability", "reward", "allowed"])
def test_a_policys_log_declares_its_roles(feature, passed_on):
    own = {"id": IDS, "arm": LOG["arm"], "probability": 0.5, "reward": LOG["reward"]}
    own["allowed"] = ['["a"]', '["a", "b"]', None]
    roles = {role: role + "_" * (role == feature) for role in own}
    log = pd.DataFrame({feature: LOG["x"]} | {roles[role]: own[role] for role in own})
    log.attrs["roles"] = roles
    for probability in (None, "probability"):
        found = read(passed_on(log), probability=probability)
        assert (list(found.features), list(found.left_out)) == ([feature], list(roles.values()))
        assert (found.ids.tolist(), found.rewards.tolist()) == (IDS, [1, 0, 2])
        assert found.flags(["b", "a"]).tolist() == [[0, 1], [1, 1], [1, 1]]
    assert found.probabilities.tolist() == [0.5] * 3


@pytest.mark.parametrize("name", ["score_1", "regret", "round", "id", "allowed", "weight_forest"])
def test_a_feature_may_have_any_name(name, passed_on):
    log = LOG.assign(probability=0.5)
    for position in (0, 4):
        (named := log.copy()).insert(position, name, [3, 1, 2])
        found = read(passed_on(named))
        assert (set(found.features), found.ids, found.allowed) == ({"x", name}, None, None)


class Noting(Threshold):
    def diagnostics(self):
        return {"total": self.total}


@pytest.mark.parametrize("probabilities", [True, False])
def test_recorded_rounds_have_only_their_covariates_as_features(probabilities, passed_on):
    results = compare(make(horizon=5), [Noting], 1, record=True, probabilities=probabilities)
    rounds = results.rounds_of(Noting)
    assert list(read(passed_on(rounds, index=not probabilities)).features) == ["x1"]
    assert list(read(rounds.reset_index().iloc[:, ::-1].assign(y=1)).features) == ["x1", "y"]


@pytest.mark.parametrize("arms", [[1, 10, -2], ["007", "8", "9"], ["1", "b", "2"]])
def test_a_files_integer_arms_stay_integers(arms, tmp_path):
    LOG.assign(arm=arms).to_csv(tmp_path / "log.csv")
    assert read(tmp_path / "log.csv").arms() == sorted(arms)


@pytest.mark.parametrize(
    "allowed",
    [
        FLAGS,
        np.array(FLAGS, bool),
        pd.DataFrame(FLAGS, ROWS, ARMS).iloc[::-1, ::-1],
        pd.DataFrame(FLAGS),
        NAMES,
        pd.Series(map(set, NAMES), ROWS).sort_index(),
        pd.Series(map(np.array, NAMES)),
        pd.Series(map(str, FLAGS), ROWS),
        ['["a", "c"]', "('b',)", "frozenset({'a', 'b', 'c'})"],
        ["['a' 'c']", "[np.str_('b')]", "{a,b,c}"],
        ["a|c", "b", "a; b, c"],
    ],
)
def test_every_form_of_allowed_arms(allowed):
    assert allowed_flags(allowed, ARMS, ROWS).tolist() == FLAGS


def test_integer_arms_are_not_taken_for_flags():
    def flags(allowed):
        return allowed_flags(allowed, [0, 1], pd.RangeIndex(2)).tolist()

    assert flags([0, 1]) == flags(pd.Series([[0, 1], [1, 0]])) == [[1, 1], [1, 1]]
    assert flags([[0, 1], [1]]) == flags(["[0 1]", "1"]) == [[1, 1], [0, 1]]
    assert flags([[0, 1], [1, 1]]) == flags([[False, True], [True, True]]) == [[0, 1], [1, 1]]
    with pytest.raises(ValueError, match="flags or the names"):
        flags([[0, 1], [0, 1]])


@pytest.mark.parametrize(
    ("allowed", "message"),
    [
        ([["a"], [], ["b"]], "row 5 with no arm"),
        (pd.Series(["a", "b", None], ROWS), "row 9 with no arm"),
        ([["a"], ["d"], ["b"]], "no arm 'd', as allowed on row 5"),
        (["a", "d"], "no arm 'd'"),
        (["a", "b", "a"], "a list of its own"),
        (np.ones((3, 2)), r"shape \(3, 3\)"),
        (pd.DataFrame({"a": [1, None, 1]}), "row 5, but a flag"),
        ("a", "a list of at least one arm"),
    ],
)
def test_flawed_allowed_arms_are_refused_by_their_row(allowed, message):
    with pytest.raises(ValueError, match=message):
        allowed_flags(allowed, ARMS, ROWS)


def test_pandas_objects_are_paired_by_label_unless_they_have_none():
    assert aligned(pd.Series([1, 2, 3], [5, 7, 9]), ROWS, "arm").tolist() == [2, 1, 3]
    assert aligned(pd.Series([1, 2, 3]), ROWS, "arm").tolist() == [1, 2, 3]
    assert aligned(pd.Series([1, 2, 3]), pd.Index([0, 1, 0]), "arm").tolist() == [1, 2, 3]
    for labels, rows in [([5, 7, 8], ROWS), ([0, 0, 1], pd.Index([0, 1, 0]))]:
        with pytest.raises(ValueError, match="arm cannot be paired"):
            aligned(pd.Series([1, 2, 3], labels), rows, "arm")
