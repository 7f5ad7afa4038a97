"""Between rounds, `auto` chooses its window, refits its models and reweights them."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...exploration.forced import PULLS, limits_moved
from ...models.ranks import Ranks
from ...models.spectral_process.fit import SpectralProcess, is_affordable
from ...models.spectral_process.prediction import SpectralPredictor
from ...models.tabular import TabularModels
from ...models.training import TrainingSet
from ...models.two_head_network import initial_state
from ...models.winsorising import HIGH, LOW
from .decision import AutoState
from .mixture import MODELS, MULTICLASS, PER_ARM, PROCESS, noise_and_contrast, prior_weights
from .tuning import TUNED
from .uncertainty_sampling import SAMPLE
from .window import Window

USUAL_HORIZON = 20_000  # assumed where none is known, until a quarter of it has passed
TEST_EVERY, TESTED_PULLS = 40, 2048  # how often and how far back it tests for a change between fits


class Fitter:
    """The fitter holds `auto`'s fitting schedule, and what only a fit needs of its models.

    In its methods, t counts all the pulls, and `size` those in the window.
    """

    def __init__(self, dim: int, n_arms: int, horizon: int | None, key: int) -> None:
        self.n_arms, self.horizon, self.key = n_arms, horizon, key
        self.process = SpectralProcess(dim, n_arms)
        self.training, self.steps = np.zeros((4, 0), np.float32), 0  # the network's
        self.can_fit_process = is_affordable(dim, n_arms)
        process_leads = self.can_fit_process and dim <= TUNED.few_axes
        self.prior = prior_weights(TUNED.leading if process_leads else TUNED.trailing)
        # A longer run affords more random pulls, which may find a small region where one arm wins.
        insurance = TUNED.warm_up * math.sqrt((horizon or USUAL_HORIZON) * n_arms)
        fewest = 0 if process_leads else TUNED.pulls_an_axis * dim * self.can_fit_process
        self.first_process_fit = max(3 * n_arms + 4, int(insurance), fewest)
        self.warm_up = self.first_process_fit if process_leads else 0
        self.window, self.pulls = Window(self.first_process_fit), np.zeros(n_arms)
        self.next_fit = self.next_process_fit = self.next_rebuild = 0
        self.paused, self.review_at = "", self.first_process_fit + TUNED.review_after

    def copy(self) -> "Fitter":
        """Return a fitter that can be fitted without changing this one."""
        twin = copy.copy(self)
        twin.process, twin.window = self.process.copy(), copy.copy(self.window)
        return twin

    def deadline(self, t: int) -> int:
        """Return the round at which `is_due` should next be asked."""
        return min(self.next_fit, t + TEST_EVERY)

    def is_due(self, s: AutoState, t: int) -> bool:
        """Return whether the schedule, a burst of pulls or a change calls for a fit now."""
        # The process learns only at a fit, so until then it would explore an arm on and on.
        burst = TUNED.burst * self.pulls + TUNED.least_burst
        return (
            t >= self.next_fit
            or limits_moved(s.reward_stats)
            or (len(s.process.means) > 0 and bool((s.reward_stats.tallies[:, PULLS] > burst).any()))
            or self.window.since_change(s, t, TESTED_PULLS) > 0
        )

    def fitted(self, s: AutoState, t: int, ranks_for: Callable[[np.ndarray], Ranks]) -> AutoState:
        """Return the state with its models refitted on the window, and schedule the next fit."""
        start, paused = self.window.start, self.paused
        if self.window.revise(s, t, self.process):  # after a change, no model stays paused
            # The pulls since then show each arm only where it used to be best.
            self.warm_up = t + int(TUNED.rewarming * self.first_process_fit) if self.warm_up else 0
            self.paused, self.review_at = "", t + TUNED.review_after
        size, rows = t - self.window.start, slice(self.window.start, t)
        self._choose_paused(s, t, size)
        x, arms, rewards = s.history.x[rows], s.history.arms[rows], s.history.rewards[rows]
        is_new = (
            t >= self.next_rebuild
            or limits_moved(s.reward_stats)
            or self.window.start != start
            or (bool(paused) and not self.paused)
        )
        if is_new:
            s = self._rescaled(s, arms, rewards)
            if self.can_fit_process and self.paused != "process":  # nothing else reads the ranks
                s = s._replace(ranks=ranks_for(x))
            self.next_rebuild = t + int((TUNED.rebuild - 1) * size)
        pulls, were_active = TrainingSet(x, arms, s.in_units(rewards)), _active(s)
        s = self._with_process(s, t, pulls, is_new)
        s = self._with_tabular(s, t, pulls, is_new)
        s = self._weighed(s, were_active, size)
        s.cache_key[-1], self.pulls = -1, s.reward_stats.tallies[:, PULLS].copy()
        refit = TUNED.lazy_refit if self._is_lazy else TUNED.refit
        self.next_fit = t + min(max(3, int((refit - 1) * size)), t)
        if t < self.first_process_fit:
            self.next_fit = min(self.next_fit, self.first_process_fit)
        return s._replace(is_warming=bool(t < self.warm_up or not np.ptp(pulls.y)))

    @property
    def _is_lazy(self) -> bool:
        """Fits can wait longer when the models that matter learn each pull at once."""
        return not self.warm_up or self.paused == "process"

    def _choose_paused(self, s: AutoState, t: int, size: int) -> None:
        """Pause the process or the tabular models if they have little weight, or resume them."""
        weight, noise = s.mixture.weights[PROCESS], _noise(s)
        if s.reward_stats.are_binary and noise < TUNED.sharp and size > self.first_process_fit:
            # Sharp borders between classes: the process overshoots them, and explores in vain.
            self.paused, self.review_at = "process", t + size
            self.prior = prior_weights(TUNED.resumed_weight)
        process_suffices = 1 - weight < TUNED.pause_tabular_below and noise > TUNED.exact
        if t < self.review_at:
            return
        if self.paused:
            self.paused = ""
            self.review_at = t + max(TUNED.review_after, int(TUNED.review_share * size))
        elif weight < TUNED.pause_process_below or process_suffices:
            self.paused, share = (
                ("process", TUNED.resumed_weight)
                if weight < 0.5
                else ("tabular", 1 - TUNED.resumed_weight)
            )
            self.review_at, self.prior = t + int((TUNED.pause - 1) * size), prior_weights(share)

    def _rescaled(self, s: AutoState, arms: np.ndarray, rewards: np.ndarray) -> AutoState:
        """Return the state with the rewards' statistics and units taken from these pulls."""
        reward_stats = s.reward_stats.recounted(arms, rewards)
        low, high = reward_stats.winsoriser.limits.tolist()
        unit, error_sums = high - low or 1.0, s.mixture.error_sums
        had_range = s.reward_stats.reference[HIGH] > s.reward_stats.reference[LOW]
        if not (had_range and 0.5 < unit / s.unit < 2):  # the errors are in other units
            error_sums = np.zeros_like(error_sums)
        return s._replace(
            reward_stats=reward_stats,
            low=low,
            unit=unit,
            mixture=s.mixture._replace(error_sums=error_sums),
        )

    def _with_process(self, s: AutoState, t: int, pulls: TrainingSet, is_new: bool) -> AutoState:
        """Return the state with the process refitted if that is due, or emptied if it is off."""
        is_active, size = len(s.process.means) > 0, len(pulls.y)
        if (
            self.paused == "process"
            or t < self.first_process_fit
            or not (self.can_fit_process and np.ptp(pulls.y))
        ):
            return (
                s._replace(process=SpectralPredictor.empty(len(s.ranks.point))) if is_active else s
            )
        if is_active and t < self.next_process_fit and not is_new:
            return s
        pace = 1 if s.mixture.weights[PROCESS] > TUNED.trusted or not is_active else TUNED.idle_pace
        pace *= 1 if self.warm_up else TUNED.wide_pace
        if size > TUNED.slower_from:
            pace *= TUNED.helped_pace if len(s.tabular.per_arm.cuts) else 1
            pace += len(s.process.means) > TUNED.large_basis
        self.next_process_fit = t + int(pace * (TUNED.refit - 1) * size) * (pace > 1)
        try:
            with np.errstate(all="raise", under="ignore"):
                basis, fit = self.process.fit(
                    lambda rows: s.ranks.transformed(pulls.x[rows]),
                    pulls.arms,
                    pulls.y,
                    is_new or not is_active,
                )
        except (np.linalg.LinAlgError, FloatingPointError):
            self.process, self.next_rebuild = SpectralProcess(len(s.ranks.point), self.n_arms), 0
            return s._replace(process=SpectralPredictor.empty(len(s.ranks.point)))
        features = basis.at(s.ranks.transformed(pulls.x[:: 1 + size // SAMPLE]))
        parts = features.astype(np.float32) @ fit.roots
        sampler = s.sampler.renewed(np.einsum("apt,apt->ap", parts, parts), self.process.noises)
        process = SpectralPredictor.of(basis, fit, self.process.reward_mean, self.process.reward_sd)
        future, remaining = map(float, self._outlook(t))
        return s._replace(process=process, sampler=sampler, future=future, remaining=remaining)

    def _outlook(self, t: int) -> tuple[float, float]:
        """Return the state's `future` and `remaining`, which size the process's bonus."""
        size = t - self.window.start
        horizon = self.horizon if self.horizon and t < self.horizon else max(USUAL_HORIZON, 4 * t)
        coming = min(horizon - t, self.window.lasting(t))
        future = min(coming, USUAL_HORIZON + size) / size * (self.n_arms / 2) ** TUNED.arms_power
        caution = TUNED.caution / math.sqrt(1 + size / TUNED.caution_decay)
        remaining = caution * coming / max(horizon, TUNED.ample_rounds * self.n_arms)
        return TUNED.future * future, remaining

    def _with_tabular(self, s: AutoState, t: int, pulls: TrainingSet, is_new: bool) -> AutoState:
        """Return the state with the tabular models trained further, or emptied if paused."""
        tabular, size, dim = s.tabular, len(pulls.y), len(s.ranks.point)
        if self.paused == "tabular" and len(s.process.means):
            return s._replace(tabular=TabularModels.empty(dim)) if len(tabular.per_arm.cuts) else s
        noise, key = float(np.clip(_noise(s), *TUNED.noise_range)), self.key + 2 * t
        steps = TUNED.lazy_steps if self._is_lazy else TUNED.steps
        is_new = is_new or not len(tabular.per_arm.cuts)
        if not len(tabular.per_arm.cuts):
            steps *= 1 + min(size // TUNED.catch_up_rows, TUNED.most_catch_up)
            self.training = initial_state(dim, self.n_arms, float(pulls.y.mean()), key)
            self.steps = 0
        if is_new:
            is_multiclass = self.n_arms > 1 and s.reward_stats.are_binary
            tabular = tabular.regrown(pulls, self.n_arms, noise, is_multiclass, key)
        span, self.steps = range(self.steps, self.steps + steps), self.steps + steps
        tabular, self.training = tabular.trained(
            self.training, span, pulls, self.n_arms, noise, key
        )
        return s._replace(tabular=tabular)

    def _weighed(self, s: AutoState, were_active: np.ndarray, size: int) -> AutoState:
        """Return the state with new mixture weights, and the bonuses that follow from them."""
        active, mixture = _active(s), s.mixture
        if (active & ~were_active).any():  # a resumed model has no errors yet, so all start again
            self.prior = (
                np.where(were_active, self.prior @ were_active * mixture.weights, self.prior) + 1e-6
            )
            mixture = mixture._replace(
                error_sums=mixture.error_sums * (np.arange(MODELS + 1) == MODELS)[:, None]
            )
        mixture = mixture.reweighted(self.prior, active, TUNED.discount)
        # Where one of two arms pays, a pull of either shows both, and exploring gains nothing.
        multiclass = min(2 * mixture.weights[MULTICLASS].sum(), 1) if self.n_arms == 2 else 0
        scale = noise_and_contrast(mixture)[1] * (1 - TUNED.multiclass_discount * multiclass)
        # Only the process knows its uncertainty well, so its bonus counts unless it predicts badly.
        share = float(np.clip((mixture.weights[PROCESS] - TUNED.trusted) / TUNED.trust_ramp, 0, 1))
        scale *= 1 - share
        return s._replace(
            mixture=mixture,
            process_bonus=share,
            miss_bonus=float(scale * TUNED.miss_bonus * (len(s.tabular.multiclass.cuts) > 0)),
            local_bonus=float(scale * TUNED.local_bonus / math.sqrt(1 + size / TUNED.local_decay)),
            count_bonus=float(scale * TUNED.count_bonus),
        )

    def snapshot(self) -> dict[str, Any]:
        return vars(self) | {"process": self.process.snapshot(), "window": dict(vars(self.window))}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.process.restore(snapshot.pop("process"))
        vars(self).update(snapshot, window=Window(**snapshot["window"]))


def _noise(s: AutoState) -> float:
    """Return the noise's variance over the squared signal that decides between the arms."""
    squares, contrast = noise_and_contrast(s.mixture)
    return squares / contrast**2


def _active(s: AutoState) -> np.ndarray:
    """Return a mask of the models that are fitted and not paused."""
    active = np.zeros(MODELS, bool)
    active[PROCESS], active[PER_ARM] = len(s.process.means), len(s.tabular.per_arm.cuts)
    active[MULTICLASS] = len(s.tabular.multiclass.cuts)
    return active
