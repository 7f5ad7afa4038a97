"""The schedule of feedback, which both loops follow."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from covbandit_gym import arguments


@dataclass(frozen=True)
class Schedule:
    """A schedule hands over feedback after each batch, for all but the last `delay` rounds.

    `batch` is the batches' length, or the rounds at which they end.
    """

    delay: int = 0
    batch: Any = 1

    def __post_init__(self) -> None:
        most, batch = arguments.MAX_HORIZON, self.batch
        object.__setattr__(self, "delay", arguments.integer("delay", self.delay, 0, most))
        if isinstance(batch, str) or not isinstance(batch, Iterable):
            batch = arguments.integer("batch", batch, 1, most)
        else:
            batch = tuple(arguments.integer("each of batch", end, 0, most) for end in batch)
            if not batch or any(a >= b for a, b in pairwise(batch)):
                allowed = "a length, or the rounds at which batches end, in increasing order"
                raise ValueError(arguments.refusal("batch", allowed, self.batch))
        object.__setattr__(self, "batch", batch)

    def arrived(self, t: Any) -> Any:
        """Return how many rounds' feedback is known at round `t`. A negative number means none."""
        if type(self.batch) is int:
            return t // self.batch * self.batch - self.delay
        return self._ends[self._ends.searchsorted(t, "right") - 1] - self.delay

    def phase(self, t: int) -> int:
        """Return the earliest round from which the schedule goes on as it does from `t`."""
        return t % self.batch if type(self.batch) is int else t

    def fields(self) -> dict[str, Any]:
        """Return the delay and the batch as JSON holds them."""
        return {"delay": self.delay, "batch": np.array(self.batch).tolist()}

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.array([0, *self.batch])


AT_ONCE = Schedule()
