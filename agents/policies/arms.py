"""A policy's arms have names, and can be added and retired."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from covbandit_gym import arguments


class Arms(NamedTuple):
    """The names of a policy's arms, and which of them are retired."""

    names: list[Any]  # in the order of the agent's arms
    retired: list[Any]

    @classmethod
    def of(cls, names: Any) -> "Arms":
        arms = cls([], [])
        for name in () if names is None else _listed("arms", names):
            arms = arms.with_arm(name)
        return arms

    def active(self) -> list[Any]:
        """Return the names of the arms that have not been retired."""
        return [name for name in self.names if name not in self.retired]

    def index_of(self, arm: Any) -> int:
        try:
            return self.names.index(arm)
        except ValueError:
            raise ValueError(f"there is no arm {arm!r}; the arms are {self.active()}") from None

    def barred(self, allowed: Any) -> np.ndarray:
        """Return a mask with 1 for each arm that is retired or not allowed."""
        barred = np.zeros(len(self.names)) if allowed is None else np.ones(len(self.names))
        for arm in () if allowed is None else _listed("allowed", allowed):
            barred[self.index_of(arm)] = 0
        for arm in self.retired:
            barred[self.index_of(arm)] = 1
        if barred.all():
            raise ValueError(f"all the allowed arms are retired; those left are {self.active()}")
        return barred

    def flags(self, allowed: Any) -> np.ndarray | None:
        """Return what an agent takes as `allowed`: a flag for each arm, or None for all."""
        return None if allowed is None and not self.retired else self.barred(allowed) == 0

    def with_arm(self, arm: Any) -> "Arms":
        arm = arm.item() if isinstance(arm, np.generic) else arm
        if not isinstance(arm, str | int | float) or arm != arm:
            raise TypeError(arguments.refusal("an arm's name", "text or a number", arm))
        if arm in self.retired:
            return self._replace(retired=[name for name in self.retired if name != arm])
        if arm in self.names:
            raise ValueError(f"there is an arm {arm!r} already")
        arguments.integer("the number of arms", len(self.names) + 1, 1, arguments.MAX_ARMS)
        return self._replace(names=[*self.names, arm])

    def without(self, arm: Any) -> "Arms":
        if self.active() == [name := self.names[self.index_of(arm)]]:
            raise ValueError(f"{arm!r} is the last arm; add another first")
        return self if name in self.retired else self._replace(retired=[*self.retired, name])


def _listed(argument: str, arms: Any) -> list[Any]:
    if isinstance(arms, str) or not isinstance(arms, Iterable) or not (arms := list(arms)):
        raise ValueError(arguments.refusal(argument, "a list of at least one arm", arms))
    return arms
