"""A policy's arms have names, and can be added and retired."""

from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covbandit_gym import arguments
from covbandit_gym.tables.read import is_table, read_table

from .allowed import Allowed, allowed_flags


class Arms(NamedTuple):
    """The names of a policy's arms, and which of them are retired or new."""

    names: list[Any]  # in the order of the agent's arms
    retired: list[Any]
    new: list[int]  # the arms that had no pull when others had some

    @classmethod
    def of(cls, names: Any) -> "Arms":
        arms = cls([], [], [])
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

    def barred(self, allowed: Any) -> np.ndarray | None:
        """Return a mask with 1 for each arm that is retired or not allowed, or None for none."""
        if allowed is None and not self.retired:
            return None
        is_labelled = isinstance(allowed, pd.Series) and set(allowed.index) <= set(self.names)
        if isinstance(allowed, Mapping) or (is_labelled and _are_booleans(allowed)):
            allowed = [arm for arm, flag in allowed.items() if flag]
        names = None if allowed is None else _listed("allowed", allowed)
        if names and _are_booleans(names) and not _are_booleans(self.names):
            if len(names) != len(self.active()):
                wanted = f"a list of arms, or a flag for each of {self.active()}"
                raise ValueError(arguments.refusal("allowed", wanted, allowed))
            names = _listed("allowed", list(compress(self.active(), names)))
        barred = np.zeros(len(self.names)) if names is None else np.ones(len(self.names))
        for arm in names or ():
            barred[self.index_of(arm)] = 0
        for arm in self.retired:
            barred[self.index_of(arm)] = 1
        if barred.all():
            raise ValueError(f"all the allowed arms are retired; those left are {self.active()}")
        return barred

    def barred_by_row(self, allowed: Allowed | None, rows: pd.Index) -> np.ndarray:
        """Return `barred` for each row of a table."""
        is_active = np.array([name not in self.retired for name in self.names])
        if allowed is None:
            return np.tile(1.0 - is_active, (len(rows), 1))
        if is_table(allowed) and not isinstance(allowed, pd.DataFrame):
            allowed = read_table(allowed, are_new=True)  # type: ignore[arg-type]
        is_unlabelled = isinstance(allowed, np.ndarray | list) and self.retired
        if is_unlabelled and len(allowed) and np.ndim(allowed[0]) == 1:  # type: ignore[arg-type, index]
            flags = np.array(allowed, object)
            if flags.shape == (len(rows), is_active.sum()) and np.isin(flags, [0, 1]).all():
                allowed = pd.DataFrame(flags, rows, self.active())  # they follow `Policy.arms`
        flags = allowed_flags(allowed, self.names, rows) & is_active
        if not (has_arm := flags.any(axis=1)).all():
            raise ValueError(
                f"all the arms allowed on row {rows[has_arm.argmin()]} are retired; "
                f"those left are {self.active()}"
            )
        return 1.0 - flags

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


def _are_booleans(values: Iterable[Any]) -> bool:
    return all(isinstance(value, bool | np.bool_) for value in values)


def _listed(argument: str, arms: Any) -> list[Any]:
    if isinstance(arms, str) or not isinstance(arms, Iterable) or not (arms := list(arms)):
        raise ValueError(arguments.refusal(argument, "a list of at least one arm", arms))
    return arms
