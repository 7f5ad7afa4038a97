"""The process is fitted by empirical Bayes, with one step on its hyperparameters at each fit."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from .basis import Basis
from .noises import fitted_noises, skew_factors
from .posterior import Posterior, SufficientStatistics, posterior
from .spectrum import Design, Spectrum

SHARING = 0.9  # the prior mean of the sum of the arms' loadings on the shared component
LOADING_PRECISION = 2.4

MOST_TERMS = 400
FEW_AXES = 12
MOST_WIDE_TERMS = 256  # with more than FEW_AXES
TERMS_FACTOR = 3.0  # times t^0.3 and up to √3 for the axes: the fewest terms
WORTH = 0.15  # the least prior variance of a term, over that of its estimate
MOST_ENTRIES = 2**21  # arms × terms²
CHUNK = 4096
Points = Callable[[slice | np.ndarray], np.ndarray]  # from rows of the pulls to the unit cube


def is_affordable(dim: int, n_arms: int) -> bool:
    """Return whether the basis has room for a linear term on every axis."""
    return dim < min(MOST_TERMS / 2, (4 * MOST_ENTRIES / n_arms) ** 0.5)


class SpectralProcess:
    """This holds the process's hyperparameters, and the statistics of the pulls so far.

    It standardises the rewards by their mean and standard deviation, so their units never matter.
    """

    def __init__(self, dim: int, n_arms: int) -> None:
        self.spectrum = Spectrum(dim, n_arms + 1)
        self.basis = Basis.of(self.spectrum.terms)
        self.loadings = np.full(n_arms, SHARING / n_arms)
        self.noise, self.noises = 0.9, np.full(n_arms, 0.9)  # pooled, and each arm's
        self.pulls, self.highest = np.zeros(n_arms), 0.0  # the greatest standardised reward
        self.reward_mean = self.reward_sd = 0.0
        self.counted = 0
        self.sums = SufficientStatistics(np.zeros(0), np.zeros(0), np.zeros(0))

    def copy(self) -> "SpectralProcess":
        """Return a process that can be fitted without changing this one."""
        twin = copy.copy(self)
        # A fit writes in place only to the sums.
        twin.spectrum, twin.sums = (
            copy.copy(self.spectrum),
            SufficientStatistics(*map(np.array, self.sums)),
        )
        return twin

    def fit(
        self, points: Points, arms: np.ndarray, rewards: np.ndarray, is_new: bool
    ) -> tuple[Basis, Posterior]:
        """Return the basis and the posterior given these pulls, and improve the hyperparameters.

        With `is_new` it chooses the terms again. Otherwise the pulls must begin with those of the
        last call.
        """
        if is_new:
            self._choose_terms(points, arms, rewards)
        self._count(points, arms, rewards)

        variances, learnt_share = self.spectrum.variances()
        fit = posterior(self.sums, variances, self.loadings, self.noises)
        gradient = fit.gradient * learnt_share
        self.spectrum.improve(gradient, fit.curvature + abs(gradient) / 2)
        usual, precision = SHARING / len(self.loadings), LOADING_PRECISION
        self.loadings = (fit.loading_slope + precision * usual) / (
            fit.loading_curvature + precision
        )
        self.noise, noises = fitted_noises(fit, self.pulls, self.highest)
        self.noises = noises * skew_factors(arms, rewards, len(noises))
        return self.basis, fit

    def coarse(self, size: int) -> tuple[Basis, np.ndarray, np.ndarray]:
        """Return the first terms, each arm's noise, and its prior variance on those terms."""
        basis = Basis(self.basis.degrees, *(part[:size] for part in self.basis[1:]))
        return basis, self.noises, self.spectrum.variances()[0][:-1, :size]

    def _choose_terms(self, points: Points, arms: np.ndarray, rewards: np.ndarray) -> None:
        t, dim, n_arms = len(rewards), self.spectrum.terms.shape[1], len(self.loadings)
        usual = TERMS_FACTOR * min(dim, 3) ** 0.5 * t**0.3 + 2 * dim + 4
        limit = MOST_TERMS if dim <= FEW_AXES else MOST_WIDE_TERMS
        affordable = min(limit, (MOST_ENTRIES / n_arms) ** 0.5)
        most = int(max(min(3 * usual, affordable), dim + 1))
        # A term is worth having once an arm's data could begin to move it.
        self.spectrum.choose_terms(int(usual), most, WORTH * self.noise * n_arms / t)
        self.basis = Basis.of(self.spectrum.terms).standardised(points(slice(0, t, 1 + t // CHUNK)))
        self.reward_mean, pulls = float(rewards.mean()), np.bincount(arms, minlength=n_arms)
        # Each arm counts alike, or one that is seldom pulled would be taken for a noiseless one.
        squares = np.bincount(arms, (rewards - self.reward_mean) ** 2, n_arms) + 5 * rewards.var()
        self.reward_sd, self.highest = float(np.mean(squares / (pulls + 5)) ** 0.5), 0.0
        size = len(self.spectrum.terms)
        self.sums = SufficientStatistics(
            np.zeros((n_arms, size, size)), np.zeros((n_arms, size)), np.zeros(n_arms)
        )
        self.counted, self.pulls = 0, np.zeros(n_arms)

    def _count(self, points: Points, arms: np.ndarray, rewards: np.ndarray) -> None:
        """Add the pulls that are not yet counted to the sufficient statistics."""
        for start in range(self.counted, len(arms), CHUNK):
            rows = start + np.argsort(arms[start : start + CHUNK], kind="stable")
            features, y = (
                self.basis.at(points(rows)),
                (rewards[rows] - self.reward_mean) / self.reward_sd,
            )
            edges = np.searchsorted(arms[rows], np.arange(len(self.loadings) + 1))
            for arm in np.flatnonzero(np.diff(edges)):
                mine = slice(edges[arm], edges[arm + 1])
                self.sums.gram[arm] += features[mine].T @ features[mine]
                self.sums.moment[arm] += y[mine] @ features[mine]
                self.sums.squares[arm] += y[mine] @ y[mine]
            self.pulls, self.highest = self.pulls + np.diff(edges), max(self.highest, y.max())
        self.counted = len(arms)

    def snapshot(self) -> dict[str, Any]:
        spectrum = {name: v for name, v in vars(self.spectrum).items() if name != "design"}
        return vars(self) | {
            "spectrum": spectrum,
            "sums": self.sums._asdict(),
            "basis": self.basis._asdict(),
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        spectrum = snapshot["spectrum"]
        vars(self.spectrum).update(spectrum, design=Design.of(spectrum["terms"]))
        vars(self).update(snapshot, spectrum=self.spectrum)
        self.sums, self.basis = SufficientStatistics(**snapshot["sums"]), Basis(**snapshot["basis"])
