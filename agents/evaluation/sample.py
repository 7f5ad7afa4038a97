"""The rows of a log that can be scored, with all that the targets share."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from covbandit_gym import arguments
from covbandit_gym.tables import Encoder
from covbandit_gym.tables.cells import Cell, CellError
from covbandit_gym.tables.read import Names

from ..policies.allowed import aligned, indices_among
from ..policies.logs import Log, check_size
from .leakage import refuse_leakage
from .pending import decision_order, old_enough
from .propensities import NEGLIGIBLE, estimated_probabilities
from .reward_model import fitted_means, has_trend

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


class Sample:
    """A sample holds a log's decisions in their order, without those too recent to be scored.

    Attributes:
        whole: the log as it was read.
        positions: of the sample's rows in the whole log.
        arms: the whole log's, sorted. Every table here has a column for each.
        pulled: each row's arm, as an index of those.
        logged: its probability, from the log or else estimated.
        flags: which arms each row allowed, if the log says.
        is_impossible: which arms the logging policy never pulls on each row, where that is known.
    """

    def __init__(
        self, whole: Log, adaptive: bool | None, categorical: list[str], numeric: Names
    ) -> None:
        self.whole, self.arms, self._kinds = whole, whole.arms(), (categorical, numeric)
        check_size(len(whole.rewards), whole.features.shape[1] + len(self.arms))
        order, pulled = decision_order(whole), whole.arm_indices(self.arms)
        is_in_order = whole.is_from_policy or not any(
            _is_sorted(column) for column in (pulled, whole.rewards[~np.isnan(whole.rewards)])
        )
        self.positions = order[: old_enough(whole.rewards[order], is_in_order)]
        self.is_whole = np.array_equal(self.positions, np.arange(len(order)))
        self.log = whole if self.is_whole else whole.select(self.positions)
        self.pulled, self.flags = self.taken(pulled), self.log.flags(self.arms)
        if self.flags is not None and not (was_allowed := self.at_pulled(self.flags)).all():
            raise CellError(
                Cell.first(self.log.arm, ~was_allowed),
                "which is not among the arms that the row allowed",
                f"Flags without labels are read in the order {self.arms}",
            )
        self.is_impossible: np.ndarray | None = None
        if self.log.probabilities is None:
            table = estimated_probabilities(self.points, self.pulled, len(self.arms), self.flags)
            least = NEGLIGIBLE / len(self.arms)
            self.logged, self.is_impossible = self.at_pulled(table).clip(least), table < least
            self.is_adaptive = bool(adaptive)
        else:
            self.logged = self.log.probabilities
            refuse_leakage(self.log.features, self.pulled, self.logged)
            is_learner = adaptive is None and is_in_order and has_trend(self.logged)
            self.is_adaptive = bool(adaptive or is_learner)

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def points(self) -> np.ndarray:
        """The rows' features, as points of the unit cube."""
        features, is_strict = self.log.features, not self.whole.is_from_policy
        encoder = Encoder.inferred(features, *self._kinds, strict=is_strict)
        check_size(len(features), encoder.dim + len(self.arms))
        return encoder.points(features, check=is_strict)

    def taken(self, values: np.ndarray) -> np.ndarray:
        """Return the sample's rows of an array that has the whole log's."""
        return values if self.is_whole else values[self.positions]

    def at_pulled(self, table: np.ndarray) -> np.ndarray:
        """Return each row's entry for the arm that it pulled."""
        return np.asarray(table[np.arange(len(table)), self.pulled])

    def columns_among(self, arms: list[Any]) -> np.ndarray:
        """Return the index of each of the log's arms among these, which must include them all."""
        indices = indices_among(pd.Series(self.arms), arms)
        if (indices < 0).any():
            self.whole.arm_indices(arms)  # which names the row
        return indices

    def flags_for(self, arms: list[Any]) -> np.ndarray | None:
        """Return which of these arms each row allowed. They include the log's."""
        if self.flags is None or len(arms) > len(self.arms):
            return self.log.flags(arms)
        return self.flags[:, np.argsort(self.columns_among(arms))]

    def modelled(self, model: "BaseEstimator | None") -> np.ndarray:
        """Return each arm's mean reward on each row, by a model that is fitted to other rows."""
        pulls = self.points, self.pulled, self.log.rewards
        return fitted_means(*pulls, len(self.arms), model, self.is_adaptive)

    def predicted(self, given: ArrayLike | None, arms: list[Any]) -> np.ndarray:
        """Return a user's predictions, whose columns have labels or are these arms."""
        given = aligned(given, self.whole.features.index, "model")
        if isinstance(given, pd.DataFrame):
            is_labelled = (indices_among(pd.Series(self.arms), list(given)) >= 0).all()
            arms = list(given) if is_labelled else arms
        shape = len(self.whole.rewards), len(arms)
        if (means := arguments.numbers("model", given)).shape != shape:
            raise ValueError(f"model must be a regressor, or have shape {shape}; got {means.shape}")
        return self.taken(means)[:, self.columns_among(arms)]


def _is_sorted(column: np.ndarray) -> bool:
    span = np.ptp(column) if len(column) else 0
    return bool(span and abs(np.diff(column)).sum() <= span * (1 + 1e-9))
