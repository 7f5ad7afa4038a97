"""Users' random functions get fixed chunks of rounds, so no number depends on the block drawn."""

from collections.abc import Iterator

import numpy as np

from .draws import Rounds, locate

CHUNK = 256


def chunks_of(rounds: Rounds, horizon: int) -> Iterator[tuple[np.ndarray, Rounds, np.ndarray]]:
    """Yield, for each chunk touched, its rows in `rounds`, the whole chunk, and their indices."""
    chunk, index = np.divmod(rounds.t, CHUNK)
    order = np.lexsort((chunk, rounds.episode))
    is_new = (np.diff(chunk[order]) != 0) | (np.diff(rounds.episode[order]) != 0)
    for rows in np.split(order, np.flatnonzero(is_new) + 1):
        first = rows[:1]
        yield rows, locate(rounds.episode[first], CHUNK * chunk[first], CHUNK, horizon), index[rows]


def generator_of(chunk: Rounds, *purpose: int) -> np.random.Generator:
    return np.random.default_rng([int(chunk.episode[0]), int(chunk.t[0]) // CHUNK, *purpose])
