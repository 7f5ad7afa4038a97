"""`auto`'s state, and what it does each round."""

import math
from typing import NamedTuple

import numpy as np

from ...compiler import long_kernel
from ...core.history import History, record
from ...exploration.forced import PULLS, forced_arm
from ...exploration.reward_stats import RewardStats, add_reward, limits_moved
from ...kernels import Turn, best_arm, kernel
from ...models import tabular
from ...models.ranks import Ranks, transform
from ...models.spectral_process import prediction
from ...models.spectral_process.prediction import SpectralPredictor
from ...models.tabular import TabularModels
from . import uncertainty_sampling
from .mixture import MODELS, PROCESS, ROUNDS, SQUARES, Mixture, blend, score
from .tuning import TUNED
from .uncertainty_sampling import UncertaintySampler

# The weights of an estimate's variances, fitted so that intervals cover on random fields.
POSTERIOR, AXES_POWER, DISAGREEMENT, LOCAL_VARIANCE = 1.45, 0.18, 1.6, 0.1


class AutoState(NamedTuple):
    history: History
    residuals: np.ndarray  # each tamed reward minus what was expected of it
    reward_stats: RewardStats
    ranks: Ranks
    process: SpectralPredictor  # a model that sleeps is empty
    sampler: UncertaintySampler
    tabular: TabularModels
    mixture: Mixture
    local_sds: np.ndarray  # (arms,) scratch
    cache_key: np.ndarray  # (dim + 1,): the covariate and round that the scratch arrays are for
    low: float  # the reward that the models call 0; they call low + unit 1
    unit: float
    future: float  # how much exploring can still pay: grows with rounds to come over rounds played
    remaining: float  # the share of the horizon, scaled down where an arm gets few rounds
    process_bonus: float  # how much each kind of bonus counts
    local_bonus: float
    miss_bonus: float
    count_bonus: float
    is_warming: bool  # it plays at random while it explores

    def in_units(self, rewards: np.ndarray) -> np.ndarray:
        """Tamed, and as the models see them."""
        return (self.reward_stats.winsorised(rewards) - self.low) / self.unit


@long_kernel
def estimate(s: AutoState, x: np.ndarray, t: int) -> None:
    """Fill the mixture's `means`. An update that follows its own decision finds them ready."""
    is_ready = s.cache_key[len(x)] == t
    for axis in range(len(x)):
        is_ready &= s.cache_key[axis] == x[axis]
        s.cache_key[axis] = x[axis]
    s.cache_key[len(x)] = t
    if not is_ready:
        if len(s.process.means):
            transform(s.ranks, x)
            prediction.predict(s.process, s.ranks.point, s.mixture.means[PROCESS])
        if len(s.tabular.per_arm.cuts):
            tabular.predict(s.tabular, x, s.mixture.means[PROCESS + 1 : MODELS], s.local_sds)
        blend(s.mixture)


@kernel
def find_bonuses(s: AutoState, means: np.ndarray, bonuses: np.ndarray) -> None:
    """z standard deviations for each arm, at the point last predicted."""
    prediction.find_variances(s.process)
    least, greedy = math.inf, 0
    for arm, variance in enumerate(s.process.variances):
        least, greedy = min(least, variance), arm if means[arm] > means[greedy] else greedy
    for arm, variance in enumerate(s.process.variances):
        log_ratio = math.log(variance / least)
        z_squared = TUNED.optimism * math.log1p(s.future * math.exp(TUNED.ratio_power * log_ratio))
        # More than the posterior asks for, so that a few unlucky pulls cannot bury an arm.
        log_ratio = min(log_ratio, TUNED.most_log_ratio)
        z_squared += s.remaining * (TUNED.insurance + TUNED.ratio_weight * log_ratio**2)
        # A pull of the leader teaches something too, and costs nothing.
        favour = TUNED.greedy_factor if arm == greedy else 1.0
        bonuses[arm] = s.process.gain * math.sqrt(z_squared * variance) * favour


@long_kernel
def find_scores(s: AutoState, x: np.ndarray, t: int, explore: bool, scores: np.ndarray) -> None:
    estimate(s, x, t)
    means = s.mixture.means[MODELS]
    share = s.process_bonus * explore
    if share:
        find_bonuses(s, means, scores)
    best = 0.0
    for mean in means:
        best = max(best, mean)
    local = s.local_bonus + s.miss_bonus * max(1 - best, 0.0)
    for arm in range(len(scores)):
        bonus = share * scores[arm] if share else 0.0
        if explore and share < 1:
            rarity = 1 / math.sqrt(1 + s.reward_stats.tallies[arm, PULLS])
            bonus += local * s.local_sds[arm] + s.count_bonus * rarity
        scores[arm] = 0.0 if explore and s.is_warming else means[arm] + bonus


@kernel
def act(s: AutoState, x: np.ndarray, turn: Turn) -> int:
    arm = forced_arm(s.reward_stats.tallies, turn) if turn.explore and not s.is_warming else -1
    if arm >= 0:
        return arm
    find_scores(s, x, turn.t, turn.explore, turn.scores)
    if turn.explore and s.process_bonus and not s.is_warming:
        arm = uncertainty_sampling.uncertain_arm(s.sampler, s.process.variances, turn)
    return arm if arm >= 0 else best_arm(turn)


@kernel
def spread(s: AutoState, x: np.ndarray, arm: int) -> float:
    """The process's posterior or else the neighbours' doubt, and the models' disagreement."""
    m, variance = s.mixture, 0.0
    for model in range(MODELS):
        variance += (
            DISAGREEMENT * m.weights[model] * (m.means[model, arm] - m.means[MODELS, arm]) ** 2
        )
    if len(s.process.means):
        if not arm:
            prediction.find_variances(s.process)
        misfit = POSTERIOR * min(len(x), 16) ** AXES_POWER  # the basis leaves more out
        return math.sqrt(variance + misfit * s.process.gain**2 * s.process.variances[arm])
    noise = (m.error_sums[MODELS, SQUARES] + 0.5) / (m.error_sums[MODELS, ROUNDS] + 5)
    return math.sqrt(
        variance
        + noise
        * (LOCAL_VARIANCE * s.local_sds[arm] ** 2 + 1 / (1 + s.reward_stats.tallies[arm, PULLS]))
    )


@long_kernel
def update(s: AutoState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    estimate(s, x, t)
    record(s.history, x, arm, reward)
    y = min(max((add_reward(s.reward_stats, arm, reward) - s.low) / s.unit, -1.0), 2.0)
    residual = score(s.mixture, arm, y)
    if t <= len(s.residuals):
        s.residuals[t - 1] = s.unit * residual
    if s.process_bonus and uncertainty_sampling.may_move_cusum(
        s.sampler, arm, residual / s.process.gain
    ):
        prediction.find_variances(s.process)
        uncertainty_sampling.update_cusum(
            s.sampler, arm, s.process.variances[arm], residual / s.process.gain
        )
    if len(s.tabular.per_arm.cuts):
        tabular.learn(s.tabular, len(s.local_sds), arm, y)


@kernel
def needs_rebuilding(s: AutoState) -> bool:
    return limits_moved(s.reward_stats)
