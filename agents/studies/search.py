"""Search a space with Optuna's TPE, keeping the trials in a journal."""

import logging
import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import optuna

from covbandit_gym.files import FilePath, expanded, write_atomically

from ..running.execution import Execution
from ..running.store import outdate
from ..saving.files import Damaged, seal, unseal
from .spaces import Space

log = logging.getLogger(__name__)
AT_ONCE, RANDOM_TRIALS = 4, 8  # fixed, so that the search does not depend on the cores
FORMAT = "covbandit trials", 1
SCORE, FIRST_REGRET = range(2)  # the two figures that a journal keeps of a trial
Settings = dict[str, Any]


class Trial(NamedTuple):
    settings: Settings
    score: float  # NaN if it failed


class Journal:
    """A journal holds the scores of a search's trials, and keeps them in `folder` if there is one.

    Args:
        subject: all that settles a trial's score, apart from its settings and the code.
        source: the digest of the user's code.

    Attributes:
        scores: for each trial's key, its score and the regret of its first run.
        stale: the keys that were scored under other code, and have not been replayed since.
    """

    def __init__(
        self, folder: FilePath | None, subject: dict[str, Any], source: str | None, replace: bool
    ) -> None:
        self._path = None if folder is None else expanded(folder) / "trials.jsonl"
        self._subject, self._replace = subject | {"source": source}, replace
        self.scores, self.stale = dict[str, list[float]](), set[str]()
        if self._path and self._path.exists():
            try:
                stored = unseal(*FORMAT, self._path.read_bytes(), self._path)[1]
            except Damaged as error:
                self.outdate(f"damaged trials ({error})")
                return
            self.scores, is_same = stored["scores"], stored["subject"]["source"] == source
            self.stale = set(stored.get("stale", ()) if is_same else self.scores)
            if changed := [key for key in subject if stored["subject"].get(key) != subject[key]]:
                self.outdate(f"trials of another search (it differs in: {', '.join(changed)})")

    def add(self, scores: dict[str, list[float]]) -> None:
        self.scores, self.stale = self.scores | scores, self.stale - scores.keys()
        if self._path and scores:
            content = {"subject": self._subject, "scores": self.scores, "stale": sorted(self.stale)}
            write_atomically(self._path, seal(*FORMAT, content))

    def outdate(self, reason: str) -> None:
        """Refuse the stored trials, or with `replace` move them aside and start afresh."""
        path = self._path
        assert path
        aside = path.with_name(f"replaced-{time.time_ns()}.jsonl")
        outdate(path.parent, reason, self._replace, lambda: path.rename(aside))
        self.scores, self.stale = {}, set()


class Search:
    """A search looks for the settings with the least score.

    `run(settings, seeds)` gives for each setting the error that it met, or its score and the
    regret of its first run. `run(settings, seeds, first_only=True)` makes only that run.
    """

    def __init__(self, space: Space, run: Callable[..., list[Any]], journal: Journal) -> None:
        self._space, self._run, self._journal = space, run, journal
        self._unchecked = set(journal.scores)

    def trials(
        self, first: Settings | None, count: int, seeds: range, how: Execution
    ) -> list[Trial]:
        """Make `count` trials. The sampler is seeded, so a resumed search asks for the same."""
        distributions, made = self._space.distributions, list[Trial]()
        with _quiet_optuna(), how.progress_bar() as bar:
            sampler = optuna.samplers.TPESampler(
                seed=0, n_startup_trials=RANDOM_TRIALS, multivariate=True, constant_liar=False
            )
            study, task = optuna.create_study(sampler=sampler), bar.add_task("trials", total=count)
            if enqueued := first and self._space.to_optuna(first):
                study.enqueue_trial(enqueued)
            while len(made) < count:
                given = [] if made or enqueued or first is None else [first]  # outside the space
                asked = [
                    study.ask(distributions)
                    for _ in range(min(AT_ONCE, count - len(made)) - len(given))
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
        """Score these settings, from the journal where a replay shows that it is current."""
        keys = [f"{self._space.key(values)} {seeds}" for values in settings]
        keyed, journal = dict(zip(keys, settings, strict=True)), self._journal
        stored = [key for key in keyed if key in self._unchecked and key not in journal.stale]
        self._unchecked -= keyed.keys()
        replayed = self._run([keyed[key] for key in stored], seeds, first_only=True)
        self._check(stored, replayed, FIRST_REGRET)
        new = [key for key in keyed if key not in journal.scores or key in journal.stale]
        found = dict(zip(new, self._run([keyed[key] for key in new], seeds), strict=True))
        stale = [key for key in new if key in journal.stale]
        self._check(stale, [found[key] for key in stale], SCORE)
        errors = {key: error for key, error in found.items() if isinstance(error, Exception)}
        if must_succeed and len(errors) == len(keyed):
            raise errors[keys[0]]
        for error in errors.values():
            log.warning("A trial failed: %s", error)
        journal.add({key: score for key, score in found.items() if key not in errors})
        return list(map(Trial, settings, (journal.scores.get(key, [math.nan])[0] for key in keys)))

    def _check(self, keys: list[str], replayed: list[Any], figure: int) -> None:
        """Outdate the journal unless each trial repeats this figure: `SCORE` or `FIRST_REGRET`."""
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
