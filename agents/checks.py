"""A conformance check for other people's agents: one function for each property."""

import logging
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from covbandit_gym.env import InvalidAction

from .core.agent import Agent
from .core.loops.steps import Steps
from .core.sampling import CannotCopy
from .core.task import Task
from .running.specs import AgentLike, AgentSpec

ROUNDS = 300
log = logging.getLogger(__name__)


class AgentCheckError(AssertionError, ValueError):
    """An agent breaks the interface."""


def check_agent(agent: AgentLike, env: gym.Env[Any, Any] | None = None) -> None:
    """Raise an error that lists every fault found in an agent class; return if there is none.

    What cannot be checked, or is allowed but likely unintended, is logged as a warning.

    Args:
        agent: a class, or anything else that `compare` takes.
        env: where to try it. By default, on one problem with two arms and one with three.

    Examples:
        >>> class OffByOne(agents.Agent):
        ...     def act(self, obs):
        ...         return self.n_arms
        ...     def update(self, obs, action, reward):
        ...         pass
        >>> agents.check_agent("binned-ucb")  # no fault
        >>> agents.check_agent(OffByOne)
        Traceback (most recent call last):
        agents.checks.AgentCheckError: OffByOne gave an invalid action in round 0: ...
    """
    harder: dict[str, Any] = {"dim": 2, "n_arms": 3, "noise": "gaussian"}
    envs = [gym.make("NonparamBandit-v0", **p) for p in ({}, harder)] if env is None else [env]
    findings = _Findings(AgentSpec.of(agent))
    for trial_env in envs:
        for check, when in CHECKS.items():
            try:
                check(findings, trial_env)
            except Exception as error:
                raised = f"raised {type(error).__name__}: {error}"
                findings.faults.setdefault(raised, f"{raised} ({when})")
                findings.cause = findings.cause or error
    for note in findings.notes:
        log.warning("%s %s", findings.spec.label, note)
    if faults := [f"{findings.spec.label} {fault}" for fault in findings.faults.values()]:
        raise AgentCheckError("\n".join(faults)) from findings.cause


class _Findings:
    def __init__(self, spec: AgentSpec) -> None:
        self.spec = spec
        self.faults: dict[str, str] = {}  # by kind, so that each is listed once
        self.notes: dict[str, None] = {}
        self.cause: Exception | None = None


class _Trial:
    """A trial is one run. It stands in for the agent, noting faults and playing on past them."""

    def __init__(
        self,
        findings: _Findings,
        env: Any,
        probe: Callable[..., None] | None = None,
        batch: int = 1,
    ) -> None:
        self._faults, self._task = findings.faults, Task.of(env)
        self._probe, self._batch = probe, batch
        self.actions: list[int] = []
        self.seen: list[Any] = []
        self._waiting: list[tuple[Any, int, float]] = []
        obs, _ = env.reset(seed=0)
        self.agent = findings.spec.build(env, 0)
        Steps(env, self._task, obs).play(self, ROUNDS)

    def act(self, obs: Any) -> int:
        task, t = self._task, len(self.actions)
        self.seen.append(np.copy(obs))
        if self._probe and t % 10 == 0:
            self._probe(self.agent, obs)
        action = self._call(self.agent.act, obs)
        try:
            arm = task.arm_of(action)
        except InvalidAction as error:
            self._faults.setdefault("action", f"gave an invalid action in round {t}: {error}")
            arm = 0
        self.actions.append(arm)
        return int(task.action_of(arm))

    def update(self, obs: Any, action: int, reward: float) -> None:
        self._waiting.append((obs, action, reward))
        while len(self.actions) % self._batch == 0 and self._waiting:
            self._call(self.agent.update, *self._waiting.pop())

    def _call(self, method: Callable[..., Any], obs: Any, *feedback: Any) -> Any:
        given = obs.copy() if isinstance(obs, np.ndarray) else obs
        result = method(given, *feedback)
        if not np.array_equal(given, obs):
            self._faults["writes"] = "writes to the observation that it is given; copy it first"
        return result


def _follows_its_seed(findings: _Findings, env: Any) -> None:
    if _Trial(findings, env).actions != _Trial(findings, env).actions:
        findings.faults["seed"] = (
            "ignores its seed: two runs with seed 0 differ. Draw random numbers from self.rng, "
            "and keep what it learns on the instance, not on the class"
        )


def _predict_changes_nothing(findings: _Findings, env: Any) -> None:
    def predict(agent: Any, obs: Any) -> None:
        for deterministic in (True, False):
            try:
                actions, _ = agent.predict(np.stack([obs] * 3), deterministic=deterministic)
            except InvalidAction as error:  # the default predict met the fault that act has
                actions = error
            if np.shape(actions) != (3,) or not all(a in env.action_space for a in actions):
                fault = f"gave invalid actions from predict on 3 rows: {actions}"
                findings.faults.setdefault("action", fault)

    plain = _Trial(findings, env)
    if not hasattr(plain.agent, "predict"):
        findings.notes["has no predict, so that was not checked"] = None
        return
    try:
        probed = _Trial(findings, env, predict)
    except CannotCopy as error:
        findings.notes[f"can play, but its predict was not checked: {error}"] = None
        return
    if "seed" in findings.faults:  # then any two runs differ
        return
    if probed.actions != plain.actions:
        findings.faults["predict"] = (
            "changes state in predict: calling it altered the later actions"
        )
    elif _explores_regardless(plain.agent, plain.seen):
        note = "draws at random under predict(deterministic=True); read self.exploring in act"
        findings.notes[note] = None


def _explores_regardless(agent: Any, seen: list[Any]) -> bool:
    """Return whether the default `predict` draws at random in spite of `deterministic`."""
    if type(agent).predict is not Agent.predict or type(agent).choose is not Agent.choose:
        return False
    batch = np.repeat(seen[:30], 10, axis=0)
    greedy, usual = (agent.predict(batch, deterministic=flag)[0] for flag in (True, False))
    return np.array_equal(greedy, usual) and bool(np.ptp(greedy.reshape(-1, 10), axis=1).any())


def _takes_late_feedback(findings: _Findings, env: Any) -> None:
    _Trial(findings, env, batch=7)


CHECKS = {  # each with the words for when an agent raised
    _follows_its_seed: "while playing",
    _predict_changes_nothing: "in predict",
    _takes_late_feedback: "when feedback came late and out of order",
}
