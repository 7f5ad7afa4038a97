"""Keep every round of a run."""

from typing import Any

import numpy as np

from covbandit_gym import arguments

from ..core.agent import Agent
from ..core.decision import decide
from ..core.task import Task

FIXED = ("arm", "probability", "reward", "regret")
NOT_FEATURES = "not_features"  # the key in `attrs` under which recorded rounds list such columns
Rounds = dict[str, np.ndarray]  # by column, but "covariates" is (rounds, dim)


class Recorder:
    """A recorder stands in for both the agent and the env in `Steps`, and keeps what passes."""

    def __init__(
        self, agent: Any, env: Any, task: Task, horizon: int, columns: tuple[str, ...]
    ) -> None:
        self._agent, self._env, self._task, self._t = agent, env, task, 0
        self.update, self.reset = agent.update, env.reset
        self.observe_transition = getattr(agent, "observe_transition", None)
        self._decides = "probability" in columns and isinstance(agent, Agent)
        self._diagnostics = getattr(agent, "diagnostics", dict)
        self.rounds: Rounds = {name: np.full(horizon, np.nan) for name in columns}
        self.rounds["arm"] = np.zeros(horizon, np.int64)
        kind = env.observation_space.dtype
        self.rounds["covariates"] = np.zeros((horizon, task.dim), kind)

    def act(self, obs: Any) -> int:
        t, task, rounds = self._t, self._task, self.rounds
        rounds["covariates"][t] = np.ravel(obs)
        if self._decides:
            action, rounds["probability"][t] = decide(self._agent, obs)
        else:
            action = task.action_of(task.arm_of(self._agent.act(obs)))
        rounds["arm"][t] = action
        for name, value in self._diagnostics().items():
            if type(value) is not float and (np.ndim(value) or isinstance(value, str)):
                raise TypeError(arguments.refusal(f"diagnostics()[{name!r}]", "one number", value))
            if name in (*FIXED, "covariates"):
                raise ValueError(
                    f"diagnostics() gives {name!r}, which is a column already; rename it"
                )
            if str(name) not in rounds:
                rounds[str(name)] = np.full(len(rounds["arm"]), np.nan)
            rounds[str(name)][t] = value
        return action

    def step(self, action: int) -> tuple[Any, ...]:
        outcome: tuple[Any, ...] = self._env.step(action)
        self.rounds["reward"][self._t] = outcome[1]
        self.rounds["regret"][self._t] = outcome[4].get("regret", np.nan)
        self._t += 1
        return outcome
