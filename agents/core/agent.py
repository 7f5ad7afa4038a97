"""The interface that every agent has."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from covbandit_gym import arguments
from covbandit_gym.env import Place
from covbandit_gym.stream import seed_key

from ..saving import archive
from .envs import bandit_in
from .forms import add_forms, has_added_form
from .importance import importances
from .loops.steps import Steps, Watcher
from .parameters import Parameterised
from .probabilities import NoModel, drawn, redistributed, substitutes
from .sampling import Copies, frequencies
from .task import Allowed, Environment, Task

A = TypeVar("A", bound="Agent")
MAX_SAMPLES = 10**7


class Agent(Parameterised, ABC):
    """An agent chooses arms and learns from their rewards. A subclass writes `act` and `update`.

    The other methods come with it. Three of them check their arguments and then call a hook, which
    a subclass may define: `predict` calls `choose`, `probabilities` calls `chances`, and `estimate`
    calls `estimates`. A subclass's `act` is wrapped so that it also takes `allowed=`, and its
    `update` so that it also takes many pulls.

    Attributes:
        n_arms, dim, horizon: from the env; `horizon` is None where it has none.
        observation_space, action_space: the env's. The actions' `sample` follows `seed`.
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
        {"env", "task", "observation_space", "action_space", "_seeded_action_space", "_arguments"}
    )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        add_forms(cls)

    def __init__(self, env: Environment, seed: int | None = None) -> None:
        self.task: Task = Task.of(env)
        self.env: Any = None if env is self.task else env
        self.observation_space = env.observation_space
        self.action_space = self._seeded_action_space = copy.copy(env.action_space)
        self.n_arms, self.dim, self.horizon = self.task.n_arms, self.task.dim, self.task.horizon
        self.seed = None if seed is None else arguments.integer("seed", seed, 0)
        self.rng = np.random.default_rng(seed_key(seed, "agent"))
        self._seeded_action_space.seed(seed_key(seed, "action space"))
        # Where `learn` stopped: the next observation and, in this package's envs, the place.
        self._bookmark: dict[str, Any] | None = None

    @abstractmethod
    def act(self, obs: ArrayLike) -> int:
        """Return the arm to pull for this observation. Each call is one decision.

        Callers may add `allowed=`, a list of arms; a subclass need not take it. `agents.decide`
        makes the same decision, and also returns its probability.

        Examples:
            >>> env = gym.make("NonparamBandit-v0", n_arms=3)
            >>> agent, (obs, _) = agents.make("binned-ucb", env, seed=0), env.reset(seed=0)
            >>> agent.act(obs) in (0, 1, 2), agent.act(obs, allowed=[2])
            (True, 2)
        """

    @abstractmethod
    def update(self, obs: ArrayLike, action: int, reward: float) -> None:
        """Learn from one pull. It may come late, or out of order.

        Callers may also pass arrays with a row for each of many pulls; a subclass gets them singly.

        Examples:
            >>> agent = agents.make("binned-ucb", gym.make("NonparamBandit-v0"), seed=0)
            >>> agent.update([0.3], 0, 0.0)
            >>> agent.update(np.array([[0.3], [0.3]]), [1, 1], [1.0, 0.0])
            >>> agent.estimate([0.3])[0].tolist()
            [0.0, 0.5]
        """

    def estimate(self, observation: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return each arm's estimated mean reward, and that estimate's standard deviation.

        Each is (n, arms) for a batch, and (arms,) for one observation. NaN stands for unknown.

        Examples:
            >>> env = gym.make("ConstantBandit-v0", means=[0.4, 0.6])
            >>> means, sds = agents.make("ucb", env, seed=0).learn(10_000).estimate([0.5])
            >>> means.round(1).tolist(), bool(sds[1] < sds[0])  # it has pulled the better arm more
            ([0.4, 0.6], True)
        """
        batch, single = _initialised(self).task.batch(observation)
        means, sds = self.estimates(batch) if len(batch) else np.zeros((2, 0, self.n_arms))
        return (means[0], sds[0]) if single else (means, sds)

    def estimates(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and standard deviations, each (n, arms), as the hook of `estimate`."""
        raise NoModel(f"{type(self).__name__} has no model of the rewards, so it has no estimates")

    def importances(self, batch: ArrayLike) -> np.ndarray:
        """Return each coordinate's share in how the estimated means vary over these observations.

        Examples:
            >>> def means(x):  # the second coordinate plays no part
            ...     return np.column_stack([x[:, 0], 1 - x[:, 0]])
            >>> env = gym.make("CustomBandit-v0", dim=2, means=means)
            >>> agent = agents.make("linucb", env, seed=0).learn(5000)
            >>> agent.importances(np.random.default_rng(0).random((200, 2))).round(1).tolist()
            [1.0, 0.0]
        """
        x = _initialised(self).task.batch(batch)[0].reshape(-1, self.dim)
        return importances(lambda x: self.estimate(x.reshape(-1, *self.task.shape))[0], x)

    def predict(
        self,
        observation: ArrayLike,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, None]:
        """Return actions for one observation or a batch, as Stable-Baselines3's `predict` does.

        It changes nothing in the agent. With `deterministic`, an action is the arm believed best,
        without exploration; see `exploring`.

        Examples:
            >>> env = gym.make("OneArmedBandit-v0", theta=0.4)  # arm 1 is best above 0.4
            >>> agent = agents.make("binned-ucb", env, seed=0).learn(5000)
            >>> agent.predict(np.array([[0.1], [0.9]]), deterministic=True)
            (array([0, 1]), None)
        """
        batch, single = _initialised(self).task.batch(observation)
        actions = self.choose(batch, deterministic) if len(batch) else np.zeros(0, int)
        return (actions.reshape(()) if single else actions), None

    def choose(self, batch: np.ndarray, deterministic: bool) -> np.ndarray:
        """Return an action for each row, as the hook of `predict`. By default a copy acts."""
        copies, task = Copies(self, use_overlays=False), self.task
        twin = copies.copy().agent
        if deterministic and twin.exploring is True:  # a subclass may have its own use for the name
            vars(twin)["exploring"] = False
        arms = copies.undoing_draws(lambda: [task.arm_of(twin.act(obs)) for obs in batch.copy()])
        return np.asarray(task.action_of(np.array(arms)))

    def probabilities(
        self, observation: ArrayLike, samples: int = 1000, allowed: Allowed | None = None
    ) -> np.ndarray:
        """Return each arm's probability if `act` were called now, and change nothing.

        The shape is (n, arms) for a batch, and (arms,) for one observation. Where the agent has no
        formula for them, they are the frequencies among `samples` decisions.

        Examples:
            >>> agent = agents.make("uniform", gym.make("NonparamBandit-v0", n_arms=4))
            >>> agent.probabilities([0.5]).tolist()
            [0.25, 0.25, 0.25, 0.25]
            >>> agent.probabilities([0.5], allowed=[0, 3]).tolist()
            [0.5, 0.0, 0.0, 0.5]
        """
        batch, single = _initialised(self).task.batch(observation)
        samples = arguments.integer("samples", samples, 1, MAX_SAMPLES)
        if not len(batch):
            return np.zeros((0, self.n_arms))
        found, _ = self.checked_probabilities(batch, samples, self.task.barred(allowed))
        return np.minimum(found[0] if single else found, 1.0)  # a sum may round to more

    def chances(self, batch: np.ndarray, samples: int) -> np.ndarray:
        """Return the probabilities, (n, arms), as the hook of `probabilities`.

        Define it to give a formula. By default, copies of the agent act `samples` times.
        """
        return frequencies(self, batch, samples)[0]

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
        if _initialised(self).env is None:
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
        """Return numbers about the decision just made. `record=True` makes each a column."""
        return {}

    def partition(self) -> np.ndarray | None:
        """Return the agent's cells as (cells, 2, dim) lower and upper corners, if it has any."""
        return None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent as plain arrays and JSON.

        Examples:
            >>> agent = agents.make("binned-ucb", gym.make("NonparamBandit-v0"), seed=0).learn(500)
            >>> agent.save("agent.npz")
            >>> agents.BinnedUCB.load("agent.npz").act([0.3]) == agent.act([0.3])
            True
        """
        archive.save(_initialised(self), path)

    @classmethod
    def load(
        cls: type[A],
        path: str | os.PathLike[str],
        env: Environment | None = None,
        **parameters: object,
    ) -> A:
        """Read an agent of this class; see `agents.load`."""
        agent: A = archive.load_as(cls, path, env, parameters)
        return agent

    def snapshot(self) -> dict[str, Any]:
        """Return what `save` writes. Override it and `restore` for what a file cannot hold."""
        snapshot = {name: value for name, value in vars(self).items() if name not in self.unsaved}
        if self._bookmark and not self._bookmark["place"]:  # another's env cannot be taken back
            snapshot["_bookmark"] = None
        return snapshot | {
            "_seeded_action_space": self._seeded_action_space.np_random.bit_generator.state
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Take back what `snapshot` gave, on loading."""
        engine = self._seeded_action_space.np_random.bit_generator
        engine.state = snapshot.get("_seeded_action_space", engine.state)
        vars(self).update(snapshot, _seeded_action_space=self._seeded_action_space)

    def rebuild(self, snapshot: dict[str, Any], revision: int) -> None:
        """Take back a snapshot of an earlier `revision`. Loading calls it instead of `restore`."""
        raise ValueError(
            f"this {type(self).__name__} was saved at revision {revision}; the class is at "
            f"{self.revision} and defines no rebuild(snapshot, revision)"
        )

    # The rest serves `decide` and the built-in agents. A user's subclass needs none of it.

    @property
    def has_stateless_act(self) -> bool:
        """Whether a draw from the formula, followed by `note_decision`, can stand in for `act`.

        That is known only of a built-in `act`. Anyone else's may count its calls.
        """
        return _is_built_in(type(self).act) and type(self).chances is not Agent.chances

    @property
    def has_own_formula(self) -> bool:
        """Whether a user wrote `chances`. A built-in one does not describe a subclass's `act`."""
        return not _is_built_in(type(self).chances)

    def checked_probabilities(
        self, batch: np.ndarray, samples: int, barred: np.ndarray | None
    ) -> tuple[np.ndarray, bool]:
        """Return the probabilities for a checked batch, and whether they had to be sampled."""
        if self.has_stateless_act:
            return self._formula_probabilities(batch, samples, barred)
        if barred is not None and not has_added_form(type(self).act):  # it takes `allowed`
            return frequencies(self, batch, samples, **self.task.options_for(barred))
        if self.has_own_formula:
            return self._formula_probabilities(batch, samples, barred)
        found, is_sampled = frequencies(self, batch, samples)
        return self._restricted_to_allowed(found, batch, barred), is_sampled

    def note_decision(self, obs: Any, arm: int, probability: float) -> None:
        """Do the bookkeeping of `act` for an arm that was drawn from the formula."""

    def generators(self) -> list[object]:
        """Return what `act` draws from, apart from generators of Python, NumPy and torch."""
        return []

    def _formula_probabilities(
        self, batch: np.ndarray, samples: int, barred: np.ndarray | None
    ) -> tuple[np.ndarray, bool]:
        found = np.asarray(self.chances(batch, samples))
        return self._restricted_to_allowed(found, batch, barred), False

    def _restricted_to_allowed(
        self, found: np.ndarray, batch: np.ndarray, barred: np.ndarray | None
    ) -> np.ndarray:
        if barred is None:
            return found
        return redistributed(found, barred, substitutes(self, batch, barred))

    def _act_by_formula(self, obs: Any, allowed: Allowed) -> int:
        """Serve a built-in `act` that is given `allowed`."""
        barred = self.task.barred(allowed)
        probabilities = self._formula_probabilities(self.task.single(obs), 1, barred)[0][0].tolist()
        arm = drawn(probabilities, self.rng)
        self.note_decision(obs, arm, probabilities[arm])
        return int(self.task.action_of(arm))


def _is_built_in(method: Any) -> bool:
    """Return whether a method's code is this package's. A decorator can copy its `__module__`."""
    home = getattr(method, "__globals__", {}).get("__name__", "")
    return home.startswith("agents.") and home != add_forms.__module__


def _initialised(agent: A) -> A:
    if not hasattr(agent, "task"):
        raise TypeError(f"{type(agent).__name__}.__init__ must call super().__init__(env, seed)")
    return agent
