"""Every pull so far, for agents that refit from scratch now and then."""

from typing import Any

import numpy as np

from covbandit_gym.jit import kernel

from .agent import grown

FIELDS = ("past_x", "past_arms", "past_rewards")


def empty_history(dim: int) -> dict[str, np.ndarray]:
    return dict(
        zip(
            FIELDS,
            (np.zeros((0, dim), np.float32), np.zeros(0, np.int16), np.zeros(0)),
            strict=True,
        )
    )


def with_room(state: Any, rounds: int) -> Any:
    """The state, with a history that can hold this many rounds."""
    if rounds <= len(state.past_arms):
        return state
    rows = max(rounds, 2 * len(state.past_arms))
    return state._replace(**{name: grown(getattr(state, name), rows) for name in FIELDS})


@kernel
def record(state: Any, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    for axis in range(len(x)):
        state.past_x[t - 1, axis] = x[axis]
    state.past_arms[t - 1], state.past_rewards[t - 1] = arm, reward
