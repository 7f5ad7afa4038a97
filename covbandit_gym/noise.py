"""Noise turns mean rewards into random ones."""

import math
from collections.abc import Callable, Sized

import numpy as np

from . import arguments
from .arguments import MAX_REWARD, number
from .jit import compiled, sized
from .stream.blocks import all_within
from .stream.draws import FIRST_REWARD_SLOT, normal, scramble, student, uniform

KINDS = ("bernoulli", "gaussian", "student-t", "heteroscedastic", "zero-inflated")
MAX_FACTOR = 3.0  # heteroscedastic noise ranges from 1/this to this, times a constant
RMS_FACTOR = math.sqrt(np.i0(2 * math.log(MAX_FACTOR)))  # the root mean square of that factor

NoiseFunction = Callable[..., np.ndarray]


class Noise:
    """Noise scatters rewards around their means. Every kind keeps the means, and none is clipped.

    Args:
        kind: "bernoulli", "gaussian", "student-t", "heteroscedastic" or "zero-inflated". Or a
            function `f(rng, means)` or `f(rng, means, x)` that returns rewards shaped like
            `means`, which is (n, n_arms).
        sigma: the standard deviation of Gaussian noise, its root mean square if heteroscedastic,
            the scale of Student's t, or that of the logarithm of a payout if zero-inflated.
        df: the degrees of freedom of Student's t.
        zeros: the share of zero-inflated rewards that are 0.

    Examples:
        >>> from covbandit_gym import Noise
        >>> noise = Noise("zero-inflated", zeros=0.9)
        >>> env = gym.make("ConstantBandit-v0", means=[1, 2], noise=noise)
        >>> obs, info = env.reset(seed=0)
        >>> rewards = np.array([env.step(0)[1] for _ in range(5000)])
        >>> print(f"{np.mean(rewards == 0):.1f} are zero, and the mean is {rewards.mean():.0f}")
        0.9 are zero, and the mean is 1
    """

    def __init__(
        self,
        kind: str | NoiseFunction = "bernoulli",
        sigma: float = 0.25,
        df: float = 3.0,
        zeros: float = 0.8,
    ) -> None:
        self.function = kind if callable(kind) else None
        self.kind = "custom" if self.function else arguments.one_of("noise", kind, KINDS)
        self._takes_x = self.function is not None and arguments.takes(self.function, 2, "x")
        sigma = number("sigma", sigma, 0, 10 if kind == "zero-inflated" else MAX_REWARD / 100)
        self.sigma = None if self.kind in ("bernoulli", "custom") else sigma
        self.df, self.zeros = (
            number("df", df, 1, 1e6, above=True),
            number("zeros", zeros, 0, 0.9999),
        )

    @classmethod
    def of(cls, noise: "NoiseChoice", sigma: float) -> "Noise":
        """Make the noise that a family's `noise` and `sigma` arguments describe."""
        return noise if isinstance(noise, Noise) else cls(noise, sigma)

    def __repr__(self) -> str:
        if self.function:
            return f"Noise({getattr(self.function, '__name__', type(self.function).__name__)})"
        shape = {"student-t": f", df={self.df:g}", "zero-inflated": f", zeros={self.zeros:g}"}
        sigma = "" if self.sigma is None else f", sigma={self.sigma:g}"
        return f"Noise({self.kind!r}{sigma}{shape.get(self.kind, '')})"

    @property
    def deviation(self) -> float | None:
        """Agents are told this typical standard deviation; it is None if Bernoulli or unknown."""
        if self.sigma is not None and self.kind == "student-t":
            return self.sigma * math.sqrt(self.df / max(self.df - 2, 0.1))
        if self.sigma is not None and self.kind == "zero-inflated":  # at a mean of 1/2
            return math.sqrt(math.exp(self.sigma**2) / (1 - self.zeros) - 1) / 2
        return self.sigma

    def check(self, means: np.ndarray) -> np.ndarray:
        """Return the means, if this noise can have them."""
        if self.kind == "bernoulli" and means.size and not 0 <= means.min() <= means.max() <= 1:
            raise ValueError(
                f"means must lie in [0, 1] under Bernoulli noise, got values from "
                f'{means.min():g} to {means.max():g}; rescale them or pass noise="gaussian"'
            )
        return means

    def rewards(
        self, keys: np.ndarray, means: np.ndarray, x: np.ndarray | None = None
    ) -> np.ndarray:
        """Draw every arm's reward, independent between arms and rounds."""
        means = np.ascontiguousarray(means, np.float64)
        if means.ndim != 2 or len(means) != len(keys):
            raise ValueError(f"means must have shape ({len(keys)}, n_arms), got {means.shape}")
        if self.kind == "bernoulli":
            rewards = np.empty_like(means)
            if not _bernoulli(sized(means.shape[1]), keys, means.ravel(), rewards.ravel()):
                self.check(means)
            return rewards
        if self.sigma is None:
            raise ValueError("a noise function works only through Problem.draw")
        if self.kind == "gaussian":
            return _additive(keys, means, self.sigma, None, None)
        if self.kind == "student-t":
            return _additive(keys, means, self.sigma, self.df, None)
        if self.kind == "zero-inflated":
            return _zero_inflated(keys, means, self.sigma, self.zeros)
        if x is None or len(x) != len(keys):
            raise ValueError("heteroscedastic noise needs the covariates: rewards(keys, means, x)")
        # Levels go round the circle in golden steps, so that neighbours differ.
        turns = 0.618 * x if x.ndim == 1 else x.sum(axis=1, dtype=np.float64)
        return _additive(keys, means, self.sigma / RMS_FACTOR, None, turns)

    def own_rewards(self, rng: np.random.Generator, means: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Draw rewards with the user's function, which may write to its inputs."""
        assert self.function is not None
        inputs = (rng, np.array(means, float), np.array(x, float))[: 2 + self._takes_x]
        rewards = arguments.result_of("noise(rng, means)", self.function, *inputs)
        if rewards.shape != means.shape:
            raise ValueError(
                f"noise(rng, means) must return the rewards, in the means' shape {means.shape}; "
                f"got {rewards.shape}"
            )
        return rewards


NoiseChoice = str | NoiseFunction | Noise


@compiled
def _bernoulli(arms: Sized, keys: np.ndarray, means: np.ndarray, rewards: np.ndarray) -> bool:
    """Fill `rewards`, and say whether the means are probabilities."""
    n_arms = len(arms)
    for row in range(len(keys)):
        for arm in range(n_arms):
            at = np.uint64(row * n_arms + arm)
            rewards[at] = uniform(keys[row], FIRST_REWARD_SLOT + arm) < means[at]
    return all_within(means, 0.0, 1.0)


@compiled
def _additive(
    keys: np.ndarray, means: np.ndarray, scale: float, df: float | None, turns: np.ndarray | None
) -> np.ndarray:
    """Add Gaussian noise, or Student's t given `df`. With `turns`, its scale varies by row and arm.

    numba leaves out the code for an argument that is None.
    """
    rewards, n_arms = np.empty_like(means), means.shape[1]
    for row in range(len(keys)):
        for arm in range(n_arms):
            slot, size = FIRST_REWARD_SLOT + arm, scale
            if turns is not None:
                size *= MAX_FACTOR ** math.sin(2 * math.pi * (turns[row] + arm / n_arms))
            error = normal(keys[row], slot) if df is None else student(keys[row], slot, df)
            rewards[row, arm] = means[row, arm] + size * error
    return rewards


@compiled
def _zero_inflated(keys: np.ndarray, means: np.ndarray, sigma: float, zeros: float) -> np.ndarray:
    rewards = np.zeros_like(means)
    for row in range(len(keys)):
        for arm in range(means.shape[1]):
            key = scramble(keys[row], FIRST_REWARD_SLOT + arm)
            if uniform(key, 0) > zeros:
                size = math.exp(sigma * normal(key, 1) - sigma**2 / 2)
                rewards[row, arm] = means[row, arm] * size / (1 - zeros)
    return rewards
