"""A suite is made of benchmark problems, in a tuning split and a test split."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from covbandit_gym.stream import draw

FIRST_SEED = {"test": 100, "tune": 0}


@dataclass(frozen=True)
class Benchmark:
    """One problem of a suite. `options` go to `compare`; agents were developed on a `seen` one."""

    make: Callable[[], Any]
    aspects: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    seen: bool = False

    @cached_property
    def env(self) -> Any:
        return self.make()

    def random_regret(self) -> float:
        """Return a random arm's expected regret, on one episode's covariates."""
        means = draw(self.env.problem, 0, 0, self.env.horizon).means
        return float((means.max(axis=1) - means.mean(axis=1)).sum())


class Suite(NamedTuple):
    splits: dict[str, dict[str, Benchmark]]
    aspects: tuple[str, ...]
    quick: tuple[str, ...]  # the names of a few test problems that span the aspects
