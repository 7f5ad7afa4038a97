"""Play straight from a problem's stream, which gives what stepping its env would."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from covbandit_gym.env import checked_action
from covbandit_gym.problem import Problem
from covbandit_gym.stream import Block, block_length, draw, seed_key

from ..forms import as_written
from ..task import Task
from .schedule import Schedule
from .tally import Tally


class Progress(NamedTuple):
    """The progress through a block. Rows before `acted` only await their feedback."""

    arms: np.ndarray
    acted: int
    arrived: np.ndarray  # entry i: the rows whose feedback is known when row i is decided
    cursor: np.ndarray  # (1,): the row decided last, or being decided


def suits_blocks(agent: Any, task: Task) -> bool:
    if getattr(agent, "plays_blocks", False):
        return bool(agent.task == task)  # machine code trusts the sizes
    # A reference may look at the env as that moves.
    return not (getattr(agent, "reference", False) or hasattr(agent, "observe_transition"))


class Blocks:
    """The block loop. If an agent's `plays_blocks` is true, its `play_block` gets whole blocks."""

    def __init__(self, problem: Problem, seed: int, schedule: Schedule) -> None:
        self.problem, self.episode, self.schedule = problem, seed_key(seed), schedule
        self._first, self._cursor = 0, np.zeros(1, np.int64)

    @property
    def round(self) -> int:
        """The round that is being played, counted from 0."""
        return self._first + int(self._cursor[0])

    def play(self, agent: Any, rounds: int, tally: Tally) -> None:
        is_native = getattr(agent, "plays_blocks", False)
        play_block = agent.play_block if is_native else partial(act_and_update, agent)
        start, waiting = 0, np.empty(0, np.int64)  # the arms of rounds that await feedback
        longest = 2 * block_length(self.problem)  # there is more Python a block here than in an env
        while start < rounds:
            # Waiting rounds are drawn again, so that a block holds all that it needs.
            acted = len(waiting)
            self._first, self._cursor[0] = start - acted, acted
            length = acted + min(max(longest, acted), rounds - start)
            block = draw(self.problem, self.episode, self._first, length)
            arrived = _arrivals(self.schedule, self.schedule.phase(self._first), length)
            arms = np.empty(length, np.int64)
            arms[:acted] = waiting
            play_block(block, Progress(arms, acted, arrived, self._cursor))
            tally.add(block.obs[acted:], block.means[acted:], block.best_arm[acted:], arms[acted:])
            start, waiting = self._first + length, arms[max(arrived[-1], 0) :]


def act_and_update(agent: Any, block: Block, progress: Progress) -> None:
    """Play a block through the agent's `act` and `update`."""
    # Lists and memoryviews hand out Python numbers, in a third of the time of an array.
    rows, arrived = list(block.obs.copy()), progress.arrived.tolist()
    rewards, arms, cursor = (
        block.rewards.data,
        progress.arms[: progress.acted].tolist(),
        progress.cursor.data,
    )
    act, update, n_arms, fed = (
        as_written(agent.act),
        as_written(agent.update),
        block.rewards.shape[1],
        0,
    )
    for row in range(progress.acted, len(rows)):
        cursor[0] = row
        arm = act(rows[row])
        arms.append(arm if type(arm) is int and 0 <= arm < n_arms else checked_action(arm, n_arms))
        while fed < arrived[row + 1]:
            update(rows[fed], arms[fed], rewards[fed, arms[fed]])
            fed += 1
    progress.arms[:] = arms


@lru_cache(maxsize=4)
def _arrivals(schedule: Schedule, phase: int, length: int) -> np.ndarray:
    """Return `Schedule.arrived` within a block that starts at round `phase`."""
    return np.asarray(schedule.arrived(np.arange(phase, phase + length + 1)) - phase)
