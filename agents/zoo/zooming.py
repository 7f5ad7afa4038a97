"""`zooming` covers the cube with balls for each arm, finer where that is played more."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments

from ..core.arrays import doubled
from ..exploration.bounds import upper_bound
from ..kernels import CompiledAgent, Environment, Kernels, Turn, best_arm, kernel

PULLS, TOTAL, RADIUS, BIAS = range(4)  # the bias is L · radius^β
CHILD, SIBLING, PARENT = range(3)  # 0 for none: balls 0 to arms - 1 are the roots
USUAL_HORIZON = 10_000


class ZoomingState(NamedTuple):
    """The state of contextual zooming holds a tree of balls for each arm."""

    centres: np.ndarray  # (balls, dim)
    stats: np.ndarray
    links: np.ndarray
    used: np.ndarray  # (1,): how many balls there are
    confidence: float  # the confidence radius after one pull
    shrinkage: float  # of the bias, from a ball to its child


@kernel
def distance(s: ZoomingState, ball: int, x: np.ndarray) -> float:
    farthest = 0.0
    for axis in range(len(x)):
        farthest = max(farthest, abs(x[axis] - s.centres[ball, axis]))
    return farthest


@kernel
def ball_of(s: ZoomingState, x: np.ndarray, arm: int) -> int:
    """Return the arm's smallest ball that holds x; of several, that with the nearest centre."""
    found, nearest, ball = arm, math.inf, s.links[arm, CHILD]
    while ball:
        apart, radius = distance(s, ball, x), s.stats[ball, RADIUS]
        least = s.stats[found, RADIUS]
        if apart <= radius and (radius < least or (radius == least and apart < nearest)):
            found, nearest = ball, apart
        if apart <= 2 * radius and s.links[ball, CHILD]:  # its descendants reach no further
            ball = s.links[ball, CHILD]
            continue
        while ball != arm and not s.links[ball, SIBLING]:
            ball = s.links[ball, PARENT]
        ball = s.links[ball, SIBLING]
    return found


@kernel
def act(s: ZoomingState, x: np.ndarray, turn: Turn) -> int:
    for arm in range(len(turn.scores)):
        ball = ball_of(s, x, arm)
        index = upper_bound(s.stats[ball, TOTAL], s.stats[ball, PULLS], s.confidence, turn)
        turn.scores[arm] = index + turn.explore * s.stats[ball, BIAS]
    return best_arm(turn)


@kernel
def update(s: ZoomingState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    ball = ball_of(s, x, arm)
    if s.confidence <= s.stats[ball, BIAS] * math.sqrt(s.stats[ball, PULLS]):
        parent, ball = ball, s.used[0]
        s.used[0] += 1
        for axis in range(len(x)):
            s.centres[ball, axis] = x[axis]
        s.stats[ball, RADIUS] = s.stats[parent, RADIUS] / 2
        s.stats[ball, BIAS] = s.stats[parent, BIAS] * s.shrinkage
        s.links[ball, PARENT], s.links[ball, SIBLING] = parent, s.links[parent, CHILD]
        s.links[parent, CHILD] = ball
    s.stats[ball, PULLS] += 1
    s.stats[ball, TOTAL] += reward


@kernel
def is_full(s: ZoomingState) -> bool:
    return s.used[0] == len(s.centres)


@kernel
def spread(s: ZoomingState, x: np.ndarray, arm: int) -> float:
    return 1 / math.sqrt(s.stats[ball_of(s, x, arm), PULLS])


class Zooming(CompiledAgent):
    """Contextual zooming (after Slivkins 2014) is UCB on balls that shrink where an arm is played.

    Take each arm's smallest ball around x, of radius r with N pulls, and play the highest
    mean + L·r^β + width·√(ln n / N). Once the last term is no more than the second, a pull there
    starts a ball of radius r/2 centred on it. The paper also lowers an index by those of other
    balls; that is left out. Distances are in the maximum norm.

    Args:
        width: the paper's is 4.
        L, beta: the smoothness that it assumes. β is by default the declared one, or 1.
    """

    kernels = Kernels(ZoomingState, act, update, is_full, checked=False, spread=spread)
    scales_to_data = shows_scores = True
    search_space: ClassVar = {"width": (0.01, 2.0), "L": (0.03, 3.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        width: float = 0.5,
        L: float = 0.5,
        beta: float | None = None,
    ) -> None:
        super().__init__(env, seed)
        balls, beta = 2 * self.n_arms, self.task.smoothness(beta)
        stats = np.zeros((balls, 4))
        stats[: self.n_arms, RADIUS:] = 0.5, arguments.positive("L", L) * 0.5**beta
        log_n = math.log(max(self.horizon or USUAL_HORIZON, 2))
        self.state = ZoomingState(
            centres=np.full((balls, self.dim), 0.5, np.float32),
            stats=stats,
            links=np.zeros((balls, 3), np.int64),
            used=np.array([self.n_arms]),
            confidence=self.task.confidence_width(width) * math.sqrt(log_n),
            shrinkage=0.5**beta,
        )

    def upkeep(self) -> None:
        if is_full(self.state):
            self.state = doubled(self.state, ("centres", "stats", "links"))
