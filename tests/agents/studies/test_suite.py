import numpy as np
import pytest
from agents.studies.suite_problems import ASPECTS, PROBLEMS, REFERENCE_PROBLEMS
from helpers import GOLDEN, NUMPY_NAMES, SB3_NAMES, accepts, compare, each, stream_summary
from scipy import stats

import agents
from agents.adapters.sb3.agent import PRESETS
from agents.studies.suite import stored_zoo


def test_suite_scores():
    results = agents.suite({"mine": "binned-ucb"}, seeds=3, n_jobs=1)
    assert results.ratio("mine", "binned-ucb") == pytest.approx((1, 1, 1))
    assert results.score("uniform")[0] == pytest.approx(100, abs=1)
    means = results.problems()
    expected = 100 * stats.gmean((means.loc["mine"] / means.loc["uniform"])[["switches", "slide"]])
    assert results.score("mine", "drift")[0] == pytest.approx(expected, rel=0.02)
    score, low, high = results.score("mine")
    assert 0.9 * score < low < score < high < 1.1 * score
    assert {aspect for problem in PROBLEMS.values() for aspect in problem.aspects} == set(ASPECTS)


def test_the_reference_problems_have_their_published_difficulty():
    published = [1591, 1014, 1334, 2666, 1001, 1486, 3634, 811, 2295, 2179]  # a random arm's regret
    assert agents.suite().problems().loc[
        "uniform", list(REFERENCE_PROBLEMS)
    ].tolist() == pytest.approx(published, rel=0.015)


def test_tuning_problems_differ_from_test_problems():
    for problem in PROBLEMS.values():
        tune, test = problem.make("tune").problem, problem.make("test").problem
        x = np.random.default_rng(0).random((300, test.dim))
        assert abs(tune.means(x) - test.means(x)).max() > 0.02


@each(NUMPY_NAMES)
def test_the_stored_results_are_not_stale(name):
    if name not in stored_zoo()["test"]:
        assert not all(accepts(name, problem.make()) for problem in PROBLEMS.values())
        return
    stored = dict(zip(PROBLEMS, stored_zoo()["test"][name]["regrets"][0], strict=True))
    for problem in ["sine", "five_arm", "jagged", "dim5", "loud", "switches"]:
        regret = compare(PROBLEMS[problem].make(), [name], [100]).final_regret(name)[0]
        assert regret == pytest.approx(stored[problem], rel=1e-4), (
            "its method changed: raise its revision, and run benchmarks/zoo.py"
        )


def test_the_stored_results_are_of_todays_presets():
    for name in SB3_NAMES:
        assert stored_zoo()["test"][name]["preset"] == PRESETS[name.upper()]


def test_an_unknown_argument_is_blamed_on_the_study():
    with pytest.raises(TypeError, match="suite has no parameter 'problems'; valid names: agents"):
        agents.suite(["ucb"], problems=["sine"])


def test_a_failure_on_one_problem_keeps_the_runs_on_the_others():
    def picky(env, seed):
        if (seed, env.action_space.n) == (101, 12):
            raise KeyError("twelve")
        return agents.Uniform(env, seed)

    with pytest.raises(agents.RunsFailed, match="problem=twelve_arm: picky failed") as caught:
        agents.suite([picky], seeds=2, n_jobs=1)
    seeds = caught.value.results.table().set_index("problem")["seeds"]
    assert seeds.to_dict() == dict.fromkeys(PROBLEMS, 2) | {"twelve_arm": 1}


@pytest.mark.parametrize("split", ["test", "tune"])
def test_suite_problems(split):
    for name, problem in PROBLEMS.items():
        assert stream_summary(problem.make(split)) == pytest.approx(
            GOLDEN["suite"][f"{name} {split}"], abs=1e-5
        )
