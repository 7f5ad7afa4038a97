"""Migrate saved agents from format 2 to format 3.

Format 2 kept pulls in three forms, none of which had the order of the decisions. Format 3
also renamed some keys of built-in agents' states.
"""

from typing import Any

import numpy as np

from covbandit_gym.arguments import MAX_ARMS

from ..core import registry
from ..core.history import NO_DECISION, History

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


def upgraded_state(snapshot: dict[str, Any], agent: Any) -> dict[str, Any]:
    """Return an agent's snapshot in format 3. What a user's own class added stays as it is."""
    if "_intake" not in snapshot or not hasattr(agent, "preprocessing"):
        return snapshot
    kept = snapshot["preprocessing"] = snapshot.pop("_intake")
    kept["next_review"] = kept.pop("next_look", 2)
    for name in ("history", "log"):
        if (rows := kept.get(name)) is not None:
            kept[name] = History.of(rows[:, :-2], rows[:, -2], rows[:, -1]).snapshot()
    if hasattr(agent, "current_rule"):  # squarecb and vw
        kept["history"] = with_probabilities(snapshot.pop("_past")).snapshot()
        waiting = agent.preprocessing.pending.waiting
        for key, probabilities in snapshot.pop("_awaited").items():
            checksum, arm = divmod(key, agent.n_arms)
            waiting[checksum * MAX_ARMS + arm] = [(NO_DECISION, p) for p in probabilities]
        kept["pending"] = agent.preprocessing.pending.snapshot()
    if hasattr(agent, "kernels"):
        _upgrade_compiled(snapshot, agent)
    return _with_new_keys(snapshot, agent)


def restore_first_revision(agent: Any, snapshot: dict[str, Any]) -> np.ndarray:
    """Take back the preprocessing of `auto` or `adaptive-partition` at revision 1.

    That revision scaled covariates to the unit cube. Return the range that it scaled from.
    """
    saved, kept = snapshot["preprocessing"], agent.preprocessing
    frame, vars(agent)["_bookmark"] = saved.get("frame", agent.task.bounds), snapshot["_bookmark"]
    origin = {} if agent.task.levels else {"frame": kept.scaling.frame_for(frame)}
    kept.restore({"is_fixed": True, "log": saved.get("log", kept.log.snapshot())} | origin)
    return np.asarray(frame)


def with_probabilities(rows: np.ndarray) -> History:
    """Return the history of rows that end with the probability, the arm and the reward."""
    return History.of(rows[:, :-3], rows[:, -2], rows[:, -1], probabilities=rows[:, -3])


def _upgrade_compiled(snapshot: dict[str, Any], agent: Any) -> None:
    state, clock, fields = snapshot["_state"], snapshot["_clock"], agent.kernels.State._fields
    if "past_x" in state and "past_x" not in fields:
        history = History.of(*(state.pop(name) for name in ("past_x", "past_arms", "past_rewards")))
        history.used[0] = min(clock["updates"], history.size)
        state["history"] = history._asdict()
    if "clock" not in fields:
        state.pop("clock", None)  # binned UCB once saved ln t, which follows from the updates
    # The noise was measured by successive rewards, which overstates it. New pulls soon outweigh it.
    jumps = np.int64(clock.get("squared_jumps", 0)).view(float).item()
    snapshot["_noise_sums"] = [jumps / max(2 * (clock.get("rewards", 0) - 1), 1), float(jumps > 0)]


def _with_new_keys(snapshot: dict[str, Any], agent: object) -> dict[str, Any]:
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
