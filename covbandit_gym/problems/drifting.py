"""This family is the main one with means that change in time."""

import numpy as np

from .. import arguments
from ..covariates import Sampler
from ..noise import NoiseChoice
from .nonparam import Nonparam


class Drifting(Nonparam):
    """The sectors of `Nonparam` move, so that regions pass from one arm to the next.

    Smoothness and margin hold at every round, and regret is against the best arm at that round.

    Args:
        drift: "abrupt" moves one sector at each of `changes` evenly spaced change points;
            "gradual" covers the same distance at a constant speed.
        changes: sectors moved over the horizon.

    The other arguments are `Nonparam`'s.
    """

    time_varying = True

    def __init__(
        self,
        dim: int = 1,
        n_arms: int = 2,
        beta: float = 1.0,
        alpha: float = 1.0,
        L: float = 3.0,
        noise: NoiseChoice = "bernoulli",
        sigma: float = 0.25,
        horizon: int = 100_000,
        instance: int = 0,
        covariates: str = "uniform",
        drift: str = "abrupt",
        changes: int = 4,
        relevant: int | None = None,
        manifold: int | None = None,
        shift: str | None = None,
        sampler: Sampler | None = None,
    ) -> None:
        distribution = covariates, relevant, manifold, shift, sampler
        super().__init__(
            dim, n_arms, beta, alpha, L, noise, sigma, horizon, instance, *distribution
        )
        self.drift = arguments.one_of("drift", drift, ("abrupt", "gradual"))
        self.changes = arguments.integer("changes", changes, 0, 10**6)

    def rotation(self, t: np.ndarray) -> np.ndarray:
        if self.drift == "gradual":
            return t * (self.changes / self.horizon / self.n_arms)
        return (t * (self.changes + 1) // self.horizon) / self.n_arms
