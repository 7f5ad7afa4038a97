"""`one-armed` plays one unknown arm against a known one."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from covbandit_gym import arguments

from ..kernels import CompiledAgent, Environment, Kernels, Turn, kernel
from ..kernels.turn import random_arm

RULES = ("myopic", "nearly-myopic", "forced-sampling")
CHECK_PULLS = 30  # of the known arm, at most, to see that it does pay 0


class OneArmedState(NamedTuple):
    """The state of a one-armed policy holds the sums that estimate its threshold."""

    sums: np.ndarray  # pulls of the unknown arm, and the sum of x - y over them
    known: np.ndarray  # pulls of the known arm, and the sums of y and y² over them
    sigma: float
    known_arm: int
    optimism: float
    q: float  # 0 for no forced pulls


@kernel
def is_forced(t: int, q: float) -> bool:
    """Return whether t = ⌊e^(qj)⌋ for some j."""
    return q > 0 and math.exp(q * math.ceil(math.log(t) / q)) < t + 1


@kernel
def act(s: OneArmedState, x: np.ndarray, turn: Turn) -> int:
    pulls, total = s.sums[0], s.sums[1]
    if pulls == 0:  # θ could be anywhere
        return random_arm(turn)
    threshold = total / pulls
    if turn.explore:
        # The unknown arm seems best everywhere, as it would if all rewards were shifted up.
        if threshold < -4 * s.sigma / math.sqrt(pulls) and s.known[0] < CHECK_PULLS:
            return s.known_arm
        threshold -= s.optimism * math.sqrt(3 * math.log(turn.t) / pulls)
    pull = x[0] >= threshold or (turn.explore and is_forced(turn.t, s.q))
    return 1 - s.known_arm if pull else s.known_arm


@kernel
def update(s: OneArmedState, x: np.ndarray, arm: int, reward: float, t: int) -> None:
    if arm != s.known_arm:
        s.sums[0] += 1
        s.sums[1] += np.float64(x[0]) - reward
    else:
        s.known[0] += 1
        s.known[1] += reward
        s.known[2] += reward**2


@kernel
def contradicts_the_model(s: OneArmedState) -> bool:
    """Return whether the known arm's mean is more than six standard errors from 0."""
    pulls, total, squares = s.known[0], s.known[1], s.known[2]
    if pulls < 10:
        return False
    variance = max(squares / pulls - (total / pulls) ** 2, s.sigma**2, 1e-12)
    return total**2 > 36 * variance * pulls


class OneArmed(CompiledAgent):
    """The one-armed policy estimates a threshold θ, for a mean of x - θ against a known mean of 0.

    It follows Goldenshluger and Zeevi (2009).
    θ̂ is the mean of x - y over the unknown arm's N pulls; before the first, arms are random.
    Where θ̂ is clearly below 0, it makes sure of 30 pulls of the known arm. It raises if that arm
    does not pay 0 on average.

    Args:
        rule: "myopic" pulls if x >= θ̂; "nearly-myopic" if x >= θ̂ - 2σ√(3 ln t / N);
            "forced-sampling" is myopic, and also pulls at the rounds ⌊e^(qj)⌋.
        known_arm: the arm with mean 0, where the env does not declare one.
        width: multiplies the nearly myopic allowance. σ is the declared one, else 1/2.
    """

    kernels = Kernels(OneArmedState, act, update, contradicts_the_model, checked=False)
    shuffles_logs = True  # a log sorted by reward would seem to contradict the model
    search_space: ClassVar = {"width": (0.01, 2.0)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        rule: str = "nearly-myopic",
        q: float = 0.25,
        width: float = 1.0,
        known_arm: int | None = None,
    ) -> None:
        super().__init__(env, seed)
        arguments.one_of("rule", rule, RULES)
        known_arm = self.task.known_arm if known_arm is None else known_arm
        if known_arm is None or self.n_arms != 2 or self.task.bounds.tolist() != [[0], [1]]:
            raise ValueError(
                "one-armed needs one covariate in [0, 1] and two arms, one of them known to have "
                "mean 0, as in OneArmedBandit-v0; on another such env, pass known_arm"
            )
        sigma = 0.5 if self.task.sigma is None else self.task.sigma
        self.state = OneArmedState(
            sums=np.zeros(2),
            known=np.zeros(3),
            sigma=sigma,
            known_arm=arguments.integer("known_arm", known_arm, 0, 1),
            optimism=2 * sigma * arguments.positive("width", width) * (rule == "nearly-myopic"),
            q=arguments.number("q", q, 1e-6, 100) * (rule == "forced-sampling"),
        )

    def upkeep(self) -> None:
        pulls, total, _ = self.state.known
        raise ValueError(
            f"one-armed needs the known arm to have mean 0, but its {pulls:.0f} rewards average "
            f"{total / pulls:.3g}; subtract that from every reward"
        )
