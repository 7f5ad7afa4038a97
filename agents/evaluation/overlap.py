"""Find the rows of a log that a target has learnt, without looking at their rewards.

Ids settle it. Without them, rows are linked by their features, and a likelihood-ratio test tells
copies from new decisions on the same features: a new decision's arm was drawn with the logged
probability, whatever the target has seen, while a copy's arm is that of the row it copies.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from covbandit_gym.tables.hashing import row_keys

from ..core.agent import Agent
from ..core.probabilities import NoModel
from ..policies.access import PolicyAccess
from ..policies.allowed import indices_among
from ..policies.roles import POLICY_ID
from .estimators import SURE, Unanswerable
from .sample import Sample

SHARES = np.array([1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1])  # of copies, as alternatives
PROOF, DOUBT = math.log(100), math.log(1 / 20)  # log-likelihood ratios for copies
NOTABLE = 1 / 4  # intervals allow for copies unless so large a share is ruled out
DISTANCES, NEIGHBOURS = 10**8, 5000  # at most so many are computed, for at most so many rows
FEW_ROWS = 100  # if fewer are new to a policy, the rows that it learnt are scored too
DECIMALS = 6  # a column with more has not been rounded


class Overlap(NamedTuple):
    """An overlap puts a log's rows in groups with the training rows that they may be copies of."""

    groups: np.ndarray  # of the log's rows; -1 for a row that was not learnt
    training_groups: np.ndarray
    may_leave_out: bool = True  # whether the other rows are a fair sample of the log
    optimism: float = 0.0  # the most that unproven copies add to a value, in standard deviations


class Features(NamedTuple):
    """Features are compared as an agent's points, and by their numbers, which points may clip."""

    points: np.ndarray
    numbers: tuple[np.ndarray, ...] = ()  # by column

    def keys(self) -> np.ndarray:
        """Return a hash of each row."""
        keys = row_keys(np.ascontiguousarray(self.points + 0, np.float32).view(np.uint32))
        for column in self.numbers:  # adding 0 makes -0.0 and 0.0 alike
            keys = 31 * keys + pd.util.hash_array(np.nan_to_num(column + 0, nan=-0.123))
        return np.asarray(keys)


class Draws(NamedTuple):
    """The draws are the arms that some of a log's rows pulled, with their probabilities."""

    pulled: np.ndarray
    logged: np.ndarray
    n_arms: int


def overlap_with_policy(policy: PolicyAccess, sample: Sample, held_out: bool) -> Overlap:
    """Return the rows that a policy has seen, or raise `Unanswerable` if they cannot be found."""
    log, is_from_policy = sample.log, sample.log.is_from_policy
    training = policy.training_rows(prefers_own_ids=is_from_policy)
    own_ids = np.full(len(training.rewards), None) if training.ids is None else training.ids
    groups, training_groups = np.full(len(sample), -1), np.full(len(own_ids), -1)
    is_unsettled = np.ones(len(own_ids), bool)  # the training rows that ids do not rule out
    if log.ids is not None:
        training_groups = pd.Index(log.ids).get_indexer(pd.Index(own_ids))
        groups[training_groups[training_groups >= 0]] = training_groups[training_groups >= 0]
        # A policy's ids and a user's could name one decision in two ways.
        is_policy_id = pd.Series(own_ids, dtype=object).str.fullmatch(POLICY_ID, na=False)
        is_unsettled = (is_policy_id != is_from_policy).to_numpy() | pd.isna(own_ids)
        is_unsettled &= training_groups < 0
    overlap, rows = Overlap(groups, training_groups), np.flatnonzero(groups < 0)
    # Where no id matches, they may have been spelt otherwise. Plain copies are still found.
    trusts_ids = not is_unsettled.any() and len(rows) == len(sample) and not is_from_policy
    known = np.flatnonzero(is_unsettled | trusts_ids)
    if not held_out and len(known) and len(rows):
        ours, theirs = _comparable(policy, training.features.iloc[known], log.features.iloc[rows])
        draws = Draws(sample.pulled[rows], sample.logged[rows], len(sample.arms))
        arms = indices_among(training.arm.iloc[known], sample.arms)
        found = _by_features(ours, theirs, arms, draws)
        if found is None and not trusts_ids:
            raise Unanswerable(
                "the policy seems to have learnt rows of this log, and their features do not tell "
                "which. Give fit and evaluate a column of ids with id=, or score it on other rows; "
                "if these are others, pass held_out=True"
            )
        if found is not None:
            groups[rows] = _numbered_from(len(sample), found.groups)
            training_groups[known] = _numbered_from(len(sample), found.training_groups)
            optimism = 0.0 if trusts_ids else found.optimism
            overlap = Overlap(groups, training_groups, found.may_leave_out, optimism)
    is_fair = overlap.may_leave_out and not _is_selected(groups >= 0, log.rewards)
    return overlap._replace(may_leave_out=is_fair)


def _numbered_from(first: int, groups: np.ndarray) -> np.ndarray:
    """Return the groups under numbers that those found by ids do not use. -1 stays."""
    return np.where(groups < 0, -1, first + groups)


def _is_selected(is_seen: np.ndarray, rewards: np.ndarray) -> bool:
    """Return whether a policy was given scattered rows that were picked by their outcomes.

    That happens when a log is fitted without the rows whose rewards are late. The others are then
    no fair sample. A block of rows, such as one month's, may differ for other reasons.
    """
    is_seen, rewards = is_seen[~np.isnan(rewards)], rewards[~np.isnan(rewards)]
    if np.count_nonzero(np.diff(is_seen)) <= 2 or not np.ptp(rewards):
        return False
    ranks = pd.Series(rewards).rank().to_numpy()
    return bool(abs(np.corrcoef(is_seen, ranks)[0, 1]) * math.sqrt(len(ranks)) > SURE)


def optimism_of_agent(
    agent: Agent, batch: np.ndarray, columns: np.ndarray, sample: Sample
) -> float:
    """Return `Overlap.optimism` for an agent, or raise `Unanswerable` if it has learnt the log.

    Args:
        columns: the agent's index of each of the log's arms.
    """
    found: Overlap | None = Overlap(np.full(1, -1), np.full(1, -1))
    agent.probabilities(batch[:1], 1)  # an agent may put off learning until it is asked
    if kept := _kept_pulls(agent):
        points = agent.preprocessing.scaling.unit_cube(batch)  # type: ignore[attr-defined]
        arms = pd.Index(columns).get_indexer(pd.Index(kept[1]))
        found = _by_features(
            Features(kept[0]),
            Features(points),
            arms,
            Draws(sample.pulled, sample.logged, len(sample.arms)),
        )
    if found is None or (found.groups >= 0).any() or _knows_the_arms(agent, batch, columns, sample):
        raise Unanswerable(
            "the agent seems to have learnt rows of this log. Score it on other rows, give its "
            "name to replay it, or fit a Policy with id=; if these are others, pass held_out=True"
        )
    return found.optimism


def _by_features(
    known: Features, rows: Features, known_arms: np.ndarray, draws: Draws
) -> Overlap | None:
    """Link rows with equal features. Return None if there are copies that cannot be singled out."""
    training_groups, distinct = pd.factorize(known.keys())
    groups, n_arms = pd.Index(distinct).get_indexer(rows.keys()), draws.n_arms
    unlinked = Overlap(np.full(len(groups), -1), np.full(len(known_arms), -1))
    # A cell is a group with an arm. An arm that the log lacks has the index -1.
    own_cells = training_groups * (n_arms + 1) + known_arms + 1
    cells = groups * (n_arms + 1) + draws.pulled + 1
    if len(own_cells) + FEW_ROWS <= len(cells):  # a log may have grown since it was fitted
        for end in (np.arange(len(own_cells)), np.arange(len(cells) - len(own_cells), len(cells))):
            ours, theirs = (
                np.argsort(own_cells, kind="stable"),
                np.argsort(cells[end], kind="stable"),
            )
            if np.array_equal(own_cells[ours], cells[end][theirs]):
                rest = np.setdiff1d(np.flatnonzero(groups >= 0), end)
                shares = _counts(own_cells, cells[rest]) / _counts(training_groups, groups[rest])
                if not _is_proof(_log_likelihood_ratios(shares, draws.logged[rest])):
                    unlinked.training_groups[ours] = unlinked.groups[end[theirs]] = range(len(end))
                    return unlinked
    is_linked = groups >= 0
    if _has_near_copies(known.points, known_arms, rows.points, np.flatnonzero(~is_linked), draws):
        return None
    if not is_linked.any():
        return unlinked
    linked, cells, logged = groups[is_linked], cells[is_linked], draws.logged[is_linked]
    alike, sizes = _counts(own_cells, cells), _counts(training_groups, linked)
    counts, ratios = _counts(linked, linked), _log_likelihood_ratios(alike / sizes, logged)
    are_the_same = is_linked.mean() > 0.5 and np.array_equal(alike, _counts(cells, cells))
    if _is_proof(ratios) or are_the_same:
        if np.median(sizes) > 2:  # a refit without whole groups would be another policy
            return None
        # Rows that only share their features with a copy must not be lost to the sample.
        bystanders = np.sum((counts > sizes) | (alike == 0))
        return Overlap(groups, training_groups, bystanders <= 0.01 * np.sum(~is_linked))
    if (share := SHARES[ratios > DOUBT].max(initial=0)) < NOTABLE:
        return unlinked
    # At worst, the target picks in each group the arm whose rewards were luckiest.
    variances = np.bincount(linked, logged**-2.0)[linked] / counts / n_arms
    expected_maximum = ndtri((n_arms - 0.375) / (n_arms + 0.25))  # of normal draws (Blom)
    errors = np.sqrt(variances / np.maximum(counts, sizes))
    optimism = float(share * expected_maximum * errors.sum() / len(groups))
    # A few chance matches move the value by less than a tenth of its standard error.
    return unlinked._replace(optimism=optimism * (optimism > 0.1 / math.sqrt(len(groups))))


def _counts(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return how often each wanted value occurs among the values."""
    return pd.Series(values).value_counts().reindex(wanted, fill_value=0).to_numpy()


def _has_near_copies(
    known: np.ndarray, known_arms: np.ndarray, points: np.ndarray, rows: np.ndarray, draws: Draws
) -> bool:
    """Return whether rows copy the arms of their nearest training rows, as altered copies do."""
    from sklearn.metrics import pairwise_distances_argmin

    if not len(rows):
        return False
    count = min(max(DISTANCES // len(known), 100), NEIGHBOURS)
    rows = np.random.default_rng(0).permutation(rows)[:count]
    nearest = pairwise_distances_argmin(points[rows], known)
    agree = known_arms[nearest] == draws.pulled[rows]
    return _is_proof(_log_likelihood_ratios(agree, draws.logged[rows]))


def _knows_the_arms(agent: Agent, batch: np.ndarray, columns: np.ndarray, sample: Sample) -> bool:
    """Return whether an agent is surest of just the arms that were pulled, as if it saw them."""
    try:
        sds = agent.estimate(batch)[1][:, columns]
    except NoModel:
        return False
    precisions = np.nan_to_num(sds, nan=np.inf).clip(1e-100, 1e100) ** -2.0
    shares = sample.at_pulled(precisions) / precisions.sum(axis=1)
    return _is_proof(_log_likelihood_ratios(shares, sample.logged))


def _log_likelihood_ratios(if_copied: np.ndarray, logged: np.ndarray) -> np.ndarray:
    """Return the evidence for each share of copies, from each arm's probability in either case."""
    with np.errstate(divide="ignore"):
        return np.array([np.log(1 - share + share * if_copied / logged).sum() for share in SHARES])


def _is_proof(ratios: np.ndarray) -> bool:
    """Test the mean likelihood ratio. On new rows it passes 100 at most once in 100 times."""
    return bool(np.logaddexp.reduce(ratios) - math.log(len(ratios)) > PROOF)


def _kept_pulls(agent: Agent) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the points and arms that a built-in agent has learnt, if it keeps them."""
    if (kept := getattr(agent, "preprocessing", None)) is None:
        return None
    if (own := getattr(getattr(agent, "state", None), "history", None)) is not None and own.size:
        return own.select().x, own.select().arms
    if kept.history is not None and kept.history.size:
        return kept.scaling.scaled(kept.history.select().x), kept.history.select().arms
    return None


def _comparable(policy: PolicyAccess, known: pd.DataFrame, log: pd.DataFrame) -> list[Features]:
    """Return both tables' rows, with numbers rounded alike, since exports round them."""
    frames, names = [known.copy(deep=False), log.copy(deep=False)], []
    for name in known.columns.intersection(log.columns).difference(policy.text_columns):
        columns = [values for frame in frames if (values := _floats(frame[name])) is not None]
        if len(columns) == 2:
            names.append(name)
            decimals = min(map(_decimals, columns))
            for frame, values in zip(frames, columns, strict=True):
                rounded = values.round(decimals) if decimals <= DECIMALS else values
                frame[name] = rounded.clip(-1e38, 1e38).astype(np.float32)
    return [
        Features(policy.features_of(f), tuple(f[name].to_numpy() for name in names)) for f in frames
    ]


def _floats(column: pd.Series) -> np.ndarray | None:
    try:
        return column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iufO" else None
    except (TypeError, ValueError):
        return None


def _decimals(values: np.ndarray) -> int:
    some = values[abs(values) < 1e15][:1000]
    fits = (np.allclose(some.round(count), some, 1e-7, 0) for count in range(DECIMALS + 1))
    return next((count for count, does_fit in enumerate(fits) if does_fit), DECIMALS + 1)
