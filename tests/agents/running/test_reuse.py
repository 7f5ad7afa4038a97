"""Nothing is lost, and nothing old is passed off as new."""

import functools
import os
import re
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import Foreign, Threshold, compare, make, run_files

import agents

AGENT = """
import agents

CUT = 0.5

def side(x):
    return int(x > CUT)

class Mine(agents.Agent):
    def act(self, obs):
        return side(obs[0] + self.rng.normal())

    def update(self, obs, action, reward):
        pass
"""


def test_results_load_whole_and_only_new_runs_are_made(tmp_path):
    env = make(horizon=200)
    compare(env, ["binned-ucb"], 2, out=tmp_path)
    before = run_files(tmp_path)
    grown = compare(make(horizon=200, dim=1), ["binned-ucb", "ucb"], 3, out=tmp_path)
    assert before.items() < run_files(tmp_path).items()
    loaded, fresh = agents.load_results(tmp_path), compare(env, ["binned-ucb", "ucb"], 3)
    assert loaded.table().equals(grown.table())
    assert all(np.array_equal(loaded.curves(name), fresh.curves(name)) for name in fresh.agents)
    assert compare(env, ["ucb"], 1, out=tmp_path).table()["seeds"].tolist() == [1]


@pytest.mark.parametrize(
    ("parameters", "options", "message"),
    [
        ({"beta": 0.5}, {}, "beta was 1.0"),
        ({"horizon": 99}, {}, "horizon was 50"),
        ({}, {"delay": 1}, "delay was 0"),
    ],
)
def test_a_changed_configuration_is_refused_or_set_aside(tmp_path, parameters, options, message):
    old = compare(make(horizon=50), ["ucb"], out=tmp_path)
    env = make(**{"horizon": 50} | parameters)
    with pytest.raises(ValueError, match=message):
        compare(env, ["ucb"], out=tmp_path, **options)
    assert agents.load_results(tmp_path).table().equals(old.table())
    compare(env, ["ucb"], out=tmp_path, replace=True, **options)
    assert np.array_equal(
        agents.load_results(tmp_path).curves("ucb"), compare(env, ["ucb"], **options).curves("ucb")
    )
    assert agents.load_results(next((tmp_path / "replaced").iterdir())).table().equals(old.table())


def test_changed_mean_functions_are_noticed(tmp_path):
    def env(height):
        return make(
            "CustomBandit-v0", means=lambda x: np.hstack([x, height * (x > 0.99)]), horizon=9
        )

    for _ in range(2):
        compare(env(0.5), ["ucb"], out=tmp_path)
    with pytest.raises(ValueError, match="code or data has changed"):
        compare(env(0.6), ["ucb"], out=tmp_path)


@pytest.mark.parametrize("edit", [("0.5", "0.9"), ("x > CUT", "x < CUT"), ("obs[0] +", "obs[0] -")])
def test_an_edited_agent_is_noticed_but_a_comment_is_not(tmp_path, edit):
    file, out, env = tmp_path / "agents.py", tmp_path / "out", make(horizon=50)
    for text in (AGENT, "# a remark\n" + AGENT + "\nUNRELATED = 3\n"):
        file.write_text(text)
        old = compare(env, [f"{file}:Mine", "ucb"], out=out)
    file.write_text(AGENT.replace(*edit))
    with pytest.raises(ValueError, match="Mine that it no longer repeats"):
        compare(env, [f"{file}:Mine"], out=out)
    compare(env, [f"{file}:Mine"], out=out, replace=True)
    kept = agents.load_results(out)
    assert not np.array_equal(kept.curves("Mine"), old.curves("Mine"))
    assert np.array_equal(kept.curves("ucb"), old.curves("ucb"))


@pytest.mark.slow
def test_a_notebooks_agent_runs_in_workers_and_edits_are_noticed(tmp_path):
    env, cells = make(horizon=50), {"__name__": "__main__"}
    exec(AGENT, cells)
    first = compare(env, [cells["Mine"]], n_jobs=2, out=tmp_path)
    assert np.array_equal(first.curves("Mine"), compare(env, [cells["Mine"]]).curves("Mine"))
    cells["CUT"] = 0.9
    with pytest.raises(ValueError, match="code changed"):
        compare(env, [cells["Mine"]], out=tmp_path)


def test_using_an_env_does_not_change_its_configuration(tmp_path):
    env = Foreign()
    first = compare(env, ["uniform"], horizon=20, out=tmp_path)
    env.reset()
    assert compare(env, ["uniform"], horizon=20, out=tmp_path).table().equals(first.table())


def reading(source):
    class Reader(Threshold):
        def act(self, obs):
            return int(obs[0] > source())

    return Reader


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["checkpoint", "variable"])
def test_a_change_in_what_the_agent_reads_is_noticed(kind, n_jobs, tmp_path, monkeypatch):
    def set_cut(cut):
        file.write_text(cut) if kind == "checkpoint" else monkeypatch.setenv("CUT", cut)

    file = tmp_path / "cut.txt"
    agent = reading(lambda: float(os.environ.get("CUT") or file.read_text()))
    run = functools.partial(compare, make(horizon=50), [agent], 3, n_jobs=n_jobs)
    set_cut("0.3")
    run(out=tmp_path / "out")
    assert run(out=tmp_path / "out").reused == 3
    set_cut("0.7")
    with pytest.raises(ValueError, match="no longer repeats"):
        run(out=tmp_path / "out")
    renewed = run(out=tmp_path / "out", replace=True)
    assert np.array_equal(renewed.curves(agent), run(n_jobs=1).curves(agent))


def test_a_new_singledispatch_overload_is_noticed(tmp_path):
    cut = functools.singledispatch(lambda value: 0.3)
    agent = reading(lambda: cut(1))
    compare(make(horizon=50), [agent], out=tmp_path)
    cut.register(int, lambda value: 0.7)
    with pytest.raises(ValueError, match="no longer repeats"):
        compare(make(horizon=50), [agent], out=tmp_path)


def test_a_network_as_a_parameter_resumes_until_its_weights_change(tmp_path):
    def networked(env, seed, net):
        return reading(lambda: net(torch.zeros(1)).item())(env, seed)

    def run(bias):
        net = torch.nn.Linear(1, 1)
        torch.nn.init.constant_(net.bias, bias)
        agent = {"mine": functools.partial(networked, net=net)}
        return compare(make(horizon=50), agent, out=tmp_path)

    assert [run(0.3).reused, run(0.3).reused] == [0, 2]
    with pytest.raises(ValueError, match="no longer repeats"):
        run(0.7)


def test_an_agent_that_does_not_repeat_is_never_reused(tmp_path):
    agent = reading(np.random.default_rng(0).random)  # one generator across all its runs
    compare(make(horizon=200), [agent], out=tmp_path)
    with pytest.raises(ValueError, match="does not follow its seed"):
        compare(make(horizon=200), [agent], out=tmp_path)
    assert compare(make(horizon=200), [agent], out=tmp_path, replace=True).reused == 0


def test_built_in_agents_are_known_by_their_revision(tmp_path, monkeypatch):
    def run():
        return compare(make(horizon=50), ["binned-ucb:bins=3"], out=tmp_path)

    run()
    monkeypatch.setattr(agents.BinnedUCB, "play_block", None)  # no run is made, not even one
    assert run().reused == 2
    monkeypatch.setattr(agents.BinnedUCB, "revision", 99)
    with pytest.raises(ValueError, match="its revision was"):
        run()


def test_an_agent_that_now_raises_keeps_its_stored_runs_and_serves_none(tmp_path):
    cuts = [0.5]
    agent = reading(lambda: cuts[0])
    compare(make(horizon=50), [agent], out=tmp_path)
    before = run_files(tmp_path)
    cuts.clear()
    with pytest.raises(agents.RunsFailed, match="IndexError") as caught:
        compare(make(horizon=50), [agent], out=tmp_path, replace=True)
    assert (caught.value.results.agents, run_files(tmp_path)) == ([], before)


def test_an_edit_that_changes_one_seed_is_noticed(tmp_path):
    def run(seed):
        file.write_text(
            AGENT.replace("return side(", f"return 0 if self.seed == {seed} else side(")
        )
        return compare(make(horizon=50), [f"{file}:Mine"], 4, out=tmp_path / "out")

    file = tmp_path / "mine.py"
    assert [run(99).reused, run(98).reused] == [0, 4]
    for seed in range(4):
        with pytest.raises(ValueError, match=f"seed {seed} had regret"):
            run(seed)


def test_a_wrapper_that_differs_only_late_is_another_env(tmp_path):
    class Late(gym.Wrapper):
        def step(self, action):
            return self.env.step(action if self.unwrapped.round < Late.start else 1 - action)

    Late.start = 2400
    compare(Late(make(horizon=2500)), ["ucb"], 1, out=tmp_path)
    Late.start = 2300
    with pytest.raises(ValueError, match="another configuration"):
        compare(Late(make(horizon=2500)), ["uniform"], 1, out=tmp_path)


@pytest.mark.slow
def test_workers_do_not_keep_what_an_earlier_calls_class_cached(tmp_path):
    class Lazy(Threshold):
        arm = None

        def act(self, obs):
            Lazy.arm = int(file.read_text()) if Lazy.arm is None else Lazy.arm
            return Lazy.arm

    file, env, regrets = tmp_path / "arm.txt", make("ConstantBandit-v0", horizon=10), []
    for arm in "02":
        file.write_text(arm)
        regrets += [*compare(env, [Lazy], 8, n_jobs=2).final_regret(Lazy)]
    assert regrets == pytest.approx([2] * 8 + [0] * 8)


RULE = "def side(seed, x):\n    return 0 if seed == {seed} else int(x > 0.5)\n"
USER = """
import agents
{top}
class Mine(agents.Agent):
    search_space = {{"width": (0.0, 1.0)}}

    def __init__(self, env, seed=None, width=0.5):
        super().__init__(env, seed)

    def act(self, obs):
        {inside}
        return side(self.seed, obs[0])

    def update(self, obs, action, reward):
        pass
"""
HOMES = {  # where the rule is, and how the agent reaches it
    "mine.py": ("{rule}", "pass"),
    "the_rule.py": ("from the_rule import side", "pass"),
    "the_tools/rule.py": ("", "from the_tools.rule import side"),  # a namespace package
    "the_kit/rule.py": ("from the_kit import side", "pass"),  # through a relative import
    "the_late.py": ("from importlib import import_module", "side = import_module('the_late').side"),
}


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """Write an agent whose rule, in `home`, behaves otherwise for just one seed."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    for folder in ("the_tools", "the_kit"):
        (tmp_path / folder).mkdir()
    (tmp_path / "the_kit/__init__.py").write_text("from .rule import side")

    def write(home, seed, remark=""):
        (tmp_path / home).write_text(rule := remark + RULE.format(seed=seed))
        top, inside = HOMES[home]
        (tmp_path / "mine.py").write_text(USER.format(top=top.format(rule=rule), inside=inside))
        return f"{tmp_path}/mine.py:Mine"

    yield write
    for name in [name for name in sys.modules if name.startswith("the_")]:
        del sys.modules[name]


@pytest.mark.parametrize("home", HOMES)
def test_an_edit_to_any_of_the_users_code_replays_every_run(home, edited, tmp_path, caplog):
    def run(*edit):
        caplog.clear()
        return compare(make(horizon=50), [edited(home, *edit)], 4, out=tmp_path / "out").reused

    caplog.set_level("INFO", "agents")
    run(99)
    assert (run(99, "# a remark\n\n"), "making 1 again" in caplog.text) == (4, True)
    assert (run(98), "making 4 again" in caplog.text) == (4, True)
    for seed in range(4):
        with pytest.raises(ValueError, match=f"seed {seed} had regret"):
            run(seed)


@pytest.mark.parametrize("home", ["mine.py", "the_rule.py"])
def test_an_edit_replays_every_run_of_every_trial(home, edited, tmp_path):
    def tune(seed, trials=8):
        env, out = make(horizon=50), tmp_path / "out"
        return agents.tune(edited(home, seed), env, trials, 3, out, n_jobs=1, progress=False)

    first = tune(99)
    assert tune(98).trials.equals(first.trials)
    with pytest.raises(ValueError, match="no longer repeat"):
        tune(first.seeds[2])
    tune(first.seeds[-1], trials=2)  # this short search has no final, where the edit would show
    with pytest.raises(ValueError, match="no longer repeat"):
        tune(first.seeds[-1])


@pytest.mark.parametrize("form", ["class", "trained", "parameter"])
def test_an_edited_function_in_a_notebook_replays_every_run(form, tmp_path, caplog):
    def run(seed):
        exec(USER.format(top=RULE.format(seed=seed), inside="pass"), cells := {"__name__": "cell"})
        exec("def policy(obs, state, rng): return side(rng.integers(4), obs[0]), state", cells)
        agent = {
            "class": cells["Mine"],
            "trained": agents.trained(cells["policy"]),
            "parameter": functools.partial(cells["Mine"], width=cells["policy"]),
        }[form]
        return compare(make(horizon=50), {"mine": agent}, 4, out=tmp_path)

    caplog.set_level("INFO", "agents")
    assert [run(seed).reused for seed in (99, 99, 98)] == [0, 4, 4]
    assert re.findall(r"making (\d) again", caplog.text) == ["1", "4"]
