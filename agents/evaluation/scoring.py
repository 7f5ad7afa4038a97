"""Turn a target's decisions into its `Evaluation`, beside the logging policy and the best arm."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .baseline import Ranking, SingleArm
from .drift import has_drift
from .estimators import (
    Estimate,
    Estimator,
    Pulls,
    Unanswerable,
    estimated,
    interval,
    logging_policy,
)
from .evaluations import Evaluation
from .propensities import ASSUMPTION
from .sample import Sample
from .targets import TargetDecisions

# Folds that train each other's policies are correlated, which at most doubles the variance.
CROSS_FITTING = 2.0
ONE_RUN = (
    "The interval is for this one run of the learner; with another seed it may fare otherwise."
)
STABILISED = "The logging policy seems to learn, so rows count for more where it explored."
DRIFTS = "The features or the rewards drift along the log, so these are plain means over it."
Selection = np.ndarray | slice


class Rivals(NamedTuple):
    """A target's rivals are estimated on the rows on which it is scored."""

    logging: Estimate
    single: list[Estimate]  # the best arm cross-fitted, then overall if that differs; or nothing


class Scorer:
    """A scorer evaluates targets on one sample, with one estimator and one reward model.

    Attributes:
        notes: what holds for every target.
    """

    def __init__(self, sample: Sample, estimator: Estimator, means: np.ndarray | None) -> None:
        self._sample, self._estimator, self._means = sample, estimator, means
        rewards = sample.log.rewards
        self._extremes = min(np.nanmin(rewards), 0.0), max(np.nanmax(rewards), 0.0)
        self.notes = [ASSUMPTION] * (sample.log.probabilities is None)
        if recent := len(sample.whole.rewards) - len(sample):
            self.notes.append(
                f"The latest {recent:,} rows are left out, since rewards are pending among them, "
                "and those that come first may be the good ones."
            )
        if missing := np.isnan(rewards).sum():
            self.notes.append(
                f"{missing:,} of the {'earlier ' * bool(recent)}rows are left out, since they "
                "have no reward; the intervals allow for any there, from 0 to the log's extremes."
            )
        if estimator.stabilises:
            self._estimator = estimator._replace(stabilises=not has_drift(sample))
            self.notes.append(STABILISED if self._estimator.stabilises else DRIFTS)
        if defaults := sample.log.is_default.sum():
            self.notes.append(f"{defaults:,} of the rewards are the policy's default, not reports.")
        if sample.flags is not None and (barred := (~sample.flags).sum(axis=0)).any():
            self.notes.append(
                f"{sample.arms[barred.argmax()]!r} was not allowed on {barred.max():,} of the "
                f"{len(sample):,} rows. Every value is under the arms that each row allowed; for "
                "today's arms, pass only the rows since they were added."
            )
        self._arm, self._rivals = self._best_arm()

    def of_best_arm(self) -> Evaluation | None:
        """Return the evaluation of the best single arm itself, if the log can score any arm."""
        if not self._rivals.single:
            return None
        own = self._rivals.single[0]
        found = self._evaluation(own, self._rivals._replace(single=[own]), slice(None), None, ())
        return replace(found, lead_low=0.0, lead_high=0.0)

    def of_target(self, decisions: TargetDecisions) -> Evaluation:
        """Return a target's evaluation, or raise `Unanswerable`."""
        sample, means, table = self._sample, self._means, decisions.probabilities
        rows: Selection = slice(None) if decisions.is_new is None else decisions.is_new
        if decisions.arms != sample.arms:
            table = table[:, sample.columns_among(decisions.arms)]
        lacking = 1 - table.sum(axis=1) if len(decisions.arms) > len(sample.arms) else 0.0
        direct = None if means is None else np.einsum("ra,ra->r", table, means)
        if direct is not None:
            direct += lacking * self._rivals.logging.value
        if sample.is_impossible is not None:
            lacking = lacking + np.einsum("ra,ra->r", table, sample.is_impossible)
        # A learner's value changes along the log, so its rows must count alike.
        stabilises = self._estimator.stabilises and decisions.replayed is None
        pulls = self._pulls(sample.at_pulled(table), direct, lacking, rows)
        own = estimated(pulls, self._estimator._replace(stabilises=stabilises))
        if decisions.optimism:
            lower = decisions.optimism * np.nanstd(pulls.rewards)
            own = own._replace(margins=own.margins + np.array([lower, 0]))
        own = own._replace(inflation=CROSS_FITTING if decisions.is_cross_fitted else 1.0)
        rivals, notes = self._rivals, decisions.notes
        notes += (ONE_RUN,) * (decisions.replayed is not None)
        if decisions.is_new is not None:
            rivals = Rivals(logging_policy(pulls.rewards), self._single(self._arm, rows)[0])
            notes += (f"{np.sum(~decisions.is_new):,} rows are left out, since it learnt them.",)
        return self._evaluation(own, rivals, rows, decisions.replayed, notes)

    def _evaluation(
        self,
        own: Estimate,
        rivals: Rivals,
        rows: Selection,
        replayed: int | None,
        notes: tuple[str, ...],
    ) -> Evaluation:
        sample, scored = self._sample, len(own.influence)
        left_out = {
            "too recent": len(sample.whole.rewards) - len(sample),
            "learnt": len(sample) - len(sample.pulled[rows]),
            "no reward": len(own.pending),
        }
        # Where arms nearly tie, choosing on other rows picks the worse one for some folds. So the
        # interval also takes in the lead over the arm that is best on all rows.
        leads = [interval(own, self._extremes, arm) for arm in rivals.single] or [(math.nan,) * 3]
        return Evaluation(
            *interval(own, self._extremes),
            *interval(own, self._extremes, rivals.logging),
            effective_rows=float(own.effective_rows),
            rows=scored,
            replayed=replayed,
            lead=leads[0][0],
            lead_low=min(low for _, low, _ in leads),
            lead_high=max(high for _, _, high in leads),
            best_arm=sample.arms[self._arm.best] if rivals.single else None,
            best_arm_value=float(own.value + own.bias - leads[0][0]),
            left_out={reason: count for reason, count in left_out.items() if count},
            notes=(*notes, *self.notes),
        )

    def _best_arm(self) -> tuple[SingleArm, Rivals]:
        """Choose the best arm among those that the log can score."""
        ranking, single = Ranking(self._sample, self._means), list[Estimate]()
        arm = ranking.best()
        while not single and not ranking.is_excluded.all():
            single, at_fault = self._single(arm := ranking.best(), slice(None))
            if not single:
                choices = np.bincount(at_fault, minlength=len(ranking.is_excluded))
                # The arm that most of the failed choices went to, or the next that is left.
                ranking.is_excluded[np.argmax(np.where(ranking.is_excluded, -1, choices))] = True
        excluded = [self._sample.arms[index] for index in np.flatnonzero(ranking.is_excluded)]
        if not single:
            self.notes.append("The log has too little overlap with any single arm to score it.")
        elif excluded:
            names = ", ".join(map(repr, excluded[:5])) + " and others" * (len(excluded) > 5)
            self.notes.append(f"The lead ignores {names}, with too little overlap in the log.")
        return arm, Rivals(logging_policy(self._sample.log.rewards), single)

    def _single(self, arm: SingleArm, rows: Selection) -> tuple[list[Estimate], np.ndarray]:
        """Return `Rivals.single`, or none if the log cannot score it, and the arm on each row."""
        sample, everything, found = self._sample, np.arange(len(self._sample)), []
        for chosen in arm[: 1 if np.array_equal(arm.cross_fitted, arm.overall) else 2]:
            direct = None if self._means is None else self._means[everything, chosen]
            lacking = (
                0.0 if sample.is_impossible is None else sample.is_impossible[everything, chosen]
            )
            pulls = self._pulls(np.equal(chosen, sample.pulled), direct, lacking, rows)
            try:
                found.append(estimated(pulls, self._estimator))
            except Unanswerable:
                return [], np.asarray(chosen)
        return found, arm.overall

    def _pulls(
        self,
        target: np.ndarray,
        direct: np.ndarray | None,
        lacking: np.ndarray | float,
        rows: Selection,
    ) -> Pulls:
        sample = self._sample
        if self._means is None or direct is None:
            fitted = direct = np.broadcast_to(0.0, len(sample))
        else:
            fitted = sample.at_pulled(self._means)
        parts = sample.log.rewards, sample.logged, target, fitted, direct
        impossible = float(lacking[rows].mean()) if isinstance(lacking, np.ndarray) else lacking
        return Pulls._make([*(part[rows] for part in parts), impossible])
