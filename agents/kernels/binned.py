"""Agents that plan for a horizon, and plan again when they outlive it."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.binning import count_cells

from ..core.task import Task
from . import CompiledAgent

SHORT_EPISODE = 1000  # an agent whose horizon is no longer is likely to play several episodes


class PlannedAgent(CompiledAgent):
    """Subclasses define `plan`, and end their constructor with `begin`.

    With no horizon, or a short one, the agent keeps its pulls. Whenever they number twice what it
    planned for, it plans for that many and learns them again.

    Under the doubling trick it starts afresh at rounds 1, 2, 4, ..., each time planning for the
    rounds until the next restart.
    """

    scales_to_data, updates_a_round = True, 1

    @abstractmethod
    def plan(self, horizon: int) -> Any:
        """The initial state for a run of this length."""

    def begin(self, doubling: bool, needs_horizon: bool = True) -> None:
        self.doubling = arguments.flag("doubling", doubling)
        self._grows = needs_horizon and not doubling and (self.horizon or 0) <= SHORT_EPISODE
        if self._grows:
            self._intake.keep_all()
        self._start(1 if self.doubling else self.horizon or 1)

    def upkeep(self) -> None:
        if self.doubling and self.updates == self.deadline:
            self._start(2 * self.updates)

    def has_outgrown_plan(self, pulls: int) -> bool:
        return self._grows and pulls >= 2 * self.planned_horizon * self.updates_a_round

    def restart(self) -> None:
        horizon, history = self.planned_horizon, self._intake.history
        if history and self.has_outgrown_plan(history.count):
            horizon *= 2
        self._start(1 if self.doubling else horizon)

    def _start(self, horizon: int) -> None:
        self.state = self.plan(horizon)
        self.planned_horizon: int = horizon
        self.set_clock(0, horizon if self.doubling else -1)


class BinnedAgent(PlannedAgent):
    """An agent on a regular grid. Its state has a field `bins`."""

    def set_grid(self, bins: int | None, beta: float | None, resolution: float = 1.0) -> None:
        """A `Discrete` observation gets a cell for each value, unless `bins` says otherwise."""
        self.beta = smoothness(self.task, beta)
        self.resolution = arguments.positive("resolution", resolution, 1e9)
        self.fixed_bins = self.task.levels if bins is None else arguments.integer("bins", bins, 1)

    @property
    def bins(self) -> int:
        """Cells along each axis."""
        return int(self.state.bins)

    def grid(self, samples: float, exponent: float | None = None) -> tuple[int, tuple[int, int]]:
        """⌊(resolution · samples)^exponent⌋ bins an axis, and the shape (cells, arms)."""
        exponent = exponent or 1 / (2 * self.beta + self.dim)
        bins = self.fixed_bins or max(int((self.resolution * samples) ** exponent + 1e-9), 1)
        return bins, (count_cells(bins, self.dim, self.n_arms), self.n_arms)

    def partition(self) -> np.ndarray | None:
        self.catch_up()
        if self.bins == 1 or self.bins**self.dim > 2**16:
            return None
        corners = np.indices((self.bins,) * self.dim).reshape(self.dim, -1).T
        return np.stack([corners, corners + 1], axis=1) / self.bins


def smoothness(task: Task, beta: float | None) -> float:
    """The β given, else the one declared, else 1. Constants in bins gain nothing above 1."""
    return min(task.beta or 1.0, 1.0) if beta is None else arguments.positive("beta", beta, 1)


def confidence_width(task: Task, width: float) -> float:
    return arguments.positive("width", width) * task.reward_scale


def per_log(n: float) -> float:
    """n / ln n, kept monotone for the tiny n of a first plan."""
    return n / max(math.log(n), 1.0)
