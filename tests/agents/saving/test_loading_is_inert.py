"""Opening a file has no effect outside the process, and ordinary estimators still come back."""

import io
import json
import os
import shutil
import zipfile

import numpy as np
import pytest
import skops.io
from helpers import DATA, Threshold, make
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, RepeatedKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import all_estimators

import agents
from agents.saving import archive, estimators
from agents.saving.files import seal

X = np.random.default_rng(0).random((40, 2))
Y = (X[:, 0] > 0.5).astype(int)


class Journalled(BaseEstimator):
    """A user's estimator whose constructor empties a file."""

    def __init__(self, path):
        open(path, "w").close()  # noqa: PTH123


def node(value):
    with zipfile.ZipFile(io.BytesIO(skops.io.dumps(value))) as file:
        text = file.read("schema.json")
    return json.loads(
        text, object_hook=lambda part: part | {"__id__": 0} if "__id__" in part else part
    )


def named(loader, name, **fields):
    module, _, cls = name.rpartition(".")
    return {"__loader__": loader, "__module__": module, "__class__": cls} | fields


def saved_with(schema, path, monkeypatch):
    """Save an agent whose estimator is replaced by these objects."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as file:
        file.writestr("schema.json", json.dumps(schema | {"protocol": 2}))
    monkeypatch.setattr(estimators, "dumped", lambda *_: np.frombuffer(content.getvalue(), "u1"))
    (agent := Threshold(make(), 0)).model = Ridge()
    agent.save(path)
    return path


def called(name, *arguments):
    return named("ConstructorFromReduceNode", name, content=node(arguments))


def as_loss(name, *arguments):
    return named("LossNode", name, content=node({}), __reduce__={"args": node(arguments)})


def as_key_type(name, key):
    types = node([]) | {"content": [named("TypeNode", name)]}
    return node({key: 0}) | {"key_types": types}


@pytest.mark.parametrize(
    "schema",
    [
        lambda path: called("scipy.io.FortranFile", path, "w"),
        lambda path: called("scipy.io._fortran.FortranFile", path, "w"),
        lambda path: as_loss("scipy.io._netcdf.netcdf_file", path, "w"),
        lambda path: called(f"{__name__}.Journalled", path),
        lambda path: as_loss(f"{__name__}.Journalled", path),
        lambda path: as_key_type(f"{__name__}.Journalled", path),
        lambda path: node(FunctionTransformer(os.remove)),
    ],
)
def test_a_file_cannot_have_a_constructor_or_function_called(schema, tmp_path, monkeypatch):
    (other := tmp_path / "other").write_text("kept")
    with pytest.raises(TypeError, match="neither known to be plain data"):
        Threshold.load(saved_with(schema(str(other)), tmp_path / "agent", monkeypatch))
    assert other.read_text() == "kept"


def test_the_code_in_a_distributions_state_is_not_run(tmp_path, monkeypatch):
    state = node({"_parse_arg_template": f"open({str(tmp_path / 'made')!r}, 'w').close()"})
    schema = named("ObjectNode", "scipy.stats._continuous_distns.norm_gen", content=state)
    agent = Threshold.load(saved_with(schema, tmp_path / "agent", monkeypatch))
    assert (agent.model.cdf(0), (tmp_path / "made").exists()) == (0.5, False)


def test_a_pipelines_cache_folder_is_not_taken_from_a_file(tmp_path):
    inner = make_pipeline(StandardScaler(), Ridge(), memory=str(tmp_path / "cache"))
    (agent := Threshold(make(), 0)).model = make_pipeline(StandardScaler(), inner)
    agent.save(tmp_path / "agent")
    Threshold.load(tmp_path / "agent").model.fit(X, Y)
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("name", ["squarecb", pytest.param("a2c", marks=pytest.mark.slow)])
def test_settings_that_name_a_folder_do_nothing_on_loading(name, tmp_path):
    folder = str(tmp_path / "folder")
    search = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"memory": [folder]}, cv=2)
    settings = {"model": search} if name == "squarecb" else {"tensorboard_log": folder}
    agent = agents.make(name, make(), 0, **settings)
    if name == "a2c":
        agent.learn(40)
    agent.save(tmp_path / "agent")
    shutil.rmtree(folder, ignore_errors=True)
    agents.load(tmp_path / "agent")
    assert [path.name for path in tmp_path.iterdir()] == ["agent"]


def test_a_files_env_cannot_name_another_file_to_read(tmp_path):
    agents.make("ucb", make(), 0).save(path := tmp_path / "agent.npz")
    arrays = dict(np.load(path))
    content = json.loads(arrays["description"].tobytes().splitlines()[1])
    table = {"data": str(DATA / "plants.csv"), "label": "kind"}
    content["env"] = {"id": "DatasetBandit-v0", "parameters": table}
    description = np.frombuffer(seal(archive.KIND, archive.VERSION, content), np.uint8)
    np.savez(path, **arrays | {"description": description})
    with pytest.raises(TypeError, match="needs the parameter 'data'"):
        agents.load(path)


def fitted_estimators():
    yield GaussianProcessRegressor(kernels.Matern() + kernels.WhiteKernel(), optimizer=None).fit(
        X, Y
    )
    yield KNeighborsRegressor(algorithm="ball_tree", p=3).fit(X, Y)
    yield make_pipeline(SimpleImputer(), RidgeCV(cv=RepeatedKFold(n_repeats=1))).fit(X, Y)
    yield RandomizedSearchCV(Ridge(), {"alpha": stats.loguniform(1, 2)}, n_iter=2).fit(X, Y)
    for kind, inner in (("regressor", Ridge()), ("classifier", LogisticRegression())):
        for name, cls in all_estimators(kind):
            few = {"estimators": [("a", inner)], "n_estimators": 2, "max_iter": 5}
            takes = cls._get_param_names()
            few |= {"estimator": inner} if "n_estimators" not in takes else {}
            try:
                model = cls(**{key: value for key, value in few.items() if key in takes}).fit(X, Y)
            except (ValueError, TypeError, IndexError):  # it needs other data, such as many targets
                continue
            if name != "TunedThresholdClassifierCV":  # it holds a function
                yield model


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_regressors_and_classifiers_come_back(tmp_path):
    (agent := Threshold(make(), 0)).models = list(fitted_estimators())
    agent.save(tmp_path / "agent")
    assert len(agent.models) > 80
    for model, loaded in zip(agent.models, Threshold.load(tmp_path / "agent").models, strict=True):
        np.testing.assert_allclose(loaded.predict(X), model.predict(X), err_msg=repr(model))
