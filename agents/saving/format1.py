"""Migrate saved agents from format 1, which stored arguments and states by position."""

import io
import zipfile
from itertools import pairwise
from typing import Any

import numpy as np

from ..core import registry
from ..core.parameters import POSITIONAL, by_name

# The fields of each `State` as they were then. Never edit these.
_MEANS = "pulls total bins epsilon decay"
_PAST = "past_x past_arms past_rewards"
FIELDS = {
    "binned-oracle": "means bins",
    "full-information": _MEANS,
    "uniform": "unused",
    "linucb": "inverse weights leverage width",
    "epsilon-greedy": _MEANS,
    "binned-ucb": "stats clock bins bound width scale",
    "bse": "pulls total dropped bins cell_horizon gamma",
    "abse": "pulls total dropped links orthants visitor used lifetimes horizon gamma",
    "adaptive-partition": "links sizes beliefs trials below axes totals paths variances key",
    "kernel-ucb": f"sums nodes shares {_PAST} bins width",
    "knn-ucb": "links cuts pages leaves stack distances found buckets k row tallies shrink "
    "theta phi",
    "one-armed": "sums known_arm optimism q",
    "discounted-ucb": "pulls total last_update bins log_gamma width",
    "sliding-window-ucb": "pulls total places rewards bins width",
    "auto": "degrees factors centres scales means roots waves features projections variances "
    f"{_PAST} future remaining",
}


def upgraded(content: dict[str, Any], cls: type) -> dict[str, Any]:
    """Return the file's description in format 2. The values in it are encoded alike in both."""
    args, kwargs = content["arguments"]["tuple"]
    parameters = by_name(cls, args["tuple"], dict(kwargs["dict"]))
    return content | {
        "revision": 1,
        "parameters": parameters | ({POSITIONAL: args} if POSITIONAL in parameters else {}),
        "left_out": [],
        "state": dict(content["state"]["dict"]),
    }


def upgraded_state(snapshot: dict[str, Any], agent: Any) -> dict[str, Any]:
    obs, place = snapshot.pop("_learning_obs", None), snapshot.pop("_learning_place", None)
    snapshot["_bookmark"] = place and {"obs": obs, "place": place}
    if "_core" in snapshot and hasattr(agent, "kernels"):
        _name_compiled_state(snapshot, agent)
    if "trainer" in snapshot and hasattr(agent, "as_model_sees"):
        snapshot["trainer"] = _named_trainer(snapshot["trainer"], agent)
    if hasattr(
        agent, "preprocessing"
    ):  # all that it has learnt is on the scale of the env's bounds
        snapshot["_intake"] = {"is_fixed": True}
        if agent.horizon:  # with no history to learn again, a finer grid would lose its pulls
            snapshot["_intake"]["history"] = None
    return snapshot


def _name_compiled_state(snapshot: dict[str, Any], agent: Any) -> None:
    # The class that set the kernels says whose state this is.
    owner = next(cls for cls in type(agent).__mro__ if "kernels" in vars(cls))
    name = registry.name_of(owner)
    fields = FIELDS[name].split() if name else agent.kernels.State._fields
    state = snapshot["_state"] = dict(zip(fields, snapshot.pop("_fields"), strict=True))
    clock, rng, *_ = snapshot.pop("_core")
    updates, deadline = clock.tolist()
    if snapshot.get("doubling") and not getattr(agent, "doubling", True):
        snapshot["doubling"], deadline = False, -1  # it used to be automatic with no horizon
    if name == "sliding-window-ucb":
        state["ever"] = np.stack([state["pulls"], state["total"]], axis=-1)
    # A file saved after an interrupt may have missed its upkeep, and gone past the deadline.
    is_late = 0 <= deadline <= updates and name is not None
    is_full = name in ("abse", "knn-ucb") and agent.kernels.is_full(agent.state._replace(**state))
    snapshot["_clock"] = {
        "updates": deadline if is_late else updates,
        "deadline": deadline,
        "owed": int(is_late or is_full),
        "rng": int(rng[0]),
    }


def _named_trainer(old: dict[str, Any], agent: Any) -> dict[str, Any]:
    import torch

    with zipfile.ZipFile(io.BytesIO(old["model"].tobytes())) as archive:
        weights = {
            name.removesuffix(".pth"): torch.load(archive.open(name), "cpu", weights_only=True)
            for name in archive.namelist()
            if name.endswith(".pth") and name != "pytorch_variables.pth"
        }
    # A pull now comes with the observation after it, and is counted once that is known.
    pulls, counters = old["pulls"], old["counters"]
    rollout = [(*pull, after[0], False, False) for pull, after in pairwise(pulls)]
    named = {
        "weights": weights,
        "counters": counters | {"num_timesteps": counters["num_timesteps"] + len(rollout)},
        "latest": (*pulls[-1], None, False, False) if pulls else None,
        "rollout": rollout,
        "span": agent.horizon or 100_000,
        "origin": 0.0,
        "generators": dict(zip(("numpy", "torch", "actions"), old["rngs"], strict=True)),
    }
    if "replay" in old:
        position, is_full, tables = old["replay"]
        names = "observations", "next_observations", "actions", "rewards"
        arrays = dict(zip(names, tables, strict=True))
        named["replay"] = {"position": position, "is_full": is_full, "arrays": arrays}
    return named
