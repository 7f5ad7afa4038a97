"""What an `act` kernel gets beside its state, and how it picks an arm."""

from typing import NamedTuple

import numpy as np

from covbandit_gym.stream.draws import GOLDEN, normal, uniform

from ..compiler import kernel

ANY = -1


class Turn(NamedTuple):
    """A turn tells an `act` kernel about the round. Its other fields serve `best_arm`.

    Attributes:
        t: one more than the updates so far.
        explore: False under `predict(deterministic=True)`.
        scores: a number for each arm, to fill before `best_arm`.
    """

    t: int
    explore: bool
    scores: np.ndarray  # (arms,) scratch for `best_arm`
    rng: np.ndarray  # (1,) uint64
    # Empty, unless the arms' probabilities are wanted. The kernels below then draw nothing: each
    # records here the probability of its outcomes, and goes on as if none had happened.
    probabilities: np.ndarray
    barred: np.ndarray  # empty, or 1 for each arm that is not allowed


@kernel
def random(turn: Turn) -> float:
    """Return a uniform draw from (0, 1), which follows the agent's seed.

    Examples:
        >>> from collections import namedtuple
        >>> from agents.kernels import CompiledAgent, Kernels, random
        >>> State = namedtuple("State", "p")
        >>> def act(state, x, turn):
        ...     return int(random(turn) < state.p)
        >>> class Coin(CompiledAgent):
        ...     kernels = Kernels(State, act, lambda *pull: None)
        ...     def __init__(self, env, seed=None):
        ...         super().__init__(env, seed)
        ...         self.state = State(p=0.2)
        >>> Coin(gym.make("NonparamBandit-v0"), seed=0).probabilities([0.5]).round(1).tolist()
        [0.8, 0.2]
    """
    turn.rng[0] += GOLDEN
    return uniform(turn.rng[0], 0)


@kernel
def random_normal(turn: Turn) -> float:
    turn.rng[0] += GOLDEN
    return normal(turn.rng[0], 0)


@kernel
def remaining_probability(turn: Turn) -> float:
    """Return the probability that no random draw so far has settled the decision."""
    left = 1.0
    for probability in turn.probabilities:
        left -= probability
    return max(left, 0.0)


@kernel
def plays_with_probability(turn: Turn, probability: float, arm: int) -> bool:
    """Return whether to play this arm, or a random one for `ANY`. The caller must then do so."""
    if len(turn.barred) and arm != ANY and turn.barred[arm]:
        return False
    if not len(turn.probabilities):
        return random(turn) < probability
    share = remaining_probability(turn) * min(probability, 1.0)
    for other in range(len(turn.probabilities)):
        turn.probabilities[other] += (
            share / len(turn.probabilities) if arm == ANY else share * (other == arm)
        )
    return False


@kernel
def random_arm(turn: Turn) -> int:
    if len(turn.probabilities):
        return int(plays_with_probability(turn, 1.0, ANY))
    return int(random(turn) * len(turn.scores))


@kernel
def bar_arms(turn: Turn) -> None:
    for arm in range(len(turn.barred)):
        turn.scores[arm] = -np.inf if turn.barred[arm] else max(turn.scores[arm], -1e308)


@kernel
def best_arm(turn: Turn) -> int:
    """Return the arm with the highest of `turn.scores`. Ties break at random.

    Examples:
        >>> from collections import namedtuple
        >>> from agents.kernels import CompiledAgent, Kernels, best_arm
        >>> State = namedtuple("State", "scores")
        >>> def act(state, x, turn):
        ...     for arm in range(len(turn.scores)):
        ...         turn.scores[arm] = state.scores[arm]
        ...     return best_arm(turn)
        >>> class Fixed(CompiledAgent):
        ...     kernels = Kernels(State, act, lambda *pull: None)
        ...     def __init__(self, env, seed=None):
        ...         super().__init__(env, seed)
        ...         self.state = State(np.array([0.9, 0.1, 0.9]))
        >>> Fixed(gym.make("NonparamBandit-v0", n_arms=3), 0).probabilities([0.5]).round(1)
        array([0.5, 0. , 0.5])
    """
    bar_arms(turn)
    scores = turn.scores
    leader, highest, tied = 0, scores[0], False
    for arm in range(1, len(scores)):  # without branches, which would be mispredicted
        ahead = scores[arm] > highest
        tied = (scores[arm] == highest) | (tied & (not ahead))
        leader = arm if ahead else leader
        highest = scores[arm] if ahead else highest
    if tied and len(turn.probabilities):
        seen = 0
        for arm in range(leader, len(scores)):
            seen += scores[arm] == highest
        share = remaining_probability(turn) / seen
        for arm in range(leader, len(scores)):
            turn.probabilities[arm] += share * (scores[arm] == highest)
    elif tied:
        seen = 1
        for arm in range(leader + 1, len(scores)):
            if scores[arm] == highest:
                seen += 1
                if random(turn) * seen < 1:
                    leader = arm
    return leader
