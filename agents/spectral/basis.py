"""Products of one-dimensional waves. A term is a vector with one degree for each axis."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covbandit_gym.jit import compiled, kernel

# The waves are Chebyshev polynomials in a bent coordinate. At 1 they would be cosines, which fit
# slopes at the edges badly; near 0, plain polynomials, which waste resolution on the edges.
BEND = 0.9
CANDIDATE_ENTRIES = 2**18


class Basis(NamedTuple):
    degrees: np.ndarray  # (dim,): the highest on each axis
    factors: np.ndarray  # (terms, most axes in a term): places in the table of waves

    @classmethod
    def of(cls, terms: np.ndarray) -> "Basis":
        degrees = terms.max(axis=0)
        places = np.where(terms > 0, terms + np.cumsum(degrees) - degrees, 0)
        order = max((terms > 0).sum(axis=1).max(), 1)
        return cls(degrees, np.ascontiguousarray(np.sort(places)[:, -order:]))

    def scratch(self) -> np.ndarray:
        """The table of waves; place 0 is the constant."""
        return np.ones(self.degrees.sum() + 1)

    def at(self, x: np.ndarray) -> np.ndarray:
        features = np.empty((len(x), len(self.factors)))
        _evaluate_rows(self.degrees, self.factors, self.scratch(), x, features)
        return features


@kernel
def evaluate(
    degrees: np.ndarray, factors: np.ndarray, waves: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    place = 1
    for axis in range(len(x)):
        if degrees[axis]:
            u = math.sin(BEND * math.pi * (x[axis] - 0.5)) / math.sin(BEND * math.pi / 2)
            previous, wave = math.sqrt(2), math.sqrt(2) * u
            for _ in range(degrees[axis]):
                waves[place] = wave
                previous, wave = wave, 2 * u * wave - previous
                place += 1
    for term in range(len(factors)):
        product = 1.0
        for factor in range(factors.shape[1]):
            product *= waves[np.uint64(factors[term, factor])]
        out[term] = product


@compiled
def _evaluate_rows(
    degrees: np.ndarray, factors: np.ndarray, waves: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(x)):
        evaluate(degrees, factors, waves, x[row], out[row])


def term_keys(terms: np.ndarray) -> np.ndarray:
    """A hash of each term."""
    multipliers = np.cumprod(np.full(terms.shape[1], 0x2545F4914F6CDD1D, np.int64))
    return terms @ multipliers


def likeliest_terms(
    terms: np.ndarray, count: int, log_variance: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The `count` terms with most prior variance, searched outwards from these. Best first."""
    dim = terms.shape[1]
    steps = np.concatenate([k * np.eye(dim, dtype=np.int64) for k in range(1, 2 + 16 // dim**2)])
    for _ in range(8):
        parents = terms[: max(CANDIDATE_ENTRIES // steps.size, 1)]
        candidates = np.concatenate([terms, (parents[:, None] + steps).reshape(-1, dim)])
        candidates = candidates[np.unique(term_keys(candidates), return_index=True)[1]]
        scores = np.where(candidates.any(axis=1), log_variance(candidates), np.inf)
        ranked = candidates[np.argsort(-scores, kind="stable")[:count]]
        if np.array_equal(ranked, terms):
            break
        terms = ranked
    return terms
