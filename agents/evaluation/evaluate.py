"""Score policies on a log of past decisions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from covbandit_gym import arguments
from covbandit_gym.tables.cells import Cells
from covbandit_gym.tables.read import Names, Table, find_columns, listed

from ..core.agent import Agent
from ..core.parameters import named
from ..policies.columns import Columns
from ..policies.embedding import Embedding
from ..policies.logs import Log, check_size
from ..policies.policy import EncodedPolicy, Policy
from ..running.specs import AgentLike
from .estimators import METHODS, Evaluation, LoggedPulls, Unanswerable, estimated
from .evaluations import Evaluations
from .reward_model import fitted_means, has_trend
from .targets import decisions_of

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

Target: TypeAlias = Policy | Agent | AgentLike | Callable[[pd.DataFrame], ArrayLike]


@overload
def evaluate(  # type: ignore[overload-overlap]  # a name is a sequence too
    target: Target,
    log: Table,
    arm: str = ...,
    reward: str = ...,
    probability: str = ...,
    **options: Any,
) -> Evaluation: ...


@overload
def evaluate(
    target: Sequence[Target] | Mapping[str, Target],
    log: Table,
    arm: str = ...,
    reward: str = ...,
    probability: str = ...,
    **options: Any,
) -> Evaluations: ...


def evaluate(  # type: ignore[misc]  # the overloads leave the options to this signature
    target: Target | Sequence[Target] | Mapping[str, Target],
    log: Table,
    arm: str = "arm",
    reward: str = "reward",
    probability: str = "probability",
    *,
    method: str = "doubly-robust",
    model: "BaseEstimator | ArrayLike | None" = None,
    learn: bool | None = None,
    adaptive: bool | None = None,
    drop: Names = (),
    categorical: Names = (),
    numeric: Names = (),
    decimal: str | None = None,
    encoding: str | None = None,
    seed: int = 0,
) -> Evaluation | Evaluations:
    """Estimate the mean reward that a target would have had on a log. The target is not changed.

    Args:
        target: a `Policy`; an agent, its class or its name; or a function from the features'
            DataFrame to (rows, arms) probabilities, with the log's arms in sorted order. A list or
            a dict of targets gives `Evaluations`.
        log: a DataFrame or a path. Columns that are not named here are features.
        probability: the column with the probability that the pulled arm had.
        method: "doubly-robust", "inverse-propensity", "self-normalised" or "direct".
        model: a scikit-learn regressor for the rewards, or its predictions as (rows, arms),
            which are used as they are.
        learn: whether the target goes on learning, by replay. By default one does that has learnt
            nothing yet. A policy that was fitted to this whole log is replayed from nothing.
        adaptive: whether the logging policy was learning, with the rows in its order. The reward
            model then uses only earlier rows, and replay keeps the order. By default,
            if the probabilities have a trend.
        drop, categorical, numeric, decimal, encoding: as for `DatasetBandit-v0`.

    Raises:
        Unanswerable: if the log has too little overlap, or belies its probabilities.

    Examples:
        Arms were pulled at random, and "b" pays where x > 0.5.

        >>> rng = np.random.default_rng(0)
        >>> log = pd.DataFrame({"x": rng.random(1000), "arm": rng.choice(["a", "b"], 1000)})
        >>> log["reward"], log["probability"] = 1.0 * ((log.arm == "b") == (log.x > 0.5)), 0.5
        >>> def rule(rows):
        ...     return pd.DataFrame({"a": rows.x <= 0.5, "b": rows.x > 0.5}, dtype=float)
        >>> found = agents.evaluate(rule, log)
        >>> print(f"{found.value:.1f}, which is {found.difference:.1f} more than the log's")
        1.0, which is 0.5 more than the log's
    """
    arguments.one_of("method", method, METHODS)
    for name, flag in {"learn": learn, "adaptive": adaptive}.items():
        arguments.flag(name, False if flag is None else flag)
    if not probability:
        raise Unanswerable("a log can be evaluated only with the probability of each pulled arm")
    is_one = not isinstance(target, Mapping | list | tuple)
    targets = _labelled([target] if is_one else target)
    codes = listed("categorical", categorical)
    policies = [EncodedPolicy(one) for one in targets.values() if isinstance(one, Policy)]
    text = [name for policy in policies for name in policy.columns.text]
    read = Log.read(log, arm, reward, probability, drop, codes + text, decimal, encoding)
    assert read.probabilities is not None
    if np.isnan(read.rewards).any():
        raise ValueError("every row needs a number as its reward")
    for name, given in {"categorical": codes, "numeric": numeric}.items():
        find_columns(read.features, name, given)
    rows, logged_arms = len(read.rewards), read.arms()
    check_size(rows, read.features.shape[1] + len(logged_arms))
    indices = cache(lambda *arms: read.arm_indices(arms))
    pulled = indices(*logged_arms)
    _refuse_leakage(read.features, pulled, read.probabilities)
    if adaptive is None:
        is_sorted = any(_is_sorted(column) for column in (pulled, read.rewards))
        adaptive = has_trend(read.probabilities) and not is_sorted

    is_fitted = model is None or hasattr(model, "fit")

    @cache
    def points() -> np.ndarray:
        columns = Columns(codes)
        values = columns.of_table(read.features, True, numeric)
        check_size(rows, columns.width + len(logged_arms))
        return Embedding.of(values, columns.are_categories).points(values)

    @cache
    def fitted(*arms: Any) -> np.ndarray:
        shape = rows, len(arms)
        if method in METHODS[1:3]:
            return np.zeros(shape)
        if is_fitted:
            pulls = points(), indices(*arms), read.rewards
            return fitted_means(*pulls, len(arms), model, adaptive)
        if (given := arguments.numbers("model", model)).shape != shape:
            raise ValueError(f"model must be a regressor, or have shape {shape}; got {given.shape}")
        return given

    found: dict[str, Any] = {}
    for label, one in targets.items():
        arms, probabilities, scored, replayed = decisions_of(
            one, read, points, learn, adaptive, seed
        )
        whole = indices(*arms), read.rewards, read.probabilities, probabilities, fitted(*arms)
        pulls = LoggedPulls(*(part[scored] for part in whole))
        try:
            found[label] = replace(estimated(pulls, method, is_fitted), replayed=replayed)
        except Unanswerable as reason:
            found[label] = reason
    about = {"rows": rows, "features": ", ".join(read.features), "method": method}
    about["the logging policy"] = "taken to be learning" if adaptive else "taken to be fixed"
    evaluations = Evaluations(found, float(read.rewards.mean()), about)
    return evaluations[next(iter(targets))] if is_one else evaluations


def _is_sorted(column: np.ndarray) -> bool:
    return bool(np.ptp(column) and abs(np.diff(column)).sum() <= np.ptp(column) * (1 + 1e-9))


def _refuse_leakage(features: pd.DataFrame, arms: np.ndarray, probabilities: np.ndarray) -> None:
    """Refuse a column that settles the arm although that was drawn at random, as its alias does."""
    log_likelihood = np.log(probabilities).sum()  # that all these draws fell as the column says
    few = len(arms) / 20
    firsts = 1000, int(1.25 * few) + 1  # enough rows to show more than a few distinct cells
    for name, cells in features.items():
        # The first rows rule out most columns: by two arms to a cell, or by too many cells.
        if not all(0 < _settled(cells.iloc[:n], arms[:n]) <= few for n in firsts):
            continue
        distinct = _settled(cells, arms)
        if 1 < distinct <= few and log_likelihood < -30 - 3 * distinct:
            raise ValueError(
                f"column {name!r} gives away the arm, so it was not known before the "
                "decision; leave it out with drop="
            )


def _settled(cells: pd.Series, arms: np.ndarray) -> int:
    """Return how many distinct cells there are, if each goes with one arm; else 0."""
    known = Cells.of(cells).codes if cells.dtype.kind == "O" else cells
    codes, distinct = pd.factorize(known, use_na_sentinel=False)
    return len(distinct) * (len(pd.unique(codes * (arms.max() + 1) + arms)) == len(distinct))


def _labelled(targets: Any) -> dict[str, Any]:
    if not targets:
        raise ValueError("target must hold at least one policy")
    if isinstance(targets, Mapping):
        return {str(label): target for label, target in targets.items()}
    labelled: dict[str, Any] = {}
    for target in targets:
        label = getattr(target, "label", None) or named(target)
        labelled[f"{label} #{len(labelled) + 1}" if label in labelled else label] = target
    return labelled
