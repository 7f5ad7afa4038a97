"""Enter rewards in a ledger: by their decisions' ids, by their rows, or as whole logs."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from covbandit_gym.tables.cells import name_key

from .ledger import MAX_PENDING, PENDING, REFUSED, Ledger
from .logs import Log
from .matching import Unanswered
from .repeats import Pulls, repeated_rows
from .rows import RowStore
from .weights import are_counts


class Feedback:
    """Feedback finds the row of a ledger that each reward belongs to."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._indices = ledger, dict[tuple[str, ...], Unanswered]()

    def by_ids(self, ids: list[str], rewards: list[float]) -> None:
        """Record the rewards of the decisions with these ids, or none if one is unknown."""
        ledger = self._ledger
        with ledger.index_lock:
            rows = [-1] * len(ids)
            for part in ledger.steps(len(ids)):
                rows[part] = map(ledger.row_of, ids[part])
            if -1 in rows:
                raise ValueError(_unknown(ids[rows.index(-1)]))
            for part in ledger.steps(len(rows)):
                for row, reward in zip(rows[part], rewards[part], strict=True):
                    ledger.answer(row, reward)

    def by_row(self, row: Mapping[Any, Any], arm: int, reward: float, required: list[str]) -> bool:
        """Record a pull as the reward of a row that awaits one, and return whether there is one."""
        ledger = self._ledger
        with ledger.index_lock:
            for index in self._indices_for(list(row), required):
                key = index.key(row)
                with ledger.lock:
                    if (found := index.take(key, arm, reward)) >= 0:
                        ledger.answer(found, reward)
                        return True
        return False

    def unknown_rows(self, log: Log, arms: np.ndarray, required: list[str], is_fit: bool) -> Log:
        """Record what a log adds to rows that the ledger has, and return the log of the others.

        Args:
            is_fit: the log may repeat pulls that have been learnt.
        """
        ledger = self._ledger
        if not ledger.size:
            return log
        (own := RowStore()).extend(log.features)
        with ledger.index_lock:
            found = self._by_id(log, arms)
            if is_fit and (found < 0).any():
                self._find_repeats(log, own, arms, found)
            self._revise(log, found)
            left = np.flatnonzero((found < 0) & ~np.isnan(log.rewards) & (not log.is_from_policy))
            for index in self._indices_for(own.names, required) if len(left) else ():
                keys = own.keys(left, index.names).tolist()
                for part in ledger.steps(len(left)):
                    for row, key in zip(left[part].tolist(), keys[part], strict=True):
                        if (known := index.take(key, arms.item(row), log.rewards[row])) >= 0:
                            found[row] = known
                            self._adopt(known, log, row)
                left = left[found[left] < 0]
        return log.select(found < 0)

    def add(self, log: Log, arms: np.ndarray, seed: int, rows: list[int]) -> None:
        """Enter a log's rows, to be learnt in random order, and add their positions to `rows`."""
        ledger = self._ledger
        ledger.logs += 1
        for part in ledger.steps(len(arms), is_vectorised=True):
            rows += (at := ledger.add_table(log.features.iloc[part], None, arms[part])).tolist()
            ledger.entries.log_number[at] = ledger.logs
            ledger.entries.weight[at] = math.nan if log.weights is None else log.weights[part]
            if log.ids is not None:
                ledger.entries.id[at] = log.ids[part]
                ledger.ids.update(zip(log.ids[part], at.tolist(), strict=True))
        # Sorting first makes the shuffle independent of the order in which the rows came.
        keys = ledger.rows.keys(at := np.array(rows), ledger.rows.names)
        order = np.lexsort((log.rewards.astype(np.float32), arms, keys))
        order = np.random.default_rng([seed, ledger.logs]).permutation(order)
        with ledger.lock:
            ledger.entries.rank[at[order]] = ledger.entries.rank[at]
        order = order[~np.isnan(log.rewards[order])]
        for part in ledger.steps(len(order), is_vectorised=True):
            own = order[part][ledger.entries.status[at[order[part]]] == PENDING]
            ledger.answer_logged(at[own], log.rewards[own])
            for row in np.setdiff1d(order[part], own).tolist():  # its wait has ended meanwhile
                ledger.answer(at.item(row), log.rewards.item(row))
        if log.are_defaults is not None:
            with ledger.lock:
                ledger.entries.is_reported[at[log.are_defaults]] = False

    def _indices_for(self, keys: list[Any], required: list[str]) -> Iterator[Unanswered]:
        """Yield the index on all features, and on the required ones if the row lacks some."""
        ledger = self._ledger
        names = ledger.rows.names
        yield from self._index(names, names)
        if len(required) < len(names) and {*map(name_key, names)} - {*map(name_key, keys)}:
            yield from self._index(required, names)

    def _index(self, names: list[str], all_names: list[str]) -> Iterator[Unanswered]:
        index = self._indices.get(key := tuple(names))
        if index is None or index.version != self._ledger.version:
            self._indices = {k: v for k, v in self._indices.items() if k == tuple(all_names)}
            index = self._indices[key] = Unanswered(self._ledger, names)
        if index.refresh():
            yield index

    def _by_id(self, log: Log, arms: np.ndarray) -> np.ndarray:
        """Return the ledger's row for each id of the log, or -1."""
        ledger, found = self._ledger, np.full(len(arms), -1)
        if log.ids is None:
            return found
        for part in ledger.steps(len(arms)):
            found[part] = list(map(ledger.row_of, log.ids[part]))
        if (differ := (found >= 0) & (ledger.entries.arm[found] != arms)).any():
            raise ValueError(
                f"the id {log.ids[differ][0]!r} was learnt before with another arm. An id must "
                "name one decision in all logs, not a person or a row of one file"
            )
        return found

    def _find_repeats(self, log: Log, own: RowStore, arms: np.ndarray, found: np.ndarray) -> None:
        """Fill in `found` for the repeated rows that their ids have not identified."""
        e, size = self._ledger.entries, self._ledger.size
        may_repeat = e.status[:size] != REFUSED
        may_repeat[found[found >= 0]] = False
        if log.ids is not None:
            may_repeat &= e.id[:size] == 0
            may_repeat &= np.isnan(e.probability[:size]) | (not log.is_from_policy)
        known, new = np.flatnonzero(may_repeat), np.flatnonzero(found < 0)
        rewards = np.where(e.is_reported[known], e.reward[known], np.nan).astype(np.float32)
        ours = Pulls(self._ledger.rows.keys(known, own.names), e.arm[known], rewards)
        theirs = Pulls(own.keys(new, own.names), arms[new], log.rewards[new].astype(np.float32))
        if log.weights is not None and are_counts(theirs.features):  # they are part of the outcome
            ours.features[:] += np.nan_to_num(e.weight[known], nan=1).view(np.uint64)
            theirs.features[:] += log.weights[new].view(np.uint64)
        logs = np.split(np.arange(len(known)), np.flatnonzero(np.diff(e.log_number[known])) + 1)
        repeated = repeated_rows(ours, theirs, logs)
        found[new[repeated >= 0]] = known[repeated[repeated >= 0]]

    def _revise(self, log: Log, found: np.ndarray) -> None:
        """Take from the log what it changes in the rows that it repeats."""
        e, rows = self._ledger.entries, np.flatnonzero(found >= 0)
        known, rewards = found[rows], log.rewards[rows]
        is_same = np.isclose(e.reward[known], rewards, rtol=1e-7, atol=0)
        is_default, is_users_log = log.is_default[rows], not log.is_from_policy
        # Only a policy's log marks its defaults, so only there does an equal reward confirm one.
        is_same &= e.is_reported[known] | is_users_log | is_default
        # A default never replaces a reward.
        changes = ~(is_same | np.isnan(rewards) | (is_default & ~np.isnan(e.reward[known])))
        if log.ids is not None and is_users_log:
            changes |= e.id[known] == 0
        if log.weights is not None:
            changes |= np.nan_to_num(e.weight[known], nan=1) != log.weights[rows]
        for part in self._ledger.steps(len(rows := rows[changes])):
            for row in rows[part].tolist():
                self._adopt(found.item(row), log, row)

    def _adopt(self, known: int, log: Log, row: int) -> None:
        """Give the ledger's row `known` the id, the weight and the reward of the log's `row`."""
        ledger, e = self._ledger, self._ledger.entries
        if log.ids is not None and not e.id[known] and ledger.row_of(log.ids[row]) < 0:
            e.id[known], ledger.ids[log.ids[row]] = log.ids[row], known
        if log.weights is not None and np.nan_to_num(e.weight[known], nan=1) != log.weights[row]:
            e.weight[known], ledger.corrections = log.weights[row], math.inf
        if not math.isnan(reward := log.rewards.item(row)):
            ledger.answer(known, reward, log.are_defaults is None or not log.are_defaults[row])


def _unknown(id: str) -> str:
    return (
        f"this policy has no decision with the id {id!r}. Another copy may have made it, or this "
        f"one after it was last saved; or more than {MAX_PENDING:,} later decisions have had no "
        "reward. Use update(row, arm, reward) for it, or fit the other copy's log()"
    )
