import numpy as np
import pytest
from helpers import CLASSES, Foreign, Threshold, by_hand, compare, each, env_for, make, run_files
from scipy import stats

import agents
from agents.core.envs import ManyEpisodes


@each(CLASSES)
def test_the_rounds_are_those_of_the_hand_written_loop(name):
    env = env_for(name, 60)
    rounds = compare(env, [name], [3], record=True).rounds_of(name, seed=3)
    x, *pulls = zip(*by_hand(env, name, 3), strict=True)
    assert np.array_equal(rounds.iloc[:, : len(x[0])], x)
    assert np.array_equal(rounds[["arm", "reward", "regret"]].T, pulls)
    assert rounds["probability"].between(0, 1 + 1e-9, "right").all()
    if len(scores := rounds.filter(like="score_").to_numpy().T):
        assert np.array_equal(scores[rounds["arm"], rounds.index], scores.max(axis=0))


def test_exact_probabilities_by_hand():
    name, env = "epsilon-greedy:epsilon=0.3,bins=1", make("ConstantBandit-v0", horizon=400)
    late = compare(env, [name], 1, record=True).rounds_of(name)["probability"][200:]
    assert {0.1, 0.8} <= set(late.round(12)) <= {0.1, 0.8, 0.45}


class Noting(Threshold):
    def diagnostics(self):
        return {"total": self.total} if self.total else {}


def test_a_plain_agents_probabilities_and_diagnostics_under_late_feedback():
    results = compare(make(horizon=150), [Noting], 1, record=True, batch=[40, 100])
    rounds = results.rounds_of(Noting)
    paid = (rounds["reward"] * rounds["x1"].astype(float) / 7).cumsum()
    assert rounds["total"][:40].isna().all()
    assert rounds["total"][40:].tolist() == pytest.approx([paid[39]] * 60 + [paid[99]] * 50)
    one = stats.norm.sf(0.5 - rounds["x1"] - rounds["total"].fillna(0) % 0.1, scale=0.3)
    assert abs(rounds["probability"] - np.where(rounds["arm"], one, 1 - one)).mean() < 0.04


def test_rounds_on_disk_are_added_reused_and_made_again_if_cut_short(tmp_path):
    env = make("AdBandit-v0", horizon=50)
    with pytest.raises(ValueError, match="record=True"):
        compare(env, ["ucb"], out=tmp_path).rounds_of("ucb")
    assert compare(env, ["ucb"], out=tmp_path, record=True).reused == 0
    expected, files = compare(env, ["ucb"], record=True).rounds_of("ucb", 1), run_files(tmp_path)
    assert list(expected)[:2] == list(env.problem.feature_names)
    assert agents.load_results(tmp_path).rounds_of("ucb", 1).equals(expected)
    assert compare(env, ["ucb"], out=tmp_path, record=True).reused == 2
    assert run_files(tmp_path) == files
    next(tmp_path.glob("agents/*/1.npz")).write_bytes(b"cut")
    again = compare(env, ["ucb"], out=tmp_path, record=True)
    assert again.reused == 1
    assert again.rounds_of("ucb", 1).equals(expected)


def test_someone_elses_env_in_other_processes():
    rounds = compare(Foreign(), ["ucb"], horizon=30, record=True, n_jobs=2).rounds_of("ucb", 1)
    assert list(rounds) == [
        "x1",
        "x2",
        "arm",
        "probability",
        "reward",
        "regret",
        "score_5",
        "score_6",
    ]
    assert ((rounds["regret"] == 0) == ((rounds["x1"] > 2) == (rounds["arm"] == 6))).all()


def test_too_much_is_refused_at_once():
    with pytest.raises(ValueError, match="Pass out="):
        compare(make(horizon=10**7), ["ucb"], 100, record=True)


@pytest.mark.parametrize("name", ["binned-ucb", "squarecb", Threshold])
@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: ManyEpisodes(env, 300)])
def test_a_schedule_of_batches_equals_the_hand_written_loop(name, wrap, tmp_path):
    env, ends, waiting, regret = make(horizon=300), [5, 60, 61, 200], [], 0.0
    agent, (obs, _) = agents.make(name, env, 0), env.reset(seed=0)
    for t in range(1, 301):
        following, reward, _, _, info = env.step(arm := agent.act(obs))
        waiting.append((obs, arm, reward))
        obs, regret = following, regret + info["regret"]
        while t in ends and len(waiting) > 2:
            agent.update(*waiting.pop(0))
    for reused in (0, 1):
        results = compare(wrap(env), [name], 1, batch=np.array(ends), delay=2, out=tmp_path)
        assert (results.final_regret(name)[0], results.reused) == (regret, reused)


def test_a_schedule_spans_blocks_and_must_increase():
    env = make(horizon=100_000)
    regular, listed = (compare(env, ["ucb"], 1, batch=b) for b in (7000, range(0, 10**5, 7000)))
    assert regular.final_regret("ucb") == listed.final_regret("ucb")
    with pytest.raises(ValueError, match="rounds at which batches end"):
        compare(env, ["ucb"], batch=[100, 100])


def test_the_versions_of_what_only_a_worker_imported(tmp_path):
    import hypothesis

    class Importing(Threshold):
        def act(self, obs):
            return int(__import__("hypothesis").__version__ == "")

    compare(make(horizon=5), [Importing], out=tmp_path, n_jobs=2)
    versions = agents.load_results(tmp_path).versions
    assert (versions["hypothesis"], versions["numpy"]) == (hypothesis.__version__, np.__version__)


def test_replaced_rounds_are_not_taken_for_the_old_ones(tmp_path):
    old = compare(make(horizon=20), {"m": "ucb"}, record=True, out=tmp_path)
    compare(make(horizon=20), {"m": "linucb"}, record=True, out=tmp_path, replace=True)
    with pytest.raises(ValueError, match="no longer holds this run's rounds"):
        old.rounds_of("m")


def test_rounds_without_probabilities_ask_no_copy_and_do_not_stand_in_for_whole_ones(tmp_path):
    calls = []

    class Counted(Threshold):
        def act(self, obs):
            calls.append(None)
            return super().act(obs)

    def recorded(**options):
        return compare(make(horizon=20), [Counted], 1, record=True, out=tmp_path, **options)

    bare = recorded(probabilities=False).rounds_of(Counted)
    assert len(calls) == 20
    whole = recorded()
    assert whole.reused == 0
    assert whole.rounds_of(Counted).drop(columns="probability").equals(bare)
    assert recorded(probabilities=False).reused == 1
