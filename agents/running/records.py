"""Describe an env and an agent in records, which reports show and which reveal a change.

An `identity` is given only where it settles the numbers: to built-in code with plain parameters.
"""

import copy
from typing import Any

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.drawing.portrait import Portrait
from covbandit_gym.stream import draw_copies

from ..core import registry
from ..core.envs import (
    alters_observations,
    as_json,
    instances_of,
    problem_of,
    recipe_of,
    stream_of,
    wrappers_of,
)
from ..core.parameters import shown
from .libraries import core_versions
from .specs import AgentSpec
from .worker import Setting

SAMPLED_EPISODES, SAMPLED_ENTRIES = 64, 2**16


def env_record(setting: Setting) -> dict[str, Any]:
    env = setting.env
    spec, problem, recipe = env.unwrapped.spec, problem_of(env), recipe_of(env)
    parameters = dict(spec.kwargs) if spec else {}
    if problem is not None and spec:
        parameters = arguments.keywords(type(problem)) | parameters
        parameters = {k: v for k, v in parameters.items() if k not in ("problem", "horizon")}
    instances = instances_of(env)
    if instances:
        parameters.pop("instance", None)
    if wrappers := [type(wrapper).__name__ for wrapper in wrappers_of(env)]:
        parameters["wrappers"] = ", ".join(wrappers)
    return {
        "env": spec.id if spec else type(problem or env.unwrapped).__name__,
        "parameters": {name: shown(value) for name, value in parameters.items()},
        "schedule": {"horizon": setting.horizon} | setting.schedule.fields(),
        "instances": repr(instances) if isinstance(instances, range) else instances,
        "feature_names": problem and problem.feature_names[:2],
        "covariates": problem and not alters_observations(env) and list(problem.feature_names),
        "oracle_is_constant": bool(problem and problem.oracle_is_constant),
        "portrait": problem and Portrait.of(problem, resolution=96).fields(),
        "identity": problem and recipe and recipe | {"revision": problem.revision},
    }


def agent_record(spec: AgentSpec) -> dict[str, Any]:
    name, plain = registry.name_of(spec.factory), as_json(spec.parameters)
    return {
        "label": spec.label,
        "reference": spec.reference,
        "revision": getattr(spec.factory, "revision", None),
        "parameters": {key: shown(value) for key, value in spec.parameters.items()},
        "versions": core_versions(),
        "identity": {"name": name, "parameters": plain} if name and plain is not None else None,
    }


def env_sample(setting: Setting) -> list[float]:
    """Return weighted sums of what the env gives, from its stream and through any wrappers."""
    env, task, horizon, *_ = setting
    parts: list[Any] = []
    if problem := problem_of(env):
        starts = np.arange(SAMPLED_EPISODES) * problem.horizon // SAMPLED_EPISODES
        length = SAMPLED_ENTRIES // SAMPLED_EPISODES // (problem.dim + 2 * problem.n_arms) + 1
        episodes = np.arange(SAMPLED_EPISODES, dtype=np.uint64)
        parts += draw_copies(problem, episodes, starts, length)[:3]
        parts.append([value or 0 for value in (task.beta, task.L, task.sigma)])
    sums = [_weighted_sum(part) for part in parts]
    if stream_of(env):
        return sums
    env, steps, totals = copy.deepcopy(env), [], np.zeros(3)
    env.reset(seed=0)
    for t in range(horizon):  # all of it, as a wrapper may differ only late in a run
        obs, reward, terminated, truncated, info = env.step(task.action_of(t % task.n_arms))
        steps.append((np.array(obs), reward, info.get("regret", 0)))
        if terminated or truncated:
            env.reset()
        if len(steps) == 1000 or t == horizon - 1:
            totals, steps = totals + [_weighted_sum(p) for p in zip(*steps, strict=True)], []
    return sums + totals.tolist()


def _weighted_sum(part: Any) -> float:
    values = np.asarray(part, float).ravel()
    return float((values * (2 + np.sin(np.arange(len(values))))).sum())
