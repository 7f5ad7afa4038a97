"""`knn-ucb` is UCB on the nearest neighbours of the covariate."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.stream.draws import uniform

from ..exploration.bounds import untried
from ..kernels import CompiledAgent, Environment, Kernels, Turn, best_arm, kernel
from ..models.kd_tree import PAGE, empty_tree, insert, is_full, nearest, room_for, with_more_pages

LEAST_BOUND = 64
JITTER = 1e-9  # far below float32's step; it breaks ties between repeated covariates at random


class KnnUCBState(NamedTuple):
    """The state of k-nearest-neighbour UCB holds a k-d tree of the pulls."""

    links: np.ndarray  # down to `k`, the tree's fields
    cuts: np.ndarray
    pages: np.ndarray
    leaves: np.ndarray
    stack: np.ndarray
    distances: np.ndarray
    found: np.ndarray
    buckets: np.ndarray
    k: int
    row: np.ndarray  # (dim + 2,) scratch: a point, its arm and its reward
    tallies: np.ndarray  # (arms, 4) scratch: pulls, total, least uncertainty, and the pulls there
    shrink: np.ndarray  # 1/√N for N = 1, ..., k
    theta: float
    phi: float


@kernel
def jitter(s: KnnUCBState, x: np.ndarray, t: int) -> None:
    for axis in range(len(x)):
        s.row[axis] = x[axis] + JITTER * uniform(np.uint64(t), axis)


@kernel
def act(s: KnnUCBState, x: np.ndarray, turn: Turn) -> int:
    jitter(s, x, turn.t)
    count = nearest(s, s.row)
    for arm in range(len(turn.scores)):
        s.tallies[arm, 0], s.tallies[arm, 1], s.tallies[arm, 2] = 0.0, 0.0, math.inf
        turn.scores[arm] = untried(turn)
    radius = math.sqrt(s.theta * math.log(turn.t))
    # An arm's uncertainty falls only where k takes in one of its own pulls.
    for k in range(count):
        neighbour = s.pages[s.found[0, k] // PAGE, s.found[0, k] % PAGE]
        arm = int(neighbour[len(x)])
        pulls, total = s.tallies[arm, 0] + 1, s.tallies[arm, 1] + neighbour[len(x) + 1]
        s.tallies[arm, 0], s.tallies[arm, 1] = pulls, total
        uncertainty = radius * s.shrink[int(pulls) - 1] + s.phi * math.sqrt(s.distances[0, k])
        if uncertainty < s.tallies[arm, 2]:
            s.tallies[arm, 2], s.tallies[arm, 3] = uncertainty, pulls
            turn.scores[arm] = total / pulls + turn.explore * uncertainty
    return best_arm(turn)


@kernel
def update(s: KnnUCBState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    jitter(s, x, t)
    s.row[len(x)], s.row[len(x) + 1] = arm, reward
    insert(s, s.row)


@kernel
def spread(s: KnnUCBState, x: np.ndarray, arm: int) -> float:
    return 1 / math.sqrt(s.tallies[arm, 3])


class KnnUCB(CompiledAgent):
    """k-nearest-neighbour UCB (Reeve, Mellor and Brown 2018) chooses k for each arm and round.

    Of the k nearest past covariates, within Euclidean distance r_k, arm a has N_a. Each arm takes
    the k that minimises U_a = √(θ ln t / N_a) + φ·r_k; play the highest mean + U_a.

    Args:
        theta, phi: θ and φ. The defaults are this package's choice.
        max_neighbours: a fixed bound on k, which keeps a round's cost flat but makes regret
            linear. By default the bound is 2·n^(2/3), with n the next power of two above t: more
            than the best k on a line, where that is largest. A round then costs about as much.
        width: multiplies U_a.
    """

    kernels = Kernels(KnnUCBState, act, update, is_full, checked=False, spread=spread)
    revision = 2
    scales_to_data = shows_scores = True
    search_space: ClassVar = {"theta": (0.001, 2.0), "phi": (0.03, 10.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        theta: float = 0.5,
        phi: float = 1.0,
        max_neighbours: int | None = None,
        width: float = 1.0,
    ) -> None:
        super().__init__(env, seed)
        k = LEAST_BOUND
        if max_neighbours is None:
            self.set_clock(0, LEAST_BOUND)
        else:
            k = arguments.integer("max_neighbours", max_neighbours, 1, 2**20)
        width = self.task.confidence_width(width)
        self.state = KnnUCBState(
            row=np.zeros(self.dim + 2),
            tallies=np.zeros((self.n_arms, 4)),
            shrink=np.arange(1, k + 1) ** -0.5,
            theta=arguments.positive("theta", theta) * width**2,
            phi=arguments.positive("phi", phi) * width,
            **empty_tree(self.dim, k),
        )

    def upkeep(self) -> None:
        if is_full(self.state):
            self.state = with_more_pages(self.state)
        if (t := self.updates) == self.deadline:
            k = max(LEAST_BOUND, int(2 * (2 * t) ** (2 / 3)))
            self.state = self.state._replace(shrink=np.arange(1, k + 1) ** -0.5, **room_for(k))
            self.set_clock(t, 2 * t)

    def rebuild(self, snapshot: dict[str, Any], revision: int) -> None:
        snapshot["_state"].pop("tallies")
        self.restore(snapshot)  # it keeps the fixed bound that it had
