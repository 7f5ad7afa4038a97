"""Pickle objects that may hold a user's lambda."""

import copy
from typing import Any

import cloudpickle


class Cloudpickled:
    """Subclasses pickle through cloudpickle, and may store less by `attributes` and `revive`."""

    def attributes(self) -> dict[str, Any]:
        return vars(self)

    def revive(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self.attributes())

    def __setstate__(self, state: bytes) -> None:
        self.revive(cloudpickle.loads(state))

    # Copies must not go through cloudpickle, which would freeze the globals of a notebook's class.
    def __copy__(self) -> Any:
        twin = object.__new__(type(self))
        twin.revive(self.attributes())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.revive(copy.deepcopy(self.attributes(), memo))
        return twin
