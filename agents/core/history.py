"""An agent's pulls: the history of those with a reward, and the decisions that still await one."""

import json
import math
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from covbandit_gym.arguments import MAX_ARMS

from ..compiler import kernel
from .arrays import with_rows

NO_DECISION = -1  # the order of a pull that the agent is not known to have chosen, as from a log
LONGEST_WAIT = 2**17  # decisions, after which one that has no reward yet may be forgotten


class History(NamedTuple):
    """A history holds pulls in the order in which their rewards arrived.

    It is a tuple of arrays, so a compiled agent's state can hold one. The arrays have room for
    more than `size` rows. A method that needs more room returns a new history.
    """

    x: np.ndarray  # (room, dim): the covariates
    arms: np.ndarray  # counted from 0
    rewards: np.ndarray
    order: np.ndarray  # how many decisions the agent had made before this one, or NO_DECISION
    probabilities: np.ndarray  # of the arms when they were chosen; NaN where none was computed
    used: np.ndarray  # (1,): the size, in an array so that a kernel can raise it

    @classmethod
    def of(
        cls,
        x: np.ndarray,
        arms: ArrayLike,
        rewards: ArrayLike,
        order: ArrayLike = NO_DECISION,
        probabilities: ArrayLike = math.nan,
    ) -> "History":
        """Return the history of these pulls. A single value stands for a whole column."""
        given = (arms, np.int16), (rewards, float), (order, np.int64), (probabilities, float)
        columns: Any = (np.full(len(x), column, dtype) for column, dtype in given)
        return cls._make([np.ascontiguousarray(x), *columns, np.array([len(x)])])

    @classmethod
    def empty(cls, dim: int, dtype: DTypeLike = float) -> "History":
        """Return a history with no pulls. A kernel's covariates have the dtype float32."""
        return cls.of(np.zeros((0, dim), dtype), 0, 0.0)

    @property
    def size(self) -> int:
        """The number of pulls."""
        return int(self.used.item())

    def select(self, rows: slice | np.ndarray = slice(None)) -> "History":
        """Return a history of just these pulls, or of all, with no spare room."""
        columns = [column[: self.size][rows] for column in self[:-1]]
        return History._make([*columns, np.array([len(columns[0])])])

    def with_room(self, rows: int) -> "History":
        """Return the same pulls, in arrays that can hold this many."""
        return History._make([*(with_rows(column, rows) for column in self[:-1]), self.used.copy()])

    def followed_by(self, other: "History") -> "History":
        """Return a history of these pulls and then the other's."""
        pairs = zip(self.select()[:-1], other.select()[:-1], strict=True)
        return History._make([*map(np.concatenate, pairs), self.used + other.used])

    def added(
        self, x: ArrayLike, arm: int, reward: float, order: int, probability: float
    ) -> "History":
        """Return the history with one more pull. While there is room, that is this history."""
        row = self.used.item()
        h = self if row < len(self.arms) else self.with_room(row + 1)
        h.x[row], h.arms[row], h.rewards[row] = x, arm, reward
        h.order[row], h.probabilities[row], h.used[0] = order, probability, row + 1
        return h

    def pulls(self) -> Iterator[tuple[np.ndarray, int, float, int, float]]:
        """Yield each pull's covariate, arm, reward, order and probability."""
        x, *columns, _ = self.select()
        return zip(x, *(column.tolist() for column in columns), strict=True)

    def snapshot(self) -> dict[str, np.ndarray]:
        """Return what a file holds of the history. `History(**snapshot)` is its inverse."""
        return {name: column.copy() for name, column in self.select()._asdict().items()}


@kernel
def record(history: History, x: np.ndarray, arm: int, reward: float) -> None:
    """Add a pull from inside an update kernel. `CompiledAgent.refit_at` makes room for it.

    Examples:
        >>> from agents.kernels import History, record
        >>> history = History.empty(dim=1).with_room(10)
        >>> record(history, np.array([0.3]), arm=1, reward=2.0)
        >>> history.size, history.select().rewards.tolist()
        (1, [2.0])
    """
    row = history.used[0]
    if row == len(history.arms):
        raise IndexError("the history is full; call refit_at in the constructor and in upkeep")
    for axis in range(len(x)):
        history.x[row, axis] = x[axis]
    history.arms[row], history.rewards[row], history.used[0] = arm, reward, row + 1
    # The block loop hands over rewards in order. Elsewhere `CompiledAgent` corrects this.
    history.order[row], history.probabilities[row] = row, np.nan


class Pending:
    """Pending decisions are those that await their rewards, found again by covariate and arm.

    Of several with the same covariate and arm, a reward answers the earliest by default.

    Attributes:
        made: the number of decisions so far.
        waiting: from a key to a list of decisions, each as (order, probability).
        longest_wait: a decision is kept for at least this many later ones.
    """

    def __init__(
        self, made: int = 0, waiting: str = "[]", longest_wait: int = LONGEST_WAIT
    ) -> None:
        self.made, self.longest_wait = made, longest_wait
        self.waiting: dict[int, list[tuple[int, float]]] = dict(json.loads(waiting))

    def snapshot(self) -> dict[str, Any]:
        """Return the constructor's arguments. The decisions are one text, for speed."""
        return vars(self) | {"waiting": json.dumps(list(self.waiting.items()))}

    def add(self, x: Any, arm: int, probability: float = math.nan) -> None:
        """Register a decision. `x` is the covariate, as bytes or a contiguous array."""
        order, self.made = self.made, self.made + 1
        key = zlib.crc32(x) * MAX_ARMS + arm
        self.waiting.setdefault(key, []).append((order, probability))
        if not order % self.longest_wait:
            oldest = order - self.longest_wait
            recent = {k: [d for d in ds if d[0] >= oldest] for k, ds in self.waiting.items()}
            self.waiting = {key: decisions for key, decisions in recent.items() if decisions}

    def take(self, x: Any, arm: int, pick: Callable[[Any], int] | None = None) -> tuple[int, float]:
        """Remove and return the decision that this pull answers. Its order may be NO_DECISION.

        Args:
            pick: returns the index of the one to take, given several decisions.
        """
        decisions = self.waiting.pop(key := zlib.crc32(x) * MAX_ARMS + arm, None)
        if not decisions:
            return NO_DECISION, math.nan
        if len(decisions) > 1:
            self.waiting[key] = decisions
            return decisions.pop(pick(decisions) if pick else 0)
        return decisions[0]
