"""A policy is an agent that decides on raw rows, and keeps a record of its decisions."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from datetime import timedelta
from typing import Any, TypeAlias, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from covbandit_gym import arguments
from covbandit_gym.stream import seed_key
from covbandit_gym.tables import Encoder
from covbandit_gym.tables.read import Names, Rows, Table, is_table, listed, read_table

from ..core.agent import Agent
from ..core.importance import MOST_ROWS, importances
from ..running.specs import AgentLike, AgentSpec
from ..saving import archive
from .allowed import Allowed, aligned
from .arms import Arms
from .choices import ArmName, Choice, Rule
from .columns import Columns, Schema
from .decision_log import decision_log
from .feedback import Feedback
from .fitting import learn_log
from .format2 import upgraded_policy
from .learner import Learner, reward_range
from .ledger import HELD, MAX_PENDING, PENDING, RELEASED, Ledger
from .locks import guard_against_forks
from .logs import Log, id_text
from .serving import Question, Server
from .trainer import Trainer

Row: TypeAlias = Mapping[Any, Any] | pd.Series


class Policy:
    """A policy runs any agent on rows in real units, and on arms with names. Threads may share one.

    A row is a dict, with numbers, text, dates, lists and None for a missing value. The policy
    records each decision, and learns the rewards in the order of the decisions.

    Args:
        arms: their names. By default, those in the first log.
        agent: as for `compare`.
        seed: with one, a saved, copied or forked policy repeats the draws of the original.
        exploration: the share of decisions that go to a random allowed arm, so that the policy's
            own log can be evaluated. By default 0.2 / √(pulls learnt), and at least 0.002;
            less where nearly every pull is a hit.
        categorical: columns that hold codes, although they look like numbers.
        horizon: how many pulls to plan for, if that is known.
        wait: how long a decision waits for its reward, as a number of later decisions or as a
            time. By default, a decision whose reward never comes teaches nothing.
        default_reward: the reward of a decision that has had none after `wait`. With None, such
            a decision teaches nothing.

    Examples:
        >>> policy = agents.Policy(["letter", "coupon"], agent="linucb", seed=0)
        >>> for age in [20, 70] * 100:
        ...     choice = policy.decide({"age": age})
        ...     policy.reward(choice.id, (choice.arm == "letter") == (age > 50))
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
        wait: int | timedelta | None = None,
        default_reward: float | None = 0.0,
    ) -> None:
        spec = AgentSpec.of(agent)
        if spec.reference:
            raise ValueError(f"{spec.label} reads an env's true means, so it cannot be a policy")
        seed = None if seed is None else arguments.integer("seed", seed, 0)
        horizon = None if horizon is None else arguments.integer("horizon", horizon, 1)
        ledger, learner = _ledger(wait, default_reward), Learner(None, Encoder([]), Arms.of(arms))
        rng = np.random.default_rng(seed_key(seed, "policy"))
        trainer = Trainer(spec, int(rng.integers(2**62)), horizon, ledger, learner)
        trainer.schema = Schema(listed("categorical", categorical))
        self._adopt(Server(trainer, rng, None, is_seeded=seed is not None))
        self.exploration, self._server.needs_entropy = exploration, False

    @property
    def exploration(self) -> float | None:
        """The share of random decisions, or None for the default. It can be changed."""
        return self._server.exploration

    @exploration.setter
    def exploration(self, share: float | None) -> None:
        self._server.exploration = (
            None if share is None else arguments.number("exploration", share, 0, 1)
        )

    @property
    def arms(self) -> list[ArmName]:
        """The names of the arms that have not been retired."""
        return self._trainer.learner.arms.active()

    @property
    def columns(self) -> Columns:
        """The features' names, in a list that also says how each is read and what is left out."""
        encoder, schema = self._trainer.learner.encoder, self._trainer.schema
        names = self._ledger.rows.names
        known = encoder.readings | encoder.left_out
        left_out = {name: "new, so not used yet" for name in names if name not in known}
        left_out |= {name: why for name, why in schema.ignored.items() if name not in names}
        return Columns(encoder.readings, schema.excluded | encoder.left_out | left_out)

    @property
    def pulls(self) -> int:
        """The number of pulls that have their reward."""
        self._ledger.advance(ends_burst=True, releases=False)
        return self._ledger.counts[HELD] + self._ledger.counts[RELEASED]

    @property
    def pending(self) -> int:
        """The number of decisions, and of fitted rows, that await their reward."""
        self._ledger.advance(ends_burst=True, releases=False)
        return self._ledger.counts[PENDING]

    def fit(
        self,
        log: Table,
        arm: str = "arm",
        reward: str = "reward",
        drop: Names = (),
        numeric: Names = (),
        decimal: str | None = None,
        encoding: str | None = None,
        id: str | None = None,
        weight: str | None = None,
    ) -> "Policy":
        """Learn a log, in addition to what is known. The order of its rows does not matter.

        Rows that the policy has had before are not learnt twice. A row with no reward waits for it.

        Args:
            log: a DataFrame, or the path of a table.
            drop: columns that are no features, such as identifiers and logged probabilities.
            numeric, decimal, encoding: as for `DatasetBandit-v0`.
            id: a column that names each decision. A known row then takes the log's reward.
            weight: a column that says how much each row counts.

        Examples:
            >>> log = pd.DataFrame({"age": [20, 70], "offer": ["gift", "letter"], "spend": [8, 9]})
            >>> log["order"] = [1001, 1002]
            >>> policy = agents.Policy(agent="linucb").fit(log, "offer", "spend", id="order")
            >>> policy.arms, policy.fit(log, "offer", "spend", id="order").pulls
            (['gift', 'letter'], 2)
        """
        if isinstance(log, pd.DataFrame) and log.empty and {"id", arm, reward} <= set(log):
            return self  # the log of a policy that has made no decision
        text = self._text_columns()
        read = Log.read(log, arm, reward, None, drop, text, decimal, encoding, id, weight)
        learn_log(self._trainer, self._feedback, read, listed("numeric", numeric), is_fit=True)
        return self

    @overload
    def decide(self, row: Row, allowed: Iterable[ArmName] | None = None) -> Choice: ...  # type: ignore[overload-overlap]

    @overload
    def decide(self, row: Rows | Table, allowed: Allowed | None = None) -> pd.DataFrame: ...

    def decide(
        self, row: Row | Rows | Table, allowed: Allowed | None = None
    ) -> Choice | pd.DataFrame:
        """Choose the arm for a row, or for each row of a table, and record the decision.

        Args:
            allowed: the arms to choose among. For a table they may differ by row, as a DataFrame
                of flags with a column for each arm, or as a list of arms for each row.

        Returns:
            A `Choice`, or a DataFrame with the table's index and the columns of a `Choice`.

        Examples:
            >>> policy = agents.Policy(["letter", "coupon", "none"], agent="linucb", seed=0)
            >>> choice = policy.decide({"age": 41, "city": "Lyon"}, allowed=["none"])
            >>> choice.arm, choice.probability
            ('none', 1.0)
            >>> rows = pd.DataFrame({"age": [41, 17], "city": ["Lyon", "Oslo"]})
            >>> policy.decide(rows, allowed=[["coupon"], ["none"]])["arm"].tolist()
            ['coupon', 'none']
        """
        if type(row) is dict or isinstance(row, Mapping | pd.Series):
            return self._server.decide_row(_mapping(row), allowed)
        return self._server.decide_table(self._table(row), allowed)

    def reward(self, id: str | int | Iterable[str | int], value: float | ArrayLike) -> None:
        """Record the reward of the decision with this id, or the rewards of several.

        It may come late, or never. A second one replaces the first, or the default.

        Examples:
            >>> policy = agents.Policy(["letter", "coupon"], agent="linucb", seed=0)
            >>> choice = policy.decide({"age": 41})
            >>> policy.reward(choice.id, 52.0)
            >>> policy.reward(choice.id, 52.0)  # a retry does no harm
            >>> policy.pulls, policy.pending
            (1, 0)
        """
        if isinstance(id, Choice | pd.DataFrame):
            raise TypeError('reward takes ids, as in choice.id or made["id"], not whole decisions')
        if isinstance(id, str | bytes) or not isinstance(id, Iterable):
            ids, rewards = [id_text(id)], [self._reward(value)]
        else:
            value = aligned(value, id.index, "value") if isinstance(id, pd.Series) else value
            ids = list(map(id_text, id))
            values = np.ravel(value).tolist() if np.ndim(value) else [value] * len(ids)
            if len(values) != len(ids):
                raise ValueError(f"there are {len(ids):,} ids, but {len(values):,} rewards")
            rewards = list(map(self._reward, values))
        self._feedback.by_ids(ids, rewards)
        self._trainer.after_feedback()

    def update(
        self, row: Row | Rows | Table, arm: ArmName | ArrayLike, reward: float | ArrayLike
    ) -> None:
        """Learn one pull; or many, from a DataFrame with an arm and a reward for each row.

        A pull answers a pending decision with the same row and arm, and is new if there is none.
        So a retry counts twice, which `reward` avoids.

        Examples:
            >>> policy = agents.Policy(["letter", "coupon"], agent="linucb", seed=0)
            >>> policy.update({"age": 41}, "letter", 52.0)
            >>> policy.update(pd.DataFrame({"age": [20, None]}), ["coupon", "letter"], [8.0, 0.0])
            >>> policy.pulls
            3
        """
        if type(row) is not dict and (isinstance(row, list) or is_table(row)):
            return self._update_table(self._table(row), arm, reward)
        row, reward, ledger = _mapping(row), self._reward(reward), self._ledger
        learner = self._trainer.learner
        index, required = learner.arms.index_of(arm), self._trainer.schema.required or []
        if not self._feedback.by_row(row, index, reward, required):
            names = self._server.features(row, "pull")
            learner.encoder.point(row)  # to refuse a cell that does not suit its column
            with ledger.lock:
                ledger.answer(ledger.add_row(row, names, index), reward)
        return self._trainer.after_feedback()

    def log(self) -> pd.DataFrame:
        """Return every decision that this policy made, in order, as `fit` and `evaluate` take it.

        The columns are the features, and then `id`, `arm`, `probability` and `reward`, which is
        NaN where there is none. `allowed` follows if any decision had fewer than today's arms,
        and `is_default` if any has the default reward.

        Examples:
            >>> policy = agents.Policy(["letter", "coupon"], agent="linucb", seed=0)
            >>> policy.reward(policy.decide({"age": 41}).id, 52.0)
            >>> _ = policy.decide({"age": 29})
            >>> policy.log()[["age", "reward"]].to_numpy().tolist()
            [[41.0, 52.0], [29.0, nan]]
        """
        self._ledger.advance(ends_burst=True, releases=False)
        return decision_log(self._ledger, lambda: self._trainer.learner.arms.names)

    def probabilities(
        self, rows: Row | Rows | Table, allowed: Allowed | None = None
    ) -> pd.DataFrame | pd.Series:
        """Return each arm's probability under `decide`: a column per arm, or a Series for one row.

        Examples:
            >>> log = pd.DataFrame({"age": [20, 20], "arm": ["a", "b"], "reward": [1, 0]})
            >>> policy = agents.Policy(agent="linucb", exploration=0.1).fit(log)
            >>> policy.probabilities({"age": 30}).round(2).to_dict()
            {'a': 0.95, 'b': 0.05}
        """
        return _by_arm(*self._asked(rows, allowed, Rule.probabilities))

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
        both, index, arms = self._asked(
            rows, None, lambda rule, points, _: np.hstack(rule.learner.agent.estimate(points))
        )
        means, sds = np.hsplit(both, 2) if len(both) else (both, both)
        return _by_arm(means, index, arms), _by_arm(sds, index, arms)

    def rank(
        self, rows: Row | Rows | Table, allowed: Allowed | None = None
    ) -> pd.DataFrame | list[ArmName]:
        """Return the arms from best to worst: a list for one row, else a column for each rank.

        A row that has fewer allowed arms than others ends in None.

        Examples:
            >>> log = pd.DataFrame({"age": [20, 20, 20], "arm": list("abc"), "reward": [1, 9, 5]})
            >>> agents.Policy(agent="linucb").fit(log).rank({"age": 20})
            ['b', 'c', 'a']
        """
        merits, index, arms = self._asked(rows, allowed, Rule.merits)
        counts = (merits > -np.inf).sum(axis=1)
        order = np.argsort(-merits, kind="stable")[:, : max(counts, default=len(self.arms))]
        names = np.array(arms.names, object)[order]
        names[np.arange(order.shape[1]) >= counts[:, None]] = None
        if index is None:
            return list(names[0])
        return pd.DataFrame(names, index, range(1, order.shape[1] + 1)).infer_objects()

    def best(self, rows: Row | Rows | Table, allowed: Allowed | None = None) -> pd.Series | ArmName:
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
        self._trainer.current()
        with self._trainer.lock, self._trainer.learner as learner:
            rows = np.random.default_rng(0).permutation(self._ledger.where(RELEASED))[:MOST_ROWS]
            encoder = learner.encoder
            points = encoder.points(self._ledger.rows.frame(rows), check=False)
            shares = importances(lambda x: learner.agent.estimate(x)[0], points, encoder.sources)
        found = pd.Series(shares, list(encoder.readings), name="importance")
        return found.sort_values(ascending=False)

    def add_arm(self, arm: ArmName) -> None:
        """Add an arm, or bring back a retired one. For a new one, the history is learnt again.

        A new arm gets at most an even share of the decisions until 30 of its rewards are learnt.
        """
        with (trainer := self._trainer).lock:
            old = trainer.learner.arms
            arms = old.with_arm(arm)
            if len(arms.names) == len(old.names):
                trainer.learner.arms = arms
            else:
                new = [*old.new, len(old.names)] if self.pulls else old.new
                trainer.build(arms._replace(new=new))

    def retire_arm(self, arm: ArmName) -> None:
        """Stop choosing an arm. What it taught stays, and late feedback on it still counts."""
        with self._trainer.lock:
            self._trainer.learner.arms = self._trainer.learner.arms.without(arm)

    def untaught(self, arms: Iterable[ArmName] = ()) -> "Policy":
        """Return an unfitted policy with this one's settings and columns.

        Args:
            arms: the new policy's arms, if this one has none yet.
        """
        twin, old = Policy(), self._trainer
        own = old.learner.arms
        own = own._replace(new=[]) if own.names else Arms.of(list(arms) or None)
        ledger = Ledger(self._ledger.wait, self._ledger.default_reward)
        learner = Learner(None, old.learner.encoder, own)
        trainer = Trainer(old.spec, old.seed, old.horizon, ledger, learner)
        trainer.schema, rng = copy.deepcopy((old.schema, self._server.rng))
        twin._adopt(Server(trainer, rng, self.exploration, self._server.is_seeded))
        return twin

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy, with every row that it has learnt or decided on.

        Examples:
            >>> policy = agents.Policy(["letter", "coupon"], agent="linucb", seed=0)
            >>> policy.update({"age": 41}, "letter", 52.0)
            >>> policy.save("policy.npz")
            >>> agents.load("policy.npz")
            Policy(['letter', 'coupon'], agent='linucb') after 1 pull
            columns: age (number so far)
        """
        server, trainer, ledger = self._server, self._trainer, self._ledger
        own: dict[str, Any] = {"exploration": self.exploration, "is_seeded": server.is_seeded}
        with trainer.lock, ExitStack() as learner_lock:
            with ledger.index_lock:
                learner = learner_lock.enter_context(trainer.learner)
                with ledger.lock:
                    own |= {"trainer": trainer.snapshot(), "rng": copy.deepcopy(server.rng)}
                    snapshot = ledger.snapshot()
                own["ledger"] = ledger.completed(snapshot)
            archive.save_policy(own, None if learner.is_behind else learner.agent, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], agent: AgentLike | None = None) -> "Policy":
        """Read a saved policy. If its agent is your own, pass that as the policy was given it."""
        policy = archive.load(path, None, **{} if agent is None else {"agent": agent})
        if not isinstance(policy, cls):
            raise ValueError(f"{path} holds an agent, not a policy; open it with agents.load")
        return policy

    @classmethod
    def restored(
        cls,
        version: int,
        saved: dict[str, Any],
        load_agent: Callable[[object], Agent | None],
        agent: AgentLike | None = None,
    ) -> "Policy":
        """Return the policy that a file of this format's version holds."""
        saved = upgraded_policy(saved) if version == 2 else saved
        policy, ledger = cls(), Ledger.restored(saved["ledger"])
        trainer = Trainer.restored(saved["trainer"], ledger, load_agent, agent)
        policy._adopt(Server(trainer, saved["rng"], saved["exploration"], saved["is_seeded"]))
        return policy

    def __getstate__(self) -> Server:
        with self._server.paused():
            return copy.deepcopy(self._server)

    def __setstate__(self, server: Server) -> None:
        self._adopt(server)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Policy":
        return copy.copy(self)  # `__getstate__` has made a whole copy

    def __repr__(self) -> str:
        pulls = f"{self.pulls:,} pull{'s' * (self.pulls != 1)}"
        pending = f", with {self.pending:,} awaiting a reward" if self.pending else ""
        title = f"Policy({self.arms}, agent={self._trainer.spec.label!r}) after {pulls}{pending}"
        columns = self.columns
        return f"{title}\n{columns!r}" if columns or columns.left_out else title

    def _adopt(self, server: Server) -> None:
        self._server, self._trainer = server, server.trainer
        self._ledger, self._feedback = server.trainer.ledger, Feedback(server.trainer.ledger)
        server.note_copy()
        guard_against_forks(server)

    def _update_table(self, frame: pd.DataFrame, arm: Any, reward: Any) -> None:
        arm, reward = aligned(arm, frame.index, "arm"), aligned(reward, frame.index, "reward")
        if not len(frame) == np.size(arm) == np.size(reward):
            raise ValueError(f"there are {len(frame)} rows, so each needs an arm and a reward")
        if len(frame):
            outcomes = {"arm": np.ravel(np.array(arm, object)), "reward": np.ravel(reward)}
            read = Log.read(pd.DataFrame(outcomes, frame.index).assign(row=0), "arm", "reward")
            arguments.numbers("reward", read.rewards)  # a log may lack some, but feedback may not
            log = read._replace(features=frame, left_out={})
            learn_log(self._trainer, self._feedback, log, [], is_fit=False)

    def _reward(self, value: Any) -> float:
        return _checked_reward("reward", value, reward_range(self._trainer.learner.agent))

    def _text_columns(self) -> list[str]:
        return [*self._trainer.schema.categorical, *self._trainer.learner.encoder.text_columns]

    def _table(self, rows: Table | Rows) -> pd.DataFrame:
        """Read the rows to decide on, from a DataFrame, a list of dicts or a path."""
        schema = self._trainer.schema
        for keys in {tuple(_mapping(row)) for row in rows} if isinstance(rows, list) else ():
            schema.check(keys)
        required = schema.required or [] if schema.source else []
        frame = read_table(rows, required, self._text_columns(), are_new=True)
        schema.check(list(frame))
        return frame

    def _asked(
        self, rows: Any, allowed: Any, question: Question
    ) -> tuple[np.ndarray, pd.Index | None, Arms]:
        """Return each row's answer, the rows' index unless there is just one, and the arms."""
        main = self._trainer.current()
        if isinstance(rows, Mapping | pd.Series):
            self._trainer.schema.check(row := _mapping(rows))
            barred, point = main.arms.barred(allowed), main.encoder.point(row)[None]
            return self._server.ask_points(main, point, barred, question), None, main.arms
        frame = self._table(rows)
        masks = main.arms.barred_by_row(allowed, frame.index)
        found = self._server.ask_table(main, main.encoder.points(frame), masks, question)
        return found, frame.index, main.arms


def _ledger(wait: Any, default_reward: Any) -> Ledger:
    if default_reward is not None:
        default_reward = _checked_reward("default_reward", default_reward, None)
    if wait is None:
        if default_reward:
            raise ValueError("default_reward applies after a wait; give wait= as well")
        return Ledger(None, None)
    wait = pd.Timedelta(wait) if isinstance(wait, np.timedelta64) else wait
    if not isinstance(wait, timedelta):
        if isinstance(wait, float | str):
            allowed = "a whole number of decisions, or a datetime.timedelta"
            raise TypeError(arguments.refusal("wait", allowed, wait))
        wait = arguments.integer("wait", wait, 0, MAX_PENDING)
    elif wait <= timedelta(0):
        raise ValueError(arguments.refusal("wait", "a time above 0", wait))
    return Ledger(wait, default_reward)


def _checked_reward(name: str, value: Any, limits: tuple[float, float] | None) -> float:
    low, high = limits or (-arguments.MAX_REWARD, arguments.MAX_REWARD)
    value = float(value) if isinstance(value, bool | np.bool_) else value
    return arguments.number(name, value, low, high)


def _by_arm(found: np.ndarray, index: pd.Index | None, arms: Arms) -> pd.DataFrame | pd.Series:
    found, names = found[:, [name not in arms.retired for name in arms.names]], arms.active()
    return pd.Series(found[0], names) if index is None else pd.DataFrame(found, index, names)


def _mapping(row: Any) -> Mapping[Any, Any]:
    if isinstance(row, pd.Series):
        return dict(row)
    if not isinstance(row, Mapping):
        raise TypeError(arguments.refusal("row", "a dict from columns to values, or a Series", row))
    return row
