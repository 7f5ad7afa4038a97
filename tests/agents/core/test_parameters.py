from functools import partial

import pytest
from helpers import Threshold, compare, make
from sklearn.base import clone
from sklearn.linear_model import Ridge

import agents


class Holder(Threshold):
    def __init__(self, env, seed=None, model=None, **kwargs):
        super().__init__(env, seed, **kwargs)
        self.model = model
        self.cut *= model.alpha


def test_parameters_are_as_given_whatever_the_constructor_does_with_them():
    agent = Holder(make(), 3, Ridge(alpha=2), cut=0.2)
    assert agent.get_params(deep=False) == {"seed": 3, "model": agent.model, "cut": 0.2}
    assert agent.get_params()["model__alpha"] == 2
    assert agents.BinnedUCB(make(), width=0.5).get_params()["bins"] is None


def test_clone_and_set_params_start_afresh():
    agent = Holder(make(), 3, Ridge(alpha=2), cut=0.2).learn(20)
    agent.model.fit([[0], [1]], [0, 1])
    twin = clone(agent).set_params(model__alpha=3)
    assert (twin.total, twin.cut, hasattr(twin.model, "coef_")) == (0, 0.2 * 3, False)
    assert agent.model.alpha == 2
    binned = agents.BinnedUCB(make(), 0).learn(20)
    with pytest.raises(ValueError, match="bins must be"):
        binned.set_params(bins=0)
    assert binned.updates == 20
    assert (binned.set_params(bins=3).bins, binned.updates, binned.seed) == (3, 0, 0)


def test_a_sweep_reaches_into_an_estimator():
    model, settings = Ridge(), {"horizon": 50}
    grid = {"agent.model__alpha": [0.5, 1.5]}
    swept = agents.sweep(
        "NonparamBandit-v0", [partial(Holder, model=model)], grid, 1, settings=settings, n_jobs=1
    )
    alone = compare(make(horizon=50), {cut: partial(Threshold, cut=cut) for cut in (0.25, 0.75)}, 1)
    assert swept.table()["regret"].tolist() == [alone.final_regret(a)[0] for a in alone.agents]
    assert model.alpha == 1
    with pytest.raises(TypeError, match="bins is not a parameter that holds an estimator"):
        agents.make("binned-ucb", make(), bins__alpha=1)
