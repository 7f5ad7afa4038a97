"""What `auto` does between rounds: choose its memory, fit its models, and weigh them."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...exploration.forced import PULLS
from ...exploration.guard import has_moved
from ...models.ranks import Ranks
from ...models.winsorising import HIGH, LOW
from . import network
from .decision import State
from .learners import Learners, Pulls
from .memory import Memory
from .mixture import MODELS, OWN, RIVALS, WAVES, prior_weights
from .tuning import TUNED
from .waves.model import Model, is_affordable
from .waves.rule import Waves
from .waves.scouts import SAMPLE

USUAL_HORIZON = 20_000  # assumed where none is known, until a quarter of it has passed
WATCH_EVERY, WATCHED = 40, 2048  # between fits: how often it looks for a change, and how far back


class Fitter:
    """Rounds are counted from the first pull; a size is that of the memory."""

    def __init__(self, dim: int, n_arms: int, horizon: int | None, key: int) -> None:
        self.n_arms, self.horizon, self.key = n_arms, horizon, key
        self.model, self.training, self.steps = Model(dim, n_arms), np.zeros((4, 0), np.float32), 0
        self.can_wave = is_affordable(dim, n_arms)
        waves_lead = self.can_wave and dim <= TUNED.few_axes
        self.prior = prior_weights(TUNED.leading if waves_lead else TUNED.trailing)
        # A longer run can afford more random pulls, against missing a pocket where one arm wins.
        insurance = TUNED.warm_up * math.sqrt((horizon or USUAL_HORIZON) * n_arms)
        fewest = 0 if waves_lead else TUNED.pulls_an_axis * dim * self.can_wave
        self.first_waves = max(3 * n_arms + 4, int(insurance), fewest)
        self.warm_up = self.first_waves if waves_lead else 0
        self.memory, self.pulls = Memory(self.first_waves), np.zeros(n_arms)
        self.next_fit = self.next_waves = self.next_rebuild = 0
        self.sleeper, self.verdict_at = "", self.first_waves + TUNED.trial

    def copy(self) -> "Fitter":
        twin = copy.copy(self)
        twin.model, twin.memory = self.model.copy(), copy.copy(self.memory)
        return twin

    def deadline(self, t: int) -> int:
        return min(self.next_fit, t + WATCH_EVERY)

    def is_due(self, s: State, t: int) -> bool:
        if t >= self.next_fit or has_moved(s.guard):
            return True
        # The waves learn only at a fit, so until then they would explore an arm on and on.
        is_bursting = (
            s.guard.tallies[:, PULLS] > TUNED.burst * self.pulls + TUNED.least_burst
        ).any()
        if is_bursting and len(s.waves.means):
            return True
        return self.memory.since_change(s, t, WATCHED) > 0

    def fitted(self, s: State, t: int, ranks_for: Callable[[np.ndarray], Ranks]) -> State:
        start, sleeper = self.memory.start, self.sleeper
        if self.memory.revise(s, t, self.model):  # after a change, all start level
            # The pulls since then show each arm only where it used to be best.
            self.warm_up = t + int(TUNED.rewarming * self.first_waves) if self.warm_up else 0
            self.sleeper, self.verdict_at = "", t + TUNED.trial
        size, rows = t - self.memory.start, slice(self.memory.start, t)
        self._choose_sleeper(s, t, size)
        x, arms, rewards = s.past_x[rows], s.past_arms[rows], s.past_rewards[rows]
        is_new = t >= self.next_rebuild or has_moved(s.guard) or self.memory.start != start
        if is_new := is_new or (bool(sleeper) and not self.sleeper):
            s = self._rescaled(s, arms, rewards)
            if self.can_wave and self.sleeper != "waves":  # nothing else reads the ranks
                s = s._replace(ranks=ranks_for(x))
            self.next_rebuild = t + int((TUNED.rebuild - 1) * size)
        pulls, were_awake = Pulls(x, arms, s.in_units(rewards)), _awake(s)
        s = self._with_waves(s, t, pulls, is_new)
        s = self._with_learners(s, t, pulls, is_new)
        s = self._weighed(s, were_awake, size)
        s.estimated[-1], self.pulls = -1, s.guard.tallies[:, PULLS].copy()
        refit = TUNED.lazy_refit if self._is_lazy else TUNED.refit
        self.next_fit = t + min(max(3, int((refit - 1) * size)), t)
        if t < self.first_waves:
            self.next_fit = min(self.next_fit, self.first_waves)
        return s._replace(is_warming=bool(t < self.warm_up or not np.ptp(pulls.y)))

    @property
    def _is_lazy(self) -> bool:
        """Whether fits can wait, as the models that matter learn each pull at once."""
        return not self.warm_up or self.sleeper == "waves"

    def _choose_sleeper(self, s: State, t: int, size: int) -> None:
        """A side with little weight sleeps, to save time, and is tried again later."""
        waves, noise = s.mixture.weights[WAVES], _noise(s)
        if s.guard.are_hits and noise < TUNED.sharp and size > self.first_waves:
            # Sharp borders between classes: waves overshoot them, and explore without cause.
            self.sleeper, self.verdict_at = "waves", t + size
            self.prior = prior_weights(TUNED.sleeping)
        waves_suffice = 1 - waves < TUNED.learners_sleep_below and noise > TUNED.exact
        if t < self.verdict_at:
            return
        if self.sleeper:
            self.sleeper, self.verdict_at = "", t + max(TUNED.trial, int(TUNED.trial_share * size))
        elif waves < TUNED.waves_sleep_below or waves_suffice:
            self.sleeper = "waves" if waves < 0.5 else "learners"
            self.verdict_at = t + int((TUNED.sleep - 1) * size)
            self.prior = prior_weights(TUNED.sleeping if waves < 0.5 else 1 - TUNED.sleeping)

    def _rescaled(self, s: State, arms: np.ndarray, rewards: np.ndarray) -> State:
        guard = s.guard.recounted(arms, rewards)
        low, high = guard.taming.limits.tolist()
        unit, record = high - low or 1.0, s.mixture.record
        had_range = s.guard.settled[HIGH] > s.guard.settled[LOW]
        if not (had_range and 0.5 < unit / s.unit < 2):  # what was recorded is in other units
            record = np.zeros_like(record)
        return s._replace(
            guard=guard, low=low, unit=unit, mixture=s.mixture._replace(record=record)
        )

    def _with_waves(self, s: State, t: int, pulls: Pulls, is_new: bool) -> State:
        is_awake, size = len(s.waves.means) > 0, len(pulls.y)
        if (
            self.sleeper == "waves"
            or t < self.first_waves
            or not (self.can_wave and np.ptp(pulls.y))
        ):
            return s._replace(waves=Waves.empty(len(s.ranks.point))) if is_awake else s
        if is_awake and t < self.next_waves and not is_new:
            return s
        pace = 1 if s.mixture.weights[WAVES] > TUNED.trusted or not is_awake else TUNED.idle_pace
        pace *= 1 if self.warm_up else TUNED.wide_pace
        if size > TUNED.slower_from:
            pace *= TUNED.helped_pace if len(s.learners.own.cuts) else 1
            pace += TUNED.dear_pace * (len(s.waves.means) > TUNED.dear_terms)
        self.next_waves = t + int(pace * (TUNED.refit - 1) * size) * (pace > 1)
        try:
            with np.errstate(all="raise", under="ignore"):
                basis, fit = self.model.fit(
                    lambda rows: s.ranks.places(pulls.x[rows]),
                    pulls.arms,
                    pulls.y,
                    is_new or not is_awake,
                )
        except (np.linalg.LinAlgError, FloatingPointError):
            self.model, self.next_rebuild = Model(len(s.ranks.point), self.n_arms), 0
            return s._replace(waves=Waves.empty(len(s.ranks.point)))
        features = basis.at(s.ranks.places(pulls.x[:: 1 + size // SAMPLE]))
        parts = features.astype(np.float32) @ fit.roots
        scouts = s.scouts.renewed(np.einsum("apt,apt->ap", parts, parts), self.model.noises)
        scale = self.model.centre, self.model.spread
        return s._replace(waves=Waves.of(basis, fit, *scale, *self._outlook(t)), scouts=scouts)

    def _outlook(self, t: int) -> tuple[float, float]:
        """The waves' `future` and `remaining`."""
        size = t - self.memory.start
        horizon = self.horizon if t < (self.horizon or 0) else None
        horizon = horizon or max(USUAL_HORIZON, 4 * t)
        coming = min(horizon - t, self.memory.lasting(t))
        future = min(coming, USUAL_HORIZON + size) / size * (self.n_arms / 2) ** TUNED.arms_power
        caution = TUNED.caution / math.sqrt(1 + size / TUNED.calming)
        remaining = caution * coming / max(horizon, TUNED.ample_rounds * self.n_arms)
        return TUNED.future * future, remaining

    def _with_learners(self, s: State, t: int, pulls: Pulls, is_new: bool) -> State:
        learners, size, dim = s.learners, len(pulls.y), len(s.ranks.point)
        if self.sleeper == "learners" and len(s.waves.means):
            return s._replace(learners=Learners.empty(dim)) if len(learners.own.cuts) else s
        noise, key = float(np.clip(_noise(s), *TUNED.noise_range)), self.key + 2 * t
        steps = TUNED.lazy_steps if self._is_lazy else TUNED.steps
        is_new = is_new or not len(learners.own.cuts)
        if not len(learners.own.cuts):
            rng, steps = (
                np.random.default_rng(key),
                steps * (1 + min(size // TUNED.catch_up_rows, TUNED.most_catch_up)),
            )
            self.training = network.untrained(dim, self.n_arms, float(pulls.y.mean()), rng)
            self.steps = 0
        if is_new:
            has_rivals = self.n_arms > 1 and s.guard.are_hits
            learners = learners.regrown(pulls, self.n_arms, noise, has_rivals, key)
        span, self.steps = range(self.steps, self.steps + steps), self.steps + steps
        learners, self.training = learners.trained(
            self.training, span, pulls, self.n_arms, noise, key
        )
        return s._replace(learners=learners)

    def _weighed(self, s: State, were_awake: np.ndarray, size: int) -> State:
        awake, mixture = _awake(s), s.mixture
        if (awake & ~were_awake).any():  # the newcomer has no record, so all start again
            self.prior = (
                np.where(were_awake, self.prior @ were_awake * mixture.weights, self.prior) + 1e-6
            )
            mixture = mixture._replace(
                record=mixture.record * (np.arange(MODELS + 1) == MODELS)[:, None]
            )
        mixture = mixture.reweighted(self.prior, awake, TUNED.fading)
        # Where one of two arms pays, a pull of either shows both, and exploring gains nothing.
        rivalry = min(2 * mixture.weights[RIVALS].sum(), 1) if self.n_arms == 2 else 0
        scale = mixture.noise_and_contrast()[1] * (1 - TUNED.rivalry * rivalry)
        # Only the waves know their uncertainty well, so theirs counts unless they predict badly.
        share = float(np.clip((mixture.weights[WAVES] - TUNED.trusted) / TUNED.trust_ramp, 0, 1))
        scale *= 1 - share
        return s._replace(
            mixture=mixture,
            waves_bonus=share,
            lost_bonus=float(scale * TUNED.lost_bonus * (len(s.learners.rival.cuts) > 0)),
            local_bonus=float(
                scale * TUNED.local_bonus / math.sqrt(1 + size / TUNED.local_calming)
            ),
            count_bonus=float(scale * TUNED.count_bonus),
        )

    def snapshot(self) -> dict[str, Any]:
        return vars(self) | {"model": self.model.snapshot(), "memory": dict(vars(self.memory))}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.model.restore(snapshot.pop("model"))
        vars(self).update(snapshot, memory=Memory(**snapshot["memory"]))


def _noise(s: State) -> float:
    """Relative to the signal that decides between the arms."""
    squares, contrast = s.mixture.noise_and_contrast()
    return squares / contrast**2


def _awake(s: State) -> np.ndarray:
    awake = np.zeros(MODELS, bool)
    awake[WAVES], awake[OWN] = len(s.waves.means), len(s.learners.own.cuts)
    awake[RIVALS] = len(s.learners.rival.cuts)
    return awake
