"""A policy's choice is its agent's, with a share of exploration and a cap on new arms."""

from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ..core.decision import samples_for
from ..core.probabilities import ROUNDING, NoModel, evenly, substitutes, with_exploration
from .arms import Arms
from .learner import Learner

ArmName: TypeAlias = str | int | float
RESULTS = 30  # pulls that a new arm must have before it may get more than an even share


class _Pair(NamedTuple):
    arm: ArmName
    probability: float


class Choice(_Pair):
    """A choice is the arm that `Policy.decide` picked. It unpacks as `arm, probability`.

    Attributes:
        arm: the arm's name.
        probability: its propensity, which `evaluate` needs.
        id: text that names this decision, for `Policy.reward`. No other decision has it.
    """

    id: str = ""

    def __repr__(self) -> str:
        return f"Choice(arm={self.arm!r}, probability={self.probability!r}, id={self.id!r})"


class Rule(NamedTuple):
    """A rule gives the policy's probabilities for some rows, from a learner that is locked."""

    learner: Learner
    arms: Arms
    exploration: float

    def probabilities(self, points: np.ndarray, barred: np.ndarray | None) -> np.ndarray:
        """Return each arm's probability at each point. `barred` may differ between them."""
        agent = self.learner.agent
        ask = partial(agent.checked_probabilities, samples=samples_for(agent))
        if agent.has_stateless_act or barred is None or barred.ndim == 1:
            own = ask(points, barred=barred)[0]
        else:
            pairs = zip(points[:, None], barred, strict=True)
            own = np.concatenate([ask(point, barred=mask)[0] for point, mask in pairs])
        return np.minimum(self.adjusted(points, barred, own), 1.0)

    def adjusted(
        self, points: np.ndarray, barred: np.ndarray | None, own: np.ndarray
    ) -> np.ndarray:
        """Return the policy's probabilities, given the agent's."""
        found, pulls = with_exploration(own, self.exploration, barred), self.learner.pulls
        if not (new := [arm for arm in self.arms.new if pulls[arm] < RESULTS]):
            return found
        # Optimism would send it all the traffic, for as long as its rewards are on their way.
        barred = np.zeros(len(pulls)) if barred is None else barred
        is_new = np.isin(range(len(pulls)), new)
        others = np.maximum(barred, is_new)
        excess = np.maximum(found - evenly(barred), 0) * is_new * ~others.all(-1, keepdims=True)
        if excess.max() < ROUNDING:
            return found
        shares = substitutes(self.learner.agent, np.atleast_2d(points), others)
        moved = excess.sum(axis=-1, keepdims=True) * shares.reshape(found.shape)
        return np.asarray(found - excess + moved)

    def merits(self, points: np.ndarray, barred: np.ndarray | None) -> np.ndarray:
        """Return numbers that rank the arms at each point. A barred arm has minus infinity."""
        agent = self.learner.agent
        try:
            merits = agent.estimate(points)[0]
        except NoModel:  # its favourite, and then the others by their probabilities
            favourites = agent.predict(points, deterministic=True)[0]
            merits = np.equal.outer(favourites, range(agent.n_arms))
            merits = merits + agent.probabilities(points, samples_for(agent))
        merits = np.where(self.learner.pulls, np.nan_to_num(merits, nan=-1e300), -1e300)
        return merits if barred is None else np.where(barred, -np.inf, merits)
