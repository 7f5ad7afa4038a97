"""Python's garbage collector, in the processes that are ours: the command and its workers."""

import atexit
import gc


def spare_collections(*_: object) -> None:
    """Imports make many objects and no garbage; passes over them can be a third of a command."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
