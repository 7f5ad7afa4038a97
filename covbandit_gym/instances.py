"""An env can hold many instances of one family, so that each episode has its own problem."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from . import arguments
from .problem import Family, Problem, build_problem, family_of
from .stream.chunks import CHUNK
from .stream.draws import GOLDEN, Rounds

MAX_INSTANCE = 2**62
MAX_KEPT, MAX_KEPT_BYTES = 4096, 2**27


class Instances:
    """A family's instances are built as they are needed, and cached up to a limit."""

    def __init__(self, family: Family, parameters: dict[str, Any], instances: object) -> None:
        self.numbers = instance_numbers(instances)
        if isinstance(family, Problem) or "instance" not in arguments.keywords(family_of(family)):
            raise TypeError("instances= needs a family of problems with an instance parameter")
        if "instance" in parameters:
            raise TypeError("pass instance= or instances=, not both")
        self._family, self._parameters = family_of(family), parameters
        self.first = build_problem(family, parameters | {"instance": self.numbers[0]})
        size = sum(v.nbytes for v in vars(self.first).values() if isinstance(v, np.ndarray))
        self._max_kept = min(MAX_KEPT, MAX_KEPT_BYTES // (size + 1))
        self._kept: dict[int, Problem] = {}

    def chosen(self, seed: int | None, episode: int) -> int:
        """Choose an episode's instance: in turn by its seed, or at random if it has none."""
        index = (episode * int(GOLDEN) >> 32) % 2**64 if seed is None else seed
        return in_turn(self.numbers, index)

    def problem(self, instance: int) -> Problem:
        if instance == self.numbers[0]:
            return self.first
        if (found := self._kept.get(instance)) is None:
            if len(self._kept) >= self._max_kept:
                self._kept.clear()
            self._kept[instance] = found = self.first.sibling(instance) or self._built(instance)
        return found

    def _built(self, instance: int) -> Problem:
        built: Problem = self._family(**self._parameters, instance=instance)
        if any(getattr(built, n) != getattr(self.first, n) for n in ("dim", "n_arms", "horizon")):
            raise ValueError(
                f"instances {self.numbers[0]} and {instance} differ in dim, n_arms or horizon"
            )
        return built

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}


class Mixed:
    """This source draws the rounds of copy i from problem i."""

    def __init__(self, problems: list[Problem]) -> None:
        self.problems, first = problems, problems[0]
        self.dim, self.n_arms, self.horizon = first.dim, first.n_arms, first.horizon
        self.grain = max(CHUNK, first.grain)  # each copy costs a call

    def draw(self, rounds: Rounds) -> Any:
        by_copy = (np.ascontiguousarray(part.reshape(-1, len(self.problems)).T) for part in rounds)
        drawn = [p.draw(Rounds(*own)) for p, *own in zip(self.problems, *by_copy, strict=True)]
        parts = (np.array(part).swapaxes(0, 1) for part in zip(*drawn, strict=True))
        return tuple(part.reshape(-1, *part.shape[2:]) for part in parts)


def in_turn(numbers: Sequence[int], seed: int) -> int:
    """Return the instance that a seed takes."""
    return numbers[seed % len(numbers)]


def checked_instance(instance: object) -> int:
    return arguments.integer("an instance", instance, 0, MAX_INSTANCE)


def instance_numbers(instances: object) -> Sequence[int]:
    """Read the instances' numbers from a count, a range or the text of one, or a list."""
    if isinstance(instances, str):
        if not re.fullmatch(r"range\( *\d+ *(, *-?\d+ *){0,2}\)", instances):
            raise ValueError(arguments.refusal("instances", "a count, range or list", instances))
        instances = range(*map(int, re.findall(r"-?\d+", instances)))
    if not isinstance(instances, Iterable):
        instances = range(arguments.integer("instances", instances, 1, MAX_INSTANCE))
    if not isinstance(instances, range):
        instances = [checked_instance(instance) for instance in instances]
    if not instances:
        raise ValueError("instances must hold at least one instance")
    checked_instance(instances[0]), checked_instance(instances[-1])
    return instances
