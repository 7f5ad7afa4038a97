"""The prior variance of each coefficient, learnt from the data.

Its logarithm is a default power law plus corrections, each with a Gaussian prior of its own:
the level, slope and bends of the spectrum, the relevance and roughness of each axis, the cost of
an interaction, one for each term, and a few for each arm.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .basis import likeliest_terms, term_keys

T = dict(a0=-1.0, p=1.47, k0=2.0, order=0.65, const=-2.7, sh=-1.9, g_c=0.55, g_rw=0.52, g_ax=1.3, g_axs=0.65, g_ord=1.15, g_k=0.8, c_c=1.15, c_s=0.43, s_c=1.5, g_slope=1.2, floor=-7.3, lr=1.0,
  lam0=.45, lam_sd=.65, c1=1.03, c2=1.24, c0=.27, gam=.3, eta=1.12, kpow=-.7, m=1., use=.2, mmax=3., mmin=.6, grow=.07, reb=1.6)  # fmt: skip

KNOTS = np.arange(18)  # the spectrum may bend at every half octave
LONGEST_STEP = 1.5  # in any log variance


class Design(NamedTuple):
    """The default log variances of some terms, and what each correction adds to them."""

    default: np.ndarray
    common: np.ndarray  # (terms, corrections), scaled so that each correction is N(0, 1)
    own: np.ndarray  # (terms, 3), for each component's level, slope and constant

    @classmethod
    def of(cls, terms: np.ndarray) -> "Design":
        dim, uses = terms.shape[1], terms > 0
        order, squared = uses.sum(axis=1), (terms**2).sum(axis=1)
        varies, interactions = order > 0, np.maximum(order - 1, 0)
        log_frequency = np.log(np.maximum(squared, 1)) / 2
        default = (
            T["a0"]
            - np.log(T["k0"])
            - (T["p"] + interactions / 2) * np.log1p(squared / T["k0"] ** 2)
            - (1 + T["order"] * interactions) * np.log(dim)
        )
        common = [
            T["g_c"] * varies,
            ~varies,
            T["g_slope"] * log_frequency,
            T["g_rw"] * np.clip(log_frequency[:, None] / np.log(2**0.5) - KNOTS, 0, 1),
            T["g_ord"] * interactions,
        ]
        if dim > 1:
            common += [T["g_ax"] * uses, T["g_axs"] * np.log(np.maximum(terms, 1))]
        own = [T["c_c"] * varies, T["c_s"] * log_frequency, ~varies]
        return cls(np.where(varies, default, T["const"]), *map(np.column_stack, (common, own)))


class Spectrum:
    """Variances for `components` functions: one for each arm, then the one that they share."""

    def __init__(self, dim: int, components: int) -> None:
        self.terms = np.zeros((1, dim), np.int64)
        self.by_term = np.zeros(1)
        self.common = np.zeros(self.design.common.shape[1])
        self.own = np.zeros((components, 3))

    @cached_property
    def design(self) -> Design:
        return Design.of(self.terms)

    def variances(self) -> tuple[np.ndarray, np.ndarray]:
        """(components, terms) variances, and the share of each that is learnt, not the floor."""
        design = self.design
        logs = design.default + design.common @ self.common + T["g_k"] * self.by_term
        logs = logs + self.own @ design.own.T
        logs[-1] += T["sh"]
        learnt = np.exp(logs.clip(-20, 3))
        total = learnt + np.exp(design.default + T["floor"])
        return total, learnt / total

    def choose_terms(self, fewest: int, most: int, least_variance: float) -> None:
        """Keep the terms with at least this variance, within limits on their number."""
        terms = likeliest_terms(self.terms, most, self._typical_log_variance)
        worthwhile = (self._typical_log_variance(terms) > np.log(least_variance)).sum()
        terms = terms[: max(worthwhile, fewest)]
        self.terms, self.by_term = terms, self._by_term(terms)
        del self.design

    def improve(self, gradient: np.ndarray, curvature: np.ndarray) -> None:
        """A Newton step towards the most probable corrections.

        Args:
            gradient, curvature: of the log marginal likelihood in each log variance.
        """
        _, common, own = self.design
        pull, weight = gradient.sum(axis=0), curvature.sum(axis=0)
        # The terms' own corrections have a diagonal Hessian, so they are eliminated first.
        stiffness, term_pull = 1 + T["g_k"] ** 2 * weight, T["g_k"] * pull - self.by_term
        hessian = (common.T * (weight / stiffness)) @ common + np.eye(len(self.common))
        slope = (pull - T["g_k"] * weight * term_pull / stiffness) @ common - self.common
        common_step = np.linalg.solve(hessian, slope)
        term_step = (term_pull - T["g_k"] * weight * (common @ common_step)) / stiffness
        moved = common @ common_step + T["g_k"] * term_step

        hessians = (own.T * curvature[:, None]) @ own + np.eye(3)
        slopes = (gradient - curvature * moved) @ own - self.own
        own_step = np.linalg.solve(hessians, slopes[..., None])[..., 0]
        rate = T["lr"] / max(1, abs(moved + own_step @ own.T).max() / LONGEST_STEP)
        self.common = self.common + rate * common_step
        self.by_term = self.by_term + rate * term_step
        self.own = self.own + rate * own_step

    def _by_term(self, terms: np.ndarray) -> np.ndarray:
        keys, known = term_keys(terms), term_keys(self.terms)
        order = np.argsort(known)
        nearest = order[np.searchsorted(known, keys, sorter=order) % len(known)]
        return np.where(known[nearest] == keys, self.by_term[nearest], 0)

    def _typical_log_variance(self, terms: np.ndarray) -> np.ndarray:
        design = Design.of(terms)
        correction = design.common @ self.common + T["g_k"] * self._by_term(terms)
        return design.default + np.maximum(correction, T["floor"])
