import io
import shlex
import subprocess
import sys

import pytest
from helpers import (
    DATA,
    ROOT,
    compare,
    make,
    python,
)

import agents
from agents.cli.commands import main
from covbandit_gym import ENV_IDS


@pytest.fixture
def covbandit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(arguments):
        monkeypatch.setattr(sys, "argv", ["covbandit", *shlex.split(arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr().out

    return call


@pytest.mark.slow
def test_the_default_comparison(covbandit, tmp_path):
    code, printed = covbandit("compare --horizon 1.5e2 --seeds 2 --jobs 1")
    [folder] = (tmp_path / "runs").iterdir()
    results = agents.load_results(folder)
    assert code == 0
    assert str(results) in printed
    assert {
        "oracle",
        "uniform",
        "epsilon-greedy",
        "binned-ucb",
        "adaptive-partition",
        "auto",
        "ppo",
        "dqn",
    } == set(results.agents)
    assert {"regret.png", "report.html", "table.csv"} < {path.name for path in folder.iterdir()}


def test_figures_are_drawn_again_unless_they_show_the_same_results(covbandit, tmp_path):
    def drawn(seeds):
        covbandit(f"compare --agent ucb --horizon 50 --seeds {seeds} --jobs 1 --out here")
        return (tmp_path / "here/regret.png").stat().st_mtime_ns

    first = drawn(2)
    assert drawn(2) == first
    assert (more := drawn(3)) != first
    (tmp_path / "here/table.md").write_text("spoilt")
    assert drawn(3) != more
    (tmp_path / "here/report.html").unlink()
    drawn(3)
    assert "ucb" in (tmp_path / "here/table.md").read_text()
    assert (tmp_path / "here/report.html").exists()


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_that_an_agent_keeps_open_is_flushed(jobs, tmp_path):
    (tmp_path / "logger.py").write_text(
        "import agents\n"
        "class Logger(agents.Agent):\n"
        "    log = None\n"
        "    def act(self, obs): return 0\n"
        "    def update(self, *pull):\n"
        "        Logger.log = Logger.log or open('pulls.txt', 'a')\n"
        "        Logger.log.write('x')\n"
    )
    arguments = f"compare --agent logger.py:Logger --horizon 50 --seeds 2 --jobs {jobs}".split()
    subprocess.run([sys.executable, "-m", "agents", *arguments], cwd=tmp_path, check=True)
    assert (tmp_path / "pulls.txt").read_text() == "x" * 100


def test_settings_and_an_agent_file_reach_the_run(covbandit):
    agent = f"{ROOT}/examples/my_agent.py:MyAgent"
    code, printed = covbandit(
        f"compare --set dim=2 --set alpha=2 --set noise=gaussian --agent {agent} "
        "--agent binned-ucb:bins=3,width=0.5 --horizon 300 --delay 4 --seeds 2 --jobs 1 --out here"
    )
    env = make(dim=2, alpha=2, noise="gaussian", horizon=300)
    expected = compare(env, [agent, "binned-ucb:bins=3,width=0.5"], delay=4)
    assert code == 0
    assert agents.load_results("here").table()["regret"].equals(expected.table()["regret"])
    assert "One arm is best everywhere" in printed
    assert "MyAgent" in covbandit("report here")[1]
    assert "passes" in covbandit(f"check {agent}")[1]


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("rates --horizons 100,1e3 --agent uniform --seeds 2", "Theorem 3"),
        (
            "sweep --over covariates=uniform,skewed --over agent.width=1,2 --agent ucb",
            "agent.width",
        ),
        ("tune --agent ucb --horizon 50 --trials 4 --seeds 1 --space width=0.1,1", "Best of 4"),
        (
            "compare --env WheelBandit-v0:delta=0.5 --env AdBandit-v0 "
            "--agent ucb --horizon 50 --batch 5,20 --record",
            "Wheel delta=0.5",
        ),
        ("sweep --over ucb.width=0.1,1 --agent ucb --agent uniform --horizon 50", "agent.width"),
        ("suite --split tune --agent ucb:width=0.5 --seeds 1", "ucb:width=0.5"),
        (
            f"compare --env DatasetBandit-v0 --set data={DATA}/plants.csv "
            "--set label=kind --agent linucb",
            "36 pulls",
        ),
    ],
)
@pytest.mark.slow
def test_other_commands(covbandit, arguments, shown, tmp_path):
    code, printed = covbandit(f"{arguments} --jobs 1 --out here")
    assert code == 0
    assert shown in printed
    assert len(list((tmp_path / "here").glob("*.png"))) == 1


def test_list_names_everything(covbandit):
    printed = covbandit("list")[1]
    assert all(f"  {name}" in printed for name in [*ENV_IDS, *agents.names()])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare --agent binned", "valid names: oracle"),
        ("compare --agent ucb:32", "name=value"),
        ("compare --set betta=1", "valid names: dim"),
        ("compare --set beta=2", "beta must be a number in (0, 1]"),
        ("compare --set dim", "name=value"),
        ("compare --env Bandit", "valid ids"),
        ("compare --env DatasetBandit-v0", "needs the parameter 'data'"),
        ("compare --agent absent.py:Mine", "no file absent.py"),
        ("compare --agent broken.py:Mine", "broken.py, line 2: NameError"),
        ("compare --agent raising.py:Mien", "no class 'Mien'"),
        ("compare --agent raising.py:Mine --seeds 1 --jobs 1", "Mine failed at seed 0, round 0"),
        (
            "compare --agent raising.py:Unbuilt",
            "Unbuilt failed at seed 0, before round 0: KeyError",
        ),
        ("check raising.py:Mine", "Mine raised KeyError"),
        ("rates --alpha 3", "alpha * beta must be at most 1"),
        ("suite --split train", "split must be one of"),
        ("sweep --over agent.bins=2,4 --agent auto", "auto has no parameter 'bins'"),
        ("report nowhere", "holds no results"),
    ],
)
def test_a_mistake_gets_one_line(covbandit, arguments, message, tmp_path):
    (tmp_path / "broken.py").write_text("import agents\nundefined\n")
    (tmp_path / "raising.py").write_text(
        "import agents\nclass Mine(agents.Agent):\n    def act(self, obs): return {}[0]\n"
        "    update = act\n"
        "class Unbuilt(Mine):\n    def __init__(self, env, seed): {}[0]\n"
    )
    line, _ = covbandit(arguments)
    assert message in line
    assert "\n" not in line


def test_help_imports_nothing_heavy():
    python(
        "import sys, agents.cli.commands\n"
        "assert not {'numba', 'pandas', 'torch'} & set(sys.modules)"
    )


@pytest.mark.slow
def test_the_command_says_what_it_reused_and_its_own_folder_never_blocks(covbandit, tmp_path):
    text = (ROOT / "examples/my_agent.py").read_text()
    (tmp_path / "mine.py").write_text(text)
    command = "compare --agent ucb --agent mine.py:MyAgent --horizon 100 --jobs 1 --seeds"
    assert "Reused" not in covbandit(f"{command} 2")[1]
    assert "Reused 4 stored runs, after making 1 again" in covbandit(f"{command} 3")[1]
    (tmp_path / "mine.py").write_text(text.replace("argmax", "argmin"))
    code, printed = covbandit(f"{command} 3")
    assert (code, "Moved to" in printed, "Reused 3 stored runs" in printed) == (0, True, True)


def test_evaluate_prints_a_table_and_writes_a_report(covbandit, tmp_path):
    results = agents.compare("NonparamBandit-v0", ["uniform"], 1, horizon=600, record=True)
    log = results.rounds_of("uniform").rename(columns={"x1": "<b>x"})
    agents.Policy(agent="forest").fit(log[:300]).save(tmp_path / "policy.npz")
    log.to_csv(tmp_path / "log.csv", sep=";", decimal=",")
    code, printed = covbandit("evaluate log.csv --agent lints --policy policy.npz --out here")
    assert code == 0
    assert all(name in printed for name in ("lints", "policy.npz", "the logging policy"))
    assert "&lt;b&gt;x" in (tmp_path / "here" / "report.html").read_text()
    assert "no column 'p'" in covbandit("evaluate log.csv --probability p")[0]
    bare = log[["<b>x", "arm", "reward"]].assign(n=log.index, open="0|1")
    bare.to_csv(tmp_path / "bare.csv", index=False)
    options = "--id n --allowed open --probability estimate --held-out --out there"
    printed = covbandit(f"evaluate bare.csv --policy policy.npz {options}")[1]
    assert all(text in printed for text in ("best single arm", "were estimated", "are: <b>x."))


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("list", "beta"),
        ("rates --horizons 100,200 --agent uniform --seeds 2 --jobs 1", "Theorem 3"),
        ("compare --agent ucb --horizon 20 --jobs 1 --out 結果", r"\u7d50\u679c"),
        ("report β", "beta holds no results"),
    ],
)
def test_output_that_lacks_a_character_spells_it_out(
    covbandit, arguments, shown, encoding, monkeypatch
):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setattr(sys, "stderr", stream)
    code, _ = covbandit(arguments)
    print(code, file=sys.stderr)  # as Python does on exit
    assert shown in stream.buffer.getvalue().decode(encoding)
    assert (code == 0) == (arguments != "report β")


def test_paths_in_the_home_folder(covbandit, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    home.mkdir()
    (home / "mine.py").write_text((ROOT / "examples/my_agent.py").read_text())
    assert covbandit("compare --agent ~/mine.py:MyAgent --horizon 20 --jobs 1 --out=~/out")[0] == 0
    assert covbandit("report ~/out")[0] == 0
    assert ((home / "out/report.html").exists(), list(tmp_path.iterdir())) == (True, [home])
