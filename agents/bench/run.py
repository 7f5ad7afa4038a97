"""One run: one agent, one seed, exactly `horizon` pulls."""

import time
from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.draws import seed_key
from covbandit_gym.env import BanditEnv, checked_action
from covbandit_gym.stream import block_length, draw

from ..base import Agent
from ..kernels import CompiledAgent
from ..specs import AgentSpec
from ..task import Task
from ..zoo.oracle import Oracle
from .tally import Run, Tally, regrets_of

MAX_DRAWN_CELLS = 4096


@dataclass(frozen=True)
class Schedule:
    """How long a run is, and when feedback comes.

    Feedback is handed over after every `batch` rounds, for all but the last `delay` rounds.
    """

    horizon: int
    delay: int = 0
    batch: int = 1

    def __post_init__(self) -> None:
        for name, least in (("horizon", 1), ("delay", 0), ("batch", 1)):
            value = arguments.integer(name, getattr(self, name), least, arguments.MAX_HORIZON)
            object.__setattr__(self, name, value)

    def arrived(self, t: Any) -> Any:
        """How many rounds' feedback is known when round `t` is decided; negative means none."""
        whole_batches = t if self.batch == 1 else t // self.batch * self.batch
        return whole_batches - self.delay if self.delay else whole_batches


class RunError(RuntimeError):
    """A run ended in an exception; the message names the agent, the seed and the round."""

    def __init__(self, label: str, seed: int, when: str, cause: Exception) -> None:
        super().__init__(f"{label} failed at seed {seed}, {when}: {type(cause).__name__}: {cause}")


def run(env: Any, spec: AgentSpec, seed: int, schedule: Schedule, keep_cells: bool = False) -> Run:
    player = _Player(env, seed, schedule)
    try:
        # Its own seed, or an agent that samples from the space would copy the env's stream.
        env.action_space.seed(seed_key(seed, "action space"))
        agent = spec.build(env, seed)
        start = time.perf_counter()
        player.play(agent)
        seconds = time.perf_counter() - start
        cells = _cross_section(agent) if keep_cells else None
    except Exception as error:
        raise RunError(spec.label, seed, f"round {player.t}", error) from error
    return player.tally.finish(seconds, cells)


class _Player:
    def __init__(self, env: Any, seed: int, schedule: Schedule) -> None:
        self.env, self.seed, self.schedule, self.task = env, seed, schedule, Task.of(env)
        self.tally = Tally(schedule.horizon, self.task.dim)
        self.t = 0

    def play(self, agent: Any) -> None:
        if type(self.env) is not BanditEnv:
            self._step_env(agent)
        elif type(agent) is Oracle or self._is_compiled(agent):
            self._play_blocks(agent, in_python=False)
        elif getattr(agent, "reference", False):  # it may look at the env as that moves
            self._step_env(agent)
        else:
            self._play_blocks(agent, in_python=True)

    def _is_compiled(self, agent: Any) -> bool:
        return (
            isinstance(agent, CompiledAgent)
            and agent.plays_blocks
            and agent.task == self.task  # the loop trusts the sizes
        )

    def _play_blocks(self, agent: Any, in_python: bool) -> None:
        """Straight from the stream, which gives what stepping the env would."""
        problem, episode, horizon = self.env.problem, seed_key(self.seed), self.schedule.horizon
        start, waiting = 0, np.empty(0, np.int64)  # the arms of rounds that await feedback
        while start < horizon:
            # Waiting rounds are drawn again, so that a block holds all that it needs.
            acted, first = len(waiting), start - len(waiting)
            length = acted + min(max(block_length(problem), acted), horizon - start)
            block = draw(problem, episode, first, length)
            arrived = _arrivals(self.schedule, first % self.schedule.batch, length)
            arms = np.empty(length, np.int64)
            arms[:acted] = waiting
            self.t = start
            x = block.obs if self.task.is_unit_cube else self.task.unit_cube(block.obs)
            if in_python:
                self._play_in_python(agent, block.obs.copy(), block.rewards, arms, arrived, acted)
            elif type(agent) is Oracle:
                arms = block.best_arm
            else:
                self._play_compiled(agent, x, block.rewards, arms, arrived, acted)
            regrets = regrets_of(block.means, block.best_arm, arms)
            self.tally.add(x[acted:], regrets[acted:])
            start, waiting = first + length, arms[max(arrived[-1], 0) :]

    def _play_compiled(self, agent: CompiledAgent, *block: Any) -> None:
        x, rewards, arms, arrived, acted = block
        arms[acted:] = -1
        try:
            agent._play(x, rewards, arms, arrived, acted)
        except Exception:
            self.t += int(((arms[acted:] >= 0) & (arms[acted:] < self.task.n_arms)).sum())
            raise

    def _play_in_python(self, agent: Any, *block: Any) -> None:
        obs, rewards, arms, arrived, acted = block
        rows, paid, chosen, known = list(obs), rewards.data, arms[:acted].tolist(), arrived.tolist()
        act, update, n_arms = agent.act, agent.update, self.task.n_arms
        row, fed = acted, 0
        try:
            for row in range(acted, len(rows)):
                arm = act(rows[row])
                if type(arm) is not int or not 0 <= arm < n_arms:
                    arm = checked_action(arm, n_arms)
                chosen.append(arm)
                while fed < known[row + 1]:
                    update(rows[fed], chosen[fed], paid[fed, chosen[fed]])
                    fed += 1
        finally:
            self.t += row - acted
        arms[:] = chosen

    def _step_env(self, agent: Any) -> None:
        env, task, horizon = self.env, self.task, self.schedule.horizon
        waiting: deque[tuple[Any, int, float]] = deque()
        seen, regrets = [], []
        obs, _ = env.reset(seed=self.seed)
        for t in range(horizon):
            self.t = t
            seen.append(np.array(obs))
            action = checked_action(agent.act(obs), task.n_arms, task.first_arm)
            kept = obs.copy() if isinstance(obs, np.ndarray) else obs  # an env may reuse its array
            obs, reward, terminated, truncated, info = env.step(action)
            if "regret" not in info:
                raise ValueError('compare needs the env to report info["regret"] at each step')
            regrets.append(info["regret"])
            waiting.append((kept, action, reward))
            while waiting and t + 1 - len(waiting) < self.schedule.arrived(t + 1):
                agent.update(*waiting.popleft())
            if (terminated or truncated) and t + 1 < horizon:
                obs, _ = env.reset()
            if len(seen) == 4096 or t + 1 == horizon:
                self.tally.add(task.unit_cube(np.array(seen)), arguments.numbers("regret", regrets))
                seen, regrets = [], []


@lru_cache(maxsize=4)
def _arrivals(schedule: Schedule, phase: int, length: int) -> np.ndarray:
    """`Schedule.arrived` within a block that starts `phase` rounds into a batch."""
    return np.asarray(schedule.arrived(np.arange(phase, phase + length + 1)) - phase)


def _cross_section(agent: Any) -> list[Any] | None:
    """The cells in the plane of the first two coordinates, with the others at 1/2."""
    partition = agent.partition() if isinstance(agent, Agent) else None
    if partition is None:
        return None
    cells = np.asarray(partition, float)
    if cells.ndim != 3 or cells.shape[1] != 2:
        raise ValueError(f"partition() must have shape (cells, 2, dim), got {cells.shape}")
    crossing = ((cells[:, 0, 2:] <= 0.5) & (cells[:, 1, 2:] > 0.5)).all(axis=1)
    return cells[crossing, :, :2].round(5).tolist() if crossing.sum() <= MAX_DRAWN_CELLS else None
