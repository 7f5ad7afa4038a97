"""Build an agent's compiled entry points from its kernels, so that they cannot disagree."""

from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np

from covbandit_gym.env import InvalidAction
from covbandit_gym.stream.draws import scramble

from ..compiler import compiled, in_place, kernel
from .turn import Turn, remaining_probability

# What `update_once` returns. A deferred pull belongs to a log, and has changed nothing.
LEARNT, NEEDS_UPKEEP, DEFERRED = range(3)
# Owed: `upkeep` must end before a kernel runs again. Unanswered: decisions that await an update.
CLOCK = ("updates", "deadline", "owed", "unanswered")
UPDATES, DEADLINE, OWED, UNANSWERED = range(4)
SQUARES, WEIGHT, SCRATCH = range(3)  # in `Core.noise`
UNCOUNTED = 2**62  # as unanswered, for an agent that takes every update as it comes
RESIDUALS = 8192  # pulls, after which only a sample is used to measure the noise
ARM_BITS = 2**31 - 1
NO_ARM = "an act kernel returned no arm; its action must be from 0 to one less than the arms"


class Refused(Exception):
    """An entry point changed nothing, as its input is invalid or an upkeep is owed."""


class Core(NamedTuple):
    """The core is the part of the state that every compiled agent has."""

    clock: np.ndarray
    rng: np.ndarray
    scores: np.ndarray
    noise: np.ndarray  # a weighted sum of squared residuals, its weight, and scratch for scores
    dim: int
    lowest_reward: float
    highest_reward: float
    reach: float  # how far outside the unit cube a covariate may lie


@kernel
def is_ready(core: Core, x: np.ndarray) -> bool:
    """Return whether the covariate is valid and no upkeep is owed."""
    inside = (len(x) == core.dim) & (core.clock[OWED] == 0)
    for axis in range(len(x)):
        inside &= (x[axis] >= -core.reach) & (x[axis] <= 1 + core.reach)
    return inside


@numba.njit(inline="always")  # not a kernel, which must not return arrays
def plain_turn(t: int, explore: bool, scores: np.ndarray, rng: np.ndarray) -> Turn:
    return Turn(t, explore, scores, rng, scores[:0], scores[:0])


@kernel
def add_residual(noise: np.ndarray, residual: float, spread: float, t: int) -> None:
    """Count a reward's distance from its estimate, whose variance is σ²(1 + spread²).

    Early pulls count less, since a model's prior may have been far off, and so do uncertain ones.
    """
    if abs(residual) < 1e150 and spread < 1e100:  # the arm had an estimate
        weight = min(t, RESIDUALS) / (1 + spread**2)
        noise[SQUARES] += weight * residual**2 / (1 + spread**2)
        noise[WEIGHT] += weight


def entry_points(kernels: Any, home: str, checked: bool, every_arm: bool) -> dict[str, Any]:
    """Return the entry points by name. `Kernels` explains the arguments."""
    State, act, update, is_full, find_scores, spread, measures_noise = kernels

    def act_once(fields: Any, shared: Any, x: np.ndarray) -> int:
        core = Core(*shared)
        if not is_ready(core, x):
            raise Refused
        core.clock[UNANSWERED] += 1
        turn = plain_turn(core.clock[UPDATES] + 1, True, core.scores, core.rng)
        arm = act(State(*fields), x, turn)
        if not 0 <= arm < len(core.scores):
            raise InvalidAction(NO_ARM)
        return arm

    def update_once(fields: Any, shared: Any, x: np.ndarray, arm: int, reward: float) -> int:
        state, core = State(*fields), Core(*shared)
        if not (is_ready(core, x) and core.lowest_reward <= reward <= core.highest_reward):
            raise Refused
        if not core.clock[UNANSWERED]:
            return DEFERRED
        t = core.clock[UPDATES] + 1
        if measures_noise and t % (1 + t // RESIDUALS) == 0:
            key, turn = core.rng[0], plain_turn(t, False, core.noise[SCRATCH:], core.rng)
            find_scores(state, x, turn)
            core.rng[0] = key  # a tie may have been broken
            add_residual(core.noise, reward - turn.scores[arm], spread(state, x, arm), t)
        core.clock[UNANSWERED] -= 1
        core.clock[UPDATES] = t
        update(state, x, arm, reward, t)
        if is_full(state) or t == core.clock[DEADLINE]:
            core.clock[OWED] = 1
            return NEEDS_UPKEEP
        return LEARNT

    def predict(fields: Any, shared: Any, x: np.ndarray, explore: bool, arms: np.ndarray) -> None:
        state, core = State(*fields), Core(*shared)
        key = core.rng[0]
        for row in range(len(x)):
            # Without exploration, ties must break alike wherever the point stands in the batch.
            core.rng[0] = scramble(key, row) if explore else scramble(np.uint64(0), x[row, 0] * 1e9)
            turn = plain_turn(core.clock[UPDATES] + 1, explore, core.scores, core.rng)
            arms[row] = act(state, x[row], turn)
            if not 0 <= arms[row] < len(core.scores):
                raise InvalidAction(NO_ARM)

    def probabilities(
        fields: Any, shared: Any, x: np.ndarray, samples: int, barred: np.ndarray, out: np.ndarray
    ) -> bool:
        """Fill `out`, and return whether any row had to be sampled.

        `barred` has a mask for each row, or one for all.
        """
        state, core, is_sampled = State(*fields), Core(*shared), False
        t = core.clock[UPDATES] + 1
        for row in range(len(x)):
            key, found, mask = core.rng[0], out[row], barred[min(row, len(barred) - 1)]
            # A user's kernel may do anything with an arm that it draws, so it must really draw.
            recorded = len(found) * (not checked)
            for draw in range(samples + 1):
                turn = Turn(t, True, core.scores, core.rng, found[:recorded], mask)
                arm = act(state, x[row], turn)
                if not 0 <= arm < len(found):
                    raise InvalidAction(NO_ARM)
                if core.rng[0] == key:  # it drew nothing, so the probabilities are exact
                    found[arm] += remaining_probability(turn)
                    break
                for other in range(recorded):
                    found[other] = 0
                # The first draw is the one that `act` will make, so it is no independent sample.
                found[arm] += (draw > 0) / samples
                recorded, is_sampled = 0, True
        return is_sampled

    def estimate(fields: Any, shared: Any, x: np.ndarray, out: np.ndarray) -> None:
        state, core = State(*fields), Core(*shared)
        for row in range(len(x)):
            turn = plain_turn(core.clock[UPDATES] + 1, False, core.scores, core.rng)
            find_scores(state, x[row], turn)
            for arm in range(len(core.scores)):
                out[0, row, arm], out[1, row, arm] = core.scores[arm], spread(state, x[row], arm)

    def play(
        fields: Any,
        shared: Any,
        x: np.ndarray,
        rewards: np.ndarray,
        arms: np.ndarray,
        arrived: np.ndarray,
        cursor: np.ndarray,
        usual: tuple[int, ...],
        acted: int,
        fed: int,
    ) -> tuple[Any, Any]:
        """Play until the block ends, an upkeep is owed, or a reward is out of range.

        Return how many rows have been decided, and how many learnt.
        """
        state, core = State(*fields), Core(*shared)
        if len(usual) and (x.shape[1] != 1 or len(core.scores) != 2):
            raise Refused  # never, but from here on the compiler knows the sizes
        t, deadline = core.clock[UPDATES], core.clock[DEADLINE]
        # Unsigned, which spares every index a check for being negative.
        row, due, one = np.uint64(acted), np.uint64(fed), np.uint64(1)
        while True:
            while np.int64(due) < arrived[row]:
                pulled = arms[due] & ARM_BITS  # so that the compiler knows it is not negative
                if not core.lowest_reward <= rewards[due, pulled] <= core.highest_reward:
                    return np.int64(row), np.int64(due)
                t += 1
                if every_arm:
                    for arm in range(len(core.scores)):
                        update(state, x[due], arm, rewards[due, arm], t)
                else:
                    update(state, x[due], pulled, rewards[due, pulled], t)
                due += one
                if is_full(state) or t == deadline:
                    core.clock[UPDATES], core.clock[OWED] = t, 1
                    if core.clock[UNANSWERED] < UNCOUNTED // 2:
                        core.clock[UNANSWERED] = np.int64(row - due)
                    return np.int64(row), np.int64(due)
            if np.int64(row) == len(x):
                core.clock[UPDATES] = t
                return np.int64(row), np.int64(due)
            cursor[0] = row
            arms[row] = chosen = act(state, x[row], plain_turn(t + 1, True, core.scores, core.rng))
            if not 0 <= chosen < len(core.scores):
                raise InvalidAction(NO_ARM)
            row += one

    functions: list[Any] = [act_once, update_once, predict, probabilities, estimate, play]
    for function in functions:
        function.__qualname__ = f"{home}.{function.__name__}"
    compile_ = partial(compiled, cache=False) if checked else in_place
    # They keep the GIL, so that two threads cannot be in one agent's kernels at once.
    return {function.__name__: compile_(function, nogil=False) for function in functions}
