"""`uniform` plays a random arm."""

from typing import ClassVar, NamedTuple

import numpy as np

from ..kernels import CompiledAgent, Environment, Kernels, Turn, kernel
from ..kernels.turn import random_arm


class UniformState(NamedTuple):
    """The state of the uniform agent is empty, apart from a field that numba needs."""

    unused: int = 0


@kernel
def act(s: UniformState, x: np.ndarray, turn: Turn) -> int:
    return random_arm(turn)


@kernel
def update(s: UniformState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    pass


class Uniform(CompiledAgent):
    """The uniform policy plays a random arm, and so shows the regret of learning nothing."""

    kernels = Kernels(UniformState, act, update, checked=False)
    search_space: ClassVar = {}

    def __init__(self, env: Environment, seed: int | None = None) -> None:
        super().__init__(env, seed)
        self.state = UniformState()
