"""What a worker process runs. It is sent code and data, and touches no file."""

import copy
import pickle
import traceback
from functools import lru_cache
from typing import Any, NamedTuple

from covbandit_gym.env import BanditEnv

from .run import RunError, Schedule, run
from .tally import Run


class Failure(NamedTuple):
    message: str
    traceback: str


def work(
    ticket: int, env: Any, spec: Any, seed: int, schedule: Schedule, keep_cells: bool
) -> tuple[int, Run | Failure]:
    """`env` and `spec` come as objects, or packed if from another process."""
    env, spec = (_unpack(part) if isinstance(part, bytes) else part for part in (env, spec))
    if type(env) is not BanditEnv:  # a wrapper may remember earlier runs
        env = copy.deepcopy(env)
    try:
        return ticket, run(env, spec, seed, schedule, keep_cells)
    except RunError as error:
        return ticket, Failure(str(error), "".join(traceback.format_exception(error.__cause__)))


_unpack = lru_cache(maxsize=16)(pickle.loads)
