"""An agent that decides on raw rows."""

import copy
import math
import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from covbandit_gym import arguments
from covbandit_gym.stream import seed_key
from covbandit_gym.tables.read import Names, Rows, Table, listed

from ..core.decision import SAMPLES, Decision, Repeater, decide
from ..core.history import History
from ..core.importance import importances
from ..core.probabilities import NoModel, with_exploration
from ..running.specs import AgentLike, AgentSpec
from ..saving import archive
from .arms import Arms
from .columns import Columns
from .learner import Learner
from .logs import Log

EXPLORATION, LEAST_EXPLORATION = 0.2, 0.002  # the first is divided by √pulls
MISS_SHARE = 0.1  # a policy that nearly always hits has little regret to add to

ArmName: TypeAlias = str | int | float
Row: TypeAlias = Mapping[Any, Any] | pd.Series


class Choice(NamedTuple):
    """A choice is the arm that `Policy.decide` picked, with the probability that it had.

    Attributes:
        arm: the arm's name.
        probability: its propensity. Log it beside the arm, for `evaluate`.
    """

    arm: ArmName
    probability: float


class Policy:
    """A policy runs any agent on rows in real units, and on arms with names. Threads may share one.

    A row is a dict, with numbers, text, dates and None for a missing value. The features are the
    columns of the first log or row that the policy learns from; later rows may have others too.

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
        arms: Iterable[ArmName] | None = None,
        agent: AgentLike = "auto",
        seed: int | None = None,
        exploration: float | None = None,
        categorical: Names = (),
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
    def arms(self) -> list[ArmName]:
        """The names of the arms that have not been retired."""
        return self._arms.active()

    @property
    def columns(self) -> list[str]:
        """The features' names."""
        return [column.name for column in self._columns.each]

    @property
    def pulls(self) -> int:
        """The number of pulls that the policy has learnt."""
        return self._learner.history.size

    def fit(
        self,
        log: Table,
        arm: str = "arm",
        reward: str = "reward",
        drop: Names = (),
        numeric: Names = (),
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
            pulled = read.arm_indices(arms.names)
            values = columns.of_table(read.features, True, numeric)
            pulls = History.of(values, pulled, read.rewards)
            learner = self._learner.with_log(columns, len(arms.names), pulls)
            self._arms, self._columns, self._learner = arms, columns, learner
        return self

    def decide(self, row: Row, allowed: Iterable[ArmName] | None = None) -> Choice:
        """Choose the arm to pull for this row, among the `allowed` ones, with its probability.

        Examples:
            >>> policy = agents.Policy(["letter", "coupon", "none"], agent="linucb", seed=0)
            >>> policy.decide({"age": 41, "city": "Lyon"}, allowed=["none"])
            Choice(arm='none', probability=1.0)
        """
        with self._lock:
            values = self._columns.of_row(_mapping(row), False)
            point, learner = self._points(encoded := np.array(values)), self._learner
            flags = self._arms.flags(allowed)
            decision = decide(
                learner.agent, point, flags, exploration=self._exploration(), rng=self._rng
            )
            learner.await_reward(encoded, decision, self._columns.have_learnt(values), flags)
            return Choice(self._arms.names[decision.action], decision.probability)

    def update(
        self, row: Row | Rows | Table, arm: ArmName | ArrayLike, reward: float | ArrayLike
    ) -> None:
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
            index, limit = self._arms.index_of(arm), arguments.MAX_REWARD
            reward = float(reward) if isinstance(reward, bool | np.bool_) else reward
            reward = arguments.number("reward", reward, -limit, limit)
            # Until each column has its kind, a refused row must not settle one.
            is_open = not self._columns.each or any(
                c.numbers is c.codes for c in self._columns.each
            )
            columns = copy.deepcopy(self._columns) if is_open else self._columns
            values = columns.of_row(_mapping(row), True)
            self._columns = columns  # first, so that after an interrupt they fit the pulls
            self._learner.learn(columns, len(self._arms.names), values, index, reward)

    def probabilities(
        self, rows: Row | Rows | Table, allowed: Iterable[ArmName] | None = None
    ) -> pd.DataFrame | pd.Series:
        """Return each arm's probability under `decide`: a column per arm, or a Series for one row.

        Examples:
            >>> log = pd.DataFrame({"age": [20, 20], "arm": ["a", "b"], "reward": [1, 0]})
            >>> policy = agents.Policy(agent="linucb", exploration=0.1).fit(log)
            >>> policy.probabilities({"age": 30}).round(2).to_dict()
            {'a': 0.95, 'b': 0.05}
        """
        with self._lock:
            return self._labelled(rows, lambda points: self._probabilities(points, allowed))

    def estimate(
        self, rows: Row | Rows | Table
    ) -> tuple[pd.DataFrame | pd.Series, pd.DataFrame | pd.Series]:
        """Return each arm's mean reward and its standard deviation, shaped like `probabilities`.

        Examples:
            >>> log = pd.DataFrame({"x": range(80), "arm": ["a", "b"] * 40, "reward": [8, 3] * 40})
            >>> means, sds = agents.Policy(agent="linucb").fit(log).estimate({"x": 40})
            >>> means.round().to_dict()
            {'a': 8.0, 'b': 3.0}
        """
        with self._lock:
            both = self._labelled(
                rows, lambda points: np.array(self._learner.agent.estimate(points))
            )
            return both[0], both[1]

    def rank(
        self, rows: Row | Rows | Table, allowed: Iterable[ArmName] | None = None
    ) -> pd.DataFrame | list[ArmName]:
        """Return the arms from best to worst: a list for one row, else a column for each rank.

        Examples:
            >>> log = pd.DataFrame({"age": [20, 20, 20], "arm": list("abc"), "reward": [1, 9, 5]})
            >>> agents.Policy(agent="linucb").fit(log).rank({"age": 20})
            ['b', 'c', 'a']
        """
        with self._lock:
            barred, names = self._arms.barred(allowed), np.array(self._arms.names, object)
            index, points = self._read(rows)
            is_pulled = [arm in self._learner.pulled for arm in range(len(names))]
            merits = np.where(is_pulled, self._merits(points), np.nan)
            merits = np.where(barred, -np.inf, np.nan_to_num(merits, nan=-1e300))
            order = names[np.argsort(-merits, kind="stable")[:, : int((1 - barred).sum())]]
            if index is None:
                return list(order[0])
            return pd.DataFrame(order, index, range(1, order.shape[1] + 1)).infer_objects()

    def best(
        self, rows: Row | Rows | Table, allowed: Iterable[ArmName] | None = None
    ) -> pd.Series | ArmName:
        """Return the arm believed best, without exploring: a Series, or one arm for one row.

        Examples:
            >>> log = pd.DataFrame({"age": [20, 20, 20], "arm": list("abc"), "reward": [1, 9, 5]})
            >>> policy = agents.Policy(agent="linucb").fit(log)
            >>> policy.best({"age": 20}), policy.best({"age": 20}, allowed=["a", "c"])
            ('b', 'c')
        """
        ranked = self.rank(rows, allowed)
        return ranked[0] if isinstance(ranked, list) else ranked[1].rename("arm")

    def importances(self) -> pd.Series:
        """Return each column's share in how the estimated means vary over the rows learnt."""
        with self._lock:
            self._points(self._learner.values[:0])
            shares = importances(
                lambda values: self._learner.agent.estimate(self._points(values))[0],
                self._learner.values,
            )
            return pd.Series(shares, self.columns, name="importance").sort_values(ascending=False)

    def add_arm(self, arm: ArmName) -> None:
        """Add an arm, or bring back a retired one. For a new one, the history is learnt again."""
        with self._lock:
            arms = self._arms.with_arm(arm)
            self._learner.prepare(self._columns, len(arms.names))
            self._arms = arms

    def retire_arm(self, arm: ArmName) -> None:
        """Stop choosing an arm. What it taught stays, and late feedback on it still counts."""
        with self._lock:
            self._arms = self._arms.without(arm)

    def untaught(self, arms: Iterable[ArmName] = ()) -> "Policy":
        """Return an unfitted policy with its settings and columns. `arms` serve if it has none."""
        with self._lock:
            twin, old = copy.copy(self), self._learner
            twin._arms = self._arms if self._arms.names else Arms.of(list(arms) or None)
            twin._columns, twin._rng = copy.deepcopy((self._columns, self._rng))
            twin._learner = Learner(old.spec, old.seed, old.horizon)
            return twin

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy, with every row that it learnt and the names of the categories.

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
            archive.save_policy(own, self._learner.agent, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], agent: AgentLike | None = None) -> "Policy":
        """Read a saved policy. If its agent is your own, pass that as the policy was given it."""
        policy = archive.load(path, None, **{} if agent is None else {"agent": agent})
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
        """Return the rows' index, which is None for a single row, and their points."""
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

    def _exploration(self) -> float:
        if self.exploration is not None:
            return self.exploration
        share = max(EXPLORATION / math.sqrt(1 + self.pulls), LEAST_EXPLORATION)
        return min(share, max(MISS_SHARE * self._learner.misses, LEAST_EXPLORATION / 4))

    def _probabilities(self, points: np.ndarray, allowed: Iterable[ArmName] | None) -> np.ndarray:
        agent, flags = self._learner.agent, self._arms.flags(allowed)
        own = agent.probabilities(points, SAMPLES, flags)
        return with_exploration(own, self._exploration(), agent.task.barred(flags))

    def _merits(self, points: np.ndarray) -> np.ndarray:
        agent = self._learner.agent
        try:
            return np.asarray(agent.estimate(points)[0])
        except NoModel:  # its favourite, and then the others by their probabilities
            favourites = np.equal.outer(
                agent.predict(points, deterministic=True)[0], range(agent.n_arms)
            )
            return np.asarray(favourites + agent.probabilities(points, SAMPLES))


class EncodedPolicy:
    """An encoded policy serves `evaluate`: rows come as their columns' values, arms as indices."""

    def __init__(self, policy: Policy) -> None:
        self.arms, self.columns, self.learner = policy._arms.names, policy._columns, policy._learner
        self._policy, self._repeater = policy, Repeater()

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        with self._policy._lock:
            return self._policy._probabilities(self._policy._points(values), None)

    def feed(self, values: np.ndarray, decision: Decision, reward: float) -> None:
        """Have the policy make this decision, and learn its reward."""
        point, learner, arm = self._policy._points(values), self.learner, decision.action
        self._repeater.repeat(learner.agent, point, decision)
        learner.await_reward(values, decision)
        learner.learn(self.columns, len(self.arms), values.tolist(), arm, reward)


def _mapping(row: Any) -> Mapping[Any, Any]:
    if isinstance(row, pd.Series):
        return dict(row)
    if not isinstance(row, Mapping):
        raise TypeError(arguments.refusal("row", "a dict from columns to values, or a Series", row))
    return row
