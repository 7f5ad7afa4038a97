"""Agents for bandits with covariates, under one interface, and the tools to compare them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import covbandit_gym  # noqa: F401  (registers the ids)

from .registry import AGENTS, make, names

if TYPE_CHECKING:
    from .base import Agent as Agent
    from .bench.compare import compare as compare
    from .bench.rates import rates as rates
    from .bench.results import Results as Results
    from .bench.results import load_results as load_results
    from .bench.suite import suite as suite
    from .bench.sweep import sweep as sweep
    from .checks import check_agent as check_agent
    from .saving import load as load

# Each name is imported at its first use, which keeps numba, pandas and torch out of `--help`.
_MODULES = {
    "Agent": "base",
    "Results": "bench.results",
    "RunsFailed": "bench.execute",
    "SB3Agent": "zoo.sb3",
    "check_agent": "checks",
    "compare": "bench.compare",
    "load": "saving",
    "load_results": "bench.results",
    "rates": "bench.rates",
    "suite": "bench.suite",
    "sweep": "bench.sweep",
} | {place.split(":")[1]: "zoo." + place.split(":")[0] for place in AGENTS.values()}

__all__ = ["make", "names", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
