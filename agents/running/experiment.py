"""An experiment is a checked plan to run some agents on one env, for some seeds."""

import copy
import math
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import gymnasium as gym

from covbandit_gym import ENV_IDS, arguments

from ..core.envs import ManyEpisodes, horizon_of, instances_of, stream_of
from ..core.loops.schedule import Schedule
from ..core.loops.tally import Run
from ..core.parameters import labelled, shown
from ..core.task import Task
from .rebuilding import rebuilt
from .records import agent_record, env_record
from .specs import AgentSpec
from .worker import Failure, Setting, failed

MAX_RUNS = 10**6  # of one study; each keeps 2 to 4 kB in memory


def make_env(env_id: str, **parameters: Any) -> Any:
    """Call `gym.make`, with shorter errors, which list the valid ids for a wrong one."""
    if ":" not in env_id and env_id not in gym.registry:
        raise ValueError(f"there is no env {env_id!r}; valid ids: {', '.join(ENV_IDS)}")
    try:
        return gym.make(env_id, **parameters)
    except TypeError as error:  # Gymnasium raises the env's own again, with all its keywords listed
        raise error.__context__ if isinstance(error.__context__, TypeError) else error from None


def env_with(env: Any, **parameters: Any) -> Any:
    """Return an env with these parameters, from an id, a made env, or a function."""
    if isinstance(env, str):
        return make_env(env, **parameters)
    made = env(**parameters) if callable(env) else env
    Task.of(made)  # refuses what is no env
    return made if callable(env) else rebuilt(env, **parameters)


def named_envs(envs: Any) -> dict[str, Any]:
    """Name each env of a list or dict. Those of one id are named by the parameters that differ."""
    if not envs:
        raise ValueError("there must be at least one env")
    if isinstance(envs, Mapping):
        return {str(name): env for name, env in envs.items()}
    made = [env_with(env).unwrapped for env in envs]
    ids = [env.spec.id if env.spec else type(env).__name__ for env in made]
    given = [{k: shown(v) for k, v in env.spec.kwargs.items()} if env.spec else {} for env in made]
    names: list[str] = []
    for env_id, own in zip(ids, given, strict=True):
        others = [theirs for other, theirs in zip(ids, given, strict=True) if other == env_id]
        apart = {k: v for k, v in own.items() if any(theirs.get(k) != v for theirs in others)}
        name = f"{env_id.removesuffix('Bandit-v0')} {labelled(apart)}".strip()
        names.append(f"{name} #{len(names) + 1}" if name in names else name)
    return dict(zip(names, envs, strict=True))


def check_runs(**counts: int) -> None:
    """Refuse a study whose runs, the product of these counts, are too many."""
    if math.prod(counts.values()) > MAX_RUNS:
        parts = (f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items())
        raise ValueError(
            f"a study can hold {MAX_RUNS:,} runs, and this one has more ({', '.join(parts)}). "
            "Make it in parts"
        )


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        return list(range(arguments.integer("seeds", seeds, 1, MAX_RUNS)))
    check_runs(seeds_read_so_far=len(seeds := list(islice(seeds, MAX_RUNS + 1))))
    listed = [arguments.integer("each of seeds", seed, 0) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(arguments.refusal("seeds", "a count, or distinct integers", listed))
    return sorted(listed)


class Experiment:
    """An experiment holds agents, an env and seeds, with the runs that have been made so far.

    Building one refuses every mistake that can be seen before a run, and writes nothing.

    Args:
        point: what sets this experiment apart from the study's others.
        folder: where its runs are stored, within the study's `out` folder.
        recorded: the columns to keep of every round.
        may_refuse: an agent that refuses the env is noted in `refusals` and left out.
    """

    def __init__(
        self,
        env: Any,
        specs: list[AgentSpec],
        seeds: Iterable[int],
        point: dict[str, Any],
        folder: str,
        *,
        horizon: int | None = None,
        delay: int = 0,
        batch: int | Iterable[int] = 1,
        instances: int | Iterable[int] | None = None,
        recorded: tuple[str, ...] = (),
        may_refuse: bool = False,
    ) -> None:
        self.seeds, self.point, self.folder = list(seeds), point, folder
        env = _with_horizon(
            env if instances is None else env_with(env, instances=instances), horizon
        )
        if instances_of(env):  # so that the records do not depend on where the caller's env was
            env = env if stream_of(env) else copy.deepcopy(env)
            env.unwrapped.reset(seed=0)
        self.setting = Setting(
            env, Task.of(env), horizon_of(env) or 0, Schedule(delay, batch), recorded
        )
        self.refusals: dict[str, ValueError] = {}
        for spec in specs:
            try:
                _try_to_build(spec, env, self.seeds[0])
            except ValueError as error:
                if not may_refuse:
                    raise
                self.refusals[spec.label] = error
        self.specs = [spec for spec in specs if spec.label not in self.refusals]
        self.env_record = env_record(self.setting)
        self.agent_records = {spec.label: agent_record(spec) for spec in self.specs}
        self.runs: dict[str, dict[int, Run]] = {spec.label: {} for spec in specs}
        self.failures: dict[str, dict[int, Failure]] = {spec.label: {} for spec in specs}
        self.reused = 0


def _try_to_build(spec: AgentSpec, env: Any, seed: int) -> None:
    try:
        spec.build(env, seed)
    except Exception as error:
        for kind in (ValueError, TypeError, ImportError):  # how agents refuse an env or a setting
            if isinstance(error, kind):
                raise kind(f"{spec.label}: {error}") from error
        raise RuntimeError(failed(spec.label, seed, "before round 0", error)) from error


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
