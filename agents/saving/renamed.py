"""The keys of built-in agents' states that format 3 renamed."""

from typing import Any


def with_new_keys(snapshot: dict[str, Any], agent: Any) -> dict[str, Any]:
    return snapshot
