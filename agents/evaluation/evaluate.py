"""Score policies on a log of past decisions."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from covbandit_gym import arguments
from covbandit_gym.tables.read import Names, Table, find_columns, listed

from ..core.agent import Agent
from ..core.parameters import named
from ..policies.access import PolicyAccess
from ..policies.allowed import Allowed
from ..policies.logs import Log
from ..policies.policy import Policy
from ..running.specs import AgentLike
from .estimators import METHODS, Estimator, Unanswerable
from .evaluations import Evaluation, Evaluations
from .rules import Rule
from .sample import Sample
from .scoring import Scorer
from .targets import Options, decisions_of

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

Target: TypeAlias = Policy | Agent | AgentLike | Rule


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
    id: str | None = None,
    allowed: str | Allowed | None = None,
    held_out: bool = False,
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
            DataFrame to probabilities: a DataFrame with the arms as columns, or an array with the
            log's arms in sorted order. A list or a dict of targets gives `Evaluations`.
        log: a DataFrame or a path. Columns that are not named here are features.
        probability: the column with the probability that the pulled arm had. For a log that has
            none, "estimate" fits them from the features, which must then hold all that swayed the
            choice of arm and bears on the reward.
        id: the column that names each decision, as it did for `Policy.fit`. It tells which rows a
            policy has learnt. `Policy.log` needs neither this nor `allowed`.
        allowed: the column with the arms that each row allowed, or their flags as a DataFrame.
        held_out: set it if you know that no target has learnt any of these rows, and have no ids.
        method: "doubly-robust", "inverse-propensity", "self-normalised" or "direct".
        model: a scikit-learn regressor for the rewards, or its predictions as (rows, arms),
            which are used as they are.
        learn: whether the target goes on learning, by replay. By default one does that has learnt
            nothing yet.
        adaptive: whether the logging policy was learning, with the rows in its order. The reward
            model then uses only earlier rows, rows are weighted to stabilise the variance, and
            replay keeps the order. By default, if the probabilities have a trend.
        drop, categorical, numeric, decimal, encoding: as for `DatasetBandit-v0`.

    Raises:
        Unanswerable: if the log has too little overlap, belies its probabilities, lacks too many
            rewards, or holds rows that the target has learnt and that cannot be singled out.

    Examples:
        Arms were pulled at random, and "b" pays where x > 0.5.

        >>> rng = np.random.default_rng(0)
        >>> log = pd.DataFrame({"x": rng.random(1000), "arm": rng.choice(["a", "b"], 1000)})
        >>> log["reward"], log["probability"] = 1.0 * ((log.arm == "b") == (log.x > 0.5)), 0.5
        >>> def rule(rows):
        ...     return pd.DataFrame({"a": rows.x <= 0.5, "b": rows.x > 0.5}, dtype=float)
        >>> found = agents.evaluate(rule, log)
        >>> print(f"{found.value:.1f}, which is {found.lead:.1f} more than either arm alone")
        1.0, which is 0.5 more than either arm alone
    """
    arguments.one_of("method", method, METHODS)
    for name, flag in {"learn": learn, "adaptive": adaptive, "held_out": held_out}.items():
        arguments.flag(name, False if flag is None else flag)
    if not probability:
        raise Unanswerable(
            "a log can be evaluated only with the probability of each pulled arm; if it has none, "
            'pass probability="estimate"'
        )
    if isinstance(probability, float):
        raise TypeError(f"probability names a column; add one, as in log.assign(p={probability:g})")
    is_one = not isinstance(target, Mapping | list | tuple)
    targets, codes = _labelled([target] if is_one else target), listed("categorical", categorical)
    policies = [PolicyAccess(one) for one in targets.values() if isinstance(one, Policy)]
    text = [*codes, *(name for policy in policies for name in policy.text_columns)]
    column = None if probability == "estimate" else probability
    read = Log.read(log, arm, reward, column, drop, text, decimal, encoding, id, allowed=allowed)
    for name, given in {"categorical": codes, "numeric": numeric}.items():
        find_columns(read.features, name, given)
    sample = Sample(read, adaptive, codes, numeric)
    has_model, is_fitted = method in ("doubly-robust", "direct"), _is_regressor(model)
    estimator = Estimator(
        method,
        shifts=method == "self-normalised" or (has_model and is_fitted),
        shrinks=has_model and column is not None,  # it relies on the probabilities being right
        stabilises=has_model and is_fitted and sample.is_adaptive,
    )

    @cache
    def scorer(*arms: Any) -> Scorer:
        """Return the scorer for a target with these arms, which order a user's predictions."""
        if not has_model:
            return Scorer(sample, estimator, None)
        means = sample.modelled(model) if is_fitted else sample.predicted(model, list(arms))
        return Scorer(sample, estimator, means)

    found: dict[str, Evaluation | Unanswerable] = {}
    arms: list[Any] = [] if is_fitted else sample.arms
    for label, one in targets.items():
        try:
            decisions = decisions_of(one, sample, Options(learn, held_out, seed))
            arms = [] if is_fitted else decisions.arms
            found[label] = scorer(*arms).of_target(decisions)
        except Unanswerable as reason:
            if is_one:
                raise
            found[label] = reason
    if is_one and isinstance(only := found[label], Evaluation):
        return only
    about: dict[str, object] = {"rows": len(read.rewards), "features": ", ".join(read.features)}
    about["method"] = method
    about["the logging policy"] = f"taken to be {'learning' if sample.is_adaptive else 'fixed'}"
    logged, shared = float(np.nanmean(sample.log.rewards)), scorer(*arms)
    return Evaluations(found, shared.of_best_arm(), logged, about, shared.notes)


def _is_regressor(model: object) -> bool:
    return model is None or callable(getattr(model, "fit", None))


def _labelled(targets: Any) -> dict[str, Any]:
    if not targets:
        raise ValueError("target must hold at least one policy")
    if isinstance(targets, Mapping):
        return {str(label): target for label, target in targets.items()}
    labelled: dict[str, Any] = {}
    for target in targets:
        label = (getattr(target, "label", None) or named(target)).splitlines()[0]
        labelled[f"{label} #{len(labelled) + 1}" if label in labelled else label] = target
    return labelled
