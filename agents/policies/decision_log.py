"""A policy's log is the table of its decisions."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .ledger import Ledger


def decision_log(ledger: Ledger, arm_names: Callable[[], list[Any]]) -> pd.DataFrame:
    """Return the ledger's decisions, with their features first.

    Args:
        arm_names: it is called after the decisions are read, since an arm may be added meanwhile.
    """
    with ledger.index_lock:
        with ledger.lock:
            e, size = ledger.entries, ledger.size
        rows = np.flatnonzero(~np.isnan(e.probability[:size]))
        frame, rewards, names = ledger.rows.frame(rows, lists=True), e.reward[rows], arm_names()
    columns = {
        "id": pd.Series(list(map(ledger.id_of, e.made[rows].tolist())), dtype=object),
        "arm": pd.Series(names).take(e.arm[rows]).to_numpy(),
        "probability": e.probability[rows],
        "reward": rewards,
    }
    used, indices = np.unique(e.allowed[rows], return_inverse=True)
    masks = [ledger.masks[index] for index in used]
    if any(mask != b"\1" * len(names) for mask in masks):
        lists = [[names[arm] for arm, flag in enumerate(mask) if flag] for mask in masks]
        texts = [json.dumps(allowed, ensure_ascii=False) for allowed in lists]
        columns["allowed"] = np.array(texts, object)[indices]
    roles = {}
    for role, column in columns.items():
        name = role
        while name in frame:  # a feature keeps its name
            name += "_"
        frame[name], roles[role] = column, name
    if list(roles) != list(roles.values()):
        frame.attrs["roles"] = roles
    return frame
