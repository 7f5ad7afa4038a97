from functools import cache

import numpy as np
import pytest
from helpers import compare, make
from matplotlib import rc_context
from matplotlib.figure import Figure

import agents

NAMES = ["oracle", "uniform", "binned-ucb:width=0.3", "adaptive-partition"]


@cache
def results():
    return compare(make(horizon=3000), NAMES)


def colours(axes):
    return {line.get_label(): line.get_color() for line in axes.lines}


def test_the_contestants_fill_the_default_figure(tmp_path):
    [axes], regret = results().plot(tmp_path / "a.png").axes, results().table()["regret"]
    assert 0.8 < regret[NAMES[2:]].max() / axes.get_ylim()[1] < 1
    assert [text.get_text() for text in axes.texts] == [f"to {regret['uniform']:.0f}"]
    alone = compare(make(horizon=100), NAMES[:2]).plot(tmp_path / "a.png").axes[0]
    assert not alone.texts


def test_it_draws_into_the_users_axes_in_their_colours():
    figure = Figure((3, 2))
    other, ax = figure.subplots(1, 2)
    ax.set_prop_cycle(color=["red", "green", "blue", "pink"])
    assert results().plot(ax=ax, log=True, colors={"oracle": "black"}) is figure
    assert colours(ax)["oracle (reference)"] == "black"
    assert [colours(ax)[name] for name in NAMES[1:]] == ["green", "blue", "pink"]
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert (figure.get_size_inches().tolist(), len(figure.axes)) == ([3, 2], 2)
    assert ax.get_legend()
    assert [*other.lines, *figure.legends] == []


def test_a_new_figure_follows_size_and_rcparams(tmp_path):
    with rc_context({"axes.prop_cycle": "cycler(color=['c', 'm'])"}):
        figure = results().plot(tmp_path / "a.pdf", size=(3.25, 2.5), log="x")
    assert figure.get_size_inches().tolist() == [3.25, 2.5]
    assert set(colours(figure.axes[0]).values()) == {"c", "m"}
    assert (figure.axes[0].get_xscale(), figure.axes[0].get_yscale()) == ("log", "linear")
    assert b"Type3" not in (tmp_path / "a.pdf").read_bytes()


def test_several_envs_give_one_figure_and_one_table(tmp_path):
    envs = [make(horizon=200), make(horizon=200, dim=2), make("WheelBandit-v0", horizon=100)]
    panels = compare(envs, NAMES[1:], out=tmp_path)
    names = ["Nonparam", "Nonparam dim=2", "Wheel"]
    assert list(panels.summary()) == ["agent", *names]
    for name, env in zip(names, envs, strict=True):
        assert np.array_equal(
            panels[name].curves("uniform"), compare(env, "uniform").curves("uniform")
        )
    regret, high = panels["Wheel"].table().loc["uniform", ["regret", "high"]]
    assert (
        panels.summary()["Wheel"][0]
        .replace(",", "")
        .startswith(f"{regret:.0f} ± {high - regret:.0f}"[:6])
    )
    assert agents.load_results(tmp_path).summary().equals(panels.summary())
    figure = panels.plot(tmp_path / "a.png", colors={"binned-ucb": "red"})
    assert colours(figure.axes[1])[NAMES[2]] == "red"
    assert [axes.get_title() for axes in figure.axes] == names
    assert colours(figure.axes[0]) == colours(figure.axes[2])
    assert len(figure.legends[0].texts) == 3
    with pytest.raises(ValueError, match="3 panels"):
        panels.plot(ax=Figure().subplots(1, 2))


@pytest.mark.parametrize("log", [False, True])
def test_every_kind_of_result_takes_axes(log):
    quiet, env = {"n_jobs": 1, "progress": False}, make(horizon=50)
    for found in [
        agents.suite(),
        agents.sweep(env, "ucb", {"noise": ["gaussian", "bernoulli"]}, 2, **quiet),
        agents.rates("ucb", horizons=[20, 40], seeds=2, **quiet),
        agents.tune("ucb", env, 4, 1, **quiet),
        compare(env, "oracle"),
    ]:
        ax = Figure().subplots()
        found.plot(ax=ax, log=log).draw_without_rendering()
        assert ax.lines
