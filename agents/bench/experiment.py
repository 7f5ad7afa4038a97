"""A checked plan: these agents, on this env, for these seeds."""

import copy
import platform
import reprlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import gymnasium as gym

from covbandit_gym import ENV_IDS, arguments
from covbandit_gym.draws import seed_key
from covbandit_gym.env import BanditEnv
from covbandit_gym.portrait import Portrait
from covbandit_gym.stream import draw

from ..specs import AgentSpec, agent_specs
from ..task import Task, problem_of, wrappers_of
from .fingerprint import Fingerprint
from .results import Results
from .run import RunError, Schedule
from .store import Store
from .tally import Run

MAX_SEEDS = 10**7
LIBRARIES = ("covbandit-gym", "gymnasium", "numpy", "numba", "scipy", "stable-baselines3", "torch")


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
    ) -> None:
        self.specs, self.seeds = agent_specs(agents), seed_list(seeds)
        self.env = _with_horizon(env, horizon)
        self.schedule = Schedule(Task.of(self.env).horizon or 0, delay, batch)
        for spec in self.specs:
            _try_to_build(spec, self.env, self.seeds[0])
        self.store = None if out is None else Store(Path(out))
        self.runs: dict[str, dict[int, Run]] = {spec.label: {} for spec in self.specs}

        env_print = Fingerprint(
            (_at_start(self.env), asdict(self.schedule), _first_rounds(self.env))
        )
        self.description = _describe(self.env, self.schedule) | {"fingerprint": env_print.digest}
        self.user_modules, self.agents = env_print.modules, []
        for spec in self.specs:
            code = _fingerprint(spec)
            self.user_modules |= code.modules
            self.agents.append(
                {
                    "label": spec.label,
                    "reference": spec.reference,
                    "parameters": {name: _shown(v) for name, v in spec.parameters.items()},
                    "fingerprints": [code.digest],
                    "versions": versions(),
                }
            )

    def refuse_conflict(self) -> None:
        if self.store and (conflict := self.store.conflict(self.description, self.agents)):
            raise ValueError(
                f"{conflict}. Choose another out folder, or pass replace=True (--replace) "
                "to move the old runs aside"
            )

    def resume(self) -> None:
        """Take over the runs that are stored already."""
        if self.store:
            self.store.open(self.description, self.agents)
            for label, runs in self.runs.items():
                stored = set(self.store.seeds(label)).intersection(self.seeds)
                runs.update({seed: self.store.run(label, seed) for seed in stored})

    def add(self, label: str, seed: int, run: Run) -> None:
        if self.store:
            self.store.add(label, seed, run)
        self.runs[label][seed] = run

    def close(self) -> None:
        if self.store:
            for spec in self.specs:
                self.store.also_known_as(spec.label, _fingerprint(spec).digest)

    def results(self) -> Results:
        return Results(self.description, self.agents, self.runs)


def _try_to_build(spec: AgentSpec, env: Any, seed: int) -> None:
    try:
        spec.build(env, seed)
    except (ValueError, TypeError, ImportError) as error:  # the agent's own word on what is wrong
        if spec.label not in str(error):
            error.args = (f"{spec.label}: {error}",)
        raise
    except Exception as error:
        raise RunError(spec.label, seed, "before round 0", error) from error


def _fingerprint(spec: AgentSpec) -> Fingerprint:
    return Fingerprint((spec.factory, sorted(spec.parameters.items())))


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
        return env
    if type(env) is BanditEnv and env.spec is not None:
        return gym.make(env.spec, horizon=horizon)
    if own is not None and horizon > own:
        raise ValueError(f"horizon={horizon} is past the env's own, {own}; make the env with it")
    return gym.wrappers.TimeLimit(env, horizon)


def _at_start(env: Any) -> Any:
    """A copy after a seeded reset, so that what the caller last did with the env does not count."""
    if type(env) is not BanditEnv:
        env = copy.deepcopy(env)
        env.reset(seed=0)
    return env


def _first_rounds(env: Any) -> Any:
    """A sample of the stream, for what the env's code and attributes do not show."""
    problem = problem_of(env)
    return problem and draw(problem, seed_key(0), 0, min(problem.horizon, 64))


def _describe(env: Any, schedule: Schedule) -> dict[str, Any]:
    spec, problem = env.unwrapped.spec, problem_of(env)
    parameters = dict(spec.kwargs) if spec else {}
    if problem is not None:
        parameters = arguments.keywords(type(problem)) | parameters if spec else {}
        parameters = {k: v for k, v in parameters.items() if k not in ("problem", "horizon")}
    wrappers = [type(wrapper).__name__ for wrapper in wrappers_of(env)]
    shown = {name: _shown(value) for name, value in parameters.items()}
    return {
        "env": spec.id if spec else type(problem or env.unwrapped).__name__,
        "parameters": shown | ({"wrappers": ", ".join(wrappers)} if wrappers else {}),
        "schedule": asdict(schedule),
        "oracle_is_constant": bool(problem and problem.oracle_is_constant),
        "portrait": problem and Portrait.of(problem, resolution=96).fields(),
    }


def _shown(value: Any) -> str:
    if isinstance(value, str | Path):
        return str(value)
    if hasattr(value, "columns"):
        return f"a table of {len(value)} rows and {len(value.columns)} columns"
    return getattr(value, "__name__", None) or _REPR.repr(value)


_REPR = reprlib.Repr()
_REPR.maxlist = _REPR.maxtuple = _REPR.maxdict = 100
_REPR.maxother = 400


@cache
def versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
