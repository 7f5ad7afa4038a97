"""Migrate a saved policy from format 2, which kept its pulls as numbers and had no decisions."""

import math
from typing import Any

import numpy as np

from covbandit_gym.stream import seed_key

from ..saving.format2 import with_probabilities
from ..saving.policy_columns import upgraded_columns
from .columns import Schema
from .ledger import Ledger

SEEDS = 4096  # that are tried, since the file does not say whether the policy had one


def upgraded_policy(saved: dict[str, Any]) -> dict[str, Any]:
    """Return a policy's state in format 3. Its stored agent goes on as it is."""
    old, (names, retired), ledger = saved["learner"], saved["arms"], Ledger(None, None)
    history = with_probabilities(old["past"])
    frame, encoder = upgraded_columns(saved["columns"], old["layout"], history.x)
    if history.size:
        ledger.rows.extend(frame)
        rows, ledger.logs = ledger.enter(history.arms), 1
        ledger.entries.log[rows] = ~np.isnan(history.probabilities)  # these keep their order
        for row, reward in enumerate(history.rewards.tolist()):
            ledger.answer(row, reward)
        ledger.due = []
    # The file does not say which columns were dropped, so no later one may become a feature.
    schema = Schema(saved["columns"]["categorical"], takes_new=not history.size)
    if history.size:
        schema.required, schema.source = list(frame), "log"
    trainer: dict[str, Any] = {
        name: old[name] for name in ("spec", "seed", "horizon", "misses")
    } | {
        "next_review": old["next_look"],
        "scatter": float(history.rewards.var() * history.size) if history.size else 0.0,
        "limits": (-math.inf, math.inf),
        "schema": vars(schema),
        "arms": (names, retired, []),
        "encoder": encoder.snapshot(),
        "pulls": np.bincount(history.arms, minlength=len(names)).tolist(),
        "missed": np.zeros(0, int),
    }
    is_seeded = any(
        np.random.default_rng(seed_key(seed, "policy")).integers(2**62) == old["seed"]
        for seed in range(SEEDS)
    )
    return saved | {"ledger": ledger.snapshot(), "trainer": trainer, "is_seeded": is_seeded}
