"""What an `act` kernel gets beside its state, and how it picks an arm."""

from typing import NamedTuple

import numpy as np

from covbandit_gym.jit import kernel
from covbandit_gym.stream.draws import GOLDEN, normal, uniform

ANY = -1


class Turn(NamedTuple):
    t: int  # one more than the updates so far
    explore: bool  # False under predict(deterministic=True)
    scores: np.ndarray  # (arms,) scratch for `best_arm`
    rng: np.ndarray  # (1,) uint64
    # Empty, unless the arms' probabilities are wanted. Then the kernels below draw nothing: they
    # book here the chance of each way out, and go on as if it had not been taken.
    ledger: np.ndarray
    barred: np.ndarray  # empty, or 1 for each arm that is not allowed


@kernel
def random(turn: Turn) -> float:
    """A draw from (0, 1)."""
    turn.rng[0] += GOLDEN
    return uniform(turn.rng[0], 0)


@kernel
def random_normal(turn: Turn) -> float:
    turn.rng[0] += GOLDEN
    return normal(turn.rng[0], 0)


@kernel
def unbooked(turn: Turn) -> float:
    """The chance that the decision is still open."""
    left = 1.0
    for chance in turn.ledger:
        left -= chance
    return max(left, 0.0)


@kernel
def plays_by_chance(turn: Turn, chance: float, arm: int) -> bool:
    """Whether to play this arm, or a random one if that is `ANY`. The caller must then do so."""
    if len(turn.barred) and arm != ANY and turn.barred[arm]:
        return False
    if not len(turn.ledger):
        return random(turn) < chance
    share = unbooked(turn) * min(chance, 1.0)
    for other in range(len(turn.ledger)):
        turn.ledger[other] += share / len(turn.ledger) if arm == ANY else share * (other == arm)
    return False


@kernel
def random_arm(turn: Turn) -> int:
    if len(turn.ledger):
        return int(plays_by_chance(turn, 1.0, ANY))
    return int(random(turn) * len(turn.scores))


@kernel
def bar_arms(turn: Turn) -> None:
    for arm in range(len(turn.barred)):
        turn.scores[arm] = -np.inf if turn.barred[arm] else max(turn.scores[arm], -1e308)


@kernel
def best_arm(turn: Turn) -> int:
    """The arm with the highest of `turn.scores`; ties break at random."""
    bar_arms(turn)
    scores = turn.scores
    leader, highest, tied = 0, scores[0], False
    for arm in range(1, len(scores)):  # without branches, which would be mispredicted
        ahead = scores[arm] > highest
        tied = (scores[arm] == highest) | (tied & (not ahead))
        leader = arm if ahead else leader
        highest = scores[arm] if ahead else highest
    if tied and len(turn.ledger):
        seen = 0
        for arm in range(leader, len(scores)):
            seen += scores[arm] == highest
        share = unbooked(turn) / seen
        for arm in range(leader, len(scores)):
            turn.ledger[arm] += share * (scores[arm] == highest)
    elif tied:
        seen = 1
        for arm in range(leader + 1, len(scores)):
            if scores[arm] == highest:
                seen += 1
                if random(turn) * seen < 1:
                    leader = arm
    return leader
