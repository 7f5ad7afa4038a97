"""A problem consists of covariates, mean rewards, noise and a horizon."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from . import arguments
from .covariates import Covariates
from .layout import Layout
from .noise import Noise
from .stream.chunks import CHUNK, chunks_of, generator_of
from .stream.draws import Rounds


class Problem(ABC):
    """A family of problems subclasses this and defines `evaluate`.

    Attributes:
        beta, L: the means are (beta, L)-Hölder in the maximum norm; None where unknown. Where
            beta > 1, L is the Lipschitz constant.
        alpha: the margin exponent; None where unknown.
        oracle_is_constant: one arm is known to be best everywhere.
        time_varying: the means depend on the round.
        tabular: the means are defined only at the rows of a table.
        layout: which coordinates the means depend on.
        known_arm: an arm whose mean is public, and zero.
        revision: raised when a family's numbers change, which outdates its stored runs.

    Examples:
        >>> from covbandit_gym import BanditEnv, Noise, Problem
        >>> class Crossing(Problem):
        ...     def __init__(self, horizon=1000):
        ...         super().__init__(dim=1, n_arms=2, horizon=horizon, noise=Noise("bernoulli"))
        ...     def evaluate(self, x, t):
        ...         return np.hstack([x, 1 - x])
        >>> BanditEnv(Crossing, horizon=500).problem.means([[0.25]]).tolist()
        [[0.25, 0.75]]
    """

    beta: float | None = None
    alpha: float | None = None
    L: float | None = None
    oracle_is_constant = False
    time_varying = False
    tabular = False
    known_arm: int | None = None
    revision = 1

    def __init__(self, dim: int, n_arms: int, horizon: int, noise: Noise) -> None:
        if not isinstance(noise, Noise):
            raise TypeError(arguments.refusal("noise", 'a Noise, such as Noise("gaussian")', noise))
        self.dim = arguments.integer("dim", dim, 1, arguments.MAX_DIM)
        self.n_arms = arguments.integer("n_arms", n_arms, 2, arguments.MAX_ARMS)
        self.horizon = arguments.integer("horizon", horizon, 1, arguments.MAX_HORIZON)
        self.noise = noise
        self.covariates = Covariates(self.dim)
        self.layout = Layout(self.dim)
        self.arm_names = [f"arm {arm}" for arm in range(self.n_arms)]
        self.feature_names = [f"x{axis + 1}" for axis in range(self.dim)]

    @abstractmethod
    def evaluate(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Compute the means at checked covariates and rounds, as a new array (n, n_arms)."""

    def means(self, x: ArrayLike, t: ArrayLike = 0) -> np.ndarray:
        """Return the mean rewards (n, n_arms) at covariates (n, dim), in round `t`.

        `t` is one integer, or one per row.

        Examples:
            >>> problem = gym.make("OneArmedBandit-v0", theta=0.5).unwrapped.problem
            >>> problem.means([[0.25], [1.0]]).tolist()
            [[0.0, -0.25], [0.0, 0.5]]
        """
        x = self.checked_covariates(x)
        t = np.asarray(t)
        if t.dtype.kind not in "iu" or t.shape not in ((), (len(x),)) or (t < 0).any():
            raise ValueError(arguments.refusal("t", "an integer from 0 up, or one a row", t))
        return np.asarray(self.evaluate(x, np.full(len(x), t, np.int64)), np.float64)

    def checked_covariates(self, x: ArrayLike) -> np.ndarray:
        x = arguments.numbers("x", x)
        if x.ndim != 2 or x.shape[1] != self.dim:
            raise ValueError(f"x must have shape (n, {self.dim}), got {x.shape}")
        return x

    def observation_space(self) -> spaces.Space[Any]:
        return spaces.Box(0.0, 1.0, (self.dim,), np.float32)

    def draw(self, rounds: Rounds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draw the rounds' observations, and every arm's mean and reward."""
        x = self.covariates.draw(rounds)
        means = self.evaluate(x, rounds.t)
        if self.noise.function is None:
            return x, means, self.noise.rewards(rounds.key, means, x)
        rewards = np.empty(np.shape(means))
        for rows, chunk, indices in chunks_of(rounds, self.horizon):
            whole = self.covariates.draw(chunk)
            rng, paid = generator_of(chunk, 1), self.evaluate(whole, chunk.t)
            rewards[rows] = self.noise.own_rewards(rng, paid, whole)[indices]
        return x, means, rewards

    @property
    def grain(self) -> int:
        """The grain is the fewest consecutive rounds worth drawing: fewer would take as long."""
        return CHUNK if self.noise.function else self.covariates.grain

    def sibling(self, instance: int) -> "Problem | None":
        """Return this problem at another `instance`, if that is quicker than building it anew."""
        return None


Family = Problem | type[Problem] | str  # a ready problem, or a class or "module:Class" to build


def instance_rng(instance: int) -> np.random.Generator:
    """Return the generator that picks the mean functions, unrelated to `default_rng(instance)`."""
    return np.random.default_rng([0xC0BA, arguments.integer("instance", instance, 0)])


def family_of(problem: type[Problem] | str) -> Callable[..., Problem]:
    family = resolve_name(problem) if isinstance(problem, str) else problem
    if not callable(family):
        raise TypeError(
            arguments.refusal("problem", 'a Problem, its class, or "module:Class"', problem)
        )
    return family


def build_problem(problem: Family, parameters: dict[str, Any]) -> Problem:
    if isinstance(problem, Problem):
        arguments.known_keywords("an env with a ready problem", parameters, ())
        return problem
    family = family_of(problem)
    env_name = family.__name__.removesuffix("Problem") + "Bandit"
    arguments.known_keywords(env_name, parameters, arguments.keywords(family))
    return family(**parameters)
