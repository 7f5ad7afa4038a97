"""One Gymnasium environment class serves every id, which picks the problem behind it."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from operator import index
from typing import Any, NamedTuple, SupportsIndex

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from . import arguments
from .instances import Instances, checked_instance
from .pickling import Cloudpickled
from .problem import Family, build_problem
from .stream import Block, block_length, draw
from .stream.draws import next_episode, seed_key

METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 30}
SHOWN_PULLS = 200
FIRST_BLOCK = 128  # short, so that a reset is cheap


class InvalidAction(ValueError):
    """An action is none of the env's arms."""


def checked_action(action: Any, n_arms: int, first: int = 0) -> int:
    """Return the action as a Python integer. NumPy integers and 0-d arrays pass; 0.9 does not."""
    try:
        if first <= index(action) < first + n_arms:
            return int(action)
    except TypeError:
        pass
    allowed = f"an integer from {first} to {first + n_arms - 1}"
    shape = getattr(action, "shape", ())
    hint = f", which has shape {tuple(shape)}; pass one number" if shape else ""
    raise InvalidAction(arguments.refusal("action", allowed, action) + hint)


def implied_seed(
    env: gym.Env[Any, Any] | gym.vector.VectorEnv[Any, Any, Any], is_first: bool
) -> int | None:
    """Return the seed that an unseeded reset stands for, or None to go on to the next episode.

    A first reset takes Gymnasium's `np_random_seed`. Once `np_random` has been assigned, which
    Gymnasium marks with -1, each reset takes a seed from that generator.
    """
    if env.np_random_seed != -1:
        return env.np_random_seed if is_first else None
    engine = env.np_random.bit_generator
    entropy = getattr(engine.seed_seq, "entropy", None)
    is_unused = type(entropy) is int and str(engine.state) == str(np.random.PCG64(entropy).state)
    drawn = int(env.np_random.integers(2**63))
    return entropy if is_unused else drawn  # default_rng(5) is as good as seed=5


class Place(NamedTuple):
    """An env's position in its stream and its problem settle all that it does next."""

    episode: int  # the key
    round: int
    instance: int | None = None  # under `instances=`
    regret: float = 0.0  # of the episode so far


class BanditEnv(Cloudpickled, gym.Env[Any, Any]):
    """This Gymnasium env plays a bandit problem, and one episode is one run.

    An episode is truncated after `horizon` pulls, and never terminated.

    `info["regret"]` is the round's pseudo-regret and `info["best_arm"]` the arm with the highest
    mean, both for the covariate that was acted on. The step that reaches the horizon adds
    `info["episode_regret"]`.

    Args:
        problem: a `Problem` subclass, to which `parameters` go. An id sets it.
        instances: a count, range or list. Each reset then takes one of these instances as
            `problem`, and names it in `info["instance"]`. Seed s takes number s of them, counted
            round and round; an unseeded reset takes one at random; `options={"instance": i}` any.

    Examples:
        >>> env = gym.make("ConstantBandit-v0", means=[0.25, 0.75], horizon=100)
        >>> obs, info = env.reset(seed=0)
        >>> steps = [env.step(0) for _ in range(100)]
        >>> obs, reward, terminated, truncated, info = steps[-1]
        >>> truncated, info["episode_regret"]
        (True, 50.0)
    """

    metadata = METADATA

    def __init__(
        self,
        problem: Family,
        render_mode: str | None = None,
        instances: int | Iterable[int] | str | None = None,
        **parameters: Any,
    ) -> None:
        self.given: dict[str, Any] = {"problem": problem, "render_mode": render_mode}
        self.given |= {"instances": instances} | parameters
        self.instances = None if instances is None else Instances(problem, parameters, instances)
        self.instance = self.instances.numbers[0] if self.instances else None
        self.problem = (
            self.instances.first if self.instances else build_problem(problem, parameters)
        )
        self.metadata = deepcopy(self.metadata)  # Gymnasium's vector envs write to it
        if render_mode is not None:
            self.render_mode = arguments.one_of(
                "render_mode", render_mode, METADATA["render_modes"]
            )
        self.horizon = self.problem.horizon
        self.observation_space = self.problem.observation_space()
        self.action_space = gym.spaces.Discrete(self.problem.n_arms)
        self.episode: int | None = None  # the key of the current episode
        self._n_arms = self.problem.n_arms
        self._actions: list[int] = []
        self._start = self._row = self._rows = 0
        self._regret = 0.0

    @property
    def round(self) -> int:
        """The round is the number of pulls made so far in this episode."""
        return self._start + self._row

    @property
    def place(self) -> Place | None:
        if self.episode is None:
            return None
        return Place(self.episode, self.round, self.instance, self._regret)

    def wanted_instance(self, options: dict[str, Any] | None, *others: str) -> Any:
        """Check the options of a reset, of which `others` are valid too."""
        for name in options or ():
            if name == "instance" and not self.instances:
                raise ValueError("reset has no option 'instance' unless the env has instances=")
            if name not in (valid := (*others, *["instance"] * bool(self.instances))):
                raise ValueError(
                    f"reset has no option {name!r}; valid names: {', '.join(valid) or 'none'}"
                )
        return (options or {}).get("instance")

    def is_showing(self, obs: ArrayLike) -> bool:
        """Say whether this is the observation of the round about to be played."""
        return self.episode is not None and np.array_equal(self._obs[self._row], obs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray | np.int64, dict[str, Any]]:
        """Start a run. The seed picks covariates and noise, and under `instances` the problem.

        Examples:
            >>> env = gym.make("FieldBandit-v0", instances=range(10, 20))
            >>> env.reset(seed=3)[1], env.reset(options={"instance": 7})[1]
            ({'instance': 13}, {'instance': 7})
        """
        if (instance := self.wanted_instance(options)) is not None:
            instance = checked_instance(instance)
        if seed is None:
            seed = implied_seed(self, self.episode is None)
        else:
            super().reset(seed=(seed := arguments.integer("seed", seed, 0)))
        episode = next_episode(self.episode) if seed is None else seed_key(seed)
        if not self.instances:
            return self.seek(Place(episode, 0)), {}
        instance = self.instances.chosen(seed, episode) if instance is None else instance
        return self.seek(Place(episode, 0, instance)), {"instance": instance}

    def seek(self, place: Place, actions: Sequence[int] = ()) -> np.ndarray | np.int64:
        """Jump to a position and return its observation. `render` shows `actions` as the latest."""
        if self.instances and place.instance is not None:
            self.problem, self.instance = self.instances.problem(place.instance), place.instance
        self._load(place.episode, place.round, FIRST_BLOCK)
        self._actions, self._regret = list(actions), place.regret
        return self._obs[0]

    def step(
        self, action: SupportsIndex
    ) -> tuple[np.ndarray | np.int64, float, bool, bool, dict[str, Any]]:
        """Pull an arm for the covariate last shown, and show the next.

        Examples:
            >>> env = gym.make("ConstantBandit-v0", means=[0.0, 1.0])
            >>> obs, info = env.reset(seed=0)
            >>> env.step(0)[1:]
            (0.0, False, False, {'regret': 1.0, 'best_arm': 1})
        """
        if type(action) is not int or not 0 <= action < self._n_arms:
            action = checked_action(action, self._n_arms)
        if self._row == self._rows:
            self._load_next()
        row = self._row
        self._row = following = row + 1
        self._actions.append(action)
        best, means = self._best_arm[row], self._means
        regret = means[row, best] - means[row, action]
        self._regret += regret
        info = {"regret": regret, "best_arm": best}
        if is_last := following == self._end:
            info["episode_regret"] = self._regret
        return self._obs[following], self._rewards[row, action], False, is_last, info

    def peek(self) -> Block:
        """Return the round about to be played, with its answers, for reference agents."""
        return draw(self.problem, self._running_episode(), self.round, 1)

    def render(self) -> np.ndarray | None:
        if self.render_mode is None:
            return None
        from .drawing.frames import canvas_of

        actions = np.array(self._actions[-SHOWN_PULLS:], np.int64)
        return canvas_of(self.problem).frame(self._running_episode(), self.round, actions)

    def _running_episode(self) -> int:
        if self.episode is None:
            raise gym.error.ResetNeeded("call reset() first")
        return self.episode

    def _load_next(self) -> None:
        episode = self._running_episode()
        if self.round == self.horizon:
            raise gym.error.ResetNeeded(f"all {self.horizon} pulls are made; call reset()")
        self._load(episode, self.round, 4 * self._rows)
        del self._actions[:-SHOWN_PULLS]

    def _load(self, episode: int, t: int, rows: int) -> None:
        rows = min(rows, block_length(self.problem), self.horizon - t)
        block = draw(self.problem, episode, t, rows + 1)
        self.episode, self._start, self._row, self._rows = episode, t, 0, rows
        self._end = self.horizon - t
        self._obs = block.obs
        # A memoryview hands out Python numbers, in a third of the time of an array.
        self._means: Any = block.means.data
        self._rewards: Any = block.rewards.data
        self._best_arm: Any = block.best_arm.data

    def attributes(self) -> dict[str, Any]:
        block = ("_obs", "_means", "_rewards", "_best_arm")  # it is drawn again
        return {name: value for name, value in vars(self).items() if name not in block}

    def revive(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _actions=list(attributes["_actions"]))
        self.metadata = deepcopy(self.metadata)
        if self.episode is not None:
            self._load(self.episode, self.round, FIRST_BLOCK)
