"""Tell equal rows from different ones."""

import numpy as np

from ..jit import compiled
from ..stream.draws import scramble


@compiled
def row_keys(bits: np.ndarray) -> np.ndarray:
    """Hash each row to 64 bits, since sorting the rows themselves takes many times as long."""
    keys = np.zeros(len(bits), np.uint64)
    for row in range(len(bits)):
        for value in bits[row]:
            keys[row] = scramble(keys[row], value)
    return keys
