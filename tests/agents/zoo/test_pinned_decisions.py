"""A built-in agent's decisions change only with its `revision`."""

import json

from helpers import CLASSES, each
from pinned import FILE, decisions_of

PINNED = json.loads(FILE.read_text())


@each(CLASSES)
def test_the_decisions_are_the_pinned_ones(name):
    assert name in PINNED, f"run `python tests/pinned.py {name}`"
    assert decisions_of(name) == PINNED[name]
