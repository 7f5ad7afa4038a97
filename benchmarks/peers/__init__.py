"""Each peer library has one driver here, in the module of its name.

A bandit's driver function takes covariates (rounds, dim), rewards (rounds, arms), a seed and
settings, and returns a `Run`. It may use all the covariates at once, to scale them and to save
time, but it learns only the rewards of the arms that it pulls.

This file imports only the standard library, because gymnax runs in an environment of its own.
"""

from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import NamedTuple


class Run(NamedTuple):
    """A run holds the arms pulled and, if it decided in batches, a way to time one decision."""

    arms: Sequence[int]
    time_single_decision: Callable[[], float] | None = None


class Peer:
    """A peer is a driver function, such as "coba.lints", with its settings.

    The driver is imported at the first call, so a script needs only the libraries that it runs.
    """

    def __init__(self, name, **settings):
        self.name, self.settings = name, settings

    def __call__(self, x, rewards, seed):
        function = resolve_name(f"{__name__}.{self.name.replace('.', ':')}")
        return function(x, rewards, seed, **self.settings)
