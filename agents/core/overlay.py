"""A copy of a long container that costs only as much as the items that are looked up."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NoReturn


class Overlay:
    """An overlay stands in for a deep copy of a container, and copies an item when it is read.

    It serves `len`, `in` on a dict or set, indexing, `get`, `setdefault` and `append`. For any
    other use it calls `give_up`, which raises, so that the caller starts again with a real copy.

    Attributes:
        own: the items that were read or written, by their keys.
    """

    def __init__(
        self, whole: Any, copied: Callable[[Any], Any], give_up: Callable[[], NoReturn]
    ) -> None:
        self.whole, self.own, self.added = whole, dict[Any, Any](), 0
        self.copied, self.give_up, self.is_sequence = copied, give_up, isinstance(whole, Sequence)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.whole)  # for `isinstance`

    def __len__(self) -> int:
        return len(self.whole) + self.added

    def __contains__(self, key: Any) -> bool:
        return self.give_up() if self.is_sequence else key in self.own or key in self.whole

    def __getitem__(self, key: Any) -> Any:
        if self.is_sequence:
            key = range(len(self))[key]
            if isinstance(key, range):
                return [self[i] for i in key] if len(key) < len(self) / 4 else self.give_up()
        elif key not in self:
            is_default = type(self.whole) is defaultdict
            self[key] = self.whole.default_factory() if is_default else self.give_up()
        if key not in self.own:
            self.own[key] = self.copied(self.whole[key])
        return self.own[key]

    def __setitem__(self, key: Any, item: Any) -> None:
        self.added += key not in self  # which gives up on a sequence
        self.own[key] = item

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: Any, default: Any = None) -> Any:
        self[key] = self.get(key, default)
        return self[key]

    def append(self, item: Any) -> None:
        if len(self) == getattr(self.whole, "maxlen", None):
            self.give_up()
        self.own[len(self)], self.added = item, self.added + 1

    def __iter__(self, *_: Any) -> NoReturn:
        self.give_up()

    __getattr__ = __eq__ = __repr__ = __reduce_ex__ = __iter__
