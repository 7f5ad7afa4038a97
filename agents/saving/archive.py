"""A saved agent is an `.npz` file of plain arrays, one of which describes the rest in JSON."""

import hashlib
import inspect
import io
import sys
import zipfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, overload

import gymnasium as gym
import numpy as np

from covbandit_gym.files import FilePath, expanded, write_atomically

from ..core import registry
from ..core.envs import made_from, recipe_of
from ..core.parameters import constructed
from ..core.task import Task
from . import format1, format2
from .files import Damaged, seal, unseal
from .values import ValueReader, ValueWriter

if TYPE_CHECKING:
    from ..core.agent import Agent
    from ..policies.policy import Policy

KIND, VERSION = "covbandit agent", 3


def save(agent: Any, path: FilePath) -> None:
    arrays: list[np.ndarray] = []
    _write(_described(agent, arrays), arrays, path)


def save_policy(state: dict[str, Any], agent: Any, path: FilePath) -> None:
    """Write a policy and its agent.

    An agent that a file cannot hold is left out; the policy builds it again from its pulls.
    """
    arrays: list[np.ndarray] = []
    content = {"policy": ValueWriter(arrays).encode(state, "the policy"), "agent": None}
    with suppress(TypeError):
        described = agent and _described(agent, more := arrays.copy())
        if described and not described["left_out"]:
            content["agent"], arrays = described, more
    _write(content, arrays, path)


def _described(agent: Any, arrays: list[np.ndarray]) -> dict[str, Any]:
    parameters, left_out = {}, {}
    for name, value in agent.given_params().items():
        try:
            # Apart from the state, which the constructor must not be able to change.
            parameters[name] = ValueWriter(arrays).encode(value, name)
        except TypeError:
            left_out[name] = value
    writer = ValueWriter(arrays, left_out)
    return {
        "name": registry.name_of(type(agent)),
        "class": type(agent).__name__,
        "revision": type(agent).revision,
        "task": asdict(agent.task),
        "env": recipe_of(agent.env),
        "parameters": parameters,
        "left_out": list(left_out),
        "state": {name: writer.encode(v, name) for name, v in agent.snapshot().items()},
    }


def _write(content: dict[str, Any], arrays: list[np.ndarray], path: FilePath) -> None:
    content = content | {"arrays": _digest(arrays)}
    buffer = io.BytesIO()
    description = np.frombuffer(seal(KIND, VERSION, content), np.uint8)
    np.savez_compressed(buffer, *arrays, description=description)
    write_atomically(path, buffer.getvalue())


@overload
def load(path: FilePath, env: gym.Env[Any, Any], **parameters: object) -> "Agent": ...


@overload
def load(path: FilePath, env: None = None, **parameters: object) -> "Agent | Policy": ...


def load(
    path: FilePath, env: gym.Env[Any, Any] | None = None, **parameters: object
) -> "Agent | Policy":
    """Read a saved agent or `Policy`, which goes on exactly as it would have without the break.

    Args:
        env: for `learn` and for the references. A built-in env with plain arguments is made
            again from the file, and needs none.
        parameters: those that a file cannot hold, such as a function. The error names them.

    For an agent of your own, call `YourClass.load`: a file never names code to import.
    `Agent.load` and `Policy.load` tell a type checker which of the two you expect.

    Examples:
        >>> agent = agents.make("binned-ucb", gym.make("NonparamBandit-v0"), seed=0)
        >>> agent.learn(500).save("agent.npz")
        >>> agents.load("agent.npz").learn(100).updates
        600
    """
    return load_as(object, path, env, parameters)


def load_as(expected: Any, path: FilePath, env: Any, given: dict[str, Any]) -> Any:
    """Read a saved agent that must be an `expected`; with `object`, any agent or policy."""
    version, content, arrays = _read(expanded(path))
    if "policy" not in content:
        return _agent(expected, version, content, arrays, path, env, given)
    if expected is not object or env is not None:
        raise ValueError(f"{path} holds a Policy, which has no env; open it with agents.load(path)")

    def inner(factory: Any) -> Any:
        is_known = content["agent"] and isinstance(factory, type)
        return (
            _agent(factory, version, content["agent"], arrays, path, None, {}) if is_known else None
        )

    saved = ValueReader(arrays).decode(content["policy"])
    return resolve_name(registry.POLICY).restored(version, saved, inner, **given)


def _agent(
    expected: Any,
    version: int,
    content: dict[str, Any],
    arrays: list[np.ndarray],
    path: Any,
    env: Any,
    given: dict[str, Any],
) -> Any:
    cls = registry.agent_class(content["name"]) if content["name"] else expected
    name = cls.__name__ if content["name"] else content["class"]
    if cls.__name__ != name or not issubclass(cls, expected):
        raise ValueError(f"{path} holds a {name}; load it with {name}.load(path)")
    if version == 1:
        content = format1.upgraded(content, cls)
    if content["revision"] > cls.revision:
        raise ValueError(
            f"{path} holds revision {content['revision']} of {cls.__name__}, and this code has "
            f"{cls.revision}; upgrade it"
        )
    if set(given) != set(content["left_out"]):
        wanted = "".join(f", {name}=..." for name in content["left_out"])
        raise TypeError(
            f"load takes just the parameters that {path} could not hold: load(path, env{wanted})"
        )
    task = Task(**content["task"] | {"shape": tuple(content["task"]["shape"])})
    env = made_from(content["env"]) if env is None else env
    if env is not None and Task.of(env).spaces() != task.spaces():
        raise ValueError(f"env must have the saved agent's spaces, {task.spaces()}")

    stored = {name: ValueReader(arrays).decode(v) for name, v in content["parameters"].items()}
    # Built-in agents are rebuilt for the task they were made for, whatever the new env declares.
    on_task = env is None or (content["name"] and not cls.reference)
    agent = constructed(cls, task if on_task else env, stored | given)
    agent.env = env
    home = () if content["name"] else vars(sys.modules.get(cls.__module__, cls)).values()
    own_code = [f for f in home if inspect.isfunction(f) and f.__module__ == cls.__module__]
    reader, fresh = ValueReader(arrays, given, own_code), vars(agent)
    snapshot = {name: reader.decode(v, fresh.get(name)) for name, v in content["state"].items()}
    if version == 1:
        snapshot = format1.upgraded_state(snapshot, agent)
    if version <= 2:
        snapshot = format2.upgraded_state(snapshot, agent)
    if content["revision"] == cls.revision:
        agent.restore(snapshot)
    else:
        agent.rebuild(snapshot, content["revision"])
    return agent


def _read(path: Path) -> tuple[int, dict[str, Any], list[np.ndarray]]:
    stored = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(stored) as file:
            names = ["description", *(f"arr_{i}" for i in range(len(file.namelist()) - 1))]
            # A member that is read whole has passed its CRC before NumPy parses it.
            description, *arrays = (np.load(io.BytesIO(file.read(f"{n}.npy"))) for n in names)
    except Exception:  # damage raises many types, in zipfile, its decompressors and NumPy
        if b"_stable_baselines3_version" in stored.getvalue():
            raise ValueError(
                f"{path} was written by Stable-Baselines3's model.save, not by agent.save; open "
                "it with that library, as in PPO.load(path)"
            ) from None
        raise Damaged(f"{path} is truncated, damaged, or not a saved agent") from None
    version, content = unseal(KIND, VERSION, description.tobytes(), path)
    if content["arrays"] != _digest(arrays):
        raise Damaged(f"{path} is damaged or was altered: its arrays' checksum does not match")
    return version, content, arrays


def _digest(arrays: list[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
