"""The models learn from a window of pulls, which holds all of them until the means drift."""

import math
from dataclasses import dataclass

import numpy as np

from ...models.spectral_process.fit import SpectralProcess
from . import drift
from .decision import AutoState
from .mixture import PROCESS
from .tuning import TUNED

TREND_ROWS = 2**14  # the most that one test reads


@dataclass
class Window:
    """The window runs from `start` to the latest pull. Its fields count rounds from the first."""

    tested_from: int  # earlier residuals are those of other models
    start: int = 0
    last_segment: int = 0  # how long the means held before the last abrupt change
    trend_at: int = 0  # when a trend was last found; 0 if none is being followed
    trend_size: int = 0
    next_trend_test: int = 0
    # The most pulls that have awaited feedback. So many may come in an order that is not time's,
    # as when clicks are reported at once and misses after a timeout.
    backlog: int = 0
    largest_batch: int = 0  # the furthest that has fallen: so many may have arrived at once

    def note_backlog(self, unanswered: int) -> None:
        self.backlog = max(self.backlog, unanswered)
        self.largest_batch = max(self.largest_batch, self.backlog - unanswered)

    def since_change(self, s: AutoState, t: int, longest: int) -> int:
        """Return how many of the last `longest` pulls came after an abrupt change, or 0."""
        rows = slice(max(self.tested_from, self.start, t - longest), t)
        return drift.since_change(
            s.history.arms[rows], s.residuals[rows], s.reward_stats.tallies, self.largest_batch
        )

    def revise(self, s: AutoState, t: int, process: SpectralProcess) -> bool:
        """Cut the window at a change, or slide it under a trend; return True for a change."""
        size = t - self.start
        if recent := self.since_change(s, t, size):
            self.start, self.last_segment = t - recent, size - recent
            self.tested_from, self.trend_at = t, 0
            return True
        if s.mixture.weights[PROCESS] > TUNED.trend_weight and t >= self.next_trend_test:
            self.next_trend_test = t + int(TUNED.trend_interval * size)
            if self._lags(s, t, process) and (self.trend_at or self._halves_differ(s, t, process)):
                self.trend_at, self.trend_size = t, max(int(TUNED.kept * size), TUNED.least_window)
        if self.trend_at:  # the limit lifts again unless the trend is found anew
            regrowth = (t - self.trend_at) / (TUNED.regrowth * self.trend_size)
            limit = self.trend_size * math.exp(regrowth)
            self.start = t - int(limit) if size > TUNED.overrun * limit else self.start
            self.trend_at *= regrowth < TUNED.most_regrowth
        return False

    def lasting(self, t: int) -> float:
        """Return for how many more rounds what is learnt now is likely to hold."""
        size = t - self.start
        if self.trend_at:
            return TUNED.trend_future * size
        if self.last_segment:
            return TUNED.change_future * max(self.last_segment - size, size)
        return math.inf

    def _lags(self, s: AutoState, t: int, process: SpectralProcess) -> bool:
        """Return whether the recent residuals show the models lagging behind a trend."""
        size = t - self.start
        first = max(self.trend_at or t - size // 2, t - min(2 * size, TREND_ROWS), self.tested_from)
        if t - first < TUNED.least_trend_rows:
            return False
        # An arm that was little known before these pulls has large residuals without any drift.
        parts = s.history.arms[first:t], s.history.arms[max(2 * first - t, 0) : first]
        tested, known = (np.bincount(part, minlength=len(s.local_sds)) + 1 for part in parts)
        residuals = s.residuals[first:t] / np.sqrt(np.maximum(tested / known, 1))[parts[0]]
        needed = TUNED.trend_again if self.trend_at else TUNED.trend_evidence
        return self._evidence(s, t, process, slice(first, t), residuals / s.unit) > needed

    def _halves_differ(self, s: AutoState, t: int, process: SpectralProcess) -> bool:
        """Return whether the process's errors change along the window, unlike a misfit's."""
        rows = slice(self.start, t, 1 + (t - self.start) // TREND_ROWS)
        w, arms = s.process, s.history.arms[rows]
        means = (w.basis.at(s.ranks.transformed(s.history.x[rows])) @ w.means)[
            np.arange(len(arms)), arms
        ]
        errors = s.in_units(s.history.rewards[rows]) - w.offset - w.gain * means
        lateness = np.linspace(-(3**0.5), 3**0.5, len(arms))
        return self._evidence(s, t, process, rows, errors * lateness) > TUNED.trend_confirmed

    def _evidence(
        self, s: AutoState, t: int, process: SpectralProcess, rows: slice, errors: np.ndarray
    ) -> float:
        """Return the log Bayes factor for a smooth pattern in the errors of these rows."""
        (basis, noises, priors), arms = process.coarse(TUNED.trend_terms), s.history.arms[rows]
        # The lag that would be worth a shorter window falls as the window grows.
        priors = (
            priors / priors.sum(axis=1, keepdims=True) * TUNED.lag * len(noises) / (t - self.start)
        )
        errors = errors / math.sqrt(1 + self.backlog**2 / len(errors))
        features = basis.at(s.ranks.transformed(s.history.x[rows]))
        return drift.trend_evidence(
            features, arms, errors / s.process.gain / noises[arms] ** 0.5, priors
        )
