"""Rounds are drawn in blocks of consecutive ones."""

from collections.abc import Sized
from typing import NamedTuple, Protocol

import numpy as np

from ..arguments import MAX_REWARD, numbers
from ..jit import compiled, kernel, sized
from .draws import Rounds, locate

BLOCK_ENTRIES = 2**15  # numbers in a block: few enough to stay in the processor's cache

# Freeing one large buffer makes glibc keep smaller ones, instead of paging in every block afresh.
np.empty(2**24, np.uint8)


class Source(Protocol):
    """A source has the parts of a `Problem` that the stream needs."""

    dim: int
    n_arms: int
    horizon: int

    @property
    def grain(self) -> int: ...

    def draw(self, rounds: Rounds) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...


class Block(NamedTuple):
    """A block holds consecutive rounds, one per row."""

    obs: np.ndarray
    means: np.ndarray  # (rounds, arms)
    rewards: np.ndarray  # (rounds, arms)
    best_arm: np.ndarray


def block_length(problem: Source, copies: int = 1) -> int:
    """Return how many rounds of each copy are worth drawing at once."""
    entries = copies * (problem.dim + problem.n_arms)
    whole_grain = min(problem.grain, 2**8 * BLOCK_ENTRIES // entries)
    return max(BLOCK_ENTRIES // entries, whole_grain, 1)


def draw_copies(problem: Source, episodes: np.ndarray, starts: np.ndarray, length: int) -> Block:
    """Draw `length` rounds of several episodes, into row `step * copies + copy`."""
    rounds = locate(episodes, starts, length, problem.horizon)
    # Machine code reads these arrays unchecked, and the problem may be anyone's.
    obs, means, rewards = problem.draw(rounds)
    obs, shape = np.ascontiguousarray(obs), (len(rounds.t), problem.n_arms)
    means, rewards = np.ascontiguousarray(means, float), np.ascontiguousarray(rewards, float)
    if not (means.shape == rewards.shape == shape and obs.size == shape[0] * problem.dim):
        raise ValueError(
            f"{type(problem).__name__} must give covariates of shape {(shape[0], problem.dim)} and "
            f"means and rewards of shape {shape}; got {obs.shape}, {means.shape}, {rewards.shape}"
        )
    best_arm = np.empty(len(means), np.int64)
    if not _best_arms(sized(shape[1]), means.ravel(), rewards.ravel(), best_arm):
        numbers(f"the means of {type(problem).__name__}", means)
        numbers(f"the rewards of {type(problem).__name__}", rewards)
    return Block(obs, means, rewards, best_arm)


def draw(problem: Source, episode: int, start: int, length: int) -> Block:
    """Draw rounds `start` to `start + length - 1` of the episode with this key."""
    episodes, starts = np.array([episode], np.uint64), np.array([start], np.int64)
    return draw_copies(problem, episodes, starts, length)


@kernel
def all_within(values: np.ndarray, low: float, high: float) -> bool:
    outside = 0
    for i in range(len(values)):  # without a branch, so that it is vectorised
        outside += 1 - ((values[i] >= low) & (values[i] <= high))
    return outside == 0


@compiled
def _best_arms(arms: Sized, means: np.ndarray, rewards: np.ndarray, best: np.ndarray) -> bool:
    """Fill `best` with each row's argmax, faster than NumPy, and say whether all is finite."""
    n_arms = len(arms)
    for row in range(len(best)):
        leader, highest = 0, means[np.uint64(row * n_arms)]
        for arm in range(1, n_arms):
            mean = means[np.uint64(row * n_arms + arm)]
            leader += (arm - leader) * (mean > highest)
            highest = mean if mean > highest else highest
        best[row] = leader
    return all_within(means, -MAX_REWARD, MAX_REWARD) and all_within(
        rewards, -MAX_REWARD, MAX_REWARD
    )
