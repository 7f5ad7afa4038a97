from functools import partial

import numpy as np
import pytest
from helpers import CLASSES, GOLDEN, NUMPY_NAMES, SB3_NAMES, compare, each, make, stream_summary
from scipy import stats

import agents
from agents.adapters.sb3.agent import PRESETS
from agents.studies.suites import SUITES, stored, v2
from agents.studies.suites.v1 import ASPECTS, PROBLEMS, REFERENCE_PROBLEMS
from covbandit_gym.stream import draw

STALE = "its method changed: raise its revision, and run benchmarks.regret.leaderboard"


def test_suite_scores():
    results = agents.suite({"mine": "binned-ucb"}, seeds=3, version="v1", n_jobs=1)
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
    assert agents.suite(version="v1").problems().loc[
        "uniform", list(REFERENCE_PROBLEMS)
    ].tolist() == pytest.approx(published, rel=0.015)


def test_tuning_problems_differ_from_test_problems():
    for problem in PROBLEMS.values():
        tune, test = problem.make("tune").problem, problem.make("test").problem
        x = np.random.default_rng(0).random((300, test.dim))
        assert abs(tune.means(x) - test.means(x)).max() > 0.02


@pytest.mark.slow
@pytest.mark.parametrize("version", SUITES)
def test_the_stored_regrets_of_a_random_arm_are_not_stale(version):
    for split, benchmarks in SUITES[version].splits.items():
        tables = (draw(b.env.problem, 0, 0, b.env.horizon).means for b in benchmarks.values())
        found = [(means.max(axis=1) - means.mean(axis=1)).sum() for means in tables]
        assert stored(version)["random"][split] == pytest.approx(found)


@each([name for name in NUMPY_NAMES if name in stored("v1")["test"]])
def test_the_stored_results_of_v1_are_not_stale(name):
    kept = dict(zip(PROBLEMS, stored("v1")["test"][name]["regrets"][0], strict=True))
    for problem in ["five_arm", "jagged", "switches"]:
        regret = compare(PROBLEMS[problem].make(), [name], [100]).final_regret(name)[0]
        assert regret == pytest.approx(kept[problem], rel=1e-4), STALE


@each(sorted(set(NUMPY_NAMES) - {"one-armed", "binned-oracle", "full-information"}))
def test_the_stored_results_of_v2_are_not_stale(name):
    tuned = partial(CLASSES[name], **stored("v2")["test"][name]["params"])
    ours = agents.suite({"it": tuned}, seeds=1, problems=["heavy_tails", "batches"], n_jobs=1)
    # A network's path depends on the processor's rounding.
    tolerance = 0.5 if "neural" in name or name == "vw" else 1e-4
    assert ours.regrets["it"][0] == pytest.approx(ours.regrets[name][0], rel=tolerance), STALE


def test_every_baseline_had_its_budget_and_no_test_problem():
    table = agents.suite().table()
    budgets = {(row.trials, row.seeds) for a, row in table.iterrows() if CLASSES[a].search_space}
    assert budgets == {(30, 10), (12, 3)}
    summaries = [str(stream_summary(benchmark.env)) for benchmark in (v2.TEST | v2.TUNE).values()]
    assert len(set(summaries)) == len(v2.TEST) + len(v2.TUNE)


def test_some_problems_by_name_or_aspect():
    results = agents.suite(["ucb"], problems=["drift", "wheel"], n_jobs=1)
    assert list(results.problems()) == ["switch", "slide", "wheel"]
    assert results.score("ucb (tuned)", "drift") == agents.suite().score("ucb", "drift")
    alone = compare(v2.TEST["slide"].make(), ["ucb"], range(100, 110)).final_regret("ucb")
    assert results.regrets["ucb"][:, 1].tolist() == alone.tolist()
    assert agents.suite(["ucb"], quick=True, n_jobs=1).regrets["ucb"].shape == (3, 10)
    with pytest.raises(ValueError, match="each of problems must be one of smooth_line"):
        agents.suite(problems=["sine"])


def test_a_suite_of_ones_own_in_any_units():
    def tiny(x):
        return np.hstack([x, 1 - x]) * 1e-4

    envs = {
        "a/b": make(horizon=400),
        "tiny": make("CustomBandit-v0", means=tiny, noise="gaussian", sigma=1e-6, horizon=400),
    }
    names = ["adaptive-partition", "ucb"]
    results = agents.suite(names, seeds=4, problems=envs, n_jobs=1)
    runs = [compare(env, names, range(100, 104)) for env in envs.values()]
    ours, theirs = (np.array([r.final_regret(name) for r in runs]).T for name in names)

    def log_ratio(seeds):
        return np.log(stats.gmean(ours[seeds].mean(axis=0) / theirs[seeds].mean(axis=0)))

    left_out = [log_ratio(np.arange(4) != seed) for seed in range(4)]
    reach = stats.t.ppf(0.975, 3) * np.sqrt(3 * np.var(left_out))
    expected = np.exp(log_ratio(slice(None)) + np.array([0, -reach, reach]))
    assert results.ratio(*names) == pytest.approx(expected)
    assert list(results.table().index) == names


def test_a_refused_problem_counts_as_a_random_arm_and_is_named():
    results = agents.suite(
        {"it": "kernel-ucb"}, seeds=1, problems=["doppler", "logistic"], n_jobs=1
    )
    assert results.score("it", "logistic")[0] == pytest.approx(100)
    assert results.score("it")[0] == pytest.approx(10 * results.score("it", "doppler")[0] ** 0.5)
    assert "it refuses 1 of the problems" in str(results)
    with pytest.raises(ValueError, match="width must be"):
        agents.suite(["ucb:width=-1"], quick=True)


def test_it_says_where_auto_is_beaten():
    results = agents.suite()
    for problem, (by, ratio, *_) in results.beats().iterrows():
        assert f"{problem} ({by}, {ratio:.2f}" in str(results)
    means = results.problems().drop(index="oracle")
    assert set(means.columns[means.idxmin() != "auto"]) >= set(results.beats().index) != set()


def test_the_stored_results_are_of_todays_presets():
    for name in SB3_NAMES:
        for version in ("v1", "v2"):
            assert stored(version)["test"][name]["preset"] == PRESETS[name.upper()]


def test_an_unknown_argument_is_blamed_on_the_study():
    with pytest.raises(TypeError, match="suite has no parameter 'problem'; valid names: agents"):
        agents.suite(["ucb"], problem="sine")


def test_a_failure_on_one_problem_keeps_the_runs_on_the_others():
    def picky(env, seed):
        if (seed, env.action_space.n) == (101, 12):
            raise KeyError("twelve")
        return agents.Uniform(env, seed)

    with pytest.raises(agents.RunsFailed, match="problem=twelve_arm: picky failed") as caught:
        agents.suite([picky], seeds=2, version="v1", n_jobs=1)
    seeds = caught.value.results.table().set_index("problem")["seeds"]
    assert seeds.to_dict() == dict.fromkeys(PROBLEMS, 2) | {"twelve_arm": 1}


@pytest.mark.parametrize("split", ["test", "tune"])
def test_suite_problems(split):
    for name, problem in PROBLEMS.items():
        assert stream_summary(problem.make(split)) == pytest.approx(
            GOLDEN["suite"][f"{name} {split}"], abs=1e-5
        )


def test_the_problems_of_v2_never_change():
    for name, benchmark in (v2.TEST | v2.TUNE).items():
        assert stream_summary(benchmark.make()) == pytest.approx(GOLDEN["suite v2"][name], abs=1e-5)


def test_a_problem_with_no_wrong_arm_scores_100():
    envs = ["NonparamBandit-v0", make("ConstantBandit-v0", means=[0.5, 0.5])]
    results = agents.suite("uniform", seeds=2, problems=envs, horizon=50, n_jobs=1)
    assert results.score("uniform")[0] == pytest.approx(100)
