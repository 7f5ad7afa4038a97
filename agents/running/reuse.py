"""Reuse stored runs, but only those that are shown to be current.

Built-in agents on built-in problems are known by name, parameters and revision. For anything
else, one stored run is made again, and the others are trusted only if it comes out the same. If
the user's code was edited, every run must.
"""

from typing import Any

import numpy as np

from ..core.loops.tally import Run
from ..core.parameters import without_addresses
from ..saving.files import Damaged
from .experiment import Experiment
from .records import env_sample
from .sources import source_digest
from .store import Store, outdate


class StoredExperiment:
    """A stored experiment decides which of a folder's runs are current.

    Outdated runs are refused, or with `replace` moved aside. Nothing else is written until `adopt`.

    Attributes:
        to_replay: for each label, the seeds whose runs must come out the same.
    """

    def __init__(self, experiment: Experiment, store: Store, replace: bool) -> None:
        self._experiment, self._store, self._replace = experiment, store, replace
        self._record = experiment.env_record | {"sample": env_sample(experiment.setting)}
        self._sources = {s.label: source_digest(s.factory, s.parameters) for s in experiment.specs}
        self._runs: dict[str, dict[int, Run]] = {}
        self.to_replay: dict[str, list[int]] = {}
        if not store.has_runs():
            return
        try:
            stored = store.experiment()
        except (Damaged, FileNotFoundError) as error:
            self._outdate(f"results of an unknown configuration ({error})")
            return
        if changes := _changes(stored, self._record):
            self._outdate(f"results of another configuration ({changes})")
            return
        env_is_known = bool(stored["identity"]) and stored["identity"] == self._record["identity"]
        for label in experiment.agent_records:
            if runs := store.runs(label, skip_damaged=True):
                self._examine(label, runs, env_is_known)

    def check_replay(self, label: str, seed: int, replayed: Run) -> None:
        """Outdate an agent's stored runs unless this one has come out the same."""
        stored = self._runs.get(label, {}).get(seed)  # another seed may have outdated them already
        if stored and (stored.wrong != replayed.wrong or not _agree(stored.curve, replayed.curve)):
            self._outdate(
                f"results of {label} that it no longer repeats: seed {seed} "
                f"had regret {stored.curve[-1]:.6g} and now has {replayed.curve[-1]:.6g}. Its code "
                "changed, or something that it reads, or it does not follow its seed",
                label,
            )
            del self._runs[label], self.to_replay[label]

    def adopt(self) -> None:
        """Write the records of the env and the agents, and give the experiment its stored runs."""
        experiment, store = self._experiment, self._store
        columns = experiment.setting.recorded
        if not store.has_runs():
            store.write_experiment(self._record)
        for label, record in experiment.agent_records.items():
            if experiment.failures[label]:  # a replay raised, so nothing is known
                continue
            runs = self._runs.get(label, {})
            old = store.agent(label) if runs else None
            if not old or old.get("source") != self._sources[label]:
                store.write_agent((old or record) | {"source": self._sources[label]})
            experiment.runs[label] = {
                seed: run
                for seed in experiment.seeds
                if (run := runs.get(seed))
                if not columns or (run.rounds and run.rounds.hold(columns))
            }
            experiment.reused += len(experiment.runs[label])

    def _examine(self, label: str, runs: dict[int, Run], env_is_known: bool) -> None:
        """Compare an agent with its stored record, and choose which of its runs to replay."""
        new = self._experiment.agent_records[label]
        old = self._store.agent(label) or new | {"identity": None}
        changes = _differences(old["parameters"], new["parameters"])
        if (revision := old["revision"] or 1) != (new["revision"] or 1):
            changes = f"its revision was {revision}"
        if changes:
            self._outdate(f"results of {label} from before it changed ({changes})", label)
            return
        self._runs[label] = runs
        if not (
            env_is_known
            and new["identity"]
            and (old["identity"], old["versions"]) == (new["identity"], new["versions"])
        ):
            # A run with no regret would hide a change in the decisions.
            seeds = sorted(runs, key=lambda seed: (-runs[seed].wrong, seed))
            is_edited = old.get("source") != self._sources[label]
            self.to_replay[label] = seeds if is_edited else seeds[:1]

    def _outdate(self, reason: str, label: str | None = None) -> None:
        outdate(self._store.folder, reason, self._replace, lambda: self._store.set_aside(label))


def _changes(old: dict[str, Any], new: dict[str, Any]) -> str:
    """Describe how the env has changed; nothing if it behaves as it did, however it was written."""
    settings = _differences(
        *(r["schedule"] | r["parameters"] | {"env": r["env"]} for r in (old, new))
    )
    if old["sample"] is None:  # format 1 kept only a picture of the means
        pictures = ((r["portrait"] or {}).get("values", []) for r in (old, new))
        is_same = not settings and _agree(*pictures)
    else:
        is_same = _agree(old["sample"], new["sample"]) and all(
            old.get(part) == new[part] for part in ("schedule", "instances")
        )
    if is_same:
        return ""
    return settings or "the env's code or data has changed, or it does not follow its seed"


def _differences(old: dict[str, Any], new: dict[str, Any]) -> str:
    def text(value: Any) -> str:
        return without_addresses(str(value))

    return ", ".join(
        f"{k} was {old.get(k)}" for k in old | new if text(old.get(k)) != text(new.get(k))
    )


def _agree(old: Any, new: Any) -> bool:
    """Say whether two arrays are equal, to within the rounding that differs between processors."""
    return np.shape(old) == np.shape(new) and np.allclose(old, new, 1e-11, 0, equal_nan=True)
