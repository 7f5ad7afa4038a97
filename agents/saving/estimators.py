"""Store scikit-learn estimators through skops, which writes data and the names of classes.

skops calls whatever it is told to trust, with arguments from the file. So beyond its own defaults
(containers, arrays, ufuncs and scikit-learn's estimators) only `DATA` is trusted. Any other
estimator must have been imported, and is only filled in, never called.
"""

import copy
import json
import sys
import zipfile
from fnmatch import fnmatchcase
from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np

# What fitted estimators hold. None of it touches a file or runs code from its state.
DATA = (
    "numpy.dtype",
    "scipy.*.asarray",  # a function, which splines hold
    "scipy.interpolate._bsplines.BSpline",
    "scipy.sparse.*_array",
    "scipy.sparse.*_matrix",
    "scipy.stats._distn_infrastructure.rv_*_frozen",
    "sklearn._loss.link.*",
    "sklearn._loss.loss.*",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.gaussian_process.kernels.*",
    "sklearn.impute._iterative._ImputerTriplet",
    "sklearn.metrics._dist_metrics.*",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.model_selection._split.*",
    "sklearn.neighbors._ball_tree.BallTree*",
    "sklearn.neighbors._kd_tree.KDTree*",
    "sklearn.neural_network._stochastic_optimizers.*",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
)
# The others pass the file's own arguments to a constructor.
LOADERS = "Dict DType Function Object SparseMatrix Tree Tuple Type"
SCHEMA = "schema.json"  # the member of a skops file that lists its objects
OLDEST_PROTOCOL = 2  # skops reads older ones with fewer checks


def is_estimator(value: object) -> bool:
    base = sys.modules.get("sklearn.base")  # whoever holds one has imported it
    return base is not None and isinstance(value, base.BaseEstimator)


def dumped(estimator: Any, name: str) -> np.ndarray:
    from skops import io

    try:
        content = io.dumps(estimator)
        _audited(content)  # find out now, not when the file is needed
    except Exception as error:
        raise TypeError(f"cannot save {name}, a {type(estimator).__name__}: {error}") from error
    return np.frombuffer(content, np.uint8)


def loaded(content: np.ndarray) -> Any:
    from skops import io

    parts: dict[int, Any] = {}  # copying visits every nested estimator
    estimator = copy.deepcopy(io.loads(*_audited(content.tobytes())), parts)
    for part in filter(is_estimator, parts.values()):
        if type(part).__module__.startswith("sklearn.") and "memory" in vars(part):
            part.memory = None  # a cache folder, where the next fit would write and unpickle
    return estimator


def _audited(content: bytes) -> tuple[bytes, list[str]]:
    """Return the file as skops may load it, and the names that skops must be told to trust."""
    from skops import io

    import_module("sklearn.model_selection._search_successive_halving")  # skops imports the rest
    verdicts: dict[str, bool] = {}

    def audit(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("__loader__"), str):
            node |= (distribution := _stock_distribution(node))
            name = f"{node['__module__']}.{node['__class__']}"
            verdicts[name] = verdicts.get(name, True) and bool(distribution or _is_harmless(node))
        return node

    with zipfile.ZipFile(BytesIO(content)) as old, zipfile.ZipFile(copied := BytesIO(), "w") as new:
        schema = json.loads(old.read(SCHEMA), object_hook=audit)
        schema["protocol"] = max(schema["protocol"], OLDEST_PROTOCOL)
        for member in old.namelist():
            new.writestr(member, json.dumps(schema) if member == SCHEMA else old.read(member))
    names: list[str] = io.get_untrusted_types(data=copied.getvalue())
    if refused := [name for name in names if not verdicts.get(name)]:
        raise TypeError(
            f"the estimator holds {refused[0]}, which is neither known to be plain data nor an "
            "instance of an estimator class that has been imported"
        )
    return copied.getvalue(), names


def _is_harmless(node: dict[str, Any]) -> bool:
    from sklearn.base import BaseEstimator

    module, name = node["__module__"], node["__class__"]
    found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    loader, home = node["__loader__"].removesuffix("Node"), getattr(found, "__module__", None)
    if loader not in LOADERS.split() or home != module:  # a module's imports are not its own
        return False
    if isinstance(found, type) and issubclass(found, BaseEstimator):
        return loader == "Object" or module.startswith("sklearn.")
    is_listed = any(fnmatchcase(f"{module}.{name}", pattern) for pattern in DATA)
    return is_listed and (isinstance(found, type) or name == "asarray")


def _stock_distribution(node: dict[str, Any]) -> dict[str, str]:
    """Return a reference to SciPy's own instance, as a distribution runs code from its state."""
    from scipy import stats

    name = node["__class__"].removesuffix("_gen")
    is_stock = isinstance(vars(stats).get(name), stats.rv_continuous | stats.rv_discrete)
    if is_stock and node["__module__"].startswith("scipy.stats."):
        return {"__loader__": "FunctionNode", "__module__": "scipy.stats", "__class__": name}
    return {}
