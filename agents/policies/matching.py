"""Find the decision that a pull answers, when it comes with its row and arm instead of its id."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from typing import Any

import numpy as np

from covbandit_gym.arguments import MAX_ARMS

from .ledger import REFUSED, Ledger
from .rows import SINGLY

GOLDEN = (5**0.5 - 1) / 2  # its multiples fall evenly between 0 and 1


class Unanswered:
    """This index finds the rows that lack a reported reward, by their features and their arm."""

    def __init__(self, ledger: Ledger, names: list[str]) -> None:
        self._ledger, self.version, self.names = ledger, ledger.version, names
        # A lone row gets no list, since so many lists would make garbage collection pause.
        self._alike: dict[int, int | list[int]] = {}
        self._size = 0  # of the ledger, when it was last read

    def key(self, row: Mapping[Any, Any]) -> int:
        """Return the hash of a row's features."""
        return self._ledger.rows.key(row, self.names)

    def refresh(self) -> bool:
        """Read the ledger's new rows, and return whether any row may await a reward."""
        start, end = self._size, self._ledger.size
        e = self._ledger.entries
        if end - start <= SINGLY:
            rows = [row for row in range(start, end) if not e.is_reported[row]]
            keys = [self.key(self._ledger.rows.row(row)) for row in rows]
        else:
            found = start + np.flatnonzero(~e.is_reported[start:end])
            rows, keys = found.tolist(), self._ledger.rows.keys(found, self.names).tolist()
        for row, key in zip(rows, keys, strict=True):
            alike = self._alike.setdefault(key := key * MAX_ARMS + e.arm.item(row), row)
            if isinstance(alike, list):
                alike.append(row)
            elif alike != row:
                self._alike[key] = [alike, row]
        self._size = end
        return bool(self._alike)

    def take(self, key: int, arm: int, reward: float) -> int:
        """Remove and return the row that this pull answers, or -1. The caller holds the lock."""
        e, alike = self._ledger.entries, self._alike.pop(key * MAX_ARMS + arm, [])
        alike, row = alike if isinstance(alike, list) else [alike], -1
        while alike and row < 0:
            row = alike.pop(self._chosen(alike, reward) if len(alike) > 1 else 0)
            if e.is_reported[row] or e.status[row] == REFUSED:  # then others may be, too
                rows = np.array(alike, int)
                alike, row = rows[~e.is_reported[rows] & (e.status[rows] != REFUSED)].tolist(), -1
        if alike:
            self._alike[key * MAX_ARMS + arm] = alike
        return row

    def _chosen(self, alike: list[int], reward: float) -> int:
        """Return an index into rows that look alike.

        Those between which no reward arrived are interchangeable. They are answered in a scattered
        order, or a job that reports all its clicks first would seem to show a drift.
        """
        e = self._ledger.entries
        answered = e.answered[alike[self._ledger.buffer.pick(alike, reward, e.made.item)]]
        first = bisect_left(alike, answered, key=e.answered.item)
        count = bisect_right(alike, answered, first, key=e.answered.item) - first
        return first + int(self._ledger.answered * GOLDEN % 1 * count)
