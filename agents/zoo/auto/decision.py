"""`auto`'s state, and what it does each round."""

import math
from typing import NamedTuple

import numpy as np

from ...compiler import long_kernel
from ...exploration.forced import PULLS, owed_arm
from ...exploration.guard import Guard, admit, has_moved
from ...kernels import Turn, best_arm, kernel
from ...kernels.past import record
from ...models.ranks import Ranks, place
from . import learners
from .learners import Learners
from .mixture import MODELS, ROUNDS, SQUARES, WAVES, Mixture, blend, score
from .waves import rule, scouts
from .waves.rule import Waves
from .waves.scouts import Scouts

# The weights of an estimate's variances, fitted so that intervals cover on random fields.
POSTERIOR, AXES_POWER, DISCORD, DOUBT = 1.45, 0.18, 1.6, 0.1


class State(NamedTuple):
    past_x: np.ndarray
    past_arms: np.ndarray
    past_rewards: np.ndarray
    past_surprises: np.ndarray  # each tamed reward minus what was expected of it
    guard: Guard
    ranks: Ranks
    waves: Waves  # a model that sleeps is empty
    scouts: Scouts
    learners: Learners
    mixture: Mixture
    doubts: np.ndarray  # (arms,) scratch
    estimated: np.ndarray  # (dim + 1,): the covariate and round that the scratch arrays are for
    low: float  # the reward that the models call 0; they call low + unit 1
    unit: float
    waves_bonus: float  # how much each kind of bonus counts
    local_bonus: float
    lost_bonus: float
    count_bonus: float
    is_warming: bool  # it plays at random while it explores

    def in_units(self, rewards: np.ndarray) -> np.ndarray:
        """Tamed, and as the models see them."""
        return (self.guard.tamed(rewards) - self.low) / self.unit


@long_kernel
def estimate(s: State, x: np.ndarray, t: int) -> None:
    """Fill the mixture's `means`. An update that follows its own decision finds them ready."""
    is_ready = s.estimated[len(x)] == t
    for axis in range(len(x)):
        is_ready &= s.estimated[axis] == x[axis]
        s.estimated[axis] = x[axis]
    s.estimated[len(x)] = t
    if not is_ready:
        if len(s.waves.means):
            place(s.ranks, x)
            rule.predict(s.waves, s.ranks.point, s.mixture.means[WAVES])
        if len(s.learners.own.cuts):
            learners.predict(s.learners, x, s.mixture.means, s.doubts)
        blend(s.mixture)


@long_kernel
def find_scores(s: State, x: np.ndarray, t: int, explore: bool, scores: np.ndarray) -> None:
    estimate(s, x, t)
    means = s.mixture.means[MODELS]
    share = s.waves_bonus * explore
    if share:
        rule.find_bonuses(s.waves, means, scores)
    best = 0.0
    for mean in means:
        best = max(best, mean)
    local = s.local_bonus + s.lost_bonus * max(1 - best, 0.0)
    for arm in range(len(scores)):
        bonus = share * scores[arm] if share else 0.0
        if explore and share < 1:
            rarity = 1 / math.sqrt(1 + s.guard.tallies[arm, PULLS])
            bonus += local * s.doubts[arm] + s.count_bonus * rarity
        scores[arm] = 0.0 if explore and s.is_warming else means[arm] + bonus


@kernel
def act(s: State, x: np.ndarray, turn: Turn) -> int:
    arm = owed_arm(s.guard.tallies, turn) if turn.explore and not s.is_warming else -1
    if arm >= 0:
        return arm
    find_scores(s, x, turn.t, turn.explore, turn.scores)
    if turn.explore and s.waves_bonus and not s.is_warming:
        arm = scouts.scouted_arm(s.scouts, s.waves.variances, turn)
    return arm if arm >= 0 else best_arm(turn)


@kernel
def spread(s: State, x: np.ndarray, arm: int) -> float:
    """The process's posterior or else the neighbours' doubt, and the models' disagreement."""
    m, variance = s.mixture, 0.0
    for model in range(MODELS):
        variance += DISCORD * m.weights[model] * (m.means[model, arm] - m.means[MODELS, arm]) ** 2
    if len(s.waves.means):
        if not arm:
            rule.find_variances(s.waves)
        misfit = POSTERIOR * min(len(x), 16) ** AXES_POWER  # the basis leaves more out
        return math.sqrt(variance + misfit * s.waves.gain**2 * s.waves.variances[arm])
    noise = (m.record[MODELS, SQUARES] + 0.5) / (m.record[MODELS, ROUNDS] + 5)
    return math.sqrt(
        variance + noise * (DOUBT * s.doubts[arm] ** 2 + 1 / (1 + s.guard.tallies[arm, PULLS]))
    )


@long_kernel
def update(s: State, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    estimate(s, x, t)
    record(s, x, arm, reward, t)
    y = min(max((admit(s.guard, arm, reward) - s.low) / s.unit, -1.0), 2.0)
    surprise = score(s.mixture, arm, y)
    if t <= len(s.past_surprises):
        s.past_surprises[t - 1] = s.unit * surprise
    if s.waves_bonus and scouts.may_report(s.scouts, arm, surprise / s.waves.gain):
        rule.find_variances(s.waves)
        scouts.report(s.scouts, arm, s.waves.variances[arm], surprise / s.waves.gain)
    if len(s.learners.own.cuts):
        learners.learn(s.learners, len(s.doubts), arm, y)


@kernel
def needs_rebuilding(s: State) -> bool:
    return has_moved(s.guard)
