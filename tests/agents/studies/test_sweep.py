import gymnasium as gym
import numpy as np
import pytest
from helpers import compare, make

import agents


def test_sweeps_equal_separate_comparisons(tmp_path):
    grid = {"agent.bins": [2, 40], "noise": ["bernoulli", "gaussian"]}
    settings = {"horizon": 300, "delay": 5}
    swept = agents.sweep("NonparamBandit-v0", ["binned-ucb"], grid, 2, settings=settings, n_jobs=1)
    alone = compare(make(horizon=300, noise="gaussian"), ["binned-ucb:bins=40"], delay=5)
    assert swept.table()["regret"].iloc[3] == alone.table()["regret"].iloc[0]
    lines = swept.plot(tmp_path / "sweep.png").axes[0].lines
    assert (
        lines[1].get_xydata().tolist()
        == swept.table()[["agent.bins", "regret"]][1::2].to_numpy().tolist()
    )


def test_two_lambdas_get_two_folders(tmp_path):
    grid = {"means": [lambda x: np.hstack([x, 1 - x]), lambda x: np.hstack([x, x])]}
    for _ in range(2):
        swept = agents.sweep(
            "CustomBandit-v0",
            ["uniform"],
            grid,
            2,
            settings={"horizon": 50},
            n_jobs=1,
            out=tmp_path,
        )
    stored = [agents.load_results(path) for path in tmp_path.iterdir() if path.is_dir()]
    regrets = swept.table()["regret"].tolist()
    assert sorted(results.table()["regret"].iloc[0] for results in stored) == [0, regrets[0]]
    assert regrets[0] > 0


def test_a_grid_for_each_agent(tmp_path):
    env, names = make(horizon=200), ["binned-ucb", "linucb", "uniform"]
    grid = {"binned-ucb": {"bins": [2, 8]}, "linucb": {"ridge": [0.1, 1, 10]}}
    swept = agents.sweep(env, names, grid, 2, tmp_path, n_jobs=1)
    alone = ["binned-ucb:bins=2", "binned-ucb:bins=8", *(f"linucb:ridge={r}" for r in (0.1, 1, 10))]
    expected = compare(env, [*alone, "uniform"]).table()["regret"][[*alone, "uniform"]]
    assert swept.table()["regret"].tolist() == expected.tolist()
    panels = swept.plot(tmp_path / "sweep.png").axes
    assert [axes.get_xlabel() for axes in panels] == ["agent.bins", "agent.ridge"]
    assert panels[1].lines[1].get_ydata().tolist() == [expected["uniform"]] * 2


class Shrunk(gym.RewardWrapper):
    def __init__(self, env, factor=0.1):
        super().__init__(env)
        self.factor = factor

    def reward(self, reward):
        return self.factor * reward


@pytest.mark.parametrize(
    ("wrap", "grid"),
    [
        (lambda env: Shrunk(env, 0.2), {"beta": [0.5, 1]}),
        (lambda env: gym.wrappers.TransformReward(env, lambda r: r / 5), {"dim": [1, 2]}),
        (gym.wrappers.NormalizeObservation, {"dim": [1, 2]}),
    ],
)
def test_a_wrapped_env_is_made_again_under_its_wrappers(wrap, grid):
    [(name, values)] = grid.items()
    swept = agents.sweep(wrap(make(horizon=200, n_arms=3)), ["linucb"], grid, 2, n_jobs=1)
    alone = [compare(wrap(make(horizon=200, n_arms=3, **{name: v})), ["linucb"]) for v in values]
    assert swept.table()["regret"].tolist() == [r.table()["regret"].iloc[0] for r in alone]


def test_a_wrapper_that_cannot_be_made_again_needs_a_function():
    with pytest.raises(ValueError, match="Pass a function"):
        agents.sweep(Shrunk(make()), ["ucb"], {"dim": [1, 2]})
    swept = agents.sweep(lambda dim: Shrunk(make(dim=dim, horizon=50)), "ucb", {"dim": [1, 2]}, 1)
    assert swept.points[1][1].config["parameters"]["dim"] == "2"


def test_a_time_limit_cannot_hide_the_horizon():
    with pytest.raises(ValueError, match="time limit of 30 overrides"):
        agents.sweep(gym.wrappers.TimeLimit(make(), 30), "ucb", {"horizon": [30, 100]})
