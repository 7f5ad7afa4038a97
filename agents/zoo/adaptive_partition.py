"""`adaptive-partition` is UCB on random trees that split where the best arm is uncertain."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..compiler import in_place, long_kernel
from ..core.arrays import doubled, replaced
from ..exploration import forced
from ..kernels import CompiledAgent, Environment, History, Kernels, Turn, best_arm, kernel, record
from ..models.partition.beliefs import (
    MEAN,
    NODES,
    ROUNDS,
    SQUARES,
    TREES,
    PartitionForest,
    find_paths,
    learn_variances,
    observe,
    posterior,
)
from ..models.partition.growth import leaves_of, new_forest, should_split, split
from ..models.ranks import Ranks, transform
from ..saving.format2 import restore_first_revision

NODE_TABLES = ("links", "sizes", "beliefs", "cuts", "below")
# It keeps its pulls until it has this many that fill true bounds, or this many numbers in all.
ENOUGH_PULLS, MAX_KEPT = 2**13, 2**22
NOTABLE = 0.1  # how far covariates must move in the cube for the trees to be grown again


class AdaptivePartitionState(NamedTuple):
    """The state holds the trees, and the pulls for as long as they may be learnt again."""

    forest: PartitionForest
    reward_stats: forced.RewardStats
    ranks: Ranks
    history: History  # it has no room once the scale is settled


@kernel
def act(s: AdaptivePartitionState, x: np.ndarray, turn: Turn) -> int:
    """Choose a forced arm, else the one with the highest upper confidence bound."""
    tallies = s.reward_stats.tallies
    arm_due = forced.forced_arm(tallies, turn) if turn.explore else -1
    if arm_due >= 0:
        return arm_due
    transform(s.ranks, x)
    f, least = s.forest, math.inf
    length = find_paths(f, s.ranks.point)
    for arm in range(len(turn.scores)):
        turn.scores[arm], f.variances[arm] = posterior(f, length, arm)
        least = min(least, f.variances[arm])
    if turn.explore:
        pooled = f.totals[SQUARES] / turn.t or 1.0
        for arm, variance in enumerate(f.variances):
            own = tallies[arm, forced.SQUARES] / (tallies[arm, forced.PULLS] + 10)
            z_squared = 1.0 + 0.5 * math.log(variance / least)
            turn.scores[arm] += math.sqrt(z_squared * max(pooled, own) * variance)
    return best_arm(turn)


@kernel
def update(s: AdaptivePartitionState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    if len(s.history.arms):
        record(s.history, x, arm, reward)
    _learn(s, x, arm, forced.add_reward(s.reward_stats, arm, reward), t)


@long_kernel
def _learn(s: AdaptivePartitionState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    """Add a winsorised reward to the trees, and split the leaves that are ready."""
    f = s.forest
    residual = reward - f.totals[MEAN]
    f.totals[MEAN] += residual / t
    f.totals[SQUARES] += residual * (reward - f.totals[MEAN])
    f.totals[ROUNDS] = t
    transform(s.ranks, x)
    length = find_paths(f, s.ranks.point)
    observe(f, length, arm, reward)
    for leaf in f.paths[length]:
        if should_split(f, leaf, s.ranks.point, arm, reward):
            split(f, leaf)


@kernel
def is_out_of_nodes(f: PartitionForest) -> bool:
    return f.totals[NODES] + 2 * TREES > len(f.links)


@kernel
def is_full(s: AdaptivePartitionState) -> bool:
    return is_out_of_nodes(s.forest) or (
        len(s.history.x) > 0 and forced.limits_moved(s.reward_stats)
    )


@kernel
def spread(s: AdaptivePartitionState, x: np.ndarray, arm: int) -> float:
    return math.sqrt(s.forest.variances[arm])


class AdaptivePartition(CompiledAgent):
    """Adaptive partitioning is UCB on four random trees that split where the best arm is uncertain.

    It needs no horizon, β or scale. A cell's mean is its parent's plus a Gaussian step, so a new
    cell borrows from the old ones; the steps' sizes are learnt for each level. It plays the highest
    posterior mean + about one standard deviation, averaged over the trees, and a little more for a
    seldom pulled arm. It scales covariates, winsorises rewards and forces exploration as `auto`
    does. This is a practical method with no regret bound; `ABSE` is the one with a proof.
    """

    kernels = Kernels(AdaptivePartitionState, act, update, is_full, checked=False, spread=spread)
    revision = 2
    scales_itself = shuffles_logs = winsorises = True
    search_space: ClassVar = {}

    def __init__(self, env: Environment, seed: int | None = None) -> None:
        super().__init__(env, seed)
        history = History.empty(self.dim, np.float32)
        self.state = AdaptivePartitionState(
            forest=new_forest(self.dim, self.n_arms, self.rng),
            reward_stats=forced.RewardStats.empty(self.n_arms),
            ranks=Ranks.for_agent(self.preprocessing.scaling, history.x),
            history=history,
        )
        self.refit_at(_next_check(0))

    def upkeep(self) -> None:
        s, t = self.state, self.updates
        is_due = t >= self.deadline
        if len(s.history.x) and (is_due or forced.limits_moved(s.reward_stats)):
            s = self._kept(self._rescaled(s, t), t)
        self.state = s._replace(forest=_maintained(s.forest, is_due))
        if is_due:
            self.set_clock(t, _next_check(t))

    def _rescaled(self, s: AdaptivePartitionState, t: int) -> AdaptivePartitionState:
        """Return the state with new trees, if the scale of covariates or rewards has moved."""
        x, arms, rewards = s.history.x[:t], s.history.arms[:t], s.history.rewards[:t]
        ranks, sample = Ranks.for_agent(self.preprocessing.scaling, x), x[:: 1 + t // 256]
        moves = abs(ranks.transformed(sample) - s.ranks.transformed(sample)).max(axis=0)
        if moves.max() < NOTABLE and not forced.limits_moved(s.reward_stats):
            return s
        forest = new_forest(self.dim, self.n_arms, np.random.default_rng(s.forest.key))
        s = AdaptivePartitionState(
            forest, s.reward_stats.recounted(arms, rewards), ranks, s.history
        )
        arms = arms.astype(np.int64)  # as `update` has them, so `_learn` compiles once
        done, check, rewards = 0, _next_check(0), s.reward_stats.winsorised(rewards)
        while done < t:
            done = _learn_again(s, x, arms, rewards, done, min(check, t))
            s = s._replace(forest=_maintained(s.forest, done == check < t))
            check = _next_check(check) if done == check else check
        return s

    def _kept(self, s: AdaptivePartitionState, t: int) -> AdaptivePartitionState:
        """Return the state with room for more pulls, or with none if the scale is settled."""
        is_plain = self.task.has_true_bounds and s.ranks.knots.shape[2] == 2
        if (is_plain and t >= ENOUGH_PULLS) or t * (self.dim + 3) >= MAX_KEPT:
            return s._replace(history=History.empty(self.dim, np.float32))
        return s._replace(history=s.history.with_room(_next_check(t)))

    def rebuild(self, snapshot: dict[str, Any], revision: int) -> None:
        """Keep the trees of revision 1 on the scale that they have, since it kept no pulls."""
        clock, frame = snapshot["_clock"], restore_first_revision(self, snapshot)
        origin = self.preprocessing.scaling.frame[0]
        ranks = self.state.ranks if self.task.levels else Ranks.linear(frame - origin)
        forest = _maintained(replaced(self.state.forest, snapshot["_state"]), False)
        self.state = AdaptivePartitionState(
            forest,
            forced.RewardStats.empty(self.n_arms),
            ranks,
            history=History.empty(self.dim, np.float32),
        )
        self.set_clock(clock["updates"], max(clock["deadline"], clock["updates"] + 1))

    def partition(self) -> np.ndarray:
        """Return the first tree's cells."""
        self.catch_up()
        cells, knots = leaves_of(self.state.forest, 0), self.state.ranks.knots
        if self.task.has_true_bounds:  # from ranks back to covariates
            for axis, (values, ranks) in enumerate(knots):
                inner = np.interp(cells[..., axis], ranks, values)
                cells[..., axis] = np.where(cells[..., axis] % 1, inner, cells[..., axis])
        return cells


def _next_check(t: int) -> int:
    return max(int(1.4 * t), t + 8)


def _maintained(f: PartitionForest, is_due: bool) -> PartitionForest:
    """Return the forest with room to split, and with new step variances if they are due."""
    if is_due and f.totals[ROUNDS] >= 80:
        learn_variances(f)
    return doubled(f, NODE_TABLES) if is_out_of_nodes(f) else f


@in_place
def _learn_again(
    s: AdaptivePartitionState,
    x: np.ndarray,
    arms: np.ndarray,
    rewards: np.ndarray,
    start: int,
    end: int,
) -> int:
    """Learn these rows until the forest runs out of nodes, and return the next row."""
    for row in range(start, end):
        _learn(s, x[row], arms[row], rewards[row], row + 1)
        if is_out_of_nodes(s.forest):
            return row + 1
    return end
