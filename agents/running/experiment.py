"""A checked plan: these agents, on this env, for these seeds."""

import copy
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym

from covbandit_gym import ENV_IDS, arguments

from ..envs import ManyEpisodes, horizon_of, instances_of, stream_of
from ..loops.schedule import Schedule
from ..loops.tally import Run
from ..task import Task
from .records import agent_record, env_record
from .specs import AgentSpec, agent_specs
from .store import Store
from .worker import Setting, failed

MAX_SEEDS = 10**7


def make_env(env_id: str, **parameters: Any) -> Any:
    """`gym.make`, with the valid ids for a wrong one, and errors kept to their cause."""
    if ":" not in env_id and env_id not in gym.registry:
        raise ValueError(f"there is no env {env_id!r}; valid ids: {', '.join(ENV_IDS)}")
    try:
        return gym.make(env_id, **parameters)
    except TypeError as error:
        raise TypeError(str(error).split(" was raised from the environment")[0]) from None


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        return list(range(arguments.integer("seeds", seeds, 1, MAX_SEEDS)))
    listed = [arguments.integer("each of seeds", seed, 0) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(arguments.refusal("seeds", "a count, or distinct integers", listed))
    return sorted(listed)


class Experiment:
    """Building one refuses every mistake that can be seen before a run; it writes nothing."""

    def __init__(
        self,
        env: Any,
        agents: Any,
        seeds: int | Iterable[int],
        horizon: int | None = None,
        delay: int = 0,
        batch: int = 1,
        out: Any = None,
        instances: Any = None,
    ) -> None:
        self.specs, self.seeds = agent_specs(agents), seed_list(seeds)
        env = _with_horizon(env if instances is None else _with_instances(env, instances), horizon)
        if instances_of(env):  # so that the records do not depend on where the caller's env was
            env = env if stream_of(env) else copy.deepcopy(env)
            env.unwrapped.reset(seed=0)
        self.setting = Setting(env, Task.of(env), horizon_of(env) or 0, Schedule(delay, batch))
        for spec in self.specs:
            _try_to_build(spec, env, self.seeds[0])
        self.store = None if out is None else Store(Path(out))
        self.env_record = env_record(self.setting)
        self.agent_records = {spec.label: agent_record(spec) for spec in self.specs}
        self.runs: dict[str, dict[int, Run]] = {spec.label: {} for spec in self.specs}
        self.reused = 0

    def add(self, label: str, seed: int, run: Run) -> None:
        if self.store:
            self.store.add(label, seed, run)
        self.runs[label][seed] = run


def _try_to_build(spec: AgentSpec, env: Any, seed: int) -> None:
    try:
        spec.build(env, seed)
    except (ValueError, TypeError, ImportError) as error:  # the agent's own word on what is wrong
        if spec.label not in str(error):
            error.args = (f"{spec.label}: {error}",)
        raise
    except Exception as error:
        raise RuntimeError(failed(spec.label, seed, "before round 0", error)) from error


def _with_instances(env: Any, instances: Any) -> Any:
    if isinstance(env, str):
        return make_env(env, instances=instances)
    if not (stream_of(env) and env.spec):
        raise ValueError("for a wrapped or hand-built env, pass instances= where it is made")
    return gym.make(env.spec, instances=instances)


def _with_horizon(env: Any, horizon: int | None) -> Any:
    if horizon is not None:
        horizon = arguments.integer("horizon", horizon, 1, arguments.MAX_HORIZON)
    if isinstance(env, str):
        sized = horizon is not None and env.rpartition(":")[2] in ENV_IDS
        env = make_env(env, **({"horizon": horizon} if sized else {}))
    own = Task.of(env).horizon
    if horizon is None and own is None:
        raise ValueError("this env has no horizon of its own; pass horizon=")
    if horizon in (None, own):
        return copy.copy(env) if stream_of(env) else env  # leave the caller's env where it is
    if stream_of(env) and env.spec is not None:
        return gym.make(env.spec, horizon=horizon)
    limited = gym.wrappers.TimeLimit(env, horizon)
    return limited if horizon_of(limited) == horizon else ManyEpisodes(env, horizon)
