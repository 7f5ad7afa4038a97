"""How often `act` picks each arm, found by asking copies of an agent whose rule is not known."""

import copy
import io
import pickle
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from covbandit_gym.env import checked_action

from .randomness import global_states, sparing_global_generators


def frequencies(
    agent: Any, copied: Callable[[dict[int, Any]], Any], batch: np.ndarray, samples: int
) -> np.ndarray:
    """(rows, arms). `copied(memo)` deep-copies the agent.

    Each decision is that of the agent as it is now. Only its generators go on from one to the next.
    """
    memo: dict[int, Any] = {}
    twin = copied(memo)
    own = [id(part) for part in twin.generators()]
    shared = {key: part for key, part in memo.items() if _is_generator(part) or id(part) in own}
    generators, kept_out = list(shared.values()), [*shared.values(), agent.env]
    untouched, first_arm = _contents(twin, kept_out), agent.task.first_arm

    def counts_at(obs: Any) -> np.ndarray:
        def arm_of(actor: Any) -> int:
            return checked_action(actor.act(copy.copy(obs)), agent.n_arms, first_arm) - first_arm

        def draws() -> bytes:
            return pickle.dumps(([_state_of(each) for each in generators], global_states()))

        actor, before = copied(dict(shared)), draws()
        arms = [arm_of(actor)]
        if draws() != before:
            arms += [arm_of(actor) for _ in range(samples - 1)]
            if untouched is None or _contents(actor, kept_out) != untouched:  # acting changed it
                arms = [arm_of(copied(dict(shared))) for _ in range(samples)]
        return np.bincount(arms, minlength=agent.n_arms) / len(arms)

    rows = sparing_global_generators(lambda: [counts_at(obs) for obs in batch])
    return np.reshape(rows, (len(batch), agent.n_arms))


def _is_generator(value: Any) -> bool:
    kinds = np.random.Generator, np.random.RandomState, random.Random
    torch = sys.modules.get("torch")
    return isinstance(value, (*kinds, torch.Generator) if torch else kinds)


def _state_of(generator: Any) -> Any:
    return generator.get_state().numpy() if hasattr(generator, "initial_seed") else generator


def _contents(agent: Any, kept_out: list[Any]) -> bytes | None:
    """Bytes that change when the agent does; None if it cannot be told."""
    left_out = set(map(id, kept_out))

    class Reader(pickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            is_code = isinstance(value, type | type(_contents))
            return "" if is_code or (id(value) in left_out and value is not None) else None

    reader = Reader(written := io.BytesIO())
    reader.fast = True  # no memo, whose numbering depends on which equal objects are one
    try:
        reader.dump({name: v for name, v in vars(agent).items() if name not in agent.unsaved})
    except Exception:  # a cycle, or something that only deepcopy can copy
        return None
    return written.getvalue()
