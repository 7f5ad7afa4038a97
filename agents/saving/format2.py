"""The migration of saved agents and policies from format 2 to format 3.

Format 2 kept pulls in three forms, none of which had the order of the decisions.
"""

from typing import Any

import numpy as np

from covbandit_gym.arguments import MAX_ARMS

from ..core.history import NO_DECISION, History
from .renamed import with_new_keys


def upgraded_state(snapshot: dict[str, Any], agent: Any) -> dict[str, Any]:
    """Return an agent's snapshot in format 3. What a user's own class added stays as it is."""
    if "_intake" not in snapshot or not hasattr(agent, "preprocessing"):
        return snapshot
    kept = snapshot["preprocessing"] = snapshot.pop("_intake")
    for name in ("history", "log"):
        if (rows := kept.get(name)) is not None:
            kept[name] = History.of(rows[:, :-2], rows[:, -2], rows[:, -1]).snapshot()
    if hasattr(agent, "current_rule"):  # squarecb and vw
        kept["history"], waiting = _with_probabilities(snapshot.pop("_past")).snapshot(), {}
        for key, probabilities in snapshot.pop("_awaited").items():
            checksum, arm = divmod(key, agent.n_arms)
            waiting[checksum * MAX_ARMS + arm] = [(NO_DECISION, p, None) for p in probabilities]
        kept["pending"] = vars(agent.preprocessing.pending) | {"waiting": waiting}
    if hasattr(agent, "kernels"):
        _upgrade_compiled(snapshot, agent)
    return with_new_keys(snapshot, agent)


def upgraded_policy(saved: dict[str, Any]) -> dict[str, Any]:
    """Return a policy's state in format 3. Its pending decisions were only counted."""
    learner = saved["learner"]
    history = _with_probabilities(learner.pop("past"))
    was_decided = ~np.isnan(history.probabilities)
    for start, end in learner["logs"]:
        was_decided[start:end] = False
    history.order[was_decided] = np.arange(made := int(was_decided.sum()))
    for name in ("unanswered", "_counted", "_pulled"):
        learner.pop(name, None)
    learner |= {"history": history.snapshot(), "pulled": frozenset(history.arms.tolist())}
    learner |= {"pending": {"made": made}, "embedding": learner.pop("layout")}
    return saved


def restore_first_revision(agent: Any, snapshot: dict[str, Any]) -> np.ndarray:
    """Take back the preprocessing of `auto` or `adaptive-partition` at revision 1.

    That revision scaled covariates to the unit cube. Return the range that it scaled from.
    """
    saved, kept = snapshot["preprocessing"], agent.preprocessing
    frame, vars(agent)["_bookmark"] = saved.get("frame", agent.task.bounds), snapshot["_bookmark"]
    origin = {} if agent.task.levels else {"frame": kept.scaling.frame_for(frame)}
    kept.restore({"is_fixed": True, "log": saved.get("log", kept.log.snapshot())} | origin)
    return np.asarray(frame)


def _with_probabilities(rows: np.ndarray) -> History:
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
