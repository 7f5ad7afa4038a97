"""Optuna's TPE over a space, with the trials kept in a journal."""

import logging
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import optuna

from ..running.execution import Execution
from .journal import Journal
from .spaces import Space

log = logging.getLogger(__name__)
AT_ONCE, RANDOM_TRIALS = 4, 8  # fixed, so that the search does not depend on the cores
Settings = dict[str, Any]


class Trial(NamedTuple):
    settings: Settings
    score: float  # NaN if it failed


class Search:
    """`run(settings, seeds)` gives for each setting the error that it met, or its score and the
    regret of its first run. `run(settings, seeds, first_only=True)` makes only that run.
    """

    def __init__(self, space: Space, run: Callable[..., list[Any]], journal: Journal) -> None:
        self._space, self._run, self._journal = space, run, journal
        self._unchecked = set(journal.scores)

    def trials(
        self, first: Settings | None, count: int, seeds: range, how: Execution
    ) -> list[Trial]:
        """The sampler is seeded, so a resumed search asks again for the trials in the journal."""
        laws, made = self._space.distributions, list[Trial]()
        with _quiet_optuna(), how.progress_bar() as bar:
            sampler = optuna.samplers.TPESampler(
                seed=0, n_startup_trials=RANDOM_TRIALS, multivariate=True, constant_liar=False
            )
            study, task = optuna.create_study(sampler=sampler), bar.add_task("trials", total=count)
            if place := first and self._space.place_of(first):
                study.enqueue_trial(place)
            while len(made) < count:
                given = [] if made or place or first is None else [first]  # outside the space
                asked = [
                    study.ask(laws) for _ in range(min(AT_ONCE, count - len(made)) - len(given))
                ]
                settings = given + [self._space.values(trial.params) for trial in asked]
                settings[0] = settings[0] if made or first is None else first
                found = self.scored(settings, seeds, must_succeed=not made)
                for trial, (_, score) in zip(asked, found[len(given) :], strict=True):
                    study.tell(trial, math.inf if math.isnan(score) else score)
                made += found
                best = min(score for _, score in made if not math.isnan(score))
                bar.update(task, completed=len(made), description=f"trials, best score {best:.1f}")
                if how.progress and bar.disable:
                    log.info("%d of %d trials; the best score is %.1f", len(made), count, best)
        return made

    def scored(self, settings: list[Settings], seeds: range, must_succeed: bool) -> list[Trial]:
        keys = [f"{self._space.key(values)} {seeds}" for values in settings]
        keyed, journal = dict(zip(keys, settings, strict=True)), self._journal
        stored = [key for key in keyed if key in self._unchecked and key not in journal.stale]
        self._unchecked -= keyed.keys()
        self._check(stored, self._run([keyed[key] for key in stored], seeds, first_only=True), 1)
        new = [key for key in keyed if key not in journal.scores or key in journal.stale]
        found = dict(zip(new, self._run([keyed[key] for key in new], seeds), strict=True))
        stale = [key for key in new if key in journal.stale]
        self._check(stale, [found[key] for key in stale], 0)
        errors = {key: error for key, error in found.items() if isinstance(error, Exception)}
        if must_succeed and len(errors) == len(keyed):
            raise errors[keys[0]]
        for error in errors.values():
            log.warning("A trial failed: %s", error)
        journal.add({key: score for key, score in found.items() if key not in errors})
        return list(map(Trial, settings, (journal.scores.get(key, [math.nan])[0] for key in keys)))

    def _check(self, keys: list[str], replayed: list[Any], figure: int) -> None:
        """Outdate the journal unless each trial repeats its score (0) or its first regret (1)."""
        for key, again in zip(keys, replayed, strict=True):
            stored = self._journal.scores[key][figure]
            if isinstance(again, Exception) or not math.isclose(again[figure], stored):
                self._unchecked.clear()
                self._journal.outdate(
                    "trials that no longer repeat: the agent or the env has changed"
                )
                return


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(level)
