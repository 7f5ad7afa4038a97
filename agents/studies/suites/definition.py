"""What a suite is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from covbandit_gym.stream import draw

FIRST_SEED = {"test": 100, "tune": 0}


@dataclass(frozen=True)
class Bench:
    """One problem. `options` go to `compare`; `seen` marks one that agents were developed on."""

    make: Callable[[], Any]
    aspects: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    seen: bool = False

    @cached_property
    def env(self) -> Any:
        return self.make()

    def random_regret(self) -> float:
        """A random arm's expected regret, on one episode's covariates."""
        means = draw(self.env.problem, 0, 0, self.env.horizon).means
        return float((means.max(axis=1) - means.mean(axis=1)).sum())


class Suite(NamedTuple):
    splits: dict[str, dict[str, Bench]]
    aspects: tuple[str, ...]
    quick: tuple[str, ...]  # the names of a few test problems that span the aspects
