"""The process's global generators, which belong to the user."""

import random
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
GENERATORS_LOCK = threading.RLock()


def global_states() -> tuple[Any, Any, Any]:
    """Return the states of the global generators of Python, NumPy and torch."""
    torch = sys.modules.get("torch")
    return random.getstate(), np.random.get_state(False), torch and torch.get_rng_state().numpy()


def sparing_global_generators(work: Callable[[], T]) -> T:
    """Do the work, and undo what it draws from the generators of Python, NumPy and torch."""
    with GENERATORS_LOCK:
        torch = sys.modules.get("torch")
        states = global_states()
        try:
            return work()
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
            if torch:
                torch.set_rng_state(torch.from_numpy(states[2]))
