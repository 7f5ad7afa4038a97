"""The basis functions are products of polynomials. A term lists the degree on each axis."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...compiler import in_place, kernel

# The factors are Chebyshev polynomials in a warped coordinate. At 1 they are cosines, which fit
# slopes at the edges badly; near 0, plain polynomials, which waste resolution on the edges.
BEND = 0.9
CANDIDATE_ENTRIES = 2**18


class Basis(NamedTuple):
    """A basis lists each term's factors, and the centre and scale that standardise it."""

    degrees: np.ndarray  # (dim,): the highest on each axis
    factors: np.ndarray  # (terms, most axes in a term): indices in the table of polynomials
    centres: np.ndarray  # (terms,), like the next
    scales: np.ndarray

    @classmethod
    def of(cls, terms: np.ndarray) -> "Basis":
        degrees = terms.max(axis=0)
        indices = np.where(terms > 0, terms + np.cumsum(degrees) - degrees, 0)
        order = max((terms > 0).sum(axis=1).max(), 1)
        factors = np.ascontiguousarray(np.sort(indices)[:, -order:])
        return cls(degrees, factors, np.zeros(len(terms)), np.ones(len(terms)))

    def standardised(self, x: np.ndarray) -> "Basis":
        """Return the basis standardised on these covariates, which may fill part of the cube."""
        features, varies = self.at(x), self.factors.any(axis=1)
        trust = len(x) / (len(x) + 10)
        variances = trust * features.var(axis=0) + (1 - trust) + 0.02
        centres = varies * trust * features.mean(axis=0)
        return self._replace(centres=centres, scales=np.where(varies, variances**-0.5, 1))

    def scratch(self) -> np.ndarray:
        """Return an empty table of polynomials for `evaluate`; index 0 is the constant."""
        return np.ones(self.degrees.sum() + 1)

    def at(self, x: np.ndarray) -> np.ndarray:
        """Return the (rows, terms) features at these points of the unit cube."""
        features = np.empty((len(x), len(self.factors)))
        _evaluate_rows(self, self.scratch(), x, features)
        return features


@kernel
def evaluate(basis: Basis, table: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the features at one point, by Chebyshev's recurrence."""
    index = 1
    for axis in range(len(x)):
        if basis.degrees[axis]:
            u = math.sin(BEND * math.pi * (x[axis] - 0.5)) / math.sin(BEND * math.pi / 2)
            previous, polynomial = math.sqrt(2), math.sqrt(2) * u
            for _ in range(basis.degrees[axis]):
                table[index] = polynomial
                previous, polynomial = polynomial, 2 * u * polynomial - previous
                index += 1
    for term in range(len(basis.factors)):
        product = 1.0
        for factor in range(basis.factors.shape[1]):
            product *= table[np.uint64(basis.factors[term, factor])]
        out[term] = (product - basis.centres[term]) * basis.scales[term]


@in_place
def _evaluate_rows(basis: Basis, table: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(x)):
        evaluate(basis, table, x[row], out[row])


def term_keys(terms: np.ndarray) -> np.ndarray:
    """Return a hash of each term."""
    multipliers = np.cumprod(np.full(terms.shape[1], 0x2545F4914F6CDD1D, np.int64))
    return terms @ multipliers


def likeliest_terms(
    terms: np.ndarray, count: int, log_variance: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Search outwards from these terms for the `count` with most prior variance, best first."""
    dim = terms.shape[1]
    steps = np.concatenate([k * np.eye(dim, dtype=np.int64) for k in range(1, 2 + 16 // dim**2)])
    visited = np.zeros(0, np.int64)
    for _ in range(8):
        parents = terms[: max(CANDIDATE_ENTRIES // steps.size, 1)]
        parents = parents[~np.isin(keys := term_keys(parents), visited)]
        if not len(parents):
            break
        visited = np.concatenate([visited, keys])
        candidates = np.concatenate([terms, (parents[:, None] + steps).reshape(-1, dim)])
        candidates = candidates[np.unique(term_keys(candidates), return_index=True)[1]]
        scores = np.where(candidates.any(axis=1), log_variance(candidates), np.inf)
        terms = candidates[np.argsort(-scores, kind="stable")[:count]]
    return terms
