"""`abse` is successive elimination in cells that split."""

import math
from bisect import bisect_left
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.binning import bin_of
from covbandit_gym.stream.draws import GOLDEN

from ..core.arrays import doubled
from ..exploration.bounds import eliminate, elimination_radius, next_survivor
from ..kernels import BinnedAgent, Environment, Kernels, Turn, kernel
from .bse import samples_per_arm

# A cell has 2^d children, of which only the visited ones are stored. They hang from their parent
# in a digital search tree on a hash of their orthant. In `links`, columns 0 and 1 lead to a node's
# siblings, and 2 and 3 to its children.
FIRST_CHILD, IS_SPLIT = 2, 4
NODE_TABLES = ("pulls", "total", "dropped", "links", "orthants", "visitor")


class ABSEState(NamedTuple):
    """The state of ABSE holds a tree of the cells that were visited."""

    pulls: np.ndarray  # (nodes, arms), like the next two; the last node stays empty
    total: np.ndarray
    dropped: np.ndarray
    links: np.ndarray  # (nodes, 5); 0 stands for no node
    orthants: np.ndarray  # (nodes,) uint64
    visitor: np.ndarray  # (nodes, 3): the depth, and the first coordinates of a point inside
    used: np.ndarray  # (1,)
    lifetimes: np.ndarray  # rounds before a split, for each depth that splits
    horizon: float
    gamma: float


@kernel
def orthant(x: np.ndarray, depth: int) -> np.uint64:
    """Return a hash of which child of its parent holds x, at this depth."""
    code = np.uint64(0)
    bins = 1 << depth
    for axis in range(len(x)):
        code = code * GOLDEN + np.uint64(bin_of(x[axis], bins) & 1)
    return code


@kernel
def descend(s: ABSEState, x: np.ndarray) -> tuple[int, int, int, int | np.int64]:
    """Find x's live cell, as (cell, depth, -1, -1).

    If that was never visited, return (parent, depth, holder, branch), where the last two say which
    link would lead to it.
    """
    cell = depth = 0
    while s.links[cell, IS_SPLIT]:
        depth += 1
        code = orthant(x, depth)
        holder, branch, bits = cell, FIRST_CHILD + (np.int64(code) & 1), np.int64(code)
        while s.links[holder, branch] and s.orthants[s.links[holder, branch]] != code:
            bits >>= 1
            holder, branch = s.links[holder, branch], bits & 1
        if not s.links[holder, branch]:
            return cell, depth, holder, branch
        cell = s.links[holder, branch]
    return cell, depth, -1, -1


@kernel
def act(s: ABSEState, x: np.ndarray, turn: Turn) -> int:
    cell, _, holder, _ = descend(s, x)
    # An unvisited cell has no statistics; a prediction may as well use its parent's.
    counts = s.used[0] if holder >= 0 and turn.explore else cell
    return next_survivor(s.pulls[counts], s.total[counts], s.dropped[cell], turn)


@kernel
def update(s: ABSEState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    cell, depth, holder, branch = descend(s, x)
    if holder >= 0:
        parent, cell = cell, s.used[0]
        s.used[0] += 1
        s.links[holder, branch], s.orthants[cell] = cell, orthant(x, depth)
        s.visitor[cell, 0], s.visitor[cell, 1], s.visitor[cell, 2] = (
            depth,
            x[0],
            x[min(1, len(x) - 1)],
        )
        for other in range(s.dropped.shape[1]):
            s.dropped[cell, other] = s.dropped[parent, other]
    s.pulls[cell, arm] += 1
    s.total[cell, arm] += reward
    horizon = math.ldexp(s.horizon, -min(depth * len(x), 1000))
    rounds = eliminate(s.pulls[cell], s.total[cell], s.dropped[cell], arm, horizon, s.gamma)
    if depth < len(s.lifetimes) and rounds >= s.lifetimes[depth]:
        s.links[cell, IS_SPLIT] = 1


@kernel
def is_full(s: ABSEState) -> bool:
    return s.used[0] + 1 >= len(s.links)


@kernel
def spread(s: ABSEState, x: np.ndarray, arm: int) -> float:
    return 1 / math.sqrt(s.pulls[descend(s, x)[0], arm])


class ABSE(BinnedAgent):
    """Adaptively binned successive elimination splits each cell until one arm is left in it.

    The method is Perchet and Rigollet's (2013).
    A cell of side w = 2^-k eliminates with 2·U(τ, n·w^d) (see `BSE`) for ℓ rounds: the least ℓ
    with U(ℓ, n·w^d) <= 4L·d^(β/2)·w^β. If two arms survive and k < ⌈log₂(n / (K ln K)) / (d+2β)⌉,
    it splits into 2^d children, which inherit the arms and start fresh statistics.

    Args:
        beta, L: override the declared ones, which are 1 where none are declared.
        width: multiplies the elimination threshold.
        doubling: as for `BinnedUCB`.
    """

    kernels = Kernels(ABSEState, act, update, is_full, checked=False, spread=spread)
    shuffles_logs = True  # a cell that split on one arm's pulls would pass none to its children
    search_space: ClassVar = {"width": (0.01, 2.0), "L": (0.01, 10.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        beta: float | None = None,
        L: float | None = None,
        width: float = 1.0,
        doubling: bool = False,
    ) -> None:
        super().__init__(env, seed, beta=beta, doubling=doubling)
        self.L = (self.task.L or 1.0) if L is None else arguments.positive("L", L)
        self.width = self.task.confidence_width(width)
        self.begin(needs_horizon=True)

    @property
    def lifetimes(self) -> list[int]:
        """A cell lives for this many rounds ℓ, at each depth that splits."""
        return [int(rounds) for rounds in self.state.lifetimes]

    def plan(self, horizon: int) -> ABSEState:
        samples = samples_per_arm(horizon, self.n_arms)
        depths = range(math.ceil(math.log2(samples) / (self.dim + 2 * self.beta)))
        shape = (64, self.n_arms)
        return ABSEState(
            pulls=np.zeros(shape),
            total=np.zeros(shape),
            dropped=np.zeros(shape, bool),
            links=np.zeros((64, 5), np.int64),
            orthants=np.zeros(64, np.uint64),
            visitor=np.zeros((64, 3), np.float32),
            used=np.ones(1, np.int64),
            lifetimes=np.array([self._lifetime(horizon, 2.0**-k) for k in depths], np.int64),
            horizon=float(horizon),
            gamma=2 * self.width,
        )

    def _lifetime(self, horizon: int, side: float) -> int:
        bias = 4 * self.L * self.dim ** (self.beta / 2) * side**self.beta / self.task.reward_scale
        visits = max(horizon * side**self.dim, 1.0)
        return 1 + bisect_left(
            range(1, 2**50), True, key=lambda rounds: elimination_radius(rounds, visits) <= bias
        )

    def upkeep(self) -> None:
        s = self.state
        if is_full(s):
            self.state = doubled(s, NODE_TABLES)
        super().upkeep()

    def partition(self) -> np.ndarray | None:
        if self.dim > 2:
            return None
        self.catch_up()
        s = self.state
        visitors = s.visitor[: s.used[0]][s.links[: s.used[0], IS_SPLIT] == 0]
        bins = 2.0 ** visitors[:, :1]
        corners = np.minimum(np.floor(visitors[:, 1 : 1 + self.dim] * bins), bins - 1)
        return np.stack([corners / bins, (corners + 1) / bins], axis=1)
