"""Probabilities over the arms: restricting them, and drawing from them."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.env import checked_action

from .task import Task


def barred_arms(allowed: Any, task: Task) -> np.ndarray:
    """1 for each arm that is not allowed, else 0. From the arms, or from a flag for each."""
    if isinstance(allowed, str) or not isinstance(allowed, Iterable):
        raise TypeError(arguments.refusal("allowed", "a list of arms", allowed))
    arms, barred = list(allowed), np.ones(task.n_arms)
    if any(isinstance(arm, bool | np.bool_) for arm in arms):
        if len(arms) != task.n_arms:
            raise ValueError(arguments.refusal("allowed", "arms, or one flag an arm", allowed))
        arms = np.flatnonzero(arms) + task.first_arm  # type: ignore[assignment]
    for arm in arms:
        try:
            barred[checked_action(arm, task.n_arms, task.first_arm) - task.first_arm] = 0
        except ValueError as error:
            raise ValueError(f"in allowed, each {error}") from None
    if not len(arms):
        raise ValueError("allowed must hold at least one arm")
    return barred


def best_among(means: np.ndarray, barred: np.ndarray) -> np.ndarray:
    """(rows, arms): equal shares for the allowed arms with the highest mean. NaN is the lowest."""
    means = np.where(barred, -np.inf, np.nan_to_num(means, nan=-1e300))
    leaders = means == means.max(axis=1, keepdims=True)
    return np.asarray(leaders / leaders.sum(axis=1, keepdims=True))


def moved(chances: np.ndarray, barred: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """With the barred arms' chances handed to the others in these shares."""
    return np.asarray(chances * (1 - barred) + (chances @ barred)[:, None] * shares)


def drawn(chances: list[float], rng: np.random.Generator) -> int:
    totals = list(accumulate(chances))
    return bisect_right(totals, rng.random() * totals[-1])
