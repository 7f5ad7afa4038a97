"""Play by stepping the env: for `learn`, `check_agent`, and envs that are not just a stream."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from ..forms import as_written
from ..task import Task
from .schedule import AT_ONCE, Schedule

# Called with (obs, info) after each round's feedback is handed over. False stops the play.
Watcher = Callable[[Any, dict[str, Any]], bool | None]


class Steps:
    """The step loop plays any env, across the ends of its episodes.

    An agent with a method `observe_transition(following, terminated, truncated)` is also told,
    after each `update`, what came of that pull.

    Attributes:
        obs: what the agent acts on next; None if the env must be reset first.
        round: the round that is being played, counted from 0.
    """

    def __init__(self, env: Any, task: Task, obs: Any, schedule: Schedule = AT_ONCE) -> None:
        self.env, self.task, self.obs, self.schedule = env, task, obs, schedule
        self.round = 0

    def play(self, agent: Any, rounds: int, watch: Watcher | None = None) -> None:
        env, arms = self.env, range(self.task.action_of(0), self.task.action_of(self.task.n_arms))
        observe_transition, arrived = (
            getattr(agent, "observe_transition", None),
            self.schedule.arrived,
        )
        waiting: deque[tuple[Any, ...]] = deque()
        act, update, fed = as_written(agent.act), as_written(agent.update), 0
        if self.obs is None:
            self.obs = env.reset()[0]
        for t in range(rounds):
            self.round = t
            action = act(obs := _own(self.obs))
            if type(action) is not int or action not in arms:
                action = arms[self.task.arm_of(action)]
            self.obs = None  # if the step is interrupted, what the env shows is unknown
            following, reward, terminated, truncated, info = env.step(action)
            self.obs = None if terminated or truncated else following
            outcome = observe_transition and (_own(following), terminated, truncated)
            waiting.append((obs, action, reward, outcome))
            known = arrived(t + 1)
            while fed < known:
                seen, arm, paid, outcome = waiting.popleft()
                update(seen, arm, paid)
                fed += 1
                if observe_transition:
                    observe_transition(*outcome)
            if self.obs is None:
                self.obs = env.reset()[0]
            if watch and watch(obs, info) is False:
                return


def _own(obs: Any) -> Any:
    return obs.copy() if isinstance(obs, np.ndarray) else obs  # an env may reuse its array
