"""Stable-Baselines3 algorithms as agents."""

import math
import sys
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from covbandit_gym import arguments
from covbandit_gym.extras import needs_extra

from ...core.agent import Agent
from ...core.preprocessing import Preprocessing
from ...core.scaling import Scaling
from ...core.task import Allowed, Environment

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.type_aliases import MaybeCallback

PRESETS: dict[str, dict[str, Any]] = {
    "PPO": {"n_steps": 128, "batch_size": 128, "n_epochs": 4, "learning_rate": 3e-3},
    "A2C": {
        "n_steps": 32,
        "learning_rate": 2e-3,
        "use_rms_prop": False,
        "normalize_advantage": True,
        "ent_coef": 0.01,
    },
    "DQN": {
        "learning_rate": 1e-3,
        "batch_size": 128,
        "train_freq": 8,
        "exploration_fraction": 0.05,
        "exploration_final_eps": 0.01,
    },
}


class SB3Agent(Agent):
    """An SB3 agent runs any Stable-Baselines3 algorithm for discrete actions, held in `model`.

    Observations reach it scaled to the unit cube.

    Args:
        algorithm: the class, or its dotted name, such as "sb3_contrib.QRDQN".
        preset: "bandit" sets gamma=0, Fourier features and, for PPO, A2C and DQN, frequent
            updates; it also centres rewards that lie far from 0. "default" keeps the library's
            defaults, which learn little here.
        settings: go to the algorithm, over the preset.

    Examples:
        >>> env = gym.make("NonparamBandit-v0")
        >>> agent = agents.SB3Agent(env, seed=0, algorithm="stable_baselines3.A2C").learn(64)
        >>> type(agent.model).__name__, agent.model.gamma, agent.model.num_timesteps
        ('A2C', 0.0, 64)
    """

    algorithm = "stable_baselines3.PPO"
    unsaved = Agent.unsaved | {"_trainer", "preprocessing"}
    search_space: ClassVar = {"learning_rate": (0.0001, 0.03)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        algorithm: str | type | None = None,
        preset: str = "bandit",
        **settings: Any,
    ) -> None:
        super().__init__(env, seed)
        arguments.one_of("preset", preset, ("bandit", "default"))
        with needs_extra("sb3"):
            from .features import FourierFeatures
            from .trainer import Trainer, can_drive

        found = _resolve(algorithm or self.algorithm)
        if not can_drive(found):
            raise ValueError(
                "algorithm must be a Stable-Baselines3 class that collects experience in the "
                f"standard on-policy or off-policy way, got {found!r}"
            )
        valid = [
            name for name in arguments.keywords(found) if name not in ("policy", "env", "seed")
        ]
        arguments.known_keywords(found.__name__, settings, ["preset", *valid])

        if preset == "bandit":
            features = {} if self.task.levels else {"features_extractor_class": FourierFeatures}
            policy = {"policy_kwargs": features | (settings.get("policy_kwargs") or {})}
            settings = {"gamma": 0.0} | PRESETS.get(found.__name__, {}) | settings | policy
        self.preprocessing, self._unanswered = Preprocessing(Scaling(self.task)), 0
        seed, settings = int(self.rng.integers(2**32)), {"device": "cpu"} | settings
        self._trainer = Trainer(found, self.as_model_sees(), seed, self.horizon, settings)
        if preset == "bandit":
            self._trainer.origin = None

    def given_params(self) -> dict[str, Any]:
        given = super().given_params()
        if isinstance(found := given.get("algorithm"), type):  # a file can hold only the name
            given["algorithm"] = f"{found.__module__}.{found.__name__}"
        return given

    @property
    def model(self) -> "BaseAlgorithm":
        """The library's own object. It sees observations scaled to the unit cube."""
        self._catch_up()
        return self._trainer.model

    def as_model_sees(self, env: gym.Env[Any, Any] | None = None) -> gym.Env[Any, Any]:
        """Return an env with `model`'s observations and actions, as for `EvalCallback`.

        Examples:
            >>> agent = agents.make("a2c", gym.make("MountainCar-v0"), seed=0)
            >>> agent.as_model_sees(gym.make("MountainCar-v0")).observation_space
            Box(0.0, 1.0, (2,), float32)
        """
        return _ModelsView(self, env)

    def learn(  # type: ignore[override]
        self,
        total_timesteps: int,
        callback: "MaybeCallback" = None,
        log_interval: int = 1,
        tb_log_name: str | None = None,
        progress_bar: bool = False,
    ) -> "SB3Agent":
        """Play exactly this many rounds, unless a callback stops it. The arguments are SB3's.

        It always goes on from the last call, so there is no `reset_num_timesteps`.
        """
        rounds, trainer = arguments.integer("total_timesteps", total_timesteps, 0), self._trainer
        end = self.model.num_timesteps + rounds
        if end > (trainer.span or 0):
            trainer.span = max(end, 2 * (trainer.span or 0) if end > rounds else 0)
        trainer.reporter.name = tb_log_name or trainer.reporter.name
        trainer.reporter.interval = arguments.integer("log_interval", log_interval, 1)
        with trainer.reporter.learning(rounds, callback, progress_bar):
            self._learn_for(rounds, lambda _, info: trainer.hand_over(info=info))
        return self

    def act(self, obs: ArrayLike, allowed: Allowed | None = None) -> int:
        if allowed is not None:
            return self._act_by_formula(obs, allowed)
        self._learn_log()
        arm = self._trainer.act(self._input(obs))
        self.note_decision(obs, arm, math.nan)
        return int(self.task.action_of(arm))

    def update(self, obs: ArrayLike, action: int, reward: float) -> None:
        pull = self.task.row(obs).reshape(self.task.shape), *self.task.feedback(action, reward)
        if self._unanswered or self._trainer.model.gamma:
            self._unanswered = max(self._unanswered - 1, 0)
            self._learn(*pull)
        elif self.preprocessing.defer(*pull):  # in a log's order, its end would undo its start
            self._learn_log()

    def observe_transition(self, following: Any, terminated: bool, truncated: bool) -> None:
        """Take what came of the pull last updated, which matters only with gamma > 0."""
        if (latest := self._trainer.latest) is not None:
            outcome = self._input(following), bool(terminated), bool(truncated)
            self._trainer.latest = type(latest)(*latest[:3], *outcome)

    def choose(self, batch: np.ndarray, deterministic: bool) -> np.ndarray:
        self._catch_up()
        inputs = self._inputs(self.preprocessing.scaling.unit_cube(batch))
        return np.asarray(self.task.action_of(self._trainer.predict(inputs, deterministic)))

    def chances(self, batch: np.ndarray, samples: int) -> np.ndarray:
        self._catch_up()
        return self._trainer.probabilities(
            self._inputs(self.preprocessing.scaling.unit_cube(batch))
        )

    def estimates(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not hasattr(self.model, "q_net") or self._trainer.model.gamma:
            return super().estimates(batch)
        means = self._trainer.values(self._inputs(self.preprocessing.scaling.unit_cube(batch)))
        return means, np.full_like(means, np.nan)

    def note_decision(self, obs: Any, arm: int, probability: float) -> None:
        self._unanswered += 1
        if self.preprocessing.history:
            self.preprocessing.pending.add(np.array(obs, float).tobytes(), arm, probability)

    def generators(self) -> list[object]:
        return [self._trainer.generators]

    def snapshot(self) -> dict[str, Any]:
        parts = {
            "trainer": self._trainer.snapshot(),
            "preprocessing": self.preprocessing.snapshot(),
        }
        return super().snapshot() | parts

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._trainer.restore(snapshot.pop("trainer"))
        self.preprocessing.restore(snapshot.pop("preprocessing"))
        super().restore(snapshot)

    def _learn(self, obs: Any, arm: int, reward: float) -> None:
        self._watch_scale(obs, arm, reward)
        self._trainer.update(self._input(obs), arm, reward)

    def _watch_scale(self, obs: Any, arm: int, reward: float) -> None:
        # The frame settles within the first few pulls, so the network need not start again.
        kept = self.preprocessing
        decision = kept.pending.take(np.array(obs, float).tobytes(), arm)
        if (frame := kept.keep(obs, arm, reward, *decision)) is not None:
            kept.scaling.frame = frame

    def _learn_log(self) -> None:
        for pull in self.preprocessing.shuffled_log(self.rng):
            self._learn(*pull)

    def _catch_up(self) -> None:
        self._learn_log()
        self._trainer.hand_over()

    def _input(self, obs: Any) -> np.ndarray:
        return self._inputs(self.preprocessing.scaling.point(obs))

    def _inputs(self, x: np.ndarray) -> np.ndarray:
        levels = self.task.levels
        return np.asarray(x[..., 0] * levels).astype(np.int64) if levels else x.copy()


class _ModelsView(gym.Env[Any, Any]):
    """A view shows an env in the model's terms. `model.learn` steps the agent's own through it."""

    def __init__(self, agent: SB3Agent, env: Any) -> None:
        self._agent, self._env, levels = agent, env, agent.task.levels
        self.observation_space = (
            spaces.Discrete(levels) if levels else spaces.Box(0, 1, (agent.dim,))
        )
        self.action_space = spaces.Discrete(agent.n_arms)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if (self._env or self._agent.env) is None:
            raise ValueError("this agent has no env to learn on; load it with env=...")
        obs, info = (self._env or self._agent.env).reset(seed=seed, options=options)
        return self._agent._input(obs), info

    def step(self, action: Any) -> tuple[Any, ...]:  # type: ignore[override]
        agent = self._agent
        obs, reward, *rest = (self._env or agent.env).step(agent.task.action_of(int(action)))
        if self._env is None:
            agent._watch_scale(obs, int(action), reward)
            reward -= agent._trainer.origin or 0
        return agent._input(obs), reward, *rest


class PPO(SB3Agent):
    """Stable-Baselines3's PPO, with a preset for bandits. See `SB3Agent`."""

    search_space: ClassVar = {"learning_rate": (0.0003, 0.03), "ent_coef": (0.001, 0.1)}


class A2C(SB3Agent):
    """Stable-Baselines3's A2C, with a preset for bandits. See `SB3Agent`."""

    algorithm = "stable_baselines3.A2C"
    search_space: ClassVar = {"learning_rate": (0.0003, 0.03), "ent_coef": (0.001, 0.1)}


class DQN(SB3Agent):
    """Stable-Baselines3's DQN, with a preset for bandits. See `SB3Agent`."""

    algorithm = "stable_baselines3.DQN"
    search_space: ClassVar = {"learning_rate": (0.0001, 0.01), "exploration_fraction": (0.01, 0.3)}


def _resolve(algorithm: Any) -> Any:
    if isinstance(algorithm, str):
        # The name may come from a saved file, which must not get just any module imported.
        module = algorithm.rpartition(".")[0]
        if module in sys.modules or module.split(".")[0] in ("stable_baselines3", "sb3_contrib"):
            algorithm = getattr(resolve_name(module), algorithm.rpartition(".")[2], algorithm)
    if not isinstance(algorithm, type):
        allowed = (
            "a class, or its dotted name in stable_baselines3, sb3_contrib or an imported module"
        )
        raise ValueError(arguments.refusal("algorithm", allowed, algorithm))
    return algorithm
