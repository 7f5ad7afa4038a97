"""A policy that was trained elsewhere, as an agent that no longer learns its weights."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar, Protocol

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from covbandit_gym import arguments
from covbandit_gym.wrappers import LastPull

from ..core.agent import Agent
from ..core.task import Environment

Wrap = Callable[[gym.Env[Any, Any]], gym.Env[Any, Any]]
Decide = Callable[[Any, Any, np.random.Generator], Any]


class TrainedModel(Protocol):
    """A trained model has Stable-Baselines3's `predict`, and is played as a fixed policy."""

    def predict(self, observation: Any, /) -> Any: ...


def trained(
    policy: TrainedModel | Callable[..., tuple[Any, Any]],
    wrap: Wrap | None = None,
    deterministic: bool = True,
) -> type[Agent]:
    """Return an agent class that plays a fixed policy in `compare`. Each run starts afresh.

    Args:
        policy: a model with Stable-Baselines3's `predict`, recurrent or not. Or a function
            `(obs, state) -> (action, state)`, whose state starts as None; a third parameter gets
            a NumPy generator for the run's seed.
        wrap: from an env to the env that the policy was trained on, such as `LastPull`. The
            other agents still see the plain env. A model that has `LastPull`'s space gets it
            unasked.
        deterministic: for a model, as in its `predict`.

    Examples:
        >>> def threshold(obs, state):
        ...     return int(obs[0] > 0.4), state
        >>> contestants = {"threshold": agents.trained(threshold), "random": "uniform"}
        >>> results = agents.compare("OneArmedBandit-v0", contestants, 2, n_jobs=1, horizon=200)
        >>> results.table()["regret"].round().to_dict()
        {'threshold': 0.0, 'random': 28.0}
    """
    arguments.flag("deterministic", deterministic)
    if not (wrap is None or callable(wrap)):
        raise TypeError(arguments.refusal("wrap", "a function from an env to an env", wrap))
    if is_model(policy):
        name, space = type(policy).__name__, getattr(policy, "observation_space", None)
        decide = _frozen(policy, deterministic)
    elif callable(policy) and not isinstance(policy, type):
        name, space = getattr(policy, "__name__", type(policy).__name__), None
        inputs = 2 + arguments.takes(getattr(policy, "forward", policy), 2, "rng")

        def decide(*given: Any) -> Any:
            return policy(*given[:inputs])
    else:
        raise TypeError(arguments.refusal("policy", "a trained model or a function", policy))
    arms = getattr(policy, "action_space", None)
    return type(name, (Trained,), {"recipe": (decide, wrap, space, arms)})


def is_model(policy: Any) -> bool:
    """Return whether this has Stable-Baselines3's `predict`, which scikit-learn's is not."""
    predict = None if isinstance(policy, type) else getattr(policy, "predict", None)
    return callable(predict) and "episode_start" in arguments.keywords(predict)


class Trained(Agent):
    """A trained agent plays a fixed policy.

    Its wrappers see a stand-in env, which repeats what the agent is told and has no `info`.
    """

    recipe: ClassVar[tuple[Decide, Wrap | None, Any, Any]]

    def __init__(self, env: Environment, seed: int | None = None) -> None:
        super().__init__(env, seed)
        _, wrap, space, arms = self.recipe
        self._echo = _Echo(self.observation_space, self.action_space)
        plain = gym.wrappers.TimeLimit(self._echo, self.horizon) if self.horizon else self._echo
        if wrap is None and space is not None and space.shape != plain.observation_space.shape:
            wrap = LastPull
        self._wrapped = wrap(plain) if wrap else None
        shown = (self._wrapped or plain).observation_space
        if space is not None and space.shape != shown.shape:
            raise ValueError(
                f"the policy takes observations of shape {space.shape}, but the env gives "
                f"{self.task.shape}, and {shown.shape} when wrapped; pass the wrappers that it was "
                "trained with to agents.trained(policy, wrap=...)"
            )
        if arms not in (None, self.action_space):
            raise ValueError(f"the policy's actions are {arms}, the env's {self.action_space}")
        self._state: Any = None
        self._pull: tuple[Any, float | None] | None = None  # the last arm, and its reward if known

    def act(self, obs: ArrayLike) -> int:
        self.task.row(obs)
        found = self.recipe[0](self._shown(obs), self._state, self.rng)
        if not isinstance(found, tuple) or len(found) != 2:
            raise TypeError(arguments.refusal("the policy's result", "(action, state)", found))
        action, self._state = found
        action = action.item() if np.shape(action) == (1,) else action
        self._pull = action, None
        return action  # type: ignore[no-any-return]

    def update(self, obs: ArrayLike, action: int, reward: float) -> None:
        self._pull = action, self.task.feedback(action, reward)[1]

    def _shown(self, obs: Any) -> Any:
        if self._wrapped is None:
            return obs
        self._echo.obs = obs
        if self._pull is None:
            return self._wrapped.reset(seed=self.seed)[0]
        arm, self._echo.reward = self._pull
        if self._echo.reward is None:
            raise ValueError(
                "a policy with wrappers needs each reward before its next decision, so it cannot "
                "run with delay or batch"
            )
        return self._wrapped.step(arm)[0]


class _Echo(gym.Env[Any, Any]):
    obs: Any = None
    reward: Any = None

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self.obs, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self.obs, self.reward, False, False, {}


def _frozen(model: Any, deterministic: bool) -> Decide:
    """Return the model's policy as it is now, whatever training follows."""
    if hasattr(model, "get_vec_normalize_env"):
        from .sb3.frozen import Frozen

        return Frozen(model, deterministic)
    twin = copy.deepcopy(model)

    def decide(obs: Any, state: Any, rng: np.random.Generator) -> Any:
        return twin.predict(obs, state, np.array([state is None]), deterministic)

    return decide
