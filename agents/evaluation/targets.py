"""What each kind of target would have done on a log's rows."""

import copy
import inspect
from typing import Any, NamedTuple

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.stream import seed_key

from ..core.agent import Agent
from ..core.decision import SAMPLES, Decision, Repeater
from ..policies.access import Feed, PolicyAccess, Probabilities
from ..policies.allowed import by_flags
from ..policies.learner import agent_for_rows
from ..policies.policy import Policy
from ..running.specs import AgentSpec
from .estimators import Unanswerable
from .overlap import FEW_ROWS, Overlap, optimism_of_agent, overlap_with_policy
from .replay import expected_pulls, replayed
from .rules import Rule, rule_probabilities
from .sample import Sample

FOLDS = 5
UNPROVEN = (
    "It has learnt rows with the same features, and the log does not rule out that these are "
    "among them, so the intervals reach lower. Settle that with id=, or with held_out=True."
)


class Options(NamedTuple):
    """The options of `evaluate` that say how a target meets the log."""

    learn: bool | None
    held_out: bool
    seed: int


class TargetDecisions(NamedTuple):
    """A target's decisions on a log are its probability for each arm in each row."""

    arms: list[Any]  # the log's, and any others of the target's
    probabilities: np.ndarray  # (rows, arms)
    is_new: np.ndarray | None = None  # the rows that may be scored, if not all
    replayed: int | None = None  # how many pulls a learner was given
    is_cross_fitted: bool = False
    optimism: float = 0.0  # as in `Overlap`
    notes: tuple[str, ...] = ()


def decisions_of(target: Any, sample: Sample, options: Options) -> TargetDecisions:
    """Return the target's probabilities on each row, made without that row's reward."""
    if isinstance(target, Policy):
        return _of_policy(target, sample, options)
    if isinstance(target, Agent):
        return _of_agent(target, sample, options)
    if _builds_agents(target):
        if options.learn is False:
            raise ValueError("an agent that is only named has learnt nothing; fit a Policy first")
        return _afresh(AgentSpec.of(target), sample, options.seed)
    if not callable(target) or options.learn:
        allowed = "a Policy or an agent, or else a function, which cannot learn"
        raise TypeError(arguments.refusal("target", allowed, target))
    return _of_rule(target, sample)


def _builds_agents(target: Any) -> bool:
    if isinstance(target, str | AgentSpec) or inspect.isclass(getattr(target, "func", target)):
        return True
    return callable(target) and {"env", "seed"} <= arguments.keywords(target).keys()


def _of_rule(rule: Rule, sample: Sample) -> TargetDecisions:
    arms, probabilities = rule_probabilities(rule, sample.whole, sample.arms)
    probabilities = sample.taken(probabilities)
    if (flags := sample.flags_for(arms)) is None:
        return TargetDecisions(arms, probabilities)
    kept = probabilities * flags
    is_stuck = ~kept.any(axis=1)
    kept[is_stuck] = flags[is_stuck]
    note = f"On {is_stuck.sum():,} rows it chose only barred arms, and got a random allowed one."
    notes = (note,) if is_stuck.any() else ()
    return TargetDecisions(arms, kept / kept.sum(axis=1, keepdims=True), notes=notes)


def _afresh(spec: AgentSpec, sample: Sample, seed: int) -> TargetDecisions:
    if spec.reference:
        raise ValueError(f"{spec.label} reads an env's true means, so a log cannot score it")
    rows, arms = np.arange(len(sample)), sample.arms
    dim, horizon = sample.points.shape[1], expected_pulls(sample, rows)
    steps = _steps_of(agent_for_rows(spec, dim, len(arms), horizon, seed), sample.points)
    probabilities, count = replayed(sample, rows, arms, steps, seed)
    return TargetDecisions(arms, probabilities, replayed=count)


def _of_agent(agent: Agent, sample: Sample, options: Options) -> TargetDecisions:
    task, features = agent.task, sample.log.features
    if features.shape[1] != task.dim or any(c.kind not in "biuf" for c in features.dtypes):
        raise ValueError(
            f"this agent takes {task.dim} numbers, but the log's features are {list(features)}; "
            "leave some out with drop=, or use a Policy"
        )
    batch = features.to_numpy(np.int64 if task.levels else float).reshape(-1, *task.shape)
    arms, rows = task.action_of(np.arange(task.n_arms)).tolist(), np.arange(len(sample))
    if sample.log.arm.dtype.kind not in "iuf" and len(sample.arms) == task.n_arms:
        arms = sample.arms
    is_unfitted, optimism = getattr(agent, "is_unfitted", False), 0.0
    notes: tuple[str, ...] = ()
    if not (is_unfitted or agent.reference or options.held_out):
        optimism = optimism_of_agent(agent, batch, sample.columns_among(arms), sample)
        notes = (UNPROVEN if optimism else "It is taken not to have learnt any of these rows.",)
    if options.learn or (options.learn is None and is_unfitted):
        steps = _steps_of(copy.deepcopy(agent), batch)
        probabilities, count = replayed(sample, rows, arms, steps, options.seed)
    else:
        probabilities, count = _steps_of(agent, batch)[0](rows, sample.flags_for(arms)), None
    return TargetDecisions(arms, probabilities, None, count, False, optimism, notes)


def _steps_of(agent: Agent, batch: np.ndarray) -> tuple[Probabilities, Feed]:
    """Return the two functions through which a replay asks and feeds an agent."""
    task, repeater, latest = agent.task, Repeater(), {}
    task.rows(batch)

    def under(rows: np.ndarray, allowed: np.ndarray | None) -> np.ndarray:
        found = agent.checked_probabilities(batch.take(rows, axis=0), SAMPLES, task.barred(allowed))
        return found[0]

    def probabilities_at(rows: np.ndarray, flags: np.ndarray | None) -> np.ndarray:
        if flags is not None:  # only the last row can be fed
            latest["barred"] = task.barred(flags[-1])
        return by_flags(under, rows, flags)

    def feed(row: int, decision: Decision, reward: float) -> None:
        action, options = task.action_of(decision.action), task.options_for(latest.get("barred"))
        repeater.repeat(agent, batch[row], Decision(action, decision.probability), **options)
        agent.update(batch[row].copy(), action, reward)

    return probabilities_at, feed


def _of_policy(policy: Policy, sample: Sample, options: Options) -> TargetDecisions:
    (access := PolicyAccess(policy)).check(sample.log)
    arms = sample.whole.arms_beside(access.arms)
    found = TargetDecisions(arms, np.zeros((len(sample), len(arms))))
    if not policy.pulls:
        if options.learn is not False:
            return _learning(access, sample, found, options.seed, afresh=True)
        probabilities_at = access.replaying(sample.log.features, arms, afresh=True)[0]
        own = probabilities_at(np.arange(len(sample)), sample.flags_for(arms))
        found.probabilities[:, : own.shape[1]] = own
        return found
    try:
        overlap = overlap_with_policy(access, sample, options.held_out)
    except Unanswerable:
        if not options.learn:
            raise
        overlap = Overlap(np.zeros(len(sample), int), np.zeros(0, int))
    is_new = overlap.groups < 0
    found = found._replace(optimism=overlap.optimism, notes=(UNPROVEN,) * bool(overlap.optimism))
    are_enough = np.sum(is_new & ~np.isnan(sample.log.rewards)) >= min(FEW_ROWS, len(sample) / 2)
    if is_new.all() or (overlap.may_leave_out and are_enough):
        found = found._replace(is_new=None if is_new.all() else is_new)
        if options.learn:
            return _learning(access, sample, found, options.seed, afresh=False)
        _fill(found, access, sample, is_new)
        return found
    if options.learn:
        note = "It has learnt rows of this log, so its agent was replayed from nothing."
        return _learning(access, sample, found._replace(notes=(note,)), options.seed, afresh=True)
    return _cross_fitted(access, sample, found, overlap, options.seed)


def _learning(
    access: PolicyAccess, sample: Sample, found: TargetDecisions, seed: int, afresh: bool
) -> TargetDecisions:
    rows = np.arange(len(sample)) if found.is_new is None else np.flatnonzero(found.is_new)
    steps = access.replaying(sample.log.features, found.arms, afresh)
    probabilities, count = replayed(sample, rows, found.arms, steps, seed)
    return found._replace(probabilities=probabilities, replayed=count)


def _cross_fitted(
    access: PolicyAccess, sample: Sample, found: TargetDecisions, overlap: Overlap, seed: int
) -> TargetDecisions:
    """Score each row that was learnt by the policy refitted without its fold."""
    groups = np.unique(overlap.groups[overlap.groups >= 0])
    groups = np.random.default_rng(seed_key(seed, "folds")).permutation(groups)
    _fill(found, access, sample, overlap.groups < 0)
    for fold in np.array_split(groups, min(FOLDS, len(groups))):
        refitted = PolicyAccess(access.without(np.isin(overlap.training_groups, fold)))
        _fill(found, refitted, sample, np.isin(overlap.groups, fold))
    note = (
        f"It may have learnt {np.sum(overlap.groups >= 0):,} of these rows, so they were "
        f"cross-fitted: each was scored by the policy refitted without a fold that holds it."
    )
    return found._replace(is_cross_fitted=True, notes=(note,))


def _fill(found: TargetDecisions, access: PolicyAccess, sample: Sample, rows: np.ndarray) -> None:
    """Write a policy's probabilities on the flagged rows into `found`."""
    if rows.any():
        flags, count = sample.flags_for(found.arms), len(access.arms)
        features = sample.log.features if rows.all() else sample.log.features[rows]
        own = access.probabilities(features, None if flags is None else flags[rows, :count])
        found.probabilities[rows, :count] = own
