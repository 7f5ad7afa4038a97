"""Build an agent's compiled entry points from its kernels, so that they cannot disagree."""

from typing import Any, NamedTuple

import numba
import numpy as np

from covbandit_gym.stream.draws import scramble

from ..compiler import compiled, in_place, kernel
from .checked import bounds_checked, vetted
from .turn import Turn, unbooked

# What an entry point returns. With a negative status, or `LOGGED`, it has changed nothing.
DONE, NEEDS_UPKEEP, LOGGED, BAD_OBS, BAD_ARM, BAD_REWARD, OVERDUE = 0, 1, 2, -1, -2, -3, -4
# Owed: `upkeep` must end before a kernel runs again. Unanswered: decisions that await an update.
# The last three measure the rewards' spread; two of them hold the bits of floats.
CLOCK = ("updates", "deadline", "owed", "unanswered", "rewards", "last_reward", "squared_jumps")
UPDATES, DEADLINE, OWED, UNANSWERED, REWARDS, LAST_REWARD, SQUARED_JUMPS = range(7)
ARM_BITS = 2**31 - 1
UNCOUNTED = 2**62  # as unanswered, for an agent that takes every update as it comes


class Core(NamedTuple):
    """What every compiled agent has."""

    clock: np.ndarray
    rng: np.ndarray
    scores: np.ndarray
    dim: int
    lowest_reward: float
    highest_reward: float
    reach: float  # how far outside the unit cube a covariate may lie


@kernel
def is_valid(x: np.ndarray, core: Core) -> bool:
    inside = len(x) == core.dim
    for axis in range(len(x)):
        inside &= (x[axis] >= -core.reach) & (x[axis] <= 1 + core.reach)
    return inside


@numba.njit(inline="always")  # not a kernel, which must not return arrays
def plain_turn(t: int, explore: bool, core: Core) -> Turn:
    return Turn(t, explore, core.scores, core.rng, core.scores[:0], core.scores[:0])


@kernel
def note_reward(clock: np.ndarray, reward: float) -> None:
    jump = reward - np.int64(clock[LAST_REWARD]).view(np.float64) if clock[REWARDS] else 0.0
    total = np.int64(clock[SQUARED_JUMPS]).view(np.float64) + jump * jump
    clock[SQUARED_JUMPS], clock[LAST_REWARD] = (
        np.float64(total).view(np.int64),
        np.float64(reward).view(np.int64),
    )
    clock[REWARDS] += 1


def entry_points(
    State: Any, act: Any, update: Any, is_full: Any, every_arm: bool, checked: bool, spread: Any
) -> dict[str, Any]:
    home = act.__module__
    if checked:
        act, update, is_full = (bounds_checked(f, {}) for f in (act, update, is_full))
        act, spread = vetted(act), spread and bounds_checked(spread, {})

    def act_once(fields: Any, shared: Any, x: np.ndarray) -> int:
        core = Core(*shared)
        if not is_valid(x, core):
            return BAD_OBS
        if core.clock[OWED]:
            return OVERDUE
        core.clock[UNANSWERED] += 1
        arm = act(State(*fields), x, plain_turn(core.clock[UPDATES] + 1, True, core))
        return arm if 0 <= arm < len(core.scores) else BAD_ARM

    def update_once(fields: Any, shared: Any, x: np.ndarray, arm: int, reward: float) -> int:
        state, core = State(*fields), Core(*shared)
        if not is_valid(x, core):
            return BAD_OBS
        if not core.lowest_reward <= reward <= core.highest_reward:
            return BAD_REWARD
        if core.clock[OWED]:
            return OVERDUE
        if not core.clock[UNANSWERED]:
            return LOGGED
        core.clock[UNANSWERED] -= 1
        core.clock[UPDATES] += 1
        note_reward(core.clock, reward)
        update(state, x, arm, reward, core.clock[UPDATES])
        if is_full(state) or core.clock[UPDATES] == core.clock[DEADLINE]:
            core.clock[OWED] = 1
            return NEEDS_UPKEEP
        return DONE

    def predict(fields: Any, shared: Any, x: np.ndarray, explore: bool, arms: np.ndarray) -> int:
        state, core = State(*fields), Core(*shared)
        kept = core.rng[0]
        for row in range(len(x)):
            # Without exploration, ties must break alike wherever the point stands in the batch.
            core.rng[0] = (
                scramble(kept, row) if explore else scramble(np.uint64(0), x[row, 0] * 1e9)
            )
            turn = plain_turn(core.clock[UPDATES] + 1, explore, core)
            arms[row] = act(state, x[row], turn)
            if not 0 <= arms[row] < len(core.scores):
                return BAD_ARM
        return DONE

    def chances(
        fields: Any, shared: Any, x: np.ndarray, samples: int, barred: np.ndarray, out: np.ndarray
    ) -> int:
        state, core = State(*fields), Core(*shared)
        for row in range(len(x)):
            kept, found = core.rng[0], out[row]
            # A user's kernel may do anything with an arm that it draws, so nothing is booked.
            booked, draws = len(found) * (not checked), 0
            while draws < samples:
                turn = Turn(
                    core.clock[UPDATES] + 1, True, core.scores, core.rng, found[:booked], barred
                )
                arm = act(state, x[row], turn)
                if not 0 <= arm < len(found):
                    return BAD_ARM
                if core.rng[0] == kept:  # it drew nothing, so the account is exact
                    found[arm] += unbooked(turn)
                    break
                if booked:
                    for other in range(booked):
                        found[other] = 0
                    booked = 0
                else:
                    found[arm] += 1 / samples
                    draws += 1
        return DONE

    def estimate(fields: Any, shared: Any, x: np.ndarray, out: np.ndarray) -> None:
        state, core = State(*fields), Core(*shared)
        for row in range(len(x)):
            act(state, x[row], plain_turn(core.clock[UPDATES] + 1, False, core))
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
    ) -> tuple[int, Any, Any]:
        state, core = State(*fields), Core(*shared)

        if len(usual) and (x.shape[1] != 1 or len(core.scores) != 2):
            return BAD_OBS, acted, fed  # never, but from here on the compiler knows the sizes
        t, deadline = core.clock[UPDATES], core.clock[DEADLINE]
        # Unsigned, which spares every index a check for being negative.
        row, due, one = np.uint64(acted), np.uint64(fed), np.uint64(1)
        while True:
            while np.int64(due) < arrived[row]:
                t += 1
                if every_arm:
                    for arm in range(len(core.scores)):
                        update(state, x[due], arm, rewards[due, arm], t)
                else:
                    pulled = arms[due] & ARM_BITS  # so that the compiler knows it is not negative
                    note_reward(core.clock, rewards[due, pulled])
                    update(state, x[due], pulled, rewards[due, pulled], t)
                due += one
                if is_full(state) or t == deadline:
                    core.clock[UPDATES], core.clock[OWED] = t, 1
                    if core.clock[UNANSWERED] < UNCOUNTED // 2:
                        core.clock[UNANSWERED] = np.int64(row - due)
                    return NEEDS_UPKEEP, np.int64(row), np.int64(due)
            if np.int64(row) == len(x):
                break
            cursor[0] = row
            arms[row] = chosen = act(state, x[row], plain_turn(t + 1, True, core))
            if not 0 <= chosen < len(core.scores):
                break
            row += one
        core.clock[UPDATES] = t
        return DONE if np.int64(row) == len(x) else BAD_ARM, np.int64(row), np.int64(due)

    functions: list[Any] = [act_once, update_once, predict, chances, estimate, play]
    for function in functions:
        function.__qualname__ = f"{home}.{function.__name__}"
    return {f.__name__: compiled(f, cache=False) if checked else in_place(f) for f in functions}
