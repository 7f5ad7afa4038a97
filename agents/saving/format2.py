"""The migration of saved agents and policies from format 2 to format 3."""

from typing import Any

from .renamed import with_new_keys


def upgraded_state(snapshot: dict[str, Any], agent: Any) -> dict[str, Any]:
    return with_new_keys(snapshot, agent)
