"""The spectrum is the prior variance of each coefficient, and is learnt from the data.

Its logarithm is a default power law plus corrections, each with a Gaussian prior of its own:
the level, slope and bends of the spectrum, the relevance and roughness of each axis, the cost of
an interaction, one for each term, and a few for each arm.
"""

from typing import NamedTuple

import numpy as np

from .basis import likeliest_terms, term_keys

# The prior standard deviations of the corrections to the log spectrum.
LEVEL_SD = 1.05
SLOPE_SD = 0.65
BENDS_SD = 0.5
INTERACTION_SD = 1.15
RELEVANCE_SD = 1.0
ROUGHNESS_SD = 0.65
TERM_SD = 0.75
OWN_LEVEL_SD = 1.15
OWN_SLOPE_SD = 0.4

SHARED = -1.9  # the shared component's default log variance, minus an arm's
LEAST_CORRECTION = -7.5  # no log variance falls further below its default
KNOTS = np.arange(18)  # the spectrum may bend at every half octave
LONGEST_STEP = 1.5  # in any log variance


class Design(NamedTuple):
    """A design gives the default log variances of some terms, and what each correction adds."""

    default: np.ndarray
    common: np.ndarray  # (terms, corrections), scaled so that each correction is N(0, 1)
    per_arm: np.ndarray  # (terms, 3), for each component's level, slope and constant

    @classmethod
    def of(cls, terms: np.ndarray) -> "Design":
        dim, uses = terms.shape[1], terms > 0
        order, squared = uses.sum(axis=1), (terms**2).sum(axis=1)
        varies, interactions = order > 0, np.maximum(order - 1, 0)
        log_frequency = np.log(np.maximum(squared, 1)) / 2
        # Many coordinates leave data for little but their linear effects, so the prior leans there.
        crowding = np.log(max(dim / 8, 1))
        level = -1.2 + crowding * (0.5 - 1.5 * log_frequency) - order * np.log(dim)
        default = level - (1.55 + 0.3 * interactions) * np.log1p(squared / 9)
        common = [
            LEVEL_SD * varies,
            ~varies,
            SLOPE_SD * log_frequency,
            BENDS_SD * np.clip(log_frequency[:, None] / np.log(2**0.5) - KNOTS, 0, 1),
            INTERACTION_SD * interactions,
        ]
        if dim > 1:
            common += [RELEVANCE_SD * uses, ROUGHNESS_SD * np.log(np.maximum(terms, 1))]
        per_arm = [OWN_LEVEL_SD * varies, OWN_SLOPE_SD * log_frequency, ~varies]
        return cls(
            np.where(varies, default, -2.7), np.column_stack(common), np.column_stack(per_arm)
        )


class Spectrum:
    """A spectrum has variances for `components` functions: each arm's, then the shared one."""

    def __init__(self, dim: int, components: int) -> None:
        self.terms = np.zeros((1, dim), np.int64)
        self.by_term, self.design = np.zeros(1), Design.of(self.terms)
        self.common = np.zeros(self.design.common.shape[1])
        self.per_arm = np.zeros((components, 3))

    def variances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (components, terms) variances, and the share of each above its minimum."""
        design = self.design
        logs = design.default + design.common @ self.common + TERM_SD * self.by_term
        logs = logs + self.per_arm @ design.per_arm.T
        logs[-1] += SHARED
        learnt = np.exp(logs.clip(-20, 3))
        total = learnt + np.exp(design.default + LEAST_CORRECTION)
        return total, learnt / total

    def choose_terms(self, fewest: int, most: int, least_variance: float) -> None:
        """Keep the terms with at least this variance, within limits on their number."""
        terms = likeliest_terms(self.terms, most, self._typical_log_variance)
        worthwhile = (self._typical_log_variance(terms) > np.log(least_variance)).sum()
        terms = terms[: max(worthwhile, fewest)]
        self.terms, self.by_term, self.design = terms, self._by_term(terms), Design.of(terms)

    def improve(self, gradient: np.ndarray, curvature: np.ndarray) -> None:
        """Take a Newton step towards the most probable corrections.

        Args:
            gradient, curvature: of the log marginal likelihood in each log variance.
        """
        _, common, per_arm = self.design
        total_gradient, weight = gradient.sum(axis=0), curvature.sum(axis=0)
        # The terms' own corrections have a diagonal Hessian, so they are eliminated first.
        stiffness, term_gradient = (
            1 + TERM_SD**2 * weight,
            TERM_SD * total_gradient - self.by_term,
        )
        hessian = (common.T * (weight / stiffness)) @ common + np.eye(len(self.common))
        slope = (
            total_gradient - TERM_SD * weight * term_gradient / stiffness
        ) @ common - self.common
        common_step = np.linalg.solve(hessian, slope)
        term_step = (term_gradient - TERM_SD * weight * (common @ common_step)) / stiffness
        moved = common @ common_step + TERM_SD * term_step

        # With many arms each has few data, so its own corrections get a stronger prior.
        prior_strength = (len(self.per_arm) - 1) / 2
        hessians = (per_arm.T * curvature[:, None]) @ per_arm + prior_strength * np.eye(3)
        slopes = (gradient - curvature * moved) @ per_arm - prior_strength * self.per_arm
        per_arm_step = np.linalg.solve(hessians, slopes[..., None])[..., 0]
        rate = 1 / max(1, abs(moved + per_arm_step @ per_arm.T).max() / LONGEST_STEP)
        self.common = self.common + rate * common_step
        self.by_term = self.by_term + rate * term_step
        self.per_arm = self.per_arm + rate * per_arm_step

    def _by_term(self, terms: np.ndarray) -> np.ndarray:
        keys, known = term_keys(terms), term_keys(self.terms)
        order = np.argsort(known)
        nearest = order[np.searchsorted(known, keys, sorter=order) % len(known)]
        return np.where(known[nearest] == keys, self.by_term[nearest], 0)

    def _typical_log_variance(self, terms: np.ndarray) -> np.ndarray:
        design = Design.of(terms)
        correction = design.common @ self.common + TERM_SD * self._by_term(terms)
        return design.default + np.maximum(correction, LEAST_CORRECTION)
