"""Refitting: a model is fitted to the whole history whenever that has grown by a factor."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..models.training import TrainingSet, one_blas_thread, scale_of
from .agent import CompiledAgent


def refit(
    agent: CompiledAgent,
    fitted: Callable[[Any, TrainingSet, np.random.Generator], Any],
    growth: float,
) -> None:
    """Replace the agent's state by one with a new model, and set the time of the next fit.

    The state needs the fields `history`, a random `key`, and `level` and `unit`, which this sets
    to the rewards' mean and standard deviation.

    Args:
        fitted: from the state, the pulls with standardised rewards and a generator, to the new
            state. It must leave the old state as it is, in case of an interrupt.
    """
    s, history = agent.state, agent.state.history.select()
    level, unit = float(history.rewards.mean()), scale_of(history.rewards)
    data = TrainingSet(history.x, history.arms, (history.rewards - level) / unit)
    rng = np.random.default_rng([s.key, history.size])
    with one_blas_thread():
        agent.state = fitted(s._replace(level=level, unit=unit), data, rng)
    agent.refit_at(math.ceil(growth * history.size))
