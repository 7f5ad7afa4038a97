"""The `auto` agent weights several models by their out-of-sample error."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from covbandit_gym import arguments

from ...core.arrays import with_rows
from ...exploration.forced import PULLS, RewardStats
from ...kernels import CompiledAgent, Environment, History, Kernels
from ...models.ranks import Ranks
from ...models.spectral_process.prediction import SpectralPredictor
from ...models.tabular import TabularModels
from ...models.training import one_blas_thread
from ...saving.format2 import restore_first_revision
from .decision import AutoState, act, needs_rebuilding, spread, update
from .fitting import Fitter
from .mixture import MODELS, Mixture
from .uncertainty_sampling import UncertaintySampler

MAX_DIM = 1024
NAMES = "forest", "neighbours", "network"
WEIGHTS = [f"weight_{name}" for name in ("process", *NAMES, *(f"rival_{name}" for name in NAMES))]


class Auto(CompiledAgent):
    """Auto, the recommended agent, is UCB on a stacked ensemble of regressors, with no settings.

    It mixes a Gaussian process, forests, nearest neighbours and a small network by how well each
    predicted pulls that it had not yet seen, and plays the highest estimate plus a bonus. It
    rescales the covariates, winsorises outlying rewards, forces some pulls of every arm, and
    learns from a shorter window when the means drift. Of the env, it uses only the spaces and the
    horizon.
    """

    kernels = Kernels(AutoState, act, update, needs_rebuilding, checked=False, deviation=spread)
    revision = 4
    scales_itself = shuffles_logs = learns_in_order = winsorises = True
    search_space: ClassVar = {}

    def __init__(self, env: Environment, seed: int | None = None) -> None:
        super().__init__(env, seed)
        arguments.integer("the dimension that auto takes", self.dim, 1, MAX_DIM)
        what = f"auto in {self.dim} dimensions with {self.n_arms} arms"
        arguments.table_fits(what, 64 * self.n_arms * self.dim, "Use fewer coordinates.")
        self._fitter = Fitter(self.dim, self.n_arms, self.horizon, int(self.rng.integers(2**61)))
        history = History.empty(self.dim, np.float32)
        self.state = AutoState(
            history=history,
            residuals=np.zeros(0),
            reward_stats=RewardStats.empty(self.n_arms),
            ranks=Ranks.for_agent(self.preprocessing.scaling, history.x),
            process=SpectralPredictor.empty(self.dim),
            sampler=UncertaintySampler.empty(),
            tabular=TabularModels.empty(self.dim),
            mixture=Mixture.starting(np.zeros(MODELS), self.n_arms),
            local_sds=np.zeros(self.n_arms),
            cache_key=np.zeros(self.dim + 1),
            low=0.0,
            unit=1.0,
            future=0.0,
            remaining=0.0,
            process_bonus=0.0,
            local_bonus=0.0,
            miss_bonus=0.0,
            count_bonus=0.0,
            is_warming=True,
        )
        self.refit_at(1)

    def upkeep(self) -> None:
        s, t = self.state, self.updates
        self._fitter.window.note_backlog(self.unanswered)
        if self._fitter.is_due(s, t):
            fitter = self._fitter.copy()  # an interrupt must not leave one half fitted
            with one_blas_thread():
                s = fitter.fitted(s, t, partial(Ranks.for_agent, self.preprocessing.scaling))
            self._fitter, self.state = fitter, s
        self.refit_at(self._fitter.deadline(t))

    def refit_at(self, deadline: int) -> None:
        if deadline > len((s := self.state).residuals):
            self.state = s._replace(residuals=with_rows(s.residuals, deadline))
        super().refit_at(deadline)

    def estimates(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (means, sds), s = super().estimates(batch), self.state
        known = np.where(s.reward_stats.tallies[:, PULLS] > 0, 1, np.nan)
        return known * (s.low + s.unit * means), known * s.unit * sds

    def importances(self, batch: ArrayLike | None = None) -> np.ndarray:
        """Return each coordinate's importance, by default over the covariates learnt from."""
        if batch is None:
            self.catch_up()
            x, scaling = self.state.history.select().x, self.preprocessing.scaling
            x = (x * (self.task.levels or 1) + scaling.frame[0]).clip(*self.task.bounds)
            batch = (x.round() if self.task.levels else x).reshape(-1, *self.task.shape)
        return super().importances(batch)

    def diagnostics(self) -> dict[str, float]:
        """Return each model's weight. The `weight_rival_*` are those of the multiclass heads."""
        return dict(zip(WEIGHTS, self.state.mixture.weights.tolist(), strict=True))

    def restart(self) -> None:
        super().restart()
        self._fitter = Fitter(self.dim, self.n_arms, self.horizon, self._fitter.key)

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {"_fitter": self._fitter.snapshot()}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._fitter.restore(snapshot.pop("_fitter"))
        super().restore(snapshot)

    def rebuild(self, snapshot: dict[str, Any], revision: int) -> None:
        if revision > 1:
            return super().rebuild(snapshot, revision)
        history = History(**snapshot["_state"]["history"])  # of points in the unit cube
        frame = restore_first_revision(self, snapshot)
        if not self.task.levels:
            low, high = frame - self.preprocessing.scaling.frame[0]
            history.x[:] = low + history.x * (high - low)
        self.relearn(history)
