"""Keep every round of a run."""

from typing import Any

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.env import checked_action

from ..core.task import Task

SAMPLES = 101  # a prime, so that a frequency is told from a probability that has a formula
FIXED = ("arm", "probability", "reward", "regret")
Rounds = dict[str, np.ndarray]  # by column, but "covariates" is (rounds, dim)


class Recorder:
    """Stands in for both the agent and the env, in `Steps`."""

    def __init__(self, agent: Any, env: Any, task: Task, horizon: int) -> None:
        self._agent, self._env, self._task, self._t = agent, env, task, 0
        self.update, self.reset = agent.update, env.reset
        self.observe_transition = getattr(agent, "observe_transition", None)
        self._probabilities = getattr(agent, "probabilities", None)
        self._diagnostics = getattr(agent, "diagnostics", dict)
        self.rounds: Rounds = {name: np.full(horizon, np.nan) for name in FIXED}
        self.rounds["arm"] = np.zeros(horizon, np.int64)
        kind = env.observation_space.dtype
        self.rounds["covariates"] = np.zeros((horizon, task.dim), kind)

    def act(self, obs: Any) -> int:
        t, task, rounds = self._t, self._task, self.rounds
        rounds["covariates"][t] = np.ravel(obs)
        chances = self._probabilities and self._probabilities(obs, samples=SAMPLES)
        rounds["arm"][t] = arm = checked_action(self._agent.act(obs), task.n_arms, task.first_arm)
        if chances is not None:
            rounds["probability"][t] = _counting_this_pull(chances, arm - task.first_arm)
        for name, value in self._diagnostics().items():
            if type(value) is not float and (np.ndim(value) or isinstance(value, str)):
                raise TypeError(arguments.refusal(f"diagnostics()[{name!r}]", "one number", value))
            self._column(str(name))[t] = value
        return arm

    def step(self, action: int) -> tuple[Any, ...]:
        outcome: tuple[Any, ...] = self._env.step(action)
        self.rounds["reward"][self._t] = outcome[1]
        self.rounds["regret"][self._t] = outcome[4].get("regret", np.nan)
        self._t += 1
        return outcome

    def _column(self, name: str) -> np.ndarray:
        if name in (*FIXED, "covariates"):
            raise ValueError(f"diagnostics() gives {name!r}, which is a column already; rename it")
        if name not in self.rounds:
            self.rounds[name] = np.full(len(self.rounds["arm"]), np.nan)
        return self.rounds[name]


def _counting_this_pull(chances: np.ndarray, arm: int) -> float:
    """A frequency takes the pull itself as one more sample, so that 1 / p is finite and fair."""
    counts = [chance * SAMPLES for chance in chances.tolist()]
    if all(abs(count - round(count)) < 1e-11 for count in counts):
        return float(round(counts[arm]) + 1) / (SAMPLES + 1)
    return float(chances[arm])
