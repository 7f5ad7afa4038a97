"""All that an agent may know about its environment."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, SupportsIndex, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from covbandit_gym import arguments
from covbandit_gym.env import checked_action

from .envs import alters_observations, horizon_of, problem_of

MAX_LEVELS = 2**20  # float32 still tells their centres apart
ONE_AS_BITS = np.float32(1).view(np.uint32)
LARGEST = 1e150  # of a coordinate; it stands in for a bound that is larger, or infinite
PLAIN_REWARDS = (float, int, np.floating, np.integer, np.bool_)

Allowed: TypeAlias = Iterable[SupportsIndex] | Iterable[bool]  # actions, or a flag for each arm


@dataclass(frozen=True)
class Task:
    """A task holds an env's spaces and what it declares, and checks values against them.

    An action is what the env's `step` takes. An arm is its index, counted from 0, and only this
    class converts between the two. A `Box` of observations has bounds; a `Discrete` has `levels`.
    """

    n_arms: int
    first_arm: int
    shape: tuple[int, ...]
    low: Any
    high: Any
    levels: int | None
    horizon: int | None
    beta: float | None = None
    L: float | None = None
    sigma: float | None = None  # the noise's standard deviation, unless rewards are 0 or 1
    known_arm: int | None = None
    has_true_bounds: bool = False  # the cube is the problem's domain, not just a `Box` around data

    @classmethod
    def of(cls, env: "Environment") -> "Task":
        """Return the env's task, or refuse an env that agents cannot play."""
        if isinstance(env, Task):
            return env
        if not isinstance(env, gym.Env):
            raise TypeError(arguments.refusal("env", "one Gymnasium env, as from gym.make", env))
        actions, observed = env.action_space, env.observation_space
        if not isinstance(actions, spaces.Discrete):
            raise ValueError(f"the env's actions must be Discrete, got {actions}")
        n_arms = arguments.integer("the number of arms", actions.n, 1, arguments.MAX_ARMS)
        low: Any
        high: Any
        if isinstance(observed, spaces.Discrete):
            levels = arguments.integer("the number of observations", observed.n, 1, MAX_LEVELS)
            low, high = int(observed.start), int(observed.start) + levels - 1
        elif isinstance(observed, spaces.Box):
            arguments.integer("the observation's size", observed.low.size, 1, arguments.MAX_DIM)
            levels, low, high = None, observed.low.ravel().tolist(), observed.high.ravel().tolist()
        else:
            raise ValueError(f"observations must be a Box or Discrete, got {observed}")
        declared = {}
        if (problem := problem_of(env)) is not None:
            declared = {name: getattr(problem, name) for name in ("beta", "L", "known_arm")}
            declared["sigma"] = problem.noise.deviation
            is_cube = (low, high) == ([0] * problem.dim, [1] * problem.dim)
            declared["has_true_bounds"] = is_cube and not alters_observations(env)
        shape = observed.shape or ()
        return cls(
            n_arms, int(actions.start), shape, low, high, levels, horizon_of(env), **declared
        )

    @property
    def dim(self) -> int:
        return math.prod(self.shape)

    @property
    def reward_scale(self) -> float:
        """The factor on confidence widths that were made for rewards in [0, 1]."""
        return max(1.0, 2 * (self.sigma or 0.0))

    def confidence_width(self, width: float) -> float:
        """Return an agent's `width` argument, checked and scaled to the rewards."""
        return arguments.positive("width", width) * self.reward_scale

    def smoothness(self, beta: float | None) -> float:
        """Return the β given, else the one declared, else 1. Constant fits gain nothing above 1."""
        return min(self.beta or 1.0, 1.0) if beta is None else arguments.positive("beta", beta, 1)

    @cached_property
    def is_unit_cube(self) -> bool:
        return len(self.shape) == 1 and set(self.low) == {0} and set(self.high) == {1}

    @property
    def is_bounded(self) -> bool:
        """Whether the bounds are finite. Gymnasium's envs use float32's largest for infinity."""
        return bool(abs(self.bounds).max() < 1e38)

    @cached_property
    def action_space(self) -> spaces.Space[Any]:
        """The env's actions. With both spaces, a task can stand in for the env."""
        return spaces.Discrete(self.n_arms, start=self.first_arm)

    @cached_property
    def observation_space(self) -> spaces.Space[Any]:
        if self.levels is not None:
            return spaces.Discrete(self.levels, start=self.low)
        with np.errstate(over="ignore"):
            low, high = (
                np.reshape(b, self.shape).astype(np.float32) for b in (self.low, self.high)
            )
        return spaces.Box(low, high)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Each coordinate's least and greatest value, as finite numbers of shape (2, dim)."""
        return np.array([self.low, self.high], np.float64).reshape(2, -1).clip(-LARGEST, LARGEST)

    def spaces(self) -> tuple[Any, Any]:
        return self.observation_space, self.action_space

    def arm_of(self, action: object) -> int:
        """Return the arm that an action pulls, or refuse what is no action."""
        return checked_action(action, self.n_arms, self.first_arm) - self.first_arm

    def action_of(self, arm: Any) -> Any:
        """Return the action that pulls an arm, or those of an array of arms."""
        return arm + self.first_arm

    def feedback(self, action: object, reward: object) -> tuple[int, float]:
        """Return a pull's arm and its reward as a float, or refuse them."""
        limit = arguments.MAX_REWARD
        if isinstance(reward, PLAIN_REWARDS) or (type(reward) is np.ndarray and not reward.ndim):
            reward = float(reward)
        if type(reward) is not float or not -limit <= reward <= limit:
            reward = arguments.number("reward", reward, -limit, limit)
        return self.arm_of(action), reward

    def barred(self, allowed: Allowed | None) -> np.ndarray | None:
        """Return a mask with 1 for each arm that is not allowed, or None if every arm is."""
        if allowed is None:
            return None
        if isinstance(allowed, str) or not isinstance(allowed, Iterable):
            raise TypeError(arguments.refusal("allowed", "a list of arms", allowed))
        given, barred = np.array(list(allowed)), np.ones(self.n_arms)
        if given.dtype == bool and given.shape == barred.shape:
            given = self.action_of(np.flatnonzero(given))
        arms = (
            given.astype(int) - self.first_arm
            if given.dtype.kind in "iu" and given.ndim == 1
            else None
        )
        if arms is None or not len(arms) or arms.min() < 0 or arms.max() >= self.n_arms:
            span = f"from {self.first_arm} to {self.action_of(self.n_arms - 1)}"
            wanted = f"at least one arm {span}, or a flag for each arm with at least one set"
            raise ValueError(arguments.refusal("allowed", wanted, allowed))
        barred[arms] = 0
        return barred if barred.any() else None

    def options_for(self, barred: np.ndarray | None) -> dict[str, list[int]]:
        """Return the keyword arguments that keep `act` from the barred arms."""
        if barred is None:
            return {}
        return {"allowed": self.action_of(np.flatnonzero(barred == 0)).tolist()}

    def single(self, obs: ArrayLike) -> np.ndarray:
        """Return one observation as a batch of one, if it lies in the space."""
        return self.row(obs).reshape(1, *self.shape)

    def batch(self, obs: ArrayLike) -> tuple[np.ndarray, bool]:
        """Return valid observations with a leading axis, and whether that had to be added."""
        array = np.asarray(obs)
        single = array.shape == self.shape
        if not single and array.shape[1:] != self.shape:
            raise ValueError(
                f"obs must have shape {self.shape}, or be a batch of those; got {array.shape}"
            )
        self.rows(batch := array[None] if single else array)
        return batch, single

    def rows(self, batch: np.ndarray) -> np.ndarray:
        """Return a batch of observations as (n, dim), if all lie in the space."""
        x = batch.reshape(len(batch), self.dim)
        if x.dtype.kind not in "biuf":
            raise ValueError(arguments.refusal("obs", "numbers", batch.tolist()[0]))
        if self.is_unit_cube and (not x.size or _is_in_unit_cube(x)):
            return x
        low, high = self._tolerated
        is_valid = (low <= x) & (x <= high)
        if self.levels and x.dtype.kind == "f":
            is_valid &= x == np.floor(x)
        if not is_valid.all():
            row, axis = np.argwhere(~is_valid)[0]
            raise ValueError(self._refusal(x[row, axis], axis, row if len(x) > 1 else None))
        return x

    def row(self, obs: ArrayLike) -> np.ndarray:
        """Return one observation as (dim,), if it lies in the space."""
        array = np.asarray(obs)
        if array.shape != self.shape:
            raise ValueError(f"obs must have shape {self.shape}, got {array.shape}")
        # Python's min and max are quicker on a few numbers; a NaN shows in the sum.
        if self.is_unit_cube and array.dtype.kind == "f":
            values = array.tolist()
            if min(values) >= 0 and max(values) <= 1 and sum(values) >= 0:
                return array
        return self.rows(array[None])[0]

    def _refusal(self, value: Any, axis: int, row: int | None) -> str:
        where = "" if row is None else f" in row {row}"
        if self.levels:
            return f"obs must be an integer from {self.low} to {self.high}, got {value}{where}"
        index = ", ".join(map(str, np.unravel_index(axis, self.shape)))
        return (
            f"obs must be in the env's Box, but obs[{index}] is {value:g}{where}; that coordinate "
            f"takes finite numbers from {self.low[axis]:g} to {self.high[axis]:g}"
        )

    @cached_property
    def _tolerated(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.bounds
        if self.levels or self.is_unit_cube:
            return low, high
        slack = 1e-6 * (abs(self.bounds) + np.minimum(high - low, 1e3))  # for float32's rounding
        return low - slack[0], high + slack[1]


Environment: TypeAlias = gym.Env[Any, Any] | Task
"""An agent is built for a Gymnasium env, or for a task where there is none, as in a `Policy`."""


def _is_in_unit_cube(x: np.ndarray) -> bool:
    # As unsigned integers, negative numbers and NaN lie above 1, so one quick pass tells.
    if x.dtype == np.float32 and x.view(np.uint32).max() <= ONE_AS_BITS:
        return True
    return bool(0 <= x.min() <= x.max() <= 1)
