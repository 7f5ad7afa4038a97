"""Format 3 renamed some keys of built-in agents' states, and this module migrates them."""

from typing import Any

from ..core import registry

# For an agent and a part of its snapshot: the new key for each old one, at any depth.
_SHARED = {"guard": "reward_stats", "taming": "winsoriser", "settled": "reference"}
RENAMED = {
    ("adaptive-partition", "_state"): _SHARED | {"trials": "cuts"},
    ("auto", "_state"): _SHARED
    | {
        "past_surprises": "residuals",
        "waves": "process",
        "scouts": "sampler",
        "unknown": "threshold",
        "hope": "cusum",
        "learners": "tabular",
        "own": "per_arm",
        "rival": "multiclass",
        "near": "neighbours",
        "net": "network",
        "record": "error_sums",
        "doubts": "local_sds",
        "estimated": "cache_key",
        "waves_bonus": "process_bonus",
        "lost_bonus": "miss_bonus",
    },
    ("auto", "_fitter"): {
        "model": "process",
        "own": "per_arm",
        "centre": "reward_mean",
        "spread": "reward_sd",
        "can_wave": "can_fit_process",
        "first_waves": "first_process_fit",
        "next_waves": "next_process_fit",
        "sleeper": "paused",
        "verdict_at": "review_at",
        "memory": "window",
        "watched_from": "tested_from",
        "last_stretch": "last_segment",
        "next_look": "next_trend_test",
        "flush": "largest_batch",
        "waves": "process",  # this and the next are values of `paused`
        "learners": "tabular",
    },
}


def with_new_keys(snapshot: dict[str, Any], agent: object) -> dict[str, Any]:
    """Rename the keys in the snapshot of a built-in agent, or of a subclass of one."""
    names = {registry.name_of(cls) for cls in type(agent).__mro__}
    for (name, part), words in RENAMED.items():
        if name in names and part in snapshot:
            snapshot[part] = _renamed(snapshot[part], words)
    if "auto" in names and isinstance(process := snapshot["_state"].get("process"), dict):
        for key in process.keys() & {"future", "remaining"}:  # they belong to the bonus
            snapshot["_state"][key] = process.pop(key)
    return snapshot


def _renamed(value: Any, words: dict[str, str]) -> Any:
    """Rename the keys of nested dicts, and the values that are words."""
    if isinstance(value, dict):
        return {words.get(key, key): _renamed(part, words) for key, part in value.items()}
    return words.get(value, value) if isinstance(value, str) else value
