"""These statistical checks are too long for the test suite. Run them with `make long`."""

import numpy as np
import pytest
from helpers import SB3_NAMES, compare, make
from sklearn import datasets
from sklearn.preprocessing import normalize

from agents.studies.suites import stored
from agents.studies.suites.v1 import PROBLEMS, REFERENCE_PROBLEMS
from covbandit_gym.tables import bundled_table


@pytest.mark.parametrize("table", [datasets.load_breast_cancer, datasets.load_digits])
def test_auto_keeps_up_with_linucb_in_many_dimensions(table):
    env = make("DatasetBandit-v0", data=table(as_frame=True).frame, label="target")
    regret = compare(env, ["auto", "linucb"], seeds=2).table()["regret"]
    assert regret["auto"] <= 1.25 * regret["linucb"]


@pytest.mark.parametrize(("name", "most"), [("adaptive-partition", 0.3), ("auto", 0.15)])
def test_regret_on_the_reference_problems(name, most):
    tables = [
        compare(p.make(), [name, "binned-ucb"], 2).table() for p in REFERENCE_PROBLEMS.values()
    ]
    ratios = [table["regret"][name] / table["regret"]["binned-ucb"] for table in tables]
    assert np.exp(np.log(ratios).mean()) < most


def switching(x, t):
    second = np.where((t >= 3000) & (t < 5000), 0.9, 0.3)
    return np.column_stack([np.full(len(t), 0.5), second, np.full(len(t), 0.4)])


@pytest.mark.parametrize(
    ("agent", "replicated"),
    [
        ("ucb:width=0.5", 837.2),
        ("discounted-ucb:bins=1,gamma=0.9975,xi=0.5", 610.9),
        ("discounted-ucb:bins=1,gamma=0.9975,xi=0.5,width=0.5", 381.4),
        ("sliding-window-ucb:bins=1,window=1214,xi=0.5", 338.7),
    ],
)
def test_the_switching_bandit_of_garivier_and_moulines(agent, replicated):
    results = compare(make("CustomBandit-v0", means=switching), [agent], seeds=1500)
    assert results.final_regret(agent).mean() == pytest.approx(replicated, rel=0.03)


@pytest.mark.parametrize("name", SB3_NAMES)
def test_the_stored_results_of_the_networks_are_not_stale(name):
    kept = dict(zip(PROBLEMS, stored("v1")["test"][name]["regrets"][0], strict=True))
    regret = compare(PROBLEMS["five_arm"].make(), [name], [100]).final_regret(name)[0]
    # A network's path depends on the processor's rounding, so only its level can be pinned.
    assert regret == pytest.approx(kept["five_arm"], rel=0.6)


@pytest.mark.parametrize(("name", "reported"), [("shuttle", 232), ("magic", 2010)])
@pytest.mark.parametrize("rows_of_length_one", [True, False])
def test_neural_ts_reaches_its_reported_mistakes(name, reported, rows_of_length_one):
    """Its authors' code scales each raw row to length 1, and counts mistakes in 10,000 rounds."""
    table = bundled_table(name)
    if rows_of_length_one:
        features = table.columns.drop("label")
        table[features] = normalize(table[features])
    env = make("DatasetBandit-v0", data=table, label="label", horizon=10_000)
    mistakes = compare(env, ["neural-ts"], 10).final_regret("neural-ts").mean()
    print(f"{mistakes:.0f} mistakes")
    assert mistakes < 1.3 * reported
