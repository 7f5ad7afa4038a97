"""A suite is made of benchmark problems, in a tuning split and a test split."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

FIRST_SEED = {"test": 100, "tune": 0}


@dataclass(frozen=True)
class Benchmark:
    """A benchmark is one problem of a suite.

    Its `options` go to `compare`. The built-in agents were developed on a `seen` one.
    """

    make: Callable[[], Any]
    aspects: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    seen: bool = False

    @cached_property
    def env(self) -> Any:
        return self.make()


class Suite(NamedTuple):
    splits: dict[str, dict[str, Benchmark]]
    aspects: tuple[str, ...]
    quick: tuple[str, ...]  # the names of a few test problems that span the aspects
