"""A policy's locks survive copying, and its process can fork while threads use it."""

import os
import threading
import weakref
from _thread import RLock
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Protocol

from ..core.sampling import GENERATORS_LOCK
from ..kernels.agent import UPKEEP_LOCK


class Lock(RLock):  # type: ignore[misc]  # only the stubs call it final
    """This lock is reentrant, and a copy of it is a new lock."""

    def __reduce__(self) -> tuple[Callable[[], "Lock"], tuple[()]]:
        return Lock, ()


class Forkable(Protocol):
    def paused(self) -> AbstractContextManager[object]:
        """Keep every other thread out of the object."""

    def note_copy(self) -> None:
        """Tell the object that it now lives in a child process."""


_LIVE = weakref.WeakSet[Forkable]()
_LIVE_LOCK, _PAUSES = threading.RLock(), ExitStack()


def guard_against_forks(forkable: Forkable) -> None:
    """Make a fork wait until no thread is in the middle of changing this object."""
    with _LIVE_LOCK:
        _LIVE.add(forkable)


def _pause_all() -> None:
    _LIVE_LOCK.acquire()
    _PAUSES.callback(_LIVE_LOCK.release)
    for forkable in list(_LIVE):
        _PAUSES.enter_context(forkable.paused())
    _PAUSES.enter_context(GENERATORS_LOCK)
    _PAUSES.enter_context(UPKEEP_LOCK)


def _resume_in_child() -> None:
    for forkable in _LIVE:
        forkable.note_copy()
    _PAUSES.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_pause_all, after_in_parent=_PAUSES.close, after_in_child=_resume_in_child
    )
