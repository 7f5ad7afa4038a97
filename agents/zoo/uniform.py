"""A random arm."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..kernels import CompiledAgent, Kernels, Turn, kernel
from ..kernels.turn import random_arm


class State(NamedTuple):
    unused: int = 0


@kernel
def act(s: State, x: np.ndarray, turn: Turn) -> int:
    return random_arm(turn)


@kernel
def update(s: State, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    pass


class Uniform(CompiledAgent):
    """A uniformly random arm: the regret of learning nothing."""

    kernels = Kernels(State, act, update, checked=False)
    search_space: ClassVar = {}

    def __init__(self, env: Any, seed: int | None = None) -> None:
        super().__init__(env, seed)
        self.state = State()
