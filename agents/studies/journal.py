"""The trials that a search has made, kept so that it can go on."""

import logging
import time
from pathlib import Path
from typing import Any

from ..saving.files import Damaged, seal, unseal, write_atomically

log = logging.getLogger(__name__)
FORMAT = "covbandit trials", 1


class Journal:
    """`scores` maps a trial's settings to its figures. `subject` is all else that settles one."""

    def __init__(self, folder: Any, subject: dict[str, Any], replace: bool) -> None:
        self._path = None if folder is None else Path(folder) / "trials.jsonl"
        self._subject, self._replace = subject, replace
        self.scores: dict[str, list[float]] = {}
        if self._path and self._path.exists():
            try:
                stored = unseal(*FORMAT, self._path.read_bytes(), self._path)[1]
            except Damaged as error:
                self.outdate(f"damaged trials ({error})")
                return
            self.scores = stored["scores"]
            if changed := [key for key in subject if stored["subject"].get(key) != subject[key]]:
                self.outdate(f"trials of another search (it differs in: {', '.join(changed)})")

    def add(self, scores: dict[str, list[float]]) -> None:
        self.scores |= scores
        if self._path and scores:
            content = {"subject": self._subject, "scores": self.scores}
            write_atomically(self._path, seal(*FORMAT, content))

    def outdate(self, reason: str) -> None:
        assert self._path
        if not self._replace:
            raise ValueError(
                f"{self._path.parent} holds {reason}. Choose another out folder, or pass "
                "replace=True (--replace) to move them aside"
            )
        aside = self._path.rename(self._path.with_name(f"replaced-{time.time_ns()}.jsonl"))
        log.info("Moved to %s: %s.", aside, reason)
        self.scores = {}
