"""The code in the README, the docs and the examples runs."""

import re
import runpy
import shlex

import pytest
import typer
from helpers import ROOT

import agents
from agents.cli.commands import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_PAGES = runpy.run_path(str(ROOT / "tools" / "run_pages.py"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {"__name__": "__main__"})
    subcommands = typer.main.get_command(app).commands
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if line.startswith("covbandit "):
            _, name, *arguments = shlex.split(line, comments=True)
            subcommands[name].make_context(name, arguments)
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")):
        assert (page.parent / target).exists()


def test_a_plain_install_runs_all_of_a_path_but_the_blocks_that_need_an_extra():
    page = ROOT / "docs" / "start-rl.md"
    plain, whole = (RUN_PAGES["script_of"](page, plain) for plain in (True, False))
    assert "make_vec" in plain
    assert "stable_baselines3" not in plain
    assert "stable_baselines3" in whole


def test_the_readme_fits_two_screens():
    assert len((ROOT / "README.md").read_text("utf-8").splitlines()) <= 70


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "printed"),
    [
        ("gymnasium_loop", r"regret: \d+"),
        ("sb3_training", r"best arm chosen: 9\d%"),
        ("comparison", r"oracle \(reference\) .*\nauto "),
        ("my_agent", r"MyAgent .*\nbinned-ucb "),
        ("my_problem", r"needs L >= 3\.7\d\n(.*\n)*auto .*\nbinned-ucb "),
        ("compiled_agent", r"FastAgent .*\nbinned-ucb "),
    ],
)
def test_examples(example, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{example}.py"), run_name="__main__")
    assert re.search(printed, capsys.readouterr().out)


@pytest.mark.slow
def test_the_example_of_a_paper(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "paper.py"))["main"](horizon=200, trials=4, seeds=2)
    assert re.search(r"rough plane\n(.*\n)*one grid ", capsys.readouterr().out)
    made = {path.name for path in (tmp_path / "paper").glob("*.*")}
    assert made == {"regret.tex", "regret.pdf", "ablation.pdf"}


@pytest.mark.slow
def test_the_in_context_learner_beats_chance_after_a_little_training():
    example = runpy.run_path(str(ROOT / "examples" / "in_context.py"))
    regret = example["on_unseen"](example["train"](batches=4), 12).table()["regret"]
    assert regret["in-context"] < 0.8 * regret["uniform"]


def test_the_leaderboards_show_the_stored_results(tmp_path):
    results = agents.suite()
    assert results.export(tmp_path / "t.md").read_text() in (ROOT / "docs/suite.md").read_text(
        "utf-8"
    )
    shown = re.findall(r"`([\w-]+)` \| (\d+\.\d)", (ROOT / "README.md").read_text("utf-8"))
    assert len(shown) >= 8
    assert all(score == f"{results.score(name)[0]:.1f}" for name, score in shown)
