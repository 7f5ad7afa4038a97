"""A results folder holds one small file per run, written as soon as the run ends.

experiment.jsonl           the env and the schedule
agents/NAME/agent.jsonl    an agent's label, parameters and revision
agents/NAME/SEED.jsonl     a run
agents/NAME/SEED.npz       its rounds, if they were recorded
"""

import hashlib
import io
import logging
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from covbandit_gym.files import FilePath, expanded, write_atomically

from ..core.loops.tally import Run
from ..saving.files import Damaged, seal, unseal

log = logging.getLogger(__name__)
VERSION = 2
EXPERIMENT, AGENT = "experiment.jsonl", "agent.jsonl"
LOCK, STUDY_LOCK = ".lock", ".study.lock"


def safe_name(label: str) -> str:
    """Return a file name for any text, which no other text shares."""
    digest = hashlib.sha256(label.encode()).hexdigest()[:8]
    return re.sub(r"[^A-Za-z0-9=-]+", "_", label)[:40] + "-" + digest


@contextmanager
def sole_writer(out: FilePath, stores: list["Store"]) -> Iterator[None]:
    """Lock `out`, which is one store's folder or a study's folder of many, against other jobs.

    A study takes one lock, as one for each store could use up the open files. So each kind of
    job, once it has its own lock, looks at the other kind's.
    """
    out = expanded(out)
    own, others = out / LOCK, [out.resolve().parent / STUDY_LOCK]
    if [store.folder for store in stores] != [out]:
        own, others = out / STUDY_LOCK, [store.folder / LOCK for store in stores]
    out.resolve().mkdir(parents=True, exist_ok=True)
    with _acquired(own):
        for other in filter(Path.exists, others):
            with _acquired(other):
                pass
        yield


def _acquired(path: Path) -> Any:
    try:
        return filelock.FileLock(path).acquire(timeout=0.5)  # long enough for another job's look
    except filelock.Timeout:
        raise ValueError(
            f"another job is writing to {path.parent}; wait for it, or choose another out folder"
        ) from None


def outdate(folder: Path, reason: str, replace: bool, set_aside: Callable[[], Path]) -> None:
    """Refuse a folder that holds outdated work, or with `replace` set that work aside."""
    if not replace:
        raise ValueError(
            f"{folder} holds {reason}. Choose another out folder, or pass replace=True "
            "(--replace) to move them aside"
        )
    log.info("Moved to %s: %s.", set_aside(), reason)


class StoredRounds(NamedTuple):
    """Stored rounds name the file of a run's recorded rounds, to be read when it is needed."""

    path: Path
    checksum: int

    @classmethod
    def beside(cls, run: Path, size_and_checksum: Any) -> "StoredRounds | None":
        return size_and_checksum and cls(run.with_suffix(".npz").absolute(), size_and_checksum[1])

    def hold(self, names: tuple[str, ...]) -> bool:
        """Return whether the file is whole, and has these columns."""
        with suppress(Damaged):
            return set(names) <= set(self.columns())
        return False

    def columns(self) -> dict[str, np.ndarray]:
        content = self.path.read_bytes() if self.path.exists() else b""
        if zlib.crc32(content) != self.checksum:
            raise Damaged(
                f"{self.path} no longer holds this run's rounds. If a later comparison replaced "
                "them, they are under replaced/; if it is damaged, compare again with record=True"
            )
        with np.load(io.BytesIO(content)) as file:
            return {str(name): file[f"arr_{i}"] for i, name in enumerate(file["columns"])}


class Store:
    """A store reads and writes the results folder of one experiment."""

    def __init__(self, folder: FilePath) -> None:
        self.folder = expanded(folder)

    def experiment(self) -> dict[str, Any]:
        if not (self.folder / EXPERIMENT).is_file():
            raise FileNotFoundError(f"{self.folder} holds no results: {EXPERIMENT} is missing")
        return _read(self.folder / EXPERIMENT, "experiment")

    def agent(self, label: str) -> dict[str, Any] | None:
        """Return an agent's record, or None if it is missing or damaged."""
        with suppress(Damaged, FileNotFoundError):
            return _read(self._folder(label) / AGENT, "agent")
        return None

    def agents(self) -> list[dict[str, Any]]:
        found = [_read(path, "agent") for path in self.folder.glob(f"agents/*/{AGENT}")]
        return sorted(found, key=lambda agent: agent["added"])

    def has_runs(self) -> bool:
        return any(self.folder.glob("agents/*/[0-9]*.jsonl"))

    def runs(self, label: str, skip_damaged: bool = False) -> dict[int, Run]:
        found = {}
        for path in self._folder(label).glob("*.jsonl"):
            with suppress(Damaged if skip_damaged else ()):  # type: ignore[arg-type]
                if path.stem.isdigit():
                    found[int(path.stem)] = _read_run(path, label, int(path.stem))
        return found

    def write_experiment(self, record: dict[str, Any]) -> None:
        _write(self.folder / EXPERIMENT, "experiment", record)

    def write_agent(self, record: dict[str, Any]) -> None:
        _write(self._folder(record["label"]) / AGENT, "agent", {"added": time.time_ns()} | record)

    def add(self, label: str, seed: int, run: Run) -> Run:
        """Write a run, and return it as it would be read, with no rounds in memory."""
        path = self._folder(label) / f"{seed}.jsonl"
        content = run._replace(curve=run.curve.tolist(), where=run.where.tolist())._asdict()
        if run.rounds:
            names, buffer = list(run.rounds), io.BytesIO()
            np.savez(buffer, *run.rounds.values(), columns=names)
            write_atomically(path.with_suffix(".npz"), buffer.getvalue())
            content["rounds"] = len(buffer.getbuffer()), zlib.crc32(buffer.getbuffer())
        _write(path, "run", content | {"of": [label, seed]})
        return run._replace(rounds=StoredRounds.beside(path, content["rounds"]))

    def set_aside(self, label: str | None = None) -> Path:
        """Move one agent's runs, or all, to a results folder under `replaced/`."""
        moved = self.folder / "agents" if label is None else self._folder(label)
        target = self._aside / moved.relative_to(self.folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            shutil.copy(self.folder / EXPERIMENT, self._aside)
        moved.rename(target)
        return self._aside

    @cached_property
    def _aside(self) -> Path:
        return (
            self.folder / "replaced" / f"{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() % 10**9}"
        )

    def _folder(self, label: str) -> Path:
        return self.folder / "agents" / safe_name(label)


def _write(path: Path, kind: str, content: dict[str, Any]) -> None:
    write_atomically(path, seal(f"covbandit {kind} record", VERSION, content))


def _read(path: Path, kind: str) -> dict[str, Any]:
    _, content = unseal(f"covbandit {kind} record", VERSION, path.read_bytes(), path)
    # Format 1 had fingerprints of the code in place of these.
    added = {"experiment": ("identity", "sample"), "agent": ("identity", "revision"), "run": ()}
    return dict.fromkeys(added[kind]) | dict(content)


def _read_run(path: Path, label: str, seed: int) -> Run:
    content = _read(path, "run")
    if content.pop("of") != [label, seed]:
        raise Damaged(f"{path} was moved here: it is not seed {seed} of {label}")
    content.update(curve=np.array(content["curve"]), where=np.array(content["where"]))
    return Run(**content)._replace(rounds=StoredRounds.beside(path, content.get("rounds")))
