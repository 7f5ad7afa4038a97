"""One decision: the call that advances an agent and returns its action with the probability.

`Policy` and recording decide here, and replay repeats decisions here, so an agent learns alike.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covbandit_gym import arguments

from .agent import Agent
from .probabilities import ROUNDING, drawn, with_exploration
from .sampling import CannotCopy, steer
from .task import Allowed

SAMPLES, SAMPLES_PER_ARM = 100, 10  # the least, where an agent has no formula for its probabilities


class UnknownProbability(ValueError):
    """The agent chose an action that it was found never to choose."""


class Decision(NamedTuple):
    """A decision is an action together with the probability with which it was chosen.

    Attributes:
        action: what to pass to the env's `step`.
        probability: the action's propensity, which `evaluate` needs in a log.
    """

    action: int
    probability: float


def decide(
    agent: Agent,
    obs: ArrayLike,
    allowed: Allowed | None = None,
    *,
    exploration: float = 0.0,
    rng: np.random.Generator | None = None,
) -> Decision:
    """Advance the agent by one decision as `act` does, and return it with its probability.

    Where the agent has no formula for it, the probability is the action's frequency among the
    decision itself and more that copies of the agent make: 100, or 10 per arm if that is more.

    Args:
        allowed: the actions to choose among, as for `Agent.act`.
        exploration: the share of decisions that go to a random allowed action instead.
        rng: the generator for the caller's own draws. By default the agent's serves.

    Examples:
        >>> agent = agents.make("uniform", gym.make("NonparamBandit-v0", n_arms=4), seed=0)
        >>> agents.decide(agent, [0.5]).probability, agents.decide(agent, [0.5], allowed=[3])
        (0.25, Decision(action=3, probability=1.0))
    """
    if not 0 <= exploration <= 1:
        raise ValueError(arguments.refusal("exploration", "a share from 0 to 1", exploration))
    task, barred = agent.task, agent.task.barred(allowed)
    is_drawn = agent.has_stateless_act and bool(rng or exploration or allowed is not None)
    arm, probability = choose(
        agent,
        obs,
        barred,
        lambda own: with_exploration(own, exploration, barred),
        rng or agent.rng,
        calls_act=not is_drawn,
    )
    if is_drawn:
        agent.note_decision(obs, arm, probability)
    return Decision(task.action_of(arm), probability)


def choose(
    agent: Agent,
    obs: ArrayLike,
    barred: np.ndarray | None,
    adjusted: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
    calls_act: bool,
) -> tuple[int, float]:
    """Return an arm and its probability, which `adjusted` makes of the agent's own.

    Args:
        calls_act: the agent decides, and is overruled as seldom as the adjustment allows.
            Otherwise the arm is drawn from the formula, and the agent stays as it is.
    """
    task, samples = agent.task, samples_for(agent)
    found, is_sampled = agent.checked_probabilities(task.single(obs), samples, barred)
    if not calls_act:
        wanted = adjusted(found[0]).tolist()
        arm = drawn(wanted, rng)
        return arm, min(wanted[arm], 1.0)
    arm = task.arm_of(agent.act(obs, **task.options_for(barred)))
    final = adjusted(own := _counting(agent, arm, found[0], is_sampled, samples))
    if final[arm] < own[arm] - ROUNDING and rng.random() * own[arm] > final[arm]:
        arm = drawn(np.maximum(final - own, 0).tolist(), rng)
    return arm, min(final.item(arm), 1.0)


def samples_for(agent: Agent) -> int:
    """Return how many decisions make up a probability, if the agent has no formula for it."""
    return max(SAMPLES, SAMPLES_PER_ARM * agent.n_arms)


class Repeater:
    """A repeater advances an agent as if it had made the decisions of a history or a log."""

    def __init__(self) -> None:
        self._count, self._act_has_state = 0, False

    def repeat(self, agent: Agent, obs: np.ndarray, decision: Decision, **options: object) -> None:
        """Advance the agent by this decision. The options are those that `act` had."""
        arm, self._count = agent.task.arm_of(decision.action), self._count + 1
        if agent.has_stateless_act:
            return agent.note_decision(obs, arm, decision.probability)
        # An `act` that keeps state must draw the same arm again. Steering it there needs copies,
        # so one that has shown no state is only looked at again when the count has doubled.
        if self._act_has_state or self._count.bit_count() == 1:
            with suppress(CannotCopy):
                self._act_has_state |= steer(agent, obs, arm, SAMPLES, **options)
        agent.act(obs.copy(), **options)


def _counting(
    agent: Agent, arm: int, probabilities: np.ndarray, is_sampled: bool, samples: int
) -> np.ndarray:
    """Return the probabilities, with the agent's own decision counted if they are frequencies.

    The decision is then a uniform draw from all the samples, so its frequency among them is its
    true probability.
    """
    if probabilities[arm] and not is_sampled:
        return probabilities
    if not (is_sampled or agent.has_own_formula or agent.has_stateless_act):
        raise UnknownProbability(
            f"{type(agent).__name__} chose another action than a copy of it did, so the "
            "probability is unknown. Draw random numbers from self.rng, keep what act changes on "
            "the instance, or define chances(batch, samples)"
        )
    return np.asarray(samples * probabilities + (np.arange(agent.n_arms) == arm)) / (samples + 1)
