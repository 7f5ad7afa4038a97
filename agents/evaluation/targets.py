"""What each kind of target would have done on a log's rows."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covbandit_gym import arguments
from covbandit_gym.stream import seed_key

from ..core.agent import Agent
from ..core.decision import SAMPLES, Decision, Repeater
from ..policies.learner import agent_for_rows
from ..policies.logs import Log
from ..policies.policy import EncodedPolicy, Policy
from ..running.specs import AgentSpec
from .overlap import were_learnt

RAREST = 0.05  # replay is exact but on the rows whose probabilities are below this quantile
Order = Callable[[], np.ndarray]  # of the rows, for a replay
Probabilities = Callable[[np.ndarray], np.ndarray]  # a learner's, as (rows, arms), for these rows
Feed = Callable[[int, Decision, float], None]  # hands a learner a row, its decision and its reward


class TargetDecisions(NamedTuple):
    """A target's decisions on a log are its probability for each arm in each row."""

    arms: list[Any]
    probabilities: np.ndarray  # (rows, arms)
    rows: Any = slice(None)  # those that may be scored
    replayed: int | None = None  # how many pulls a learner was given


def decisions_of(
    target: Any, log: Log, points: Any, learn: bool | None, in_order: bool, seed: int
) -> TargetDecisions:
    """Return the target's probabilities on a log, whose rows in the unit cube are `points()`."""
    order = partial(_order, len(log.rewards), in_order, seed)
    if isinstance(target, Policy):
        return _of_policy(target, log, learn, order, seed)
    if isinstance(target, Agent):
        return _of_agent(target, log, learn, order, seed)
    if _builds_agents(target):
        if learn is False:
            raise ValueError("an agent that is only named has learnt nothing; fit a Policy first")
        return _afresh(AgentSpec.of(target), log.arms(), log, points(), order, seed)
    if not callable(target) or learn:
        allowed = "a Policy or an agent, or else a function, which cannot learn"
        raise TypeError(arguments.refusal("target", allowed, target))
    arms, returned = log.arms(), target(log.features.copy())
    if isinstance(returned, pd.DataFrame) and not isinstance(returned.columns, pd.RangeIndex):
        arms = log.arms_beside(list(returned))
        if len(arms) == len(returned.columns) + len(log.arms()):  # no label is an arm of the log
            raise ValueError(f"target's columns {list(returned)} must be arms, as in {log.arms()}")
        returned = returned.reindex(columns=arms, fill_value=0.0)
    probabilities = arguments.numbers("the result of target", returned)
    if probabilities.shape != (shape := (len(log.rewards), len(arms))):
        raise ValueError(
            f"target must return shape {shape}, a column for each of the log's "
            f"arms {arms}, got {probabilities.shape}. The log has no overlap with any other arm"
        )
    if probabilities.min() < 0 or abs(probabilities.sum(axis=1) - 1).max() > 1e-4:
        raise ValueError("each row that target returns must be probabilities, which sum to 1")
    return TargetDecisions(arms, probabilities)


def _order(rows: int, in_order: bool, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed_key(seed, "order"))
    return np.arange(rows) if in_order else rng.permutation(rows)


def _builds_agents(target: Any) -> bool:
    if isinstance(target, str | AgentSpec) or inspect.isclass(getattr(target, "func", target)):
        return True
    return callable(target) and {"env", "seed"} <= arguments.keywords(target).keys()


def _afresh(
    spec: AgentSpec, arms: list[Any], log: Log, points: np.ndarray, order: Order, seed: int
) -> TargetDecisions:
    if spec.reference:
        raise ValueError(f"{spec.label} reads an env's true means, so a log cannot score it")
    rounds = max(int(len(points) * _acceptance(log)), 1)
    agent = agent_for_rows(spec, points.shape[1], len(arms), rounds, seed)
    return _replayed(arms, log, order, seed, *_steps_of(agent, points))


def _of_agent(
    agent: Agent, log: Log, learn: bool | None, order: Order, seed: int
) -> TargetDecisions:
    task, features = agent.task, log.features
    if features.shape[1] != task.dim or any(c.kind not in "biuf" for c in features.dtypes):
        raise ValueError(
            f"this agent takes {task.dim} numbers, but the log's features are {list(features)}; "
            "leave some out with drop=, or use a Policy"
        )
    kind = np.int64 if task.levels else float
    batch = features.to_numpy(kind).reshape(-1, *task.shape)
    arms = task.action_of(np.arange(task.n_arms)).tolist()
    if log.arm.dtype.kind not in "iuf" and len(named := log.arms()) == task.n_arms:
        arms = named
    if learn or (learn is None and getattr(agent, "is_unfitted", False)):
        return _replayed(arms, log, order, seed, *_steps_of(copy.deepcopy(agent), batch))
    return TargetDecisions(arms, agent.probabilities(batch, SAMPLES))


def _of_policy(
    policy: Policy, log: Log, learn: bool | None, order: Order, seed: int
) -> TargetDecisions:
    given = EncodedPolicy(policy)
    arms, is_new = log.arms_beside(given.arms), np.ones(len(log.rewards), bool)
    if policy.pulls:
        values = given.columns.of_table(log.features, False)
        is_new = ~were_learnt(given.learner, values, log.arm_indices(arms), log.rewards)
    if learn is False and not is_new.any():
        raise ValueError("the policy was fitted to these very rows; score it on others")

    def padded(probabilities: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [probabilities, np.zeros((len(probabilities), len(arms) - probabilities.shape[1]))]
        )

    if policy.pulls and is_new.any():
        if not learn:
            return TargetDecisions(arms, padded(given.probabilities(values)), is_new)
        twin = EncodedPolicy(copy.deepcopy(policy))
    else:
        twin, is_new = EncodedPolicy(policy.untaught(arms)), np.ones_like(is_new)
    values = twin.columns.of_table(log.features, True)

    def feed(row: int, decision: Decision, reward: float) -> None:
        if is_new[row] and learn is not False:
            twin.feed(values[row], decision, reward)

    found = _replayed(
        arms, log, order, seed, lambda rows: padded(twin.probabilities(values[rows])), feed
    )
    return found._replace(rows=is_new)


def _acceptance(log: Log) -> float:
    return float(np.quantile(log.probabilities, RAREST))  # type: ignore[arg-type]


def _steps_of(agent: Agent, batch: np.ndarray) -> tuple[Probabilities, Feed]:
    """Return the two functions through which `_replayed` asks and feeds an agent."""
    agent.task.rows(batch)
    repeater = Repeater()

    def probabilities_at(rows: np.ndarray) -> np.ndarray:
        return agent.checked_probabilities(batch.take(rows, axis=0), SAMPLES, None)[0]

    def feed(row: int, decision: Decision, reward: float) -> None:
        action = agent.task.action_of(decision.action)
        repeater.repeat(agent, batch[row], Decision(action, decision.probability))
        agent.update(batch[row].copy(), action, reward)

    return probabilities_at, feed


def _replayed(
    arms: list[Any], log: Log, order: Order, seed: int, probabilities_at: Probabilities, feed: Feed
) -> TargetDecisions:
    """Replay a log: rejection sampling hands the learner pulls that fall as its own would.

    The method is that of Dudík et al. (2012). Each row is decided before it may be learnt.
    """
    pulled, replayed = log.arm_indices(arms), 0
    probabilities = np.zeros((len(pulled), len(arms)))
    draws = np.random.default_rng(seed_key(seed, "replay")).random(len(pulled))
    thresholds = draws * np.asarray(log.probabilities) / _acceptance(log)
    rows = order()
    # Only a threshold below 1 can be passed, so all rows up to the next such are decided at once.
    ends = np.flatnonzero(thresholds[rows[:-1]] < 1) + 1
    for start, end in pairwise([0, *ends.tolist(), len(rows)]):
        probabilities[rows[start:end]] = probabilities_at(rows[start:end])
        row = int(rows[end - 1])
        if probabilities[row, arm := int(pulled[row])] > thresholds[row]:
            feed(row, Decision(arm, probabilities.item(row, arm)), float(log.rewards[row]))
            replayed += 1
    return TargetDecisions(arms, probabilities, replayed=replayed)
