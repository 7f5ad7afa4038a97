"""Find the columns of a log that are no features: those the caller names, and those it declares.

Two kinds of log declare theirs, in `attrs` and, since a file loses those, by their layout.
`Policy.log` has a column of a policy's ids. `Results.rounds_of` has the covariates, then
`arm, probability, reward, regret` in just that order, and then the agent's diagnostics.
"""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from covbandit_gym.tables.cells import normalised
from covbandit_gym.tables.read import Names, find_columns, listed

from ..running.recorder import FIXED, NOT_FEATURES

POLICY_ID = r"d[0-9a-f]{16}-\d+"
DEFAULTS = {"arm": "arm", "reward": "reward", "probability": "probability"}
REASONS = {"allowed": "the allowed arms", "is_default": "marks default rewards"}


def declared_roles(frame: pd.DataFrame, attrs: Mapping[Any, Any]) -> dict[str, str]:
    """Return the column of each role if this is a policy's log, and otherwise nothing."""
    names = list(frame)

    def spellings(role: str) -> list[str]:  # a role gives way to a feature by trailing underscores
        return sorted(name for name in names if name.rstrip("_") == role)

    roles = {role: name for role, name in attrs.get("roles", {}).items() if name in frame}
    ids = [name for name in spellings("id") if _holds_policy_ids(frame[name])]
    if not ids:
        return roles
    following = names[names.index(ids[-1]) :]  # the features come before the id
    for role in (*DEFAULTS, "allowed", "is_default"):
        found = [name for name in spellings(role) if name in following]
        if not found and (
            role in DEFAULTS or (role == "allowed" and _holds_lists(frame.get(role)))
        ):
            found = spellings(role)[-1:]  # the columns have been reordered
        if found:
            roles.setdefault(role, found[-1])
    return {"id": ids[-1]} | roles


def role_columns(
    frame: pd.DataFrame, given: Mapping[str, str | None], declared: Mapping[str, str]
) -> dict[str, str]:
    """Return the column of each role. Where the caller left the default, the log's own counts."""
    columns = {}
    for role, name in given.items():
        if role in declared and name == DEFAULTS.get(role):
            columns[role] = declared[role]
        elif role == "probability" and name and normalised(name) not in map(normalised, frame):
            raise ValueError(
                f"data has no column {name!r} for probability; its columns are {list(frame)[:30]}. "
                'If the log has none, pass probability="estimate"'
            )
        elif name is not None:
            [columns[role]] = find_columns(frame, role, str(name))
    if len(set(columns.values())) < len(columns):
        raise ValueError(
            f"{', '.join(columns)} must be different columns, got {list(columns.values())}"
        )
    return columns


def left_out_columns(
    frame: pd.DataFrame, roles: list[tuple[str, str]], drop: Names, attrs: Mapping[Any, Any]
) -> dict[str, str]:
    """Return each column that is no feature, with the reason, in the log's order."""
    recorded = attrs.get(NOT_FEATURES) or _recorded(list(frame))
    reasons = dict.fromkeys(recorded, "recorded with the round")
    reasons |= dict.fromkeys(find_columns(frame, "drop", listed("drop", drop)), "dropped")
    reasons |= {name: REASONS.get(role, f"the {role}") for role, name in roles}
    return {name: reasons[name] for name in frame if name in reasons}


def _recorded(names: list[str]) -> list[str]:
    """Return the columns that are no covariates, if these are laid out as recorded rounds."""
    start = names.index("arm") if "arm" in names else 0
    has_index = names[0] == "round" and start > 1
    # Without probabilities the layout is too ordinary, unless the saved index confirms it.
    layouts = [FIXED, *[tuple(name for name in FIXED if name != "probability")] * has_index]
    if start and any(tuple(names[start : start + len(own)]) == own for own in layouts):
        return [*["round"] * has_index, *names[start:]]
    return []


def _holds_policy_ids(column: pd.Series) -> bool:
    pattern = re.compile(POLICY_ID)
    cells = column.to_numpy() if column.dtype.kind in "OU" else ()
    return any(isinstance(cell, str) and pattern.fullmatch(cell) for cell in cells)


def _holds_lists(column: pd.Series | None) -> bool:
    return column is not None and all(str(cell)[:1] == "[" for cell in column.dropna().head(100))
