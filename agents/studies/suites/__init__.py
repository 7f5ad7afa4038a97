"""This package holds the suites' problems and stored results. A released suite never changes."""

from importlib import resources
from typing import Any

from ...saving.files import unseal
from . import v1, v2

SUITES, LATEST = {"v1": v1.SUITE, "v2": v2.SUITE}, "v2"
FORMAT = "covbandit suite", 1


def stored(version: str) -> dict[str, Any]:
    """Return a suite's stored results, as {split: {agent: entry}}.

    An entry has "regrets", seeds by problems, and "reference". Under "random" is each split's list
    of a random arm's expected regrets, which spares building the envs.
    """
    file = resources.files(__package__) / f"{version}.jsonl"
    return dict(unseal(*FORMAT, file.read_bytes(), file)[1])
