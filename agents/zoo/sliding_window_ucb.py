"""`sliding-window-ucb` is binned UCB that forgets all but the latest rounds."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.binning import cell_of

from ..exploration.bounds import upper_bound
from ..kernels import BinnedAgent, Environment, Kernels, Turn, best_arm, kernel
from ..models.cell_means import spread


class SlidingWindowState(NamedTuple):
    """The state of sliding-window UCB holds each cell's sums, and the pulls in the window."""

    pulls: np.ndarray  # (cells, arms), like `total`
    total: np.ndarray
    ever: np.ndarray  # (cells, arms, 2): the same two, over all rounds
    places: np.ndarray  # (window, 2): a ring of cells and arms
    rewards: np.ndarray  # (window,)
    bins: int
    width: float


@kernel
def act(s: SlidingWindowState, x: np.ndarray, turn: Turn) -> int:
    cell = cell_of(x, s.bins)
    radius = s.width * math.sqrt(math.log(min(turn.t, len(s.rewards))))
    for arm in range(len(turn.scores)):
        pulls, total = s.pulls[cell, arm], s.total[cell, arm]
        if not turn.explore and s.ever[cell, arm, 0]:
            pulls, total = pulls + 1, total + s.ever[cell, arm, 1] / s.ever[cell, arm, 0]
        turn.scores[arm] = upper_bound(total, pulls, radius, turn)
    return best_arm(turn)


@kernel
def update(s: SlidingWindowState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    slot = t % len(s.rewards)
    if t > len(s.rewards):
        old = s.places[slot, 0], s.places[slot, 1]
        s.pulls[old] -= 1
        s.total[old] = s.total[old] - s.rewards[slot] if s.pulls[old] else 0.0
    cell = cell_of(x, s.bins)
    s.places[slot, 0], s.places[slot, 1], s.rewards[slot] = cell, arm, reward
    s.pulls[cell, arm] += 1
    s.total[cell, arm] += reward
    s.ever[cell, arm, 0] += 1
    s.ever[cell, arm, 1] += reward


class SlidingWindowUCB(BinnedAgent):
    """Sliding-window UCB (Garivier and Moulines) runs in each bin of binned UCB's grid.

    On the last τ rounds, play the highest mean + √(ξ ln min(t, τ) / N). A deterministic
    prediction counts the mean over all rounds as one more pull, for where the window says nothing.

    Args:
        window: τ. By default √(m ln m) of the m = n / cells visits to a bin.
        xi: ξ. Both defaults are a quarter of theirs, which rarely beat binned UCB under drift.
        bins, beta, width, doubling, resolution: as for `BinnedUCB`.
    """

    kernels = Kernels(SlidingWindowState, act, update, checked=False, spread=spread)
    shows_scores = True
    search_space: ClassVar = {
        "width": (0.05, 4.0),
        "window": (300, 30_000),
        "resolution": (0.01, 1000.0),
    }

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        window: int | None = None,
        xi: float = 0.125,
        bins: int | None = None,
        beta: float | None = None,
        width: float = 1.0,
        doubling: bool = False,
        resolution: float = 1.0,
    ) -> None:
        super().__init__(env, seed, bins, beta, doubling, resolution)
        self.window = None if window is None else arguments.integer("window", window, 1)
        self.width = math.sqrt(arguments.positive("xi", xi)) * self.task.confidence_width(width)
        self.begin(needs_horizon=window is None)

    def plan(self, horizon: int) -> SlidingWindowState:
        bins, shape = self.grid(horizon)
        visits = max(horizon / shape[0], 2)
        window = self.window or round(shape[0] * math.sqrt(visits * math.log(visits)))
        arguments.table_fits(f"window={window}", window, "Use a shorter window.")
        ring = np.zeros((window, 2), np.int32), np.zeros(window)
        return SlidingWindowState(
            np.zeros(shape), np.zeros(shape), np.zeros((*shape, 2)), *ring, bins, self.width
        )
