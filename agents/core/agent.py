"""The interface that every agent has."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.env import Place, checked_action
from covbandit_gym.stream import seed_key

from ..saving import archive
from .decision import barred_arms, best_among, drawn, moved
from .envs import bandit_in
from .forms import add_forms
from .importance import importances
from .loops.steps import Steps, Watcher
from .parameters import Parameterised
from .randomness import sparing_global_generators
from .sampling import frequencies
from .task import Task

A = TypeVar("A", bound="Agent")
MAX_SAMPLES = 10**7
PLAIN_REWARDS = (float, int, np.floating, np.integer, np.bool_)


class CannotCopy(TypeError):
    """The default `predict` cannot serve this agent."""


class NoModel(TypeError):
    """The agent estimates no means."""


class Agent(Parameterised, ABC):
    """Subclass this and write `act` and `update`; the other methods come with it.

    Attributes:
        n_arms, dim, horizon: from the env; `horizon` is None where it has none.
        observation_space, action_space: the env's.
        rng: a NumPy generator made from `seed`, unrelated to the env's stream for that seed.
        exploring: False while `act` serves `predict(deterministic=True)`. Read it in `act` to
            leave out exploration.
        reference: True on agents that see what a contestant may not. Tables mark them.
        revision: raise it when the method changes. Stored runs are then outdated, and a saved
            agent goes through `rebuild`.
        search_space: what `agents.tune` may choose, as in {"width": (0.01, 1.0)}.

    Examples:
        >>> class Greedy(agents.Agent):
        ...     def __init__(self, env, seed=None):
        ...         super().__init__(env, seed)
        ...         self.pulls, self.total = np.ones((2, self.n_arms))
        ...     def act(self, obs):
        ...         return int(np.argmax(self.total / self.pulls))
        ...     def update(self, obs, action, reward):
        ...         self.pulls[action] += 1
        ...         self.total[action] += reward
        >>> env = gym.make("ConstantBandit-v0", means=[0.0, 1.0])
        >>> Greedy(env, seed=0).learn(100).act([0.5])
        1
    """

    exploring = True
    reference: ClassVar[bool] = False
    revision: ClassVar[int] = 1
    search_space: ClassVar[Mapping[str, Any] | None] = None
    # Attributes that the constructor or `load` provides, so that a file need not hold them.
    unsaved: ClassVar[frozenset[str]] = frozenset(
        {"env", "task", "observation_space", "action_space", "_arguments"}
    )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        add_forms(cls)

    def __init__(self, env: Any, seed: int | None = None) -> None:
        self.task: Task = Task.of(env)
        self.env = None if env is self.task else env
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.n_arms, self.dim, self.horizon = self.task.n_arms, self.task.dim, self.task.horizon
        self.seed = None if seed is None else arguments.integer("seed", seed, 0)
        self.rng = np.random.default_rng(seed_key(seed, "agent"))
        # Where `learn` stopped: the next observation and, in this package's envs, the place.
        self._bookmark: dict[str, Any] | None = None

    @abstractmethod
    def act(self, obs: Any) -> int:
        """The arm to pull for this observation.

        Callers may add `allowed=`, a list of arms; a subclass need not take it.

        Examples:
            >>> env = gym.make("NonparamBandit-v0", n_arms=3)
            >>> agent, (obs, _) = agents.make("binned-ucb", env, seed=0), env.reset(seed=0)
            >>> agent.act(obs) in (0, 1, 2), agent.act(obs, allowed=[2])
            (True, 2)
        """

    @abstractmethod
    def update(self, obs: Any, action: int, reward: float) -> None:
        """Learn from one pull. It may come late, or out of order.

        Callers may also pass arrays with a row for each of many pulls; a subclass gets them singly.

        Examples:
            >>> agent = agents.make("binned-ucb", gym.make("NonparamBandit-v0"), seed=0)
            >>> agent.update([0.3], 0, 0.0)
            >>> agent.update(np.array([[0.3], [0.3]]), [1, 1], [1.0, 0.0])
            >>> agent.estimate([0.3])[0].tolist()
            [0.0, 0.5]
        """

    def update_many(self, batch: Any, actions: Any, rewards: Any) -> None:
        """All the pulls are checked before any is learnt."""
        batch, rewards = (
            initialised(self).task.batch(batch)[0],
            arguments.numbers("rewards", rewards),
        )
        if not (len(batch),) == np.shape(actions) == rewards.shape:
            raise ValueError(
                f"there are {len(batch)} observations, so as many actions and rewards are needed; "
                f"got {np.shape(actions)} and {rewards.shape}"
            )
        self.task.rows(batch)
        feedback = list(map(self.checked_feedback, np.asarray(actions).tolist(), rewards.tolist()))
        for obs, (arm, reward) in zip(batch.copy(), feedback, strict=True):
            self.update(obs, arm + self.task.first_arm, reward)

    def act_among(self, obs: Any, allowed: Any) -> int:
        """The work of `act(obs, allowed=...)`."""
        barred, first = barred_arms(allowed, initialised(self).task), self.task.first_arm
        batch = self.task.row(obs).reshape(1, *self.task.shape)
        if type(self).chances is Agent.chances:
            arm = checked_action(self.act(obs), self.n_arms, first) - first
            if barred[arm]:
                arm = drawn(self._substitutes(batch, barred)[0].tolist(), self.rng)
        else:
            chances = self.chances_among(batch, 1, barred)[0].tolist()
            arm = drawn(chances, self.rng)
            self.note_decision(obs, arm, chances[arm])
        return arm + first

    def note_decision(self, obs: Any, arm: int, chance: float) -> None:
        """An arm, counted from 0, was drawn from the probabilities without a call of `act`."""

    def estimate(self, observation: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each arm's estimated mean reward, and that estimate's standard deviation.

        Each is (n, arms) for a batch, and (arms,) for one observation. NaN stands for unknown.

        Examples:
            >>> env = gym.make("ConstantBandit-v0", means=[0.4, 0.6])
            >>> means, sds = agents.make("ucb", env, seed=0).learn(10_000).estimate([0.5])
            >>> means.round(1).tolist(), bool(sds[1] < sds[0])  # it has pulled the better arm more
            ([0.4, 0.6], True)
        """
        batch, single = initialised(self).task.batch(observation)
        self.task.rows(batch)
        means, sds = self.estimates(batch) if len(batch) else np.zeros((2, 0, self.n_arms))
        return (means[0], sds[0]) if single else (means, sds)

    def estimates(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The work of `estimate`."""
        raise NoModel(f"{type(self).__name__} has no model of the rewards, so it has no estimates")

    def importances(self, batch: Any) -> np.ndarray:
        """Each coordinate's share in how the estimated means vary over these observations.

        Examples:
            >>> def means(x):  # the second coordinate plays no part
            ...     return np.column_stack([x[:, 0], 1 - x[:, 0]])
            >>> env = gym.make("CustomBandit-v0", dim=2, means=means)
            >>> agent = agents.make("linucb", env, seed=0).learn(5000)
            >>> agent.importances(np.random.default_rng(0).random((200, 2))).round(1).tolist()
            [1.0, 0.0]
        """
        x = initialised(self).task.rows(self.task.batch(batch)[0])
        return importances(lambda x: self.estimate(x.reshape(-1, *self.task.shape))[0], x)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, None]:
        """Actions for one observation or a batch, as in Stable-Baselines3. Changes nothing.

        With `deterministic`, the arm believed best, unexplored; see `exploring`.

        Examples:
            >>> env = gym.make("OneArmedBandit-v0", theta=0.4)  # arm 1 is best above 0.4
            >>> agent = agents.make("binned-ucb", env, seed=0).learn(5000)
            >>> agent.predict(np.array([[0.1], [0.9]]), deterministic=True)
            (array([0, 1]), None)
        """
        batch, single = initialised(self).task.batch(observation)
        actions = self.choose(batch, deterministic)
        return (actions.reshape(()) if single else actions), None

    def choose(self, batch: np.ndarray, deterministic: bool) -> np.ndarray:
        """The work of `predict`. By default a throwaway copy of the agent acts."""
        self.task.rows(batch)
        twin = self._copied({})
        if deterministic and twin.exploring is True:  # a subclass may have its own use for the name
            vars(twin)["exploring"] = False
        actions = sparing_global_generators(lambda: [twin.act(obs) for obs in batch.copy()])
        return np.array([checked_action(a, self.n_arms, self.task.first_arm) for a in actions], int)

    def probabilities(
        self, observation: Any, samples: int = 1000, allowed: Any = None
    ) -> np.ndarray:
        """The chance of each arm if `act` were called now. Changes nothing.

        (n, arms) for a batch, and (arms,) for one observation. Where the agent has no formula for
        them, they are the frequencies among `samples` decisions.

        Examples:
            >>> agent = agents.make("uniform", gym.make("NonparamBandit-v0", n_arms=4))
            >>> agent.probabilities([0.5]).tolist()
            [0.25, 0.25, 0.25, 0.25]
            >>> agent.probabilities([0.5], allowed=[0, 3]).tolist()
            [0.5, 0.0, 0.0, 0.5]
        """
        batch, single = initialised(self).task.batch(observation)
        self.task.rows(batch)
        samples = arguments.integer("samples", samples, 1, MAX_SAMPLES)
        if not len(batch):
            chances = np.zeros((0, self.n_arms))
        elif allowed is None:
            chances = self.chances(batch, samples)
        else:
            chances = self.chances_among(batch, samples, barred_arms(allowed, self.task))
        return chances[0] if single else chances

    def chances(self, batch: np.ndarray, samples: int) -> np.ndarray:
        """The work of `probabilities`. By default throwaway copies of the agent act."""
        return frequencies(self, self._copied, batch, samples)

    def chances_among(self, batch: np.ndarray, samples: int, barred: np.ndarray) -> np.ndarray:
        """With a 1 in `barred` for each arm that is not allowed."""
        return moved(self.chances(batch, samples), barred, self._substitutes(batch, barred))

    def _substitutes(self, batch: np.ndarray, barred: np.ndarray) -> np.ndarray:
        """A barred arm's turn goes to the best estimate; with none, to any allowed arm."""
        try:
            return best_among(self.estimate(batch)[0], barred)
        except NoModel:
            return best_among(np.zeros((len(batch), self.n_arms)), barred)

    def generators(self) -> list[Any]:
        """What `act` draws from, if not from generators of Python, NumPy or torch."""
        return []

    def _copied(self, memo: dict[int, Any]) -> "Agent":
        memo[id(self.env)] = self.env
        try:
            return copy.deepcopy(self, memo)
        except Exception as error:
            raise CannotCopy(
                f"predict and probabilities act on a copy, and a {type(self).__name__} "
                f"cannot be copied ({error}); define choose(batch, deterministic) and "
                "chances(batch, samples)"
            ) from error

    def learn(self: A, total_timesteps: int) -> A:
        """Play exactly this many rounds of the env, going on from the last call.

        Examples:
            >>> agent = agents.make("binned-ucb", gym.make("NonparamBandit-v0"), seed=0)
            >>> agent.learn(300).learn(200).env.unwrapped.round
            500
        """
        self._learn_for(total_timesteps)
        return self

    def _learn_for(self, rounds: int, watch: Watcher | None = None) -> None:
        rounds = arguments.integer("total_timesteps", rounds, 0)
        if initialised(self).env is None:
            raise ValueError("this agent has no env to learn on; load it with env=...")
        steps, bandit = Steps(self.env, self.task, self._resumed_obs()), bandit_in(self.env)
        try:
            steps.play(self, rounds, watch)
        finally:
            place = bandit and bandit.place and tuple(bandit.place)
            self._bookmark = {"obs": copy.copy(steps.obs), "place": place}

    def _resumed_obs(self) -> Any:
        if self._bookmark is None:
            return self.env.reset(seed=self.seed)[0]
        bandit, place = bandit_in(self.env), self._bookmark["place"]
        if bandit and place and place != (bandit.place or ())[: len(place)]:
            # The env is a new one, or was used meanwhile: take it back to where learning stopped.
            first, _ = self.env.reset()
            if place[1] >= bandit.horizon:
                return first
            bandit.seek(Place(*place))
        return self._bookmark["obs"]

    def diagnostics(self) -> dict[str, float]:
        """Numbers about the decision just made. Under `record=True` each becomes a column."""
        return {}

    def partition(self) -> np.ndarray | None:
        """The agent's cells as (cells, 2, dim) lower and upper corners, if it has any to show."""
        return None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent as plain arrays and JSON.

        Examples:
            >>> agent = agents.make("binned-ucb", gym.make("NonparamBandit-v0"), seed=0).learn(500)
            >>> agent.save("agent.npz")
            >>> agents.BinnedUCB.load("agent.npz").act([0.3]) == agent.act([0.3])
            True
        """
        archive.save(initialised(self), path)

    @classmethod
    def load(cls: type[A], path: str | os.PathLike[str], env: Any = None, **parameters: Any) -> A:
        """Read an agent of this class; see `agents.load`."""
        agent: A = archive.load_as(cls, path, env, parameters)
        return agent

    def snapshot(self) -> dict[str, Any]:
        """What `save` writes. Override it and `restore` for attributes that a file cannot hold."""
        snapshot = {name: value for name, value in vars(self).items() if name not in self.unsaved}
        if self._bookmark and not self._bookmark["place"]:  # another's env cannot be taken back
            snapshot["_bookmark"] = None
        return snapshot

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Take back what `snapshot` gave, on loading."""
        vars(self).update(snapshot)

    def rebuild(self, snapshot: dict[str, Any], revision: int) -> None:
        """In place of `restore`, for a snapshot taken under an earlier `revision`."""
        raise ValueError(
            f"this {type(self).__name__} was saved at revision {revision}; the class is at "
            f"{self.revision} and defines no rebuild(snapshot, revision)"
        )

    def checked_feedback(self, action: Any, reward: Any) -> tuple[int, float]:
        """The arm's number, counted from 0, and the reward as a float."""
        first, limit = self.task.first_arm, arguments.MAX_REWARD
        if isinstance(reward, PLAIN_REWARDS) or (type(reward) is np.ndarray and not reward.ndim):
            reward = float(reward)
        if type(reward) is not float or not -limit <= reward <= limit:
            reward = arguments.number("reward", reward, -limit, limit)
        return checked_action(action, self.n_arms, first) - first, reward


def initialised(agent: A) -> A:
    if not hasattr(agent, "task"):
        raise TypeError(f"{type(agent).__name__}.__init__ must call super().__init__(env, seed)")
    return agent
