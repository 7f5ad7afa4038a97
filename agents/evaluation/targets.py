"""What each kind of target would have done on a log's rows."""

import copy
import inspect
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from covbandit_gym import arguments

from ..base import Agent
from ..policies.layout import unit_task
from ..policies.learner import ARM, REWARD, SAMPLES, fingerprints
from ..policies.logs import Log
from ..policies.policy import Policy
from ..running.specs import AgentSpec

LEAST_STRETCH = 50  # rows; a shorter one may match by chance
RAREST = 0.05  # replay is exact but on the rows whose probabilities are below this quantile


class Decisions(NamedTuple):
    arms: list[Any]
    chances: np.ndarray  # (rows, arms)
    rows: Any = slice(None)  # those that may be scored
    replayed: int | None = None  # how many pulls a learner was given


def decisions_of(
    target: Any, log: Log, points: np.ndarray, learn: bool | None, seed: int
) -> Decisions:
    """`points` are the rows in the unit cube, for an agent that is built here."""
    if isinstance(target, Policy):
        return _of_policy(target, log, points, learn, seed)
    if isinstance(target, Agent):
        return _of_agent(target, log, learn, seed)
    if _builds_agents(target):
        if learn is False:
            raise ValueError("an agent that is only named has learnt nothing; fit a Policy first")
        return _afresh(AgentSpec.of(target), log.arms(), log, points, seed)
    if not callable(target) or learn:
        allowed = "a Policy or an agent, or else a function, which cannot learn"
        raise TypeError(arguments.refusal("target", allowed, target))
    arms, chances = log.arms(), arguments.result_of("target", target, log.features.copy())
    if chances.shape != (len(points), len(arms)):
        raise ValueError(
            f"target must return shape {(len(points), len(arms))}, a column for each of the log's "
            f"arms {arms}, got {chances.shape}. The log has no overlap with any other arm"
        )
    if chances.min() < 0 or abs(chances.sum(axis=1) - 1).max() > 1e-4:
        raise ValueError("each row that target returns must be probabilities, which sum to 1")
    return Decisions(arms, chances)


def _builds_agents(target: Any) -> bool:
    if isinstance(target, str | AgentSpec) or inspect.isclass(getattr(target, "func", target)):
        return True
    return callable(target) and {"env", "seed"} <= arguments.keywords(target).keys()


def _afresh(spec: AgentSpec, arms: list[Any], log: Log, points: np.ndarray, seed: int) -> Decisions:
    if spec.reference:
        raise ValueError(f"{spec.label} reads an env's true means, so a log cannot score it")
    rounds = max(int(len(points) * _acceptance(log)), 1)
    agent = spec.build(unit_task(points.shape[1], len(arms), rounds), seed)
    return _replayed(arms, log, seed, *_steps_of(agent, points))


def _of_agent(agent: Agent, log: Log, learn: bool | None, seed: int) -> Decisions:
    task, features = agent.task, log.features
    if features.shape[1] != task.dim or any(c.kind not in "biuf" for c in features.dtypes):
        raise ValueError(
            f"this agent takes {task.dim} numbers, but the log's features are {list(features)}; "
            "leave some out with drop=, or use a Policy"
        )
    kind = np.int64 if task.levels else float
    batch = features.to_numpy(kind).reshape(-1, *task.shape)
    arms = list(range(task.first_arm, task.first_arm + task.n_arms))
    if log.arm.dtype.kind not in "iuf" and len(named := log.arms()) == task.n_arms:
        arms = named
    if learn or (learn is None and getattr(agent, "is_untaught", False)):
        return _replayed(arms, log, seed, *_steps_of(copy.deepcopy(agent), batch))
    return Decisions(arms, agent.probabilities(batch, SAMPLES))


def _of_policy(
    policy: Policy, log: Log, points: np.ndarray, learn: bool | None, seed: int
) -> Decisions:
    arms = policy._arms.names or log.arms()
    is_new = ~_were_learnt(policy, log) if policy.pulls else np.zeros(len(points), bool)
    if not is_new.any():
        if learn is not False and not policy._arms.retired:
            return _afresh(policy._learner.spec, arms, log, points, seed)
        if policy.pulls:
            raise ValueError("the policy was fitted to these very rows; score it on others")
        is_new = ~is_new
    if not learn:
        chances = policy.probabilities(log.features).reindex(columns=arms, fill_value=0.0)
        return Decisions(arms, chances.to_numpy(), is_new)
    twin, rows = copy.deepcopy(policy), log.features.to_dict("records")

    def chances_at(row: int) -> np.ndarray:
        return np.asarray(twin.probabilities(rows[row]).reindex(arms, fill_value=0.0))

    def teach(row: int, arm: int, chance: float, reward: float) -> None:
        if is_new[row]:
            twin.update(rows[row], arms[arm], reward)

    return _replayed(arms, log, seed, chances_at, teach)._replace(rows=is_new)


def _were_learnt(policy: Policy, log: Log) -> np.ndarray:
    """Where rows are all but unique, equal ones are the same. Else a whole stretch must match."""
    learner = policy._learner
    values = policy._columns.of_table(log.features, False)
    theirs = fingerprints(values, log.places(policy._arms.names), log.rewards)
    ours = fingerprints(learner.values, *learner.past.rows[:, [ARM, REWARD]].T)
    distinct = np.unique(fingerprints(values, *np.zeros((2, len(values)))))
    if len(distinct) > 0.95 * len(theirs):
        return np.isin(theirs, ours)
    were, sums = np.zeros(len(theirs), bool), np.r_[np.uint64(0), np.cumsum(theirs)]
    edges = sorted({0, len(ours), *(edge for span in learner.logs for edge in span)})
    for start, end in {(0, len(ours)), *pairwise(edges)}:
        if (size := end - start) >= min(LEAST_STRETCH, len(theirs)) and size <= len(theirs):
            for first in np.flatnonzero(sums[size:] - sums[:-size] == ours[start:end].sum())[:1]:
                were[first : first + size] = True
    return were


def _acceptance(log: Log) -> float:
    return float(np.quantile(log.probabilities, RAREST))  # type: ignore[arg-type]


def _steps_of(agent: Any, batch: np.ndarray) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def teach(row: int, arm: int, chance: float, reward: float) -> None:
        agent.note_decision(batch[row], arm, chance)
        agent.update(batch[row], arm + agent.task.first_arm, reward)

    agent.task.rows(batch)
    return lambda row: agent.chances(batch[row : row + 1], SAMPLES)[0], teach


def _replayed(arms: list[Any], log: Log, seed: int, chances_at: Any, teach: Any) -> Decisions:
    """Rejection sampling hands the learner pulls that fall as its own would (Dudík et al. 2012).

    Each row is decided before the learner may be shown it.
    """
    pulled, chances, taught = log.places(arms), np.zeros((len(log.rewards), len(arms))), 0
    luck = np.random.default_rng(seed).random(len(pulled))
    bars = luck * np.asarray(log.probabilities) / _acceptance(log)
    for row, (arm, bar) in enumerate(zip(pulled.tolist(), bars.tolist(), strict=True)):
        chances[row] = chances_at(row)
        if chances[row, arm] > bar:
            teach(row, arm, chances[row, arm], float(log.rewards[row]))
            taught += 1
    return Decisions(arms, chances, replayed=taught)
