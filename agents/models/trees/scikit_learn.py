"""These functions run scikit-learn's forests without the milliseconds that its checks take."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from .forest import Forest
from .growth import AXIS, CHILD


def is_forest(model: object) -> bool:
    return type(model) in (ExtraTreesRegressor, RandomForestRegressor)


def is_plain_forest(model: ExtraTreesRegressor | RandomForestRegressor) -> bool:
    """Return whether the model's `fit` only hands each tree a seed and all the rows."""
    return is_forest(model) and not model.bootstrap and model.random_state is None


def grown_trees(
    model: ExtraTreesRegressor | RandomForestRegressor, x: np.ndarray, y: np.ndarray, seed: int
) -> list[Any]:
    """Return the trees that a plain forest would grow with this seed. `x` must be float32."""
    settings = {name: getattr(model, name) for name in model.estimator_params}
    trees, rng = [], np.random.RandomState(seed)
    tree = type(model.estimator)(**settings | {"random_state": rng})
    with config_context(skip_parameter_validation=True):
        for own in rng.randint(2**31 - 1, size=model.n_estimators):
            rng.seed(own)
            trees.append(tree.fit(x, y, check_input=False).tree_)
    return trees


def flattened(trees: list[Any]) -> Forest:
    """Return scikit-learn's trees as one `Forest`, in which every node keeps its value."""
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    lefts, rights, axes, cuts, values = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("children_left", "children_right", "feature", "threshold", "value")
    )
    splits = lefts >= 0
    children = (np.column_stack([lefts, rights]) + np.repeat(roots, sizes)[:, None])[splits]
    order = np.concatenate([roots, children.ravel()])
    firsts = len(trees) + 2 * (splits.cumsum() - 1)
    links = np.column_stack([np.where(splits, axes, np.arange(len(axes))), splits * firsts])
    rounded = cuts.astype(np.float32)  # downwards, so that every float32 falls on the same side
    rounded = np.where(rounded > cuts, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    starts = np.tile(np.arange(len(trees), dtype=np.uint32), (2, 1))
    return Forest(links[order].astype(np.uint32), rounded[order], values[:, 0], starts)


def joined(forests: list[Forest]) -> Forest:
    """Return one forest with the trees of all these, which must have a value for every node."""
    firsts = np.cumsum([0, *(len(f.links) for f in forests[:-1])], dtype=np.uint32)
    links, cuts, values = (np.concatenate([f[part] for f in forests]) for part in range(3))
    shifts = np.repeat(firsts, [len(f.links) for f in forests])
    splits = links[:, CHILD] > 0
    links[:, AXIS] += shifts * ~splits
    links[:, CHILD] += shifts * splits
    roots = np.hstack([f.trees + first for f, first in zip(forests, firsts, strict=True)])
    return Forest(links, cuts, values, roots)
