"""A ledger records each decision of a policy, and each row that it was given to learn."""

import json
import math
import secrets
import time
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from datetime import timedelta
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covbandit_gym.tables.cells import blocks

from ..core.arrays import with_rows
from ..core.ordering import ReorderBuffer
from .locks import Lock
from .rows import RowStore

# A row awaits its reward, is held for earlier decisions, may be learnt, or was given up.
PENDING, HELD, RELEASED, LOST, REFUSED = range(5)
MAX_PENDING = 10**6  # rows that await a reward; beyond that, the oldest wait no longer
STEP, VECTORISED_STEP = 200, 5000  # rows at a time, so that no thread waits long for the lock
HANDOVER = 1e-4  # seconds between steps, since a lock is not fair to a thread that waits


class Entries(NamedTuple):
    """Entries hold what is known of each row besides its features. The arrays have spare room."""

    status: np.ndarray
    arm: np.ndarray
    reward: np.ndarray  # NaN if there is none
    is_reported: np.ndarray  # whether the reward was given, and is not the default
    probability: np.ndarray  # NaN unless the row is a decision
    allowed: np.ndarray  # for a decision, an index into `Ledger.masks`
    weight: np.ndarray  # NaN unless the row was fitted
    log_number: np.ndarray  # counts the tables that were learnt, from 1; 0 for any other row
    rank: np.ndarray  # the order in which rows are learnt; a log's rows are shuffled
    id: np.ndarray  # text that a log gave as the row's id, or 0
    made: np.ndarray  # decisions before the row; for a decision, that is its order
    answered: np.ndarray  # rewards before the row
    time: np.ndarray
    released_at: np.ndarray  # decisions before the row could be learnt

    @classmethod
    def empty(cls) -> "Entries":
        kinds: dict[str, Any] = {"status": np.int8, "arm": np.int16, "is_reported": bool, "id": "O"}
        kinds |= dict.fromkeys(["reward", "probability", "weight", "time"], float)
        return cls(*(np.zeros(0, kinds.get(name, np.int64)) for name in cls._fields))


class Ledger:
    """A ledger holds a policy's rows in the order in which they came. Callers hold its `lock`.

    Attributes:
        index_lock: held, before `lock`, by a caller that keeps rows' positions between its steps.
        clock: the number of decisions against which `wait` is measured while rewards arrive. It
            leaves out the latest table, whose rows must not expire before their rewards come.
        version: it rises whenever rows are dropped, so that positions from before are void.
        made, answered: the numbers of decisions and of rewards so far.
        ranked, logs: the numbers of ranks and of log numbers that have been given out.
        counts: the number of rows with each status.
        due: the rows that have been released, and that the agent has not learnt yet.
        corrections: the sum of the squared changes to rewards that had been released.
        masks: each set of allowed arms that occurred, as one byte for each arm.
        ids: the row of each id that came with a log.
        prefixes: the first decision with each prefix of the ids, and that prefix. Each copy of a
            policy draws its own, so that no two give out one id.
    """

    def __init__(self, wait: int | timedelta | None, default_reward: float | None) -> None:
        self.wait, self.default_reward, self.lock = wait, default_reward, Lock()
        self.rows, self.entries, self.index_lock = RowStore(), Entries.empty(), Lock()
        self.clock, self.version, self._mask_indices = 0, 0, dict[bytes, int]()
        self.size = self.made = self.answered = self.ranked = self.logs = self._oldest = 0
        self.counts, self.due, self.corrections = [0] * 5, list[int](), 0.0
        self.masks, self.ids = list[bytes](), dict[str, int]()
        self.prefixes = list[tuple[int, str]]()
        self.buffer = ReorderBuffer(is_strict=default_reward is not None)

    def steps(self, rows: int, is_vectorised: bool = False) -> Iterator[slice]:
        """Yield slices that cover so many rows, and hold the lock during each."""
        step = VECTORISED_STEP if is_vectorised else STEP
        for start in range(0, rows, step):
            if start:
                time.sleep(HANDOVER)
            with self.lock:
                yield slice(start, start + step)

    def new_prefix(self) -> None:
        """Give later decisions ids that no other copy of the ledger gives."""
        self.prefixes.append((self.made, f"d{secrets.token_hex(8)}"))

    def id_of(self, order: int) -> str:
        """Return the id of the decision with this order."""
        _, prefix = self.prefixes[bisect_right(self.prefixes, order, key=itemgetter(0)) - 1]
        return f"{prefix}-{order}"

    def row_of(self, id: str) -> int:
        """Return the row with this id, or -1."""
        if (row := self.ids.get(id)) is not None:
            return row
        digits = id.rpartition("-")[2]
        if not (digits.isdecimal() and int(digits) < self.made and self.id_of(int(digits)) == id):
            return -1
        return self.row_of_decision(int(digits))

    def row_of_decision(self, order: int) -> int:
        """Return the row of the decision with this order, or -1 if it has been forgotten."""
        made = self.entries.made
        row = self.size - 1
        row = row if made[row] == order else int(made[: self.size].searchsorted(order, "right")) - 1
        return row if row >= 0 and made[row] == order and self.is_decision(row) else -1

    def is_decision(self, row: int) -> bool:
        """Return whether the policy itself made this row's decision."""
        return not math.isnan(self.entries.probability[row])

    def where(self, *statuses: int) -> np.ndarray:
        """Return the rows that have one of these statuses."""
        return np.flatnonzero(np.isin(self.entries.status[: self.size], statuses))

    def add_row(
        self,
        row: Mapping[Any, Any],
        names: list[str] | None,
        arm: int,
        probability: float = math.nan,
        allowed: int = 0,
    ) -> int:
        """Add a pending row, and return its position. With a probability, it is a decision."""
        if self.rows.size > self.size:  # an interrupt left a row behind
            self.rows.truncate(self.size)
        self.rows.append(row, names)
        self._enter(at := self.size, 0, arm, probability, allowed, not math.isnan(probability))
        return at

    def add_table(
        self,
        frame: pd.DataFrame,
        names: list[str] | None,
        arms: np.ndarray,
        probabilities: np.ndarray | None = None,
        allowed: list[int] | None = None,
    ) -> np.ndarray:
        """Add a table's rows as `add_row` does, and return their positions."""
        self.rows.truncate(self.size)
        self.rows.extend(frame, names)
        rows, are_decisions = self.size + np.arange(len(arms)), probabilities is not None
        given = probabilities if are_decisions else math.nan
        self._enter(rows, rows - self.size, arms, given, allowed or 0, are_decisions)
        return rows

    def mask_index(self, allowed: bytes) -> int:
        """Return the index under which these flags of the allowed arms are kept."""
        if (index := self._mask_indices.get(allowed)) is None:
            index = self._mask_indices[allowed] = len(self.masks)
            self.masks.append(allowed)
        return index

    def answer(self, row: int, reward: float, is_reported: bool = True) -> None:
        """Record a row's reward, in place of any that it had."""
        e = self.entries
        status, before = e.status.item(row), e.reward.item(row)
        try:
            e.reward[row], e.is_reported[row] = reward, is_reported
            if status == RELEASED:
                self.corrections += (reward - before) ** 2
            elif status != HELD:
                self.answered += 1
                if not self.is_decision(row):
                    self.buffer.observe([reward])
                elif self.buffer.holds(e.made.item(row), reward, self.made):
                    return self.move(row, HELD)
                self._release(row)
        except BaseException:
            self._repair()
            raise

    def answer_logged(self, rows: np.ndarray, rewards: np.ndarray) -> None:
        """Record and release the rewards of a log's pending rows, far faster than `answer`."""
        e, count = self.entries, len(rows)
        try:
            e.reward[rows], e.is_reported[rows], e.released_at[rows] = rewards, True, self.made
            e.status[rows] = RELEASED
            self.counts[PENDING] -= count
            self.counts[RELEASED] += count
            self.answered += count
            self.due += rows.tolist()
            self.buffer.observe(rewards.tolist())
        except BaseException:
            self._repair()
            raise

    def is_due(self) -> bool:
        """Return whether `advance` has work to do before a decision."""
        return self._has_expired(self.made) or self.buffer.is_due(self.made + 1)

    def advance(self, ends_burst: bool, releases: bool = True) -> None:
        """End the waits that are over, and release what is then due. It takes the lock itself.

        Args:
            ends_burst: a decision or a question follows, which ends the burst of rewards.
            releases: if False, it only ends the waits.
        """
        while True:
            with self.lock:
                try:
                    if not all(self._advances(ends_burst, releases) for _ in range(STEP)):
                        return
                except BaseException:
                    self._repair()
                    raise
            time.sleep(HANDOVER)

    def rewind(self) -> bool:
        """Hold again the rewards that were released too early, and return whether any were."""
        if (first := self.buffer.rewind()) is None:
            return False
        e, rows = self.entries, self.where(RELEASED)
        early = rows[(e.made[rows] >= first) & ~np.isnan(e.probability[rows])]
        e.status[early] = HELD
        self.due = [row for row in self.due if e.status[row] == RELEASED]
        self._recount_held()
        return len(early) > 0

    def refuse(self, rows: list[int]) -> None:
        """Take back rewards that the agent cannot learn. A decision may then get another."""
        e, gone = self.entries, set(rows)
        for row in rows:
            e.reward[row], e.is_reported[row] = math.nan, False
            self.ids.pop(e.id[row], None)
            self.move(row, LOST if self.is_decision(row) else REFUSED)
        self.due = [row for row in self.due if row not in gone]

    def move(self, row: int, status: int) -> None:
        """Give a row another status."""
        self.counts[self.entries.status[row]] -= 1
        self.entries.status[row] = status
        self.counts[status] += 1

    def forget_lost(self) -> None:
        """Drop the rows that were given up. It takes the locks itself; every position changes."""
        with self.index_lock:
            size, rows = self.size, RowStore()
            rows.extend(self.rows.frame(kept := np.flatnonzero(self.entries.status[:size] < LOST)))
            with self.lock:
                rows.extend(self.rows.frame(slice(size, self.size)))  # they have come meanwhile
                kept = np.r_[kept, size : self.size]
                self.due = kept.searchsorted(self.due).tolist()
                self.rows, self.entries = rows, Entries(*(column[kept] for column in self.entries))
                self.version += 1
                self._count(len(kept))

    def undo(self, size: int, made: int) -> None:
        """Go back to so many rows and decisions, and drop the columns that came later."""
        for column in self.entries:
            column[size:] = 0
        self.rows.truncate(size)
        self.made, self.version = made, self.version + 1
        self._count(size)

    def snapshot(self) -> dict[str, Any]:
        """Return what a file holds of the ledger, apart from the slow parts: see `completed`."""
        entries = {name: column[: self.size].copy() for name, column in self._columns().items()}
        wait = self.wait.total_seconds() if isinstance(self.wait, timedelta) else self.wait
        names = "default_reward", "clock", "made", "answered", "ranked", "logs", "corrections"
        return {name: getattr(self, name) for name in names} | {
            "wait": wait,  # a float stands for seconds
            "entries": entries,
            "due": np.array(self.due, int),
            "prefixes": self.prefixes.copy(),
            "buffer": self.buffer.snapshot(),
        }

    def completed(self, snapshot: dict[str, Any]) -> dict[str, Any]:
        """Add the cells, ids and masks to a snapshot, with `index_lock` held since it was taken."""
        size = len(snapshot["entries"]["arm"])
        return snapshot | {
            "rows": self.rows.snapshot(size),
            "ids": _in_json(self.entries.id[:size].tolist()),
            "masks": _in_json([mask.hex() for mask in self.masks]),
        }

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Ledger":
        """Return the ledger of a snapshot."""
        wait, rows = saved.pop("wait"), RowStore.restored(saved.pop("rows"))
        ledger = cls(timedelta(seconds=wait) if isinstance(wait, float) else wait, None)
        ids, masks = (_from_json(saved.pop(name)) for name in ("ids", "masks"))
        entries = Entries(**saved.pop("entries"), id=np.array(ids, object))
        vars(ledger).update(saved, rows=rows, entries=entries, due=saved["due"].tolist())
        for mask in masks:
            ledger.mask_index(bytes.fromhex(mask))
        ledger.buffer = ReorderBuffer.restored(saved["buffer"])
        ledger._count(rows.size)
        return ledger

    def _enter(
        self, at: Any, offsets: Any, arm: Any, probability: Any, allowed: Any, are_decisions: bool
    ) -> None:
        start, end = self.size, self.rows.size
        if end > len(self.entries.arm):
            self.entries = Entries(*(with_rows(column, end) for column in self.entries))
        e, count = self.entries, end - start
        e.arm[at], e.reward[at], e.probability[at] = arm, math.nan, probability
        e.allowed[at], e.weight[at], e.rank[at] = allowed, math.nan, self.ranked + offsets
        e.made[at], e.answered[at] = self.made + offsets * are_decisions, self.answered
        e.time[at] = max(time.time(), e.time[start - 1])  # even if the clock is set back
        totals = (
            self.made + count * are_decisions,
            self.ranked + count,
            self.counts[PENDING] + count,
        )
        # In one statement, which no interrupt can split.
        self.size, (self.made, self.ranked, self.counts[PENDING]) = end, totals

    def _repair(self) -> None:
        """Make the statuses agree with the rewards again, after an interrupt."""
        e, size = self.entries, self.size
        rows = np.flatnonzero(~np.isnan(e.reward[:size]) & (e.status[:size] != RELEASED))
        e.status[rows] = np.where(np.isnan(e.probability[rows]), RELEASED, HELD)
        self.corrections = math.inf  # `due` may lack a row, so the agent is built again
        self._recount_held()

    def _recount_held(self) -> None:
        e, held = self.entries, self.where(HELD)
        self.buffer.hold_only(
            dict(zip(e.made[held].tolist(), e.reward[held].tolist(), strict=True))
        )
        self.counts = np.bincount(e.status[: self.size], minlength=5).tolist()

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: column for name, column in self.entries._asdict().items() if name != "id"}

    def _count(self, size: int) -> None:
        """Count the statuses and index the ids again, for a ledger of this size."""
        self.size, self._oldest, named = size, 0, np.flatnonzero(self.entries.id[:size])
        self.counts = np.bincount(self.entries.status[:size], minlength=5).tolist()
        self.ids = dict(zip(self.entries.id[named], named.tolist(), strict=True))

    def _advances(self, ends_burst: bool, releases: bool) -> bool:
        """Release or expire one row, and return whether there was one."""
        if releases and self.buffer.is_due(self.made + ends_burst):
            self._release(self.row_of_decision(self.buffer.pop()))
        elif self._has_expired(self.made if ends_burst else self.clock):
            self._expire(self._oldest)
        else:
            return False
        return True

    def _release(self, row: int) -> None:
        self.entries.released_at[row] = self.made
        self.move(row, RELEASED)
        self.due.append(row)

    def _has_expired(self, made: int) -> bool:
        """Return whether the oldest pending row has waited long enough."""
        pending, e = self.counts[PENDING], self.entries
        if not pending or (self.wait is None and pending <= MAX_PENDING):
            return False
        while e.status[self._oldest] != PENDING:
            is_pending = e.status[self._oldest : min(self._oldest + STEP, self.size)] == PENDING
            self._oldest += int(is_pending.argmax()) or len(is_pending)
        if pending > MAX_PENDING or self.wait is None:
            return True
        if isinstance(self.wait, timedelta):
            return bool(time.time() - e.time[self._oldest] > self.wait.total_seconds())
        return bool(made - e.made[self._oldest] - 1 > self.wait)

    def _expire(self, row: int) -> None:
        if self.default_reward is not None:
            return self.answer(row, self.default_reward, is_reported=False)
        self.move(row, LOST)
        if self.is_decision(row):
            self.buffer.pass_over(self.entries.made.item(row))


def _in_json(items: list[Any]) -> np.ndarray:
    """Return the items as the bytes of JSON lines, which a file writes far faster than a list."""
    lines = (json.dumps(items[part]) for part in blocks(len(items)))
    return np.frombuffer("\n".join(lines).encode(), np.uint8)


def _from_json(stored: np.ndarray) -> list[Any]:
    return [item for line in stored.tobytes().splitlines() for item in json.loads(line)]
