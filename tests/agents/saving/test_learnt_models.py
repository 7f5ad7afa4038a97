"""Agents that hold scikit-learn estimators and torch modules."""

import os

import pytest
import torch
from helpers import make
from own_models import Net, Neural, Refitter
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(SplineTransformer(), Ridge()),
        RandomForestRegressor(2, random_state=0),
        HistGradientBoostingRegressor(max_iter=2, min_samples_leaf=2),
        KNeighborsRegressor(2),
        GaussianProcessRegressor(alpha=0.2, optimizer=None),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_agent_with_estimators_goes_on_as_an_unbroken_one(model, tmp_path):
    Refitter(make(), 0, model).learn(35).save(tmp_path / "agent")
    resumed = Refitter.load(tmp_path / "agent").learn(15)
    assert resumed.pulls == Refitter(make(), 0, model).learn(50).pulls


@pytest.mark.parametrize("is_parameter", [False, True])
def test_a_network_goes_on_with_its_optimiser_and_schedule(is_parameter, tmp_path):
    def fresh():
        return Neural(make(), 0, Net() if is_parameter else None)

    fresh().learn(30).save(tmp_path / "agent")
    resumed, unbroken = Neural.load(tmp_path / "agent").learn(30), fresh().learn(60)
    assert all(map(torch.equal, resumed.net.parameters(), unbroken.net.parameters()))
    assert resumed.schedule.get_last_lr() == [0.1 / 8]


def test_an_estimator_that_holds_a_function_is_refused_and_the_old_file_kept(tmp_path):
    agent = Refitter(make(), 0, Ridge()).learn(30)
    agent.save(tmp_path / "agent")
    agent.fits = [FunctionTransformer(os.getcwd)]
    with pytest.raises(TypeError, match=r"cannot save fits.*getcwd"):
        agent.save(tmp_path / "agent")
    assert len(Refitter.load(tmp_path / "agent").fits) == 2
