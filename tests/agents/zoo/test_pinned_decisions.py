"""A built-in agent's decisions change only with its `revision`."""

import json

import pytest
from helpers import CLASSES, DATA, each
from pinned import decisions_of

PINNED = json.loads((DATA / "decisions.json").read_text())


@each(CLASSES)
def test_the_decisions_are_the_pinned_ones(name):
    if name not in PINNED:
        pytest.fail(f"add the output of `python tests/pinned.py {name}` to data/decisions.json")
    assert decisions_of(name) == PINNED[name]
