import json
import shutil

import numpy as np
import pytest
from helpers import DATA, GOLDEN, Threshold, compare, make, python, run_files

import agents
from agents.saving.files import seal


def test_damaged_results_are_refused_by_name(tmp_path):
    compare(make(horizon=50), ["ucb"], out=tmp_path)
    first, second = sorted(run_files(tmp_path))
    whole = first.read_bytes()
    for content, message in [
        (whole[:-40], "damaged"),
        (whole[:40], "truncated"),
        (whole.replace(b'"wrong":', b'"wrong":1'), "altered"),
        (second.read_bytes(), "not seed 0"),
        (seal("covbandit run record", 3, {}), "upgrade"),
    ]:
        first.write_bytes(content)
        with pytest.raises(ValueError, match=f"0.jsonl.*{message}"):
            agents.load_results(tmp_path)


@pytest.mark.parametrize("version", ["format1", "format2"])
def test_a_stored_folder_opens_whole_and_resumes(version, tmp_path):
    out = shutil.copytree(DATA / version / "results", tmp_path / "out")
    stored, before = agents.load_results(out), run_files(out)
    assert stored.final_regret("binned-ucb").tolist() == GOLDEN["results"]
    assert "oracle (reference)" in stored.report(tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(ValueError, match="beta was 1"):
        compare(make(horizon=20, beta=0.5), ["binned-ucb"], out=out)
    grown = compare(make(horizon=20), ["binned-ucb", "oracle", "ucb"], 3, out=out)
    assert (grown.reused, before.items() < run_files(out).items()) == (4, True)
    assert agents.load_results(out).table().equals(grown.table())


@pytest.mark.parametrize("damaged", ["0.jsonl", "agent.jsonl"])
def test_an_empty_file_costs_at_most_its_own_run(damaged, tmp_path):
    first = compare(make(horizon=50), ["ucb"], 3, out=tmp_path)
    next(tmp_path.glob(f"agents/*/{damaged}")).write_bytes(b"")
    again = compare(make(horizon=50), ["ucb"], 3, out=tmp_path)
    assert again.reused == 3 - (damaged == "0.jsonl")
    assert np.array_equal(agents.load_results(tmp_path).curves("ucb"), first.curves("ucb"))


SECOND_JOBS = [
    "agents.compare(gym.make(N, horizon=9, beta=0.5), ['ucb'], 1, out=out, replace=True)",
    "agents.sweep(N, ['ucb'], {'horizon': [9]}, 1, out=out.parent)",
]


@pytest.mark.slow
def test_another_process_is_refused_while_the_first_run_is_still_going(tmp_path):
    agents.sweep("NonparamBandit-v0", ["ucb"], {"horizon": [9]}, 1, out=tmp_path, n_jobs=1)
    [out] = [path for path in tmp_path.iterdir() if path.is_dir()]
    shutil.rmtree(out)
    script = (
        "import pathlib, gymnasium as gym, agents, covbandit_gym\n"
        f"N, out = 'NonparamBandit-v0', pathlib.Path({str(out)!r})\n"
    ) + "".join(f"try: {job}\nexcept ValueError as error: print(error)\n" for job in SECOND_JOBS)
    said = []

    class Host(Threshold):
        def act(self, obs):
            said.extend([] if said else python(script).splitlines())
            return 0

    first = compare(make(horizon=20), [Host], 1, out=out)
    assert [line.startswith("another job is writing") for line in said] == [True, True]
    assert agents.load_results(out).table().equals(first.table())


STUDIES = json.loads((DATA / "format2" / "studies.json").read_text())
GREEDY = f"{DATA}/format2/greedy.py:Greedy"


def test_recorded_rounds_from_0_2_0_open_whole_and_resume(tmp_path):
    out = shutil.copytree(DATA / "format2" / "recorded", tmp_path / "out")
    env = make("ConstantBandit-v0", horizon=20)
    stored, grown = agents.load_results(out), compare(env, [GREEDY, "ucb"], 3, out=out, record=True)
    assert (grown.reused, len(grown.rounds_of("Greedy", 2))) == (4, 20)
    for results in (stored, grown):
        found = {label: results.rounds_of(label, 1).to_dict("list") for label in results.agents}
        assert found == STUDIES["rounds"]


@pytest.mark.parametrize(("name", "agent"), [("ucb", "ucb"), ("own", GREEDY)])
def test_a_tuning_folder_from_0_2_0_resumes(name, agent, tmp_path):
    def scores():
        return json.loads((out / "trials.jsonl").read_text().splitlines()[1])["scores"]

    out = shutil.copytree(DATA / "format2" / "tuning" / name, tmp_path / "out")
    env, before = make("ConstantBandit-v0", horizon=20), scores()
    tuned = agents.tune(agent, env, 12, 2, out, n_jobs=1, progress=False)
    assert tuned.trials["score"][:8].tolist() == pytest.approx(STUDIES["trials"][name])
    assert before.keys() < scores().keys()
