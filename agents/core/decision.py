"""One decision: the call that advances an agent and returns its action with the probability.

`Policy`, replay and recording all advance their agents here, so an agent learns alike in each.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covbandit_gym import arguments

from .agent import Agent
from .probabilities import drawn, with_exploration
from .sampling import CannotCopy, steer
from .task import Allowed

SAMPLES = 100  # of `act`, for an agent that has no formula for its probabilities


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
    decision itself and 100 more, which copies of the agent make.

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
    found, is_sampled = agent.checked_probabilities(task.single(obs), SAMPLES, barred)
    if agent.has_stateless_act and (rng or exploration or allowed is not None):
        probabilities = with_exploration(found[0], exploration, barred)
        arm = drawn(probabilities.tolist(), rng or agent.rng)
        agent.note_decision(obs, arm, probabilities.item(arm))
    else:
        arm = task.arm_of(agent.act(obs, **task.options_for(barred)))
        probabilities = _counting(agent, arm, found[0], is_sampled)
        if exploration:
            chosen = with_exploration(np.arange(task.n_arms) == arm, exploration, barred)
            arm = drawn(chosen.tolist(), rng or agent.rng)
            probabilities = with_exploration(probabilities, exploration, barred)
    return Decision(task.action_of(arm), min(probabilities.item(arm), 1.0))


def repeat(agent: Agent, obs: np.ndarray, decision: Decision) -> None:
    """Advance the agent as if it had made this decision, which comes from a history or a log."""
    if agent.has_stateless_act:
        agent.note_decision(obs, agent.task.arm_of(decision.action), decision.probability)
    else:
        with suppress(CannotCopy):
            steer(agent, obs, agent.task.arm_of(decision.action), SAMPLES)
        agent.act(obs.copy())


def _counting(agent: Agent, arm: int, probabilities: np.ndarray, is_sampled: bool) -> np.ndarray:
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
    return np.asarray(SAMPLES * probabilities + (np.arange(agent.n_arms) == arm)) / (SAMPLES + 1)
