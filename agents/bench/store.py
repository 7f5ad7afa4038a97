"""A results folder: one small file a run, written as soon as the run ends.

experiment.jsonl           the env and the schedule
agents/NAME/agent.jsonl    an agent's label and fingerprints
agents/NAME/SEED.jsonl     a run
"""

import hashlib
import re
import time
from pathlib import Path
from typing import Any

import numpy as np

from ..storage import seal, unseal, write_atomically
from .tally import Run

VERSION = 1
EXPERIMENT, AGENT = "experiment.jsonl", "agent.jsonl"


def safe_name(label: str) -> str:
    """A file name for any text, which no other text shares."""
    digest = hashlib.sha256(label.encode()).hexdigest()[:8]
    return re.sub(r"[^A-Za-z0-9=-]+", "_", label)[:40] + "-" + digest


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def conflict(self, experiment: dict[str, Any], agents: list[dict[str, Any]]) -> str | None:
        """Why the stored runs cannot be mixed with these, if so."""
        if self._experiment_changed(experiment):
            stored = self.experiment()
            old, new = (
                e["schedule"] | e["parameters"] | {"env": e["env"]} for e in (stored, experiment)
            )
            changes = [f"{k} was {old.get(k)}" for k in old | new if old.get(k) != new.get(k)]
            reason = ", ".join(changes) or "the env's code or data has changed"
            return f"{self.folder} holds results of another configuration ({reason})"
        for agent in agents:
            if self._agent_changed(agent):
                return (
                    f"{self.folder} holds results of {agent['label']} from before its code changed"
                )
        return None

    def open(self, experiment: dict[str, Any], agents: list[dict[str, Any]]) -> None:
        """Record the configuration. Runs that conflict with it move to `replaced/`."""
        aside = (
            self.folder / "replaced" / f"{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() % 10**9}"
        )
        if self._experiment_changed(experiment):
            aside.mkdir(parents=True)
            self._write(aside / EXPERIMENT, "experiment", self.experiment())
            (self.folder / "agents").rename(aside / "agents")
        if not self._has_runs():
            self._write(self.folder / EXPERIMENT, "experiment", experiment)
        for agent in agents:
            folder = self._folder(agent["label"])
            if self._agent_changed(agent):
                self._write(aside / EXPERIMENT, "experiment", self.experiment())
                (aside / "agents").mkdir(exist_ok=True)
                folder.rename(aside / "agents" / folder.name)
            if not self.seeds(agent["label"]):
                self._write(folder / AGENT, "agent", agent | {"added": time.time_ns()})

    def also_known_as(self, label: str, fingerprint: str) -> None:
        """Running can change an agent's fingerprint, if it fills a cache of its module, say."""
        path = self._folder(label) / AGENT
        agent = self._read(path, "agent")
        if fingerprint not in agent["fingerprints"]:
            agent["fingerprints"].append(fingerprint)
            self._write(path, "agent", agent)

    def experiment(self) -> dict[str, Any]:
        if not (self.folder / EXPERIMENT).is_file():
            raise FileNotFoundError(f"{self.folder} holds no results: {EXPERIMENT} is missing")
        return self._read(self.folder / EXPERIMENT, "experiment")

    def agents(self) -> list[dict[str, Any]]:
        found = [self._read(path, "agent") for path in self.folder.glob(f"agents/*/{AGENT}")]
        return sorted(found, key=lambda agent: agent["added"])

    def seeds(self, label: str) -> list[int]:
        return sorted(int(p.stem) for p in self._folder(label).glob("*.jsonl") if p.stem.isdigit())

    def add(self, label: str, seed: int, run: Run) -> None:
        content = run._replace(curve=run.curve.tolist(), where=run.where.tolist())._asdict()
        self._write(self._folder(label) / f"{seed}.jsonl", "run", content | {"of": [label, seed]})

    def run(self, label: str, seed: int) -> Run:
        path = self._folder(label) / f"{seed}.jsonl"
        content = self._read(path, "run")
        if content.pop("of") != [label, seed]:
            raise ValueError(f"{path} was moved here: it is not seed {seed} of {label}")
        content.update(curve=np.array(content["curve"]), where=np.array(content["where"]))
        return Run(**content)

    def _has_runs(self) -> bool:
        return any(self.folder.glob("agents/*/[0-9]*.jsonl"))

    def _experiment_changed(self, experiment: dict[str, Any]) -> bool:
        return self._has_runs() and self.experiment()["fingerprint"] != experiment["fingerprint"]

    def _agent_changed(self, agent: dict[str, Any]) -> bool:
        if not self.seeds(agent["label"]):
            return False
        stored = self._read(self._folder(agent["label"]) / AGENT, "agent")
        return agent["fingerprints"][0] not in stored["fingerprints"]

    def _folder(self, label: str) -> Path:
        return self.folder / "agents" / safe_name(label)

    @staticmethod
    def _write(path: Path, kind: str, content: dict[str, Any]) -> None:
        write_atomically(path, seal(f"covbandit {kind} record", VERSION, content))

    @staticmethod
    def _read(path: Path, kind: str) -> dict[str, Any]:
        return dict(unseal(f"covbandit {kind} record", VERSION, path.read_bytes(), path))
