"""Fitting any model needs its data, the rewards' scale, and one BLAS thread."""

from contextlib import AbstractContextManager
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController


class TrainingSet(NamedTuple):
    """A training set holds the pulls that a model is fitted to, with rewards in its own units."""

    x: np.ndarray
    arms: np.ndarray
    y: np.ndarray


def scale_of(rewards: np.ndarray) -> float:
    """Return the rewards' standard deviation, or 1 while all are equal."""
    return (float(rewards.std()) if np.ptp(rewards) else 0.0) or 1.0


def one_blas_thread() -> AbstractContextManager[object]:
    """Limit BLAS to one thread, which is faster at these sizes and gives one result on any cores.

    The limit holds for the whole process, so it relies on upkeeps taking turns.
    """
    return _thread_pools().limit(limits=1)  # type: ignore[no-any-return]


_thread_pools = cache(ThreadpoolController)
