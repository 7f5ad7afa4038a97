"""Every kind of file keeps its mode and its link, finds the home folder, and reports damage."""

import os
import shutil
import stat

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, compare, make

import agents
from agents.saving.files import Damaged
from covbandit_gym.files import write_atomically
from covbandit_gym.tables import Encoder


def results():
    return compare(make(horizon=20), ["ucb"])


WRITERS = {
    "agent.npz": lambda path: agents.make("ucb", make(), 0).save(path),
    "policy.npz": lambda path: agents.Policy(["a", "b"], agent="ucb").save(path),
    "encoder.json": lambda path: Encoder.fit(pd.DataFrame({"age": [20, 45, 60]})).save(path),
    "figure.svg": lambda path: results().plot(path),
    "table.csv": lambda path: results().export(path),
    "report.html": lambda path: results().report(path),
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("home", "here"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "here")
    yield tmp_path / "home"
    assert not list((tmp_path / "here").iterdir())


@pytest.mark.parametrize("name", WRITERS)
def test_writing_through_a_link_in_the_home_folder_keeps_the_link_and_the_mode(name, home):
    (target := home / "target").touch()
    target.chmod(0o640)
    (home / name).symlink_to("target")
    WRITERS[name](f"~/{name}")
    assert ((home / name).is_symlink(), stat.S_IMODE(target.stat().st_mode)) == (True, 0o640)
    assert target.stat().st_size
    assert not list(home.glob("*.tmp"))


def test_files_and_folders_are_read_from_the_home_folder(home):
    for name, read in [("agent.npz", agents.load), ("encoder.json", Encoder.load)]:
        WRITERS[name](f"~/new/{name}")
        read(f"~/new/{name}")
    shutil.copy(DATA / "plants.csv", home)
    make("DatasetBandit-v0", data="~/plants.csv", label="kind")
    env, how = make(horizon=20), {"n_jobs": 1, "progress": False}
    compare(env, ["ucb"], out="~/one", record=True)
    compare({"a": env, "b": env}, ["ucb"], out="~/two")
    agents.sweep(env, ["ucb"], {"delay": [0, 1]}, 1, "~/swept", **how)
    agents.tune("ucb", env, 2, 1, "~/tuned", **how)
    assert len(agents.load_results("~/one").rounds_of("ucb")) == 20
    assert list(agents.load_results("~/two").by_env) == ["a", "b"]
    assert (home / "tuned/trials.jsonl").exists()


def test_a_draft_is_never_more_readable_than_the_file_that_it_replaces(tmp_path, monkeypatch):
    def look(descriptor):
        modes.append(stat.S_IMODE(os.fstat(descriptor).st_mode))

    modes, path = [], tmp_path / "private"
    path.touch(0o600)
    monkeypatch.setattr(os, "fsync", look)
    write_atomically(path, b"new")
    assert (modes, path.read_bytes()) == ([0o600], b"new")


def test_a_new_file_has_the_usual_mode_and_a_dangling_link_gets_its_target(tmp_path):
    (tmp_path / "usual").touch()
    (tmp_path / "link").symlink_to("new")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def damaged(whole, count):
    """Yield seeded changes of one byte, and cuts."""
    rng = np.random.default_rng(0)
    for at, change in rng.integers([0, 1], [len(whole), 256], (count, 2)).tolist():
        yield whole[:at] + bytes([whole[at] ^ change]) + whole[at + 1 :]
    yield from (whole[:end] for end in range(0, len(whole), len(whole) // 40))


def outcomes(path, read, count):
    """What `read` gives after each damage; None where it refuses the file by name."""
    for content in damaged(path.read_bytes(), count):
        path.write_bytes(content)
        try:
            yield read()
        except Damaged as error:
            yield None if path.name in str(error) else str(error)


@pytest.mark.parametrize("stored", [np.savez_compressed, np.savez])
def test_a_damaged_agent_is_refused_unless_it_is_still_whole(stored, tmp_path):
    agent = agents.make("binned-ucb", make(), 0, bins=400).learn(50)
    agent.save(path := tmp_path / "agent.npz")
    stored(path, **dict(np.load(path)))

    def read():
        return agents.load(path).estimate([[0.3]])[0].tobytes()

    assert set(outcomes(path, read, 1500)) <= {None, agent.estimate([[0.3]])[0].tobytes()}


def test_damaged_rounds_are_refused_and_made_again(tmp_path):
    def run():
        return compare(make(horizon=20), ["ucb"], out=tmp_path, record=True)

    expected, path = run().rounds_of("ucb"), next(tmp_path.glob("agents/*/0.npz"))
    whole = path.read_bytes()
    assert set(outcomes(path, lambda: agents.load_results(tmp_path).rounds_of("ucb"), 50)) == {None}
    path.write_bytes(next(damaged(whole, 1)))
    assert ((again := run()).reused, again.rounds_of("ucb").equals(expected)) == (1, True)
