"""SB3 draws from the global generators. Lend it private ones, so that agents never interfere."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from numpy.random import mtrand

from ...core.sampling import GENERATORS_LOCK

T = TypeVar("T")


class Generators:
    """An agent's own generators stand in for the global ones of NumPy and torch."""

    def __init__(self) -> None:
        self.numpy, self.torch = np.random.MT19937(0), torch.Generator().get_state()

    def lend(self, work: Callable[[], T], keep: bool = True) -> T:
        """Do the work on these generators. Without `keep`, what it draws will be drawn again.

        Not a context manager: Ctrl-C can leave one of those open, and the lock with it.
        """
        with GENERATORS_LOCK:
            engine, numpy_state = mtrand.get_bit_generator(), np.random.get_state(False)
            torch_state = torch.get_rng_state()
            try:
                mtrand.set_bit_generator(self.numpy if keep else self.numpy.jumped())
                torch.set_rng_state(self.torch)
                result = work()
                if keep:
                    self.torch = torch.get_rng_state()
                return result
            finally:
                try:
                    mtrand.set_bit_generator(engine)
                    if numpy_state["has_gauss"]:  # a spare normal draw, which the swap dropped
                        np.random.set_state(numpy_state)
                finally:
                    torch.set_rng_state(torch_state)
