"""The trials that a search has made, kept so that it can go on."""

import logging
import time
from typing import Any

from covbandit_gym.files import FilePath, expanded, write_atomically

from ..saving.files import Damaged, seal, unseal

log = logging.getLogger(__name__)
FORMAT = "covbandit trials", 1


class Journal:
    """The scores of a search's trials, kept in `folder` if there is one.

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
        assert self._path
        if not self._replace:
            raise ValueError(
                f"{self._path.parent} holds {reason}. Choose another out folder, or pass "
                "replace=True (--replace) to move them aside"
            )
        aside = self._path.rename(self._path.with_name(f"replaced-{time.time_ns()}.jsonl"))
        log.info("Moved to %s: %s.", aside, reason)
        self.scores, self.stale = {}, set()
