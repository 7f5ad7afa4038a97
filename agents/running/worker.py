"""Make one run: one agent, one seed, exactly `horizon` pulls. This may be in another process."""

import copy
import gc
import os
import threading
import time
import traceback
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

import numpy as np

from covbandit_gym.stream import seed_key

from ..core.agent import Agent
from ..core.envs import bandit_in, instances_of, stream_of
from ..core.loops.blocks import Blocks, suits_blocks
from ..core.loops.schedule import Schedule
from ..core.loops.steps import Steps
from ..core.loops.tally import Run, Tally
from ..core.task import Task
from .libraries import loaded_versions
from .recorder import Recorder
from .serialisation import LazyPickle
from .specs import AgentSpec

MAX_DRAWN_CELLS = 4096
# Threads of one process share the env and the global generators of NumPy and torch, so their runs
# take turns. Under the interpreter's lock they would gain little by overlapping.
_RUN_LOCK = threading.RLock()
_RUNNING_THREADS: list[int] = []  # the thread that holds the lock, once for each nested run


class Setting(NamedTuple):
    """A setting holds the env and schedule that all the runs of an experiment share."""

    env: Any
    task: Task
    horizon: int
    schedule: Schedule
    recorded: tuple[str, ...] = ()  # the columns to keep of every round


class Failure(NamedTuple):
    """A failure describes an exception in a run as text, which can leave any process."""

    message: str
    traceback: str


def failed(label: str, seed: int, when: str, cause: Exception) -> str:
    return f"{label} failed at seed {seed}, {when}: {type(cause).__name__}: {cause}"


def prepare(parent: Connection, context: int) -> None:
    """Set up a new worker process, which ends when the far end of the pipe `parent` closes.

    `context` is only there for joblib, which starts new workers when these arguments change.
    """

    def end_with_parent() -> None:
        while (main := threading.main_thread()).is_alive():
            if wait([parent], timeout=0):  # nothing is ever sent
                os._exit(1)
            main.join(0.5)

    # A daemon would outlast an ordinary exit, and keep agents' open files from being flushed.
    threading.Thread(target=end_with_parent).start()
    gc.set_threshold(10_000)  # imports make many objects and no garbage


def work(
    index: int, setting: LazyPickle, spec: LazyPickle, seed: int, keep_cells: bool
) -> tuple[int, Run | Failure]:
    with _RUN_LOCK:
        _RUNNING_THREADS.append(threading.get_ident())
        try:
            return index, run(setting(), spec(), seed, keep_cells)
        finally:
            _RUNNING_THREADS.pop()


def is_inside_a_run() -> bool:
    """Say whether this thread is making a run, in which case nested runs must stay on it."""
    return threading.get_ident() in _RUNNING_THREADS


def run(setting: Setting, spec: AgentSpec, seed: int, keep_cells: bool) -> Run | Failure:
    env, task, horizon, schedule, recorded = setting
    tally = Tally(task, horizon)
    if not stream_of(env):
        env = copy.deepcopy(env)  # a wrapper may remember earlier runs
    loop: Blocks | Steps | None = None
    try:
        # Its own seed, or an agent that samples from the space would copy the env's stream.
        env.action_space.seed(seed_key(seed, "action space"))
        if instances_of(env):  # the agent is built for this seed's problem
            bandit_in(env).reset(seed=seed)  # type: ignore[union-attr]
            task = Task.of(env)
        problem, agent = stream_of(env), spec.build(env, seed)
        start = time.perf_counter()
        recorder = Recorder(agent, env, task, horizon, recorded) if recorded else None
        if problem and not recorder and suits_blocks(agent, task):
            loop = Blocks(problem, seed, schedule)
            loop.play(agent, horizon, tally)
        else:
            loop = Steps(recorder or env, task, env.reset(seed=seed)[0], schedule)
            loop.play(recorder or agent, horizon, tally.add_step)
        seconds = time.perf_counter() - start
        finished = tally.finish(seconds, _cross_section(agent) if keep_cells else None)
        return finished._replace(versions=loaded_versions(), rounds=recorder and recorder.rounds)
    except Exception as error:
        when = f"round {loop.round}" if loop else "before round 0"
        return Failure(failed(spec.label, seed, when, error), traceback.format_exc())


def _cross_section(agent: Any) -> list[Any] | None:
    """Return the cells in the plane of the first two coordinates, with the others at 1/2."""
    partition = agent.partition() if isinstance(agent, Agent) else None
    if partition is None:
        return None
    cells = np.asarray(partition, float)
    if cells.ndim != 3 or cells.shape[1] != 2:
        raise ValueError(f"partition() must have shape (cells, 2, dim), got {cells.shape}")
    crossing = ((cells[:, 0, 2:] <= 0.5) & (cells[:, 1, 2:] > 0.5)).all(axis=1)
    return cells[crossing, :, :2].round(5).tolist() if crossing.sum() <= MAX_DRAWN_CELLS else None
