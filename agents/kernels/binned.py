"""The base of agents that cut the cube into cells, whose size they plan for a horizon."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.binning import count_cells

from ..core.task import Environment
from .agent import CompiledAgent

SHORT_EPISODE = 1000  # an agent whose horizon is no longer is likely to play several episodes


class BinnedAgent(CompiledAgent):
    """A binned agent plans its grid for a horizon, and plans again when it outlives that.

    A subclass defines `plan`, whose state has a field `bins`. Its constructor ends with `begin`.

    With no horizon, or a short one, the agent keeps its history. Whenever that holds twice the
    pulls that it planned for, it plans for that many and learns them again. Under the doubling
    trick it starts afresh at rounds 1, 2, 4, ..., and plans for the rounds until the next restart.

    Args:
        bins: fixes the cells along each axis. A `Discrete` observation gets one for each value.
        beta, doubling, resolution: as for `BinnedUCB`.
    """

    scales_to_data, updates_a_round = True, 1

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        bins: int | None = None,
        beta: float | None = None,
        doubling: bool = False,
        resolution: float = 1.0,
        **options: Any,
    ) -> None:
        super().__init__(env, seed, **options)
        self.fixed_bins = self.task.levels if bins is None else arguments.integer("bins", bins, 1)
        self.beta, self.doubling = self.task.smoothness(beta), arguments.flag("doubling", doubling)
        self.resolution = arguments.positive("resolution", resolution, 1e9)

    @abstractmethod
    def plan(self, horizon: int) -> Any:
        """Return the initial state for a run of this length."""

    def begin(self, needs_horizon: bool = False) -> None:
        """Make the first plan. `needs_horizon` says that it needs one even with fixed bins."""
        is_short = not self.doubling and (self.horizon or 0) <= SHORT_EPISODE
        self._grows = is_short and (needs_horizon or self.fixed_bins is None)
        if self._grows:
            self.preprocessing.keep_all()
        self._start(1 if self.doubling else self.horizon or 1)

    @property
    def bins(self) -> int:
        """The number of cells along each axis."""
        return int(self.state.bins)

    def grid(self, samples: float, exponent: float | None = None) -> tuple[int, tuple[int, int]]:
        """Return ⌊(resolution · samples)^exponent⌋ bins per axis, and the shape (cells, arms)."""
        exponent = exponent or 1 / (2 * self.beta + self.dim)
        bins = self.fixed_bins or max(int((self.resolution * samples) ** exponent + 1e-9), 1)
        return bins, (count_cells(bins, self.dim, self.n_arms), self.n_arms)

    def upkeep(self) -> None:
        if self.doubling and self.updates == self.deadline:
            self._start(2 * self.updates)

    def has_outgrown_plan(self, pulls: int) -> bool:
        return self._grows and pulls >= 2 * self.planned_horizon * self.updates_a_round

    def restart(self) -> None:
        horizon, history = self.planned_horizon, self.preprocessing.history
        if history and self.has_outgrown_plan(history.size):
            horizon *= 2
        self._start(1 if self.doubling else horizon)

    def partition(self) -> np.ndarray | None:
        self.catch_up()
        if self.bins == 1 or self.bins**self.dim > 2**16:
            return None
        corners = np.indices((self.bins,) * self.dim).reshape(self.dim, -1).T
        return np.stack([corners, corners + 1], axis=1) / self.bins

    def _start(self, horizon: int) -> None:
        self.state = self.plan(horizon)
        self.planned_horizon: int = horizon
        self.set_clock(0, horizon if self.doubling else -1)


def per_log(n: float) -> float:
    """Return n / ln n, kept monotone for the tiny n of a first plan."""
    return n / max(math.log(n), 1.0)
