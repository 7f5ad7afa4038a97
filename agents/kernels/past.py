"""Every pull so far, for agents that refit from scratch now and then."""

import math
from abc import abstractmethod
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from ..compiler import kernel
from ..core.arrays import with_rows
from . import CompiledAgent

FIELDS = ("past_x", "past_arms", "past_rewards")


class RefittingAgent(CompiledAgent):
    """Its state has the `FIELDS`, which its `update` kernel fills by calling `record`."""

    scales_to_data = True
    fits_noise = True  # so its spreads are in the rewards' units already
    past_fields: tuple[str, ...] = FIELDS

    def refit_at(self, deadline: int) -> None:
        """Make room for the pulls until then."""
        s = self.state
        if deadline > len(s.past_x):
            longer = {name: with_rows(getattr(s, name), deadline) for name in self.past_fields}
            self.state = s._replace(**longer)
        self.set_clock(self.updates, deadline)

    def in_reward_units(self, means: np.ndarray, sds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (means, sds) if self.fits_noise else super().in_reward_units(means, sds)

    def rebuild(self, snapshot: dict[str, Any], revision: int) -> None:
        """Learn the saved pulls again, under today's method."""
        rounds = snapshot["_clock"]["updates"]
        self._bookmark = snapshot["_bookmark"]
        self._intake.restore(snapshot["_intake"])
        self.relearn(*(snapshot["_state"][name][:rounds] for name in FIELDS))


class Past(NamedTuple):
    x: np.ndarray
    arms: np.ndarray
    y: np.ndarray  # the rewards, standardised


class ScheduledAgent(RefittingAgent):
    """Refits whenever its pulls have grown by a factor.

    Its state also has `level` and `unit`, which standardise the rewards, and a random `key`.
    """

    shuffles_logs = True  # or the last fit could be on a sorted log's first part
    growth: ClassVar[float]

    @abstractmethod
    def refitted(self, s: Any, past: Past, rng: np.random.Generator) -> Any:
        """The state with a new model. `s` must stay as it is, in case of an interrupt."""

    def begin(self, **fields: Any) -> None:
        common = {"level": 0.0, "unit": 1.0, "key": int(self.rng.integers(2**62))}
        self.state = self.kernels.State(**empty_past(self.dim), **common, **fields)
        self.refit_at(1)

    def upkeep(self) -> None:
        s, t = self.state, self.updates
        x, arms, rewards = (getattr(s, name)[:t] for name in FIELDS)
        level, unit = float(rewards.mean()), spread_of(rewards)
        past, rng = Past(x, arms, (rewards - level) / unit), np.random.default_rng([s.key, t])
        with one_blas_thread():
            self.state = self.refitted(s._replace(level=level, unit=unit), past, rng)
        self.refit_at(math.ceil(self.growth * t))


def spread_of(rewards: np.ndarray) -> float:
    """Their standard deviation, or 1 while all are equal."""
    return (float(rewards.std()) if np.ptp(rewards) else 0.0) or 1.0


def one_blas_thread() -> Any:
    """It is faster at these sizes, and keeps results the same on any cores.

    The limit holds for the whole process, so it relies on upkeeps taking turns.
    """
    return _thread_pools().limit(limits=1)


_thread_pools = cache(ThreadpoolController)


def empty_past(dim: int) -> dict[str, Any]:
    columns = np.zeros((0, dim), np.float32), np.zeros(0, np.int16), np.zeros(0)
    return dict(zip(FIELDS, columns, strict=True))


@kernel
def record(state: Any, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    if t <= len(state.past_x):
        for axis in range(len(x)):
            state.past_x[t - 1, axis] = x[axis]
        state.past_arms[t - 1], state.past_rewards[t - 1] = arm, reward
