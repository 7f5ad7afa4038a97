"""Any scikit-learn regressor can model each arm's rewards.

Its forests are run here without the milliseconds that its checks take.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from covbandit_gym import arguments

from ..core.history import History
from .training import scale_of
from .trees.forest import Forest, forest_means
from .trees.growth import AXIS, CHILD


class ArmRegressions:
    """Each arm has a regression, which is refitted when its pulls have grown by a factor.

    An arm's mean is infinite until its first fit, at `warm_up` pulls.

    Attributes:
        t: the number of pulls learnt.
        unit: the rewards' standard deviation at the latest fit.
    """

    def __init__(
        self,
        model: BaseEstimator,
        n_arms: int,
        warm_up: int,
        growth: float,
        key: int,
        scaled: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self.model, self.growth, self.key, self.scaled = model, growth, key, scaled
        self.is_forest = type(model) in (ExtraTreesRegressor, RandomForestRegressor)
        self.t, self.unit = 0, 1.0
        self.rows: list[list[int]] = [[] for _ in range(n_arms)]
        self.due = [warm_up] * n_arms  # pulls, for the next fit
        self.fits: dict[int, tuple[int, Any, float, float]] = {}  # last row, model, level, unit
        self.together: tuple[Forest, np.ndarray, np.ndarray] | None = None  # with levels and units

    def catch_up(self, history: History) -> set[int]:
        """Learn the pulls that were added since the last call, and return the arms refitted."""
        due, size = set(), history.size
        for row in range(self.t, size):
            rows = self.rows[arm := history.arms.item(row)]
            if not rows or row > rows[-1]:  # it may be there from an interrupted call
                rows.append(row)
            if len(rows) >= self.due[arm]:
                due.add(arm)
        for arm in due:
            self._refit(arm, history)
        self.t = size
        return due

    def means_of(self, arm: int, x: np.ndarray) -> np.ndarray:
        """Return one arm's predicted means at these points of the unit cube."""
        if arm not in self.fits:
            return np.full(len(x), np.inf)
        _, model, level, unit = self.fits[arm]
        if self.is_forest:
            values = forest_means(model, x, 1)
        else:
            values = arguments.numbers("the model's predictions", model.predict(x.astype(float)))
        return level + unit * np.ravel(values)

    def means(self, x: np.ndarray) -> np.ndarray:
        """Return the (rows, arms) predicted means. Forests give them all in one call."""
        arms = range(len(self.rows))
        if not self.is_forest or len(self.fits) < len(arms):
            return np.column_stack([self.means_of(arm, x) for arm in arms])
        if self.together is None:
            _, forests, levels, units = zip(*(self.fits[arm] for arm in arms), strict=True)
            self.together = _joined(list(forests)), np.array(levels), np.array(units)
        forest, level, unit = self.together
        return np.asarray(level + unit * forest_means(forest, x, len(arms)))

    def _refit(self, arm: int, history: History) -> None:
        size = self.due[arm]
        while (due := max(size + 1, int(size * self.growth))) <= len(self.rows[arm]):
            size = due
        own, rewards = self.rows[arm][:size], history.rewards[: self.rows[arm][size - 1] + 1]
        level, unit = float(rewards.mean()), scale_of(rewards)
        seed = int(np.random.default_rng([self.key, arm, size]).integers(2**31))
        y = ((history.rewards[own] - level) / unit).astype(np.float32)  # so a shift changes nothing
        model = self._fitted(self.scaled(history.x[own]), y.astype(float), seed)
        self.together, self.fits[arm] = None, (own[-1], model, level, unit)
        *_, self.unit = max(self.fits.values())  # the fit with the latest row
        self.due[arm] = due

    def _fitted(self, x: np.ndarray, y: np.ndarray, seed: int) -> Forest | BaseEstimator:
        # The `fit` of such a forest only hands each tree a seed and all the rows.
        is_plain = self.is_forest and not self.model.bootstrap and self.model.random_state is None
        if is_plain and self.fits:  # the first fit has checked it
            return _flattened(_grown_trees(self.model, x, y, seed))
        model = clone(self.model)
        unseeded = [k for k, v in model.get_params().items() if v is None]
        model.set_params(**{k: seed for k in unseeded if k.endswith("random_state")})
        try:
            model.fit(x.astype(float), y)
            if self.is_forest:
                return _flattened([tree.tree_ for tree in model.estimators_])
            if not self.fits:
                model.predict(x[:1].astype(float))
        except ValueError as error:
            raise ValueError(
                f"the model cannot learn {len(y)} standardised rewards, of both signs; if it "
                f"needs more, raise warm_up. {error}"
            ) from error
        return model


def _grown_trees(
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


def _flattened(trees: list[Any]) -> Forest:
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


def _joined(forests: list[Forest]) -> Forest:
    """Return one forest with the trees of all these, which must have a value for every node."""
    firsts = np.cumsum([0, *(len(f.links) for f in forests[:-1])], dtype=np.uint32)
    links, cuts, values = (np.concatenate([f[part] for f in forests]) for part in range(3))
    shifts = np.repeat(firsts, [len(f.links) for f in forests])
    splits = links[:, CHILD] > 0
    links[:, AXIS] += shifts * ~splits
    links[:, CHILD] += shifts * splits
    roots = np.hstack([f.trees + first for f, first in zip(forests, firsts, strict=True)])
    return Forest(links, cuts, values, roots)
