"""These kernels are what `auto` does in each round: estimate, add a bonus, choose and update."""

import math
from typing import NamedTuple

import numpy as np

from ...compiler import long_kernel
from ...core.probabilities import ROUNDING
from ...exploration.forced import PULLS, RewardStats, add_reward, forced_arm, limits_moved
from ...kernels import History, Turn, best_arm, kernel, record
from ...kernels.turn import bar_arms
from ...models import tabular
from ...models.ranks import Ranks, transform
from ...models.spectral_process import prediction
from ...models.tabular import TabularModels
from .mixture import MODELS, PROCESS, Mixture, blend, noise_and_contrast, score
from .tuning import TUNED
from .uncertainty_sampling import UncertaintySampler, may_move_cusum, uncertain_arm, update_cusum

# The weights of an estimate's variances, fitted so that intervals cover on random fields.
POSTERIOR, AXES_POWER, DISAGREEMENT, LOCAL_VARIANCE = 1.45, 0.18, 1.6, 0.1
IN_FULL, IN_PART = 0.0, 0.5  # added to the round in `cache_key`


class AutoState(NamedTuple):
    """`auto`'s state holds its pulls, its fitted models and the coefficients of its bonus."""

    history: History
    residuals: np.ndarray  # each winsorised reward minus its prediction
    reward_stats: RewardStats
    ranks: Ranks
    process: prediction.SpectralPredictor  # empty while paused, like `tabular`
    sampler: UncertaintySampler
    tabular: TabularModels
    mixture: Mixture
    local_sds: np.ndarray  # (arms,) scratch: the neighbours' posterior sd over their prior's
    cache_key: np.ndarray  # (dim + 1,): the covariate and round that the scratch arrays are for
    low: float  # the models learn (reward - low) / unit
    unit: float
    future: float  # the value of exploring, which grows with rounds to come over rounds played
    remaining: float  # the share of the horizon left, scaled down where an arm gets few rounds
    process_bonus: float  # the coefficient of each kind of bonus
    local_bonus: float
    miss_bonus: float
    count_bonus: float
    is_warming: bool  # whether it is still exploring uniformly at random

    def in_units(self, rewards: np.ndarray) -> np.ndarray:
        """Return the rewards winsorised and rescaled, as the models learn them."""
        return (self.reward_stats.winsorised(rewards) - self.low) / self.unit


@long_kernel
def estimate(s: AutoState, x: np.ndarray, t: int, in_full: bool) -> None:
    """Fill the mixture's `means` at x, unless this round's decision has done so already.

    Args:
        in_full: include the neighbours, which take most of the time.
    """
    done, means = s.cache_key[len(x)] - t, s.mixture.means[PROCESS + 1 : MODELS]
    for axis in range(len(x)):
        done = done if s.cache_key[axis] == x[axis] else -1.0
        s.cache_key[axis] = x[axis]
    if done == IN_FULL:
        return
    has_tabular = len(s.tabular.per_arm.cuts) > 0
    if done != IN_PART and len(s.process.means):
        transform(s.ranks, x)
        prediction.predict(s.process, s.ranks.point, s.mixture.means[PROCESS])
    if done != IN_PART and has_tabular:
        tabular.predict_quickly(s.tabular, x, means, s.local_sds)
    if in_full and has_tabular:
        tabular.predict_neighbours(s.tabular, means, s.local_sds)
    s.cache_key[len(x)] = t + (IN_FULL if in_full else IN_PART)
    blend(s.mixture)


@kernel
def find_bonuses(s: AutoState, means: np.ndarray, bonuses: np.ndarray) -> None:
    """Fill `bonuses` with z of the process's standard deviations, at the last estimate.

    docs/auto.md gives the formula for z.
    """
    prediction.find_variances(s.process)
    least, greedy = math.inf, 0
    for arm, variance in enumerate(s.process.variances):
        least, greedy = min(least, variance), arm if means[arm] > means[greedy] else greedy
    for arm, variance in enumerate(s.process.variances):
        log_ratio = math.log(variance / least)
        z_squared = TUNED.optimism * math.log1p(s.future * math.exp(TUNED.ratio_power * log_ratio))
        # More than the posterior asks for, so that a few unlucky pulls cannot rule an arm out.
        log_ratio = min(log_ratio, TUNED.most_log_ratio)
        z_squared += s.remaining * (TUNED.insurance + TUNED.ratio_weight * log_ratio**2)
        # A pull of the greedy arm teaches something too, and costs nothing.
        factor = TUNED.greedy_factor if arm == greedy else 1.0
        bonuses[arm] = s.process.gain * math.sqrt(z_squared * variance) * factor


@long_kernel
def find_scores(s: AutoState, explore: bool, scores: np.ndarray) -> None:
    """Fill `scores` with each arm's latest estimate, plus its bonus if the agent explores."""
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
def leads_whatever_the_neighbours_say(s: AutoState, turn: Turn) -> bool:
    """Return whether the best score's lead exceeds all that their means and bonus can add."""
    bar_arms(turn)
    best = second = -math.inf
    for value in turn.scores:
        best, second = max(best, value), max(second, min(best, value))
    weights = s.mixture.weights[PROCESS + 1 :]
    reach = weights[tabular.NEIGHBOURS] + weights[tabular.MULTICLASS_NEIGHBOURS]
    return bool(best - second > reach + s.local_bonus + s.miss_bonus + ROUNDING)


@kernel
def act(s: AutoState, x: np.ndarray, turn: Turn) -> int:
    """Choose a forced arm, else one by uncertainty sampling, else the one with the best score."""
    arm = forced_arm(s.reward_stats.tallies, turn) if turn.explore and not s.is_warming else -1
    if arm >= 0:
        return arm
    if len(turn.probabilities) and not len(s.process.means):  # only the choice is wanted
        estimate(s, x, turn.t, False)
        find_scores(s, turn.explore, turn.scores)
        if leads_whatever_the_neighbours_say(s, turn):
            return best_arm(turn)
    estimate(s, x, turn.t, True)
    find_scores(s, turn.explore, turn.scores)
    if turn.explore and s.process_bonus and not s.is_warming:
        arm = uncertain_arm(s.sampler, s.process.variances, turn)
    return arm if arm >= 0 else best_arm(turn)


@kernel
def spread(s: AutoState, x: np.ndarray, arm: int) -> float:
    """Return the standard deviation of an arm's estimate.

    It combines the models' disagreement with the process's posterior or, while the process is
    paused, with the neighbours'.
    """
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
    noise = noise_and_contrast(m)[0]
    return math.sqrt(
        variance
        + noise
        * (LOCAL_VARIANCE * s.local_sds[arm] ** 2 + 1 / (1 + s.reward_stats.tallies[arm, PULLS]))
    )


@long_kernel
def update(s: AutoState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    """Score the models' predictions of a reward, then let the tabular models learn it."""
    estimate(s, x, t, True)
    record(s.history, x, arm, reward)
    y = min(max((add_reward(s.reward_stats, arm, reward) - s.low) / s.unit, -1.0), 2.0)
    residual = score(s.mixture, arm, y)
    if t <= len(s.residuals):
        s.residuals[t - 1] = s.unit * residual
    if s.process_bonus and may_move_cusum(s.sampler, arm, residual / s.process.gain):
        prediction.find_variances(s.process)
        update_cusum(s.sampler, arm, s.process.variances[arm], residual / s.process.gain)
    if len(s.tabular.per_arm.cuts):
        tabular.learn(s.tabular, len(s.local_sds), arm, y)


@kernel
def needs_rebuilding(s: AutoState) -> bool:
    return limits_moved(s.reward_stats)
