"""The suites' problems and stored results. A released version never changes."""

from importlib import resources
from typing import Any

from covbandit_gym import arguments

from ...saving.files import unseal
from . import v1, v2
from .definition import Suite

SUITES, LATEST = {"v1": v1.SUITE, "v2": v2.SUITE}, "v2"
FORMAT = "covbandit suite", 1


def suite_named(version: str) -> Suite:
    return SUITES[arguments.one_of("version", version, SUITES)]


def stored(version: str) -> dict[str, Any]:
    """Return a suite's stored results, as {split: {agent: entry}}.

    An entry has "regrets", seeds by problems, and "reference". Under "random" is each split's list
    of `Benchmark.random_regret`, which spares building the envs.
    """
    file = resources.files(__package__) / f"{version}.jsonl"
    return dict(unseal(*FORMAT, file.read_bytes(), file)[1])
