"""Saved agents: an `.npz` file of plain arrays, one of which holds JSON that describes the rest."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from covbandit_gym import ENV_IDS
from covbandit_gym.env import BanditEnv

from . import plain, registry
from .base import A, Agent
from .storage import seal, unseal, write_atomically
from .task import Task

KIND, VERSION = "covbandit agent", 1


def save(agent: Agent, path: str | os.PathLike[str]) -> None:
    encoder = plain.Encoder()
    arrays = encoder.arrays
    content = {
        "name": registry.name_of(type(agent)),
        "class": type(agent).__name__,
        "task": agent.task.fields(),
        "env": _recipe(agent.env),
        "arguments": encoder.encode(agent._given, "the constructor's argument "),
        "state": encoder.encode(agent.snapshot(), "the attribute "),
        "arrays": _digest(arrays),
    }
    buffer = io.BytesIO()
    description = np.frombuffer(seal(KIND, VERSION, content), np.uint8)
    np.savez_compressed(buffer, *arrays, description=description)
    write_atomically(Path(path), buffer.getvalue())


def load(path: str | os.PathLike[str], env: Any = None) -> Agent:
    """Read a saved agent. It goes on exactly as it would have without the break.

    Args:
        env: for `learn` and for the references. A built-in env with plain arguments is made
            again from the file, and needs none.

    For an agent of your own, call `YourClass.load`: a file never names code to import.
    """
    return load_as(Agent, path, env)  # type: ignore[type-abstract]


def load_as(expected: type[A], path: str | os.PathLike[str], env: Any) -> A:
    content, arrays = _read(Path(path))
    found: Any = registry.agent_class(content["name"]) if content["name"] else expected
    if found.__name__ != content["class"] or not issubclass(found, expected):
        name = content["class"]
        raise ValueError(f"{path} holds a {name}; load it with {name}.load(path)")
    task = Task(**content["task"] | {"shape": tuple(content["task"]["shape"])})
    if env is None and content["env"] and content["env"]["id"] in ENV_IDS:
        env = gym.make(content["env"]["id"], **content["env"]["parameters"])
    if env is not None and Task.of(env).spaces() != task.spaces():
        raise ValueError(f"env must have the saved agent's spaces, {task.spaces()}")

    args, kwargs = plain.decode(content["arguments"], arrays)
    # Built-in agents are rebuilt for the task they were made for, whatever the new env declares.
    on_task = env is None or (content["name"] and not found.reference)
    agent: A = found(task if on_task else env, *args, **kwargs)
    agent.env = env
    snapshot = plain.decode(content["state"], arrays)
    plain.lend_factories(snapshot, vars(agent))
    agent.restore(snapshot)
    if agent._learning_place is None:  # only this package's envs can be taken back to a round
        agent._learning_obs = None
    return agent


def _read(path: Path) -> tuple[dict[str, Any], list[np.ndarray]]:
    stored = io.BytesIO(path.read_bytes())
    try:
        with np.lib.npyio.NpzFile(stored, allow_pickle=False) as file:
            description = file["description"].tobytes()
            arrays = [file[f"arr_{i}"] for i in range(len(file.files) - 1)]
    except (ValueError, KeyError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise ValueError(f"{path} is truncated, damaged, or not a saved agent") from None
    content = unseal(KIND, VERSION, description, path)
    if content["arrays"] != _digest(arrays):
        raise ValueError(f"{path} is damaged or was altered: its arrays' checksum does not match")
    return content, arrays


def _digest(arrays: list[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _recipe(env: Any) -> dict[str, Any] | None:
    """How to make the env again, if that takes only plain arguments and no other file."""
    if not isinstance(env, BanditEnv) or env.spec is None or env.problem.tabular:
        return None
    parameters = {name: value for name, value in env.spec.kwargs.items() if name != "problem"}
    try:
        return {"id": env.spec.id, "parameters": json.loads(json.dumps(parameters, default=_list))}
    except TypeError:
        return None


def _list(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError
