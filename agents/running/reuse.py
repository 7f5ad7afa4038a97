"""Reuse stored runs, but only those that are shown to be current.

Built-in agents on built-in problems are known by name, parameters and revision. For anything
else, one stored run is made again, and the others are trusted only if it comes out the same. If
the user's code was edited, every run must.
"""

import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.loops.tally import Run
from ..core.parameters import without_addresses
from ..saving.files import Damaged
from .experiment import Experiment
from .records import env_sample
from .sources import source_digest
from .specs import AgentSpec
from .store import Store

log = logging.getLogger(__name__)


@dataclass
class StoredAgent:
    """One agent's stored runs, and whether they are current."""

    spec: AgentSpec
    runs: dict[int, Run]
    record: dict[str, Any] | None  # None if it is damaged
    outdated: str | None = None
    to_replay: list[int] = field(default_factory=list)  # seeds whose runs must come out the same
    is_blocked: bool = False  # the replay raised, so nothing is known

    def check_replay(self, seed: int, replayed: Run) -> None:
        stored = self.runs[seed]
        if stored.wrong != replayed.wrong or not _agree(stored.curve, replayed.curve):
            self.outdated = (
                f"results of {self.spec.label} that it no longer repeats: seed {seed} "
                f"had regret {stored.curve[-1]:.6g} and now has {replayed.curve[-1]:.6g}. Its code "
                "changed, or something that it reads, or it does not follow its seed"
            )


class StoredExperiment:
    """The runs that a folder holds for an experiment. Nothing is written until `adopt`."""

    def __init__(self, experiment: Experiment, store: Store) -> None:
        self.experiment, self.store = experiment, store
        self._record = experiment.env_record | {"sample": env_sample(experiment.setting)}
        self._sources = {s.label: source_digest(s.factory, s.parameters) for s in experiment.specs}
        self._other_env: str | None = None
        self.agents: list[StoredAgent] = []
        if not store.has_runs():
            return
        try:
            stored = store.experiment()
        except (Damaged, FileNotFoundError) as error:
            self._other_env = f"results of an unknown configuration ({error})"
            return
        if changes := _changes(stored, self._record):
            self._other_env = f"results of another configuration ({changes})"
            return
        env_is_known = stored["identity"] and stored["identity"] == self._record["identity"]
        for spec in experiment.specs:
            if runs := store.runs(spec.label, skip_damaged=True):
                self.agents.append(self._stored_agent(spec, runs, bool(env_is_known)))

    def refuse_outdated(self) -> None:
        if reason := self._other_env or next((s.outdated for s in self.agents if s.outdated), None):
            raise ValueError(
                f"{self.store.folder} holds {reason}. Choose another out folder, or pass "
                "replace=True (--replace) to move the old runs aside"
            )

    def adopt(self) -> None:
        """Set aside what is outdated, record the rest, and give the experiment its runs."""
        experiment, store = self.experiment, self.store
        outdated = [(s.spec.label, s.outdated) for s in self.agents if s.outdated]
        for label, reason in [(None, self._other_env)] if self._other_env else outdated:
            log.info("Moved to %s: %s.", store.set_aside(label), reason)
        if not store.has_runs():
            store.write_experiment(self._record)
        kept = {agent.spec.label: agent for agent in self.agents if not agent.outdated}
        for label, record in experiment.agent_records.items():
            agent = kept.get(label)
            if agent and agent.is_blocked:
                continue
            old = (agent and agent.record) or {}
            if not old or old.get("source") != self._sources[label]:
                store.write_agent((old or record) | {"source": self._sources[label]})
            if agent:
                runs = {seed: agent.runs[seed] for seed in experiment.seeds if seed in agent.runs}
                if columns := experiment.setting.recorded:
                    runs = {
                        s: run for s, run in runs.items() if run.rounds and run.rounds.hold(columns)
                    }
                experiment.runs[label] = runs
                experiment.reused += len(runs)

    def _stored_agent(
        self, spec: AgentSpec, runs: dict[int, Run], env_is_known: bool
    ) -> StoredAgent:
        new = self.experiment.agent_records[spec.label]
        try:
            agent = StoredAgent(spec, runs, old := self.store.agent(spec.label))
        except (Damaged, FileNotFoundError):
            agent, old = StoredAgent(spec, runs, None), new | {"identity": None}
        changes = _differences(old["parameters"], new["parameters"])
        if (revision := old["revision"] or 1) != (new["revision"] or 1):
            changes = f"its revision was {revision}"
        if changes:
            agent.outdated = f"results of {spec.label} from before it changed ({changes})"
        elif not (
            env_is_known
            and new["identity"]
            and (old["identity"], old["versions"]) == (new["identity"], new["versions"])
        ):
            # A run with no regret would hide a change in the decisions.
            seeds = sorted(runs, key=lambda seed: (-runs[seed].wrong, seed))
            agent.to_replay = seeds[:1] if old.get("source") == self._sources[spec.label] else seeds
        return agent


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
