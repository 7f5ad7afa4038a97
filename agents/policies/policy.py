"""An agent that decides on raw rows."""

import copy
import math
import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covbandit_gym import arguments
from covbandit_gym.stream import seed_key
from covbandit_gym.tables.read import listed

from ..core.agent import NoModel
from ..core.decision import drawn
from ..core.importance import importances
from ..running.specs import AgentSpec
from ..saving import archive
from .arms import Arms
from .columns import Columns
from .learner import Learner
from .logs import Log

EXPLORATION, LEAST_EXPLORATION = 0.2, 0.002  # the first is divided by √pulls
MISS_SHARE = 0.1  # a policy that nearly always hits has little regret to add to


class Choice(NamedTuple):
    """What `Policy.decide` returns.

    Attributes:
        arm: its name.
        probability: the chance that it had. Log it beside the arm, for `evaluate`.
    """

    arm: Any
    probability: float


class Policy:
    """Any agent, on rows in real units and arms with names. Threads may share one.

    A row is a dict, with numbers, text, dates and None for a gap. The features are the columns of
    the first log or row that the policy learns from; later rows may have others too.

    Args:
        arms: their names. By default, those in the first log.
        agent: as for `compare`.
        exploration: the share of decisions that go to a random allowed arm, so that the policy's
            own log can be evaluated. By default 0.2 / √(pulls learnt), and at least 0.002;
            less where nearly every pull is a hit.
        categorical: columns that hold codes, although they look like numbers.
        horizon: how many pulls to plan for, if that is known.

    Examples:
        >>> policy = agents.Policy(["letter", "coupon"], agent="linucb", seed=0)
        >>> for age in [20, 70] * 100:
        ...     arm = policy.decide({"age": age}).arm
        ...     policy.update({"age": age}, arm, reward=(arm == "letter") == (age > 50))
        >>> policy.best({"age": 25}), policy.best({"age": 65})
        ('coupon', 'letter')
    """

    def __init__(
        self,
        arms: Iterable[Any] | None = None,
        agent: Any = "auto",
        seed: int | None = None,
        exploration: float | None = None,
        categorical: Any = (),
        horizon: int | None = None,
    ) -> None:
        spec = AgentSpec.of(agent)
        if spec.reference:
            raise ValueError(f"{spec.label} reads an env's true means, so it cannot be a policy")
        seed = None if seed is None else arguments.integer("seed", seed, 0)
        horizon = None if horizon is None else arguments.integer("horizon", horizon, 1)
        self.exploration = (
            None if exploration is None else arguments.number("exploration", exploration, 0, 1)
        )
        self._arms, self._columns = Arms.of(arms), Columns(listed("categorical", categorical))
        self._rng = np.random.default_rng(seed_key(seed, "policy"))
        self._learner = Learner(spec, int(self._rng.integers(2**62)), horizon)
        self._lock = threading.RLock()

    @property
    def arms(self) -> list[Any]:
        """Those that are not retired."""
        return self._arms.active()

    @property
    def columns(self) -> list[str]:
        """The features' names."""
        return [column.name for column in self._columns.each]

    @property
    def pulls(self) -> int:
        """How many it has learnt."""
        return self._learner.count

    def fit(
        self,
        log: Any,
        arm: str = "arm",
        reward: str = "reward",
        drop: Any = (),
        numeric: Any = (),
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> "Policy":
        """Learn a log, in addition to what is known. The order of its rows does not matter.

        Args:
            log: a DataFrame, or the path of a table.
            drop: columns that are no features, such as identifiers and logged probabilities.
            numeric, decimal, encoding: as for `DatasetBandit-v0`.

        Examples:
            >>> log = pd.DataFrame({"age": [20, 70], "offer": ["gift", "letter"], "spend": [8, 9]})
            >>> policy = agents.Policy(agent="linucb").fit(log, arm="offer", reward="spend")
            >>> policy.arms, policy.columns, policy.pulls
            (['gift', 'letter'], ['age'], 2)
        """
        with self._lock:
            read = Log.read(log, arm, reward, None, drop, self._columns.text, decimal, encoding)
            arms, columns = (
                self._arms if self._arms.names else Arms.of(read.arms()),
                copy.deepcopy(self._columns),
            )
            places, values = (
                read.arm_indices(arms.names),
                columns.of_table(read.features, True, numeric),
            )
            learner = self._learner.with_log(columns, len(arms.names), values, places, read.rewards)
            self._arms, self._columns, self._learner = arms, columns, learner
        return self

    def decide(self, row: Any, allowed: Iterable[Any] | None = None) -> Choice:
        """The arm to pull for this row, among the `allowed` ones, and the chance that it had.

        Examples:
            >>> policy = agents.Policy(["letter", "coupon", "none"], agent="linucb", seed=0)
            >>> policy.decide({"age": 41, "city": "Lyon"}, allowed=["none"])
            Choice(arm='none', probability=1.0)
        """
        with self._lock:
            point = self._points(np.array(self._columns.of_row(_mapping(row), False)))
            chances = self._chances(point[None], allowed)[0].tolist()
            arm = drawn(chances, self._rng)
            self._learner.note_decision(point, arm, chances[arm])
            return Choice(self._arms.names[arm], chances[arm])

    def update(self, row: Any, arm: Any, reward: Any) -> None:
        """Learn one pull; or many, from a DataFrame with an arm and a reward for each row.

        Examples:
            >>> policy = agents.Policy(["letter", "coupon"], agent="linucb", seed=0)
            >>> policy.update({"age": 41}, "letter", 52.0)
            >>> policy.update(pd.DataFrame({"age": [20, None]}), ["coupon", "letter"], [8.0, 0.0])
            >>> policy.pulls
            3
        """
        with self._lock:
            if isinstance(row, pd.DataFrame | list):
                frame = self._columns.table_of(row).reset_index(drop=True)
                if not len(frame) == np.size(arm) == np.size(reward):
                    raise ValueError(
                        f"there are {len(frame)} rows, so each needs an arm and a reward"
                    )
                outcomes = {
                    "the arm": np.ravel(np.array(arm, object)),
                    "the reward": np.ravel(reward),
                }
                if len(frame):
                    self.fit(frame.assign(**outcomes), *outcomes)
                return
            place, limit = self._arms.index_of(arm), arguments.MAX_REWARD
            reward = float(reward) if isinstance(reward, bool | np.bool_) else reward
            reward = arguments.number("reward", reward, -limit, limit)
            # Until each column has its kind, a refused row must not settle one.
            is_open = not self._columns.each or any(
                c.numbers is c.codes for c in self._columns.each
            )
            columns = copy.deepcopy(self._columns) if is_open else self._columns
            values = columns.of_row(_mapping(row), True)
            self._columns = columns  # first, so that after an interrupt they fit the pulls
            self._learner.learn(columns, len(self._arms.names), values, place, reward)

    def probabilities(self, rows: Any, allowed: Iterable[Any] | None = None) -> Any:
        """Those that `decide` would draw from: a column an arm, or a Series for one row.

        Examples:
            >>> log = pd.DataFrame({"age": [20, 20], "arm": ["a", "b"], "reward": [1, 0]})
            >>> policy = agents.Policy(agent="linucb", exploration=0.1).fit(log)
            >>> policy.probabilities({"age": 30}).round(2).to_dict()
            {'a': 0.95, 'b': 0.05}
        """
        with self._lock:
            return self._labelled(rows, lambda points: self._chances(points, allowed))

    def estimate(self, rows: Any) -> tuple[Any, Any]:
        """Each arm's mean reward, and its standard deviation, shaped like `probabilities`.

        Examples:
            >>> log = pd.DataFrame({"x": range(80), "arm": ["a", "b"] * 40, "reward": [8, 3] * 40})
            >>> means, sds = agents.Policy(agent="linucb").fit(log).estimate({"x": 40})
            >>> means.round().to_dict()
            {'a': 8.0, 'b': 3.0}
        """
        with self._lock:
            both = self._labelled(
                rows, lambda points: np.array(self._learner.built.estimate(points))
            )
            return both[0], both[1]

    def rank(self, rows: Any, allowed: Iterable[Any] | None = None) -> Any:
        """The arms from best to worst: a list for one row, else a column for each place.

        Examples:
            >>> log = pd.DataFrame({"age": [20, 20, 20], "arm": list("abc"), "reward": [1, 9, 5]})
            >>> agents.Policy(agent="linucb").fit(log).rank({"age": 20})
            ['b', 'c', 'a']
        """
        with self._lock:
            barred, names = self._arms.barred(allowed), np.array(self._arms.names, object)
            index, points = self._read(rows)
            merits = np.where(self._learner.pulled(len(names)), self._merits(points), np.nan)
            merits = np.where(barred, -np.inf, np.nan_to_num(merits, nan=-1e300))
            order = names[np.argsort(-merits, kind="stable")[:, : int((1 - barred).sum())]]
            if index is None:
                return list(order[0])
            return pd.DataFrame(order, index, range(1, order.shape[1] + 1)).infer_objects()

    def best(self, rows: Any, allowed: Iterable[Any] | None = None) -> Any:
        """The arm believed best, without exploring: a Series, or one arm for one row.

        Examples:
            >>> log = pd.DataFrame({"age": [20, 20, 20], "arm": list("abc"), "reward": [1, 9, 5]})
            >>> policy = agents.Policy(agent="linucb").fit(log)
            >>> policy.best({"age": 20}), policy.best({"age": 20}, allowed=["a", "c"])
            ('b', 'c')
        """
        ranked = self.rank(rows, allowed)
        return ranked[0] if isinstance(ranked, list) else ranked[1].rename("arm")

    def importances(self) -> pd.Series:
        """Each column's share in how the estimated means vary over the rows learnt."""
        with self._lock:
            self._points(self._learner.values[:0])
            shares = importances(
                lambda values: self._learner.built.estimate(self._points(values))[0],
                self._learner.values,
            )
            return pd.Series(shares, self.columns, name="importance").sort_values(ascending=False)

    def add_arm(self, arm: Any) -> None:
        """Or bring back a retired one. For a new one, the agent learns all its pulls again."""
        with self._lock:
            arms = self._arms.with_arm(arm)
            self._learner.prepare(self._columns, len(arms.names))
            self._arms = arms

    def retire_arm(self, arm: Any) -> None:
        """It is no longer chosen. What it taught stays, and late feedback on it is still learnt."""
        with self._lock:
            self._arms = self._arms.without(arm)

    def untaught(self, arms: Iterable[Any] = ()) -> "Policy":
        """One with the same settings and columns, and no pulls. `arms` serve if it has none."""
        with self._lock:
            twin, old = copy.copy(self), self._learner
            twin._arms = self._arms if self._arms.names else Arms.of(list(arms) or None)
            twin._columns, twin._rng = copy.deepcopy((self._columns, self._rng))
            twin._learner = Learner(old.spec, old.seed, old.horizon)
            return twin

    def save(self, path: str | os.PathLike[str]) -> None:
        """The file holds every row that was learnt, as numbers, and the categories' names.

        Examples:
            >>> policy = agents.Policy(["letter", "coupon"], agent="linucb", seed=0)
            >>> policy.update({"age": 41}, "letter", 52.0)
            >>> policy.save("policy.npz")
            >>> agents.load("policy.npz")
            Policy(['letter', 'coupon'], agent='linucb') after 1 pull
        """
        with self._lock:
            own = {"arms": tuple(self._arms), "columns": self._columns.snapshot(), "rng": self._rng}
            own |= {"exploration": self.exploration, "learner": self._learner.snapshot()}
            archive.save_policy(own, self._learner.built, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], agent: Any = None) -> "Policy":
        """As `agents.load`. For an agent of your own, pass `agent` as the policy was given it."""
        policy = archive.load(path, **{} if agent is None else {"agent": agent})
        if not isinstance(policy, cls):
            raise ValueError(f"{path} holds an agent, not a policy; open it with agents.load")
        return policy

    @classmethod
    def restored(cls, saved: dict[str, Any], load_agent: Any, agent: Any = None) -> "Policy":
        policy = cls(exploration=saved["exploration"])
        policy._arms, policy._rng = Arms(*saved["arms"]), saved["rng"]
        policy._columns = Columns.restored(saved["columns"])
        policy._learner = Learner.restored(saved["learner"], load_agent, agent)
        return policy

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _lock=threading.RLock())

    def __repr__(self) -> str:
        pulls = f"{self.pulls:,} pull{'s' * (self.pulls != 1)}"
        return f"Policy({self.arms}, agent={self._learner.spec.label!r}) after {pulls}"

    def _points(self, values: np.ndarray) -> np.ndarray:
        if not self._arms.names:
            raise ValueError("this policy has no arms yet; pass arms=, or fit it to a log")
        return self._learner.prepare(self._columns, len(self._arms.names)).points(values)

    def _read(self, rows: Any) -> tuple[Any, np.ndarray]:
        """The rows' index, which is None for a single row, and their points."""
        if isinstance(rows, Mapping | pd.Series):
            return None, self._points(np.array([self._columns.of_row(_mapping(rows), False)]))
        frame = self._columns.table_of(rows)
        return frame.index, self._points(self._columns.of_table(frame, False))

    def _labelled(self, rows: Any, work: Any) -> Any:
        index, points = self._read(rows)
        found, names = work(points)[..., self._arms.barred(None) == 0], self.arms

        def labelled(part: np.ndarray) -> Any:
            return pd.Series(part[0], names) if index is None else pd.DataFrame(part, index, names)

        return labelled(found) if found.ndim == 2 else list(map(labelled, found))

    def _chances(self, points: np.ndarray, allowed: Any) -> np.ndarray:
        barred, share = self._arms.barred(allowed), self.exploration
        if share is None:
            share = max(EXPLORATION / math.sqrt(1 + self.pulls), LEAST_EXPLORATION)
            share = min(share, max(MISS_SHARE * self._learner.misses, LEAST_EXPLORATION / 4))
        evenly = (1 - barred) * (share / (len(barred) - barred.sum()))
        return np.asarray((1 - share) * self._learner.chances(points, barred) + evenly)

    def _merits(self, points: np.ndarray) -> np.ndarray:
        agent = self._learner.built
        try:
            return np.asarray(agent.estimate(points)[0])
        except NoModel:  # its favourite, and then the others by their probabilities
            favourites = np.equal.outer(
                agent.predict(points, deterministic=True)[0], range(agent.n_arms)
            )
            return np.asarray(favourites + self._learner.chances(points, np.zeros(agent.n_arms)))


class Workings:
    """What `evaluate` needs of a policy. Rows come as their columns' values, and arms as places."""

    def __init__(self, policy: Policy) -> None:
        self.arms, self.columns, self.learner = policy._arms.names, policy._columns, policy._learner
        self._policy = policy

    def chances(self, values: np.ndarray) -> np.ndarray:
        with self._policy._lock:
            return self._policy._chances(self._policy._points(values), None)

    def teach(self, values: np.ndarray, arm: int, chance: float, reward: float) -> None:
        self.learner.note_decision(self._policy._points(values), arm, chance)
        self.learner.learn(self.columns, len(self.arms), values.tolist(), arm, reward)


def _mapping(row: Any) -> Mapping[Any, Any]:
    if isinstance(row, pd.Series):
        return dict(row)
    if not isinstance(row, Mapping):
        raise TypeError(arguments.refusal("row", "a dict from columns to values, or a Series", row))
    return row
