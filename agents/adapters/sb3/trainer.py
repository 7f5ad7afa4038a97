"""Drive a Stable-Baselines3 model one pull at a time.

SB3's `learn` wants to step the env itself, which rules out late feedback. Here its own policy
acts, its own buffers fill, and its own `train` runs on its own schedule. With feedback in order,
the result is that of `learn`.
"""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from covbandit_gym import arguments

from . import replay
from .generators import Generators
from .reporter import Reporter

COUNTERS = (
    "num_timesteps",
    "_current_progress_remaining",
    "_n_updates",
    "_n_calls",
    "exploration_rate",
)
UNKNOWN_HORIZON = 10_000  # what schedules span at first, where nothing says how long the run is
FAR = 2.0  # rewards whose median is this far from 0, and twice their spread, are centred


class Transition(NamedTuple):
    obs: np.ndarray
    arm: int
    reward: float
    following: Any = None  # SB3 needs it when gamma > 0, so a pull waits until it is known
    terminated: bool = False
    truncated: bool = False


class Trainer:
    """A trainer holds the model, and the pulls that are on their way to it.

    Attributes:
        span: the rounds that schedules are spread over. It doubles when the run passes it.
        origin: what is subtracted from rewards; None until the first training decides.
    """

    def __init__(
        self, algorithm: Any, env: Any, seed: int, horizon: int | None, settings: dict[str, Any]
    ) -> None:
        self.on_policy, self.span = issubclass(algorithm, OnPolicyAlgorithm), horizon
        self.origin: float | None = 0.0
        self.latest: Transition | None = None
        self.rollout: list[Transition] = []
        if not self.on_policy:
            asked = settings.get("buffer_size", arguments.keywords(algorithm).get("buffer_size"))
            largest = arguments.integer("buffer_size", asked or 10**6, 1)
            rows = min(largest, horizon or UNKNOWN_HORIZON)
            settings = settings | {"buffer_size": rows}
        self.generators = Generators()
        python_state = random.getstate()
        try:
            self.model = self._alone(lambda: algorithm("MlpPolicy", env, seed=seed, **settings))
        except AssertionError as error:  # how SB3 refuses settings and spaces
            raise ValueError(f"{algorithm.__name__} refuses this: {error}") from error
        finally:
            random.setstate(python_state)
        self.reporter = Reporter(self.model)
        if not self.on_policy:
            if self.model.train_freq.unit.value != "step":
                raise ValueError("train_freq must count steps: a whole bandit run is one episode")
            replay.let_grow(self.model.replay_buffer, largest)

    def act(self, obs: np.ndarray) -> int:
        model = self.model
        self.hand_over(obs)
        if model.policy.training:
            model.policy.set_training_mode(False)
        if self.on_policy:
            with torch.no_grad():
                return int(
                    self.generators.lend(lambda: model.policy._predict(self._tensor(obs[None])))
                )
        if model.num_timesteps < model.learning_starts:
            return int(model.action_space.sample())
        return int(self.generators.lend(lambda: model.predict(obs[None]))[0][0])

    def update(self, obs: np.ndarray, arm: int, reward: float) -> None:
        self.hand_over(obs)
        self.latest = Transition(obs, arm, reward)

    def predict(self, batch: np.ndarray, deterministic: bool) -> np.ndarray:
        sampler = self.model.action_space.np_random.bit_generator
        kept = sampler.state
        arms, _ = self.generators.lend(
            lambda: self.model.predict(batch, deterministic=deterministic), keep=False
        )
        sampler.state = kept
        return np.asarray(arms, np.int64)

    def probabilities(self, batch: np.ndarray) -> np.ndarray:
        model, n_arms = self.model, int(self.model.action_space.n)
        if self.on_policy:
            model.policy.set_training_mode(False)
            with torch.no_grad():
                logits = model.policy.get_distribution(self._tensor(batch)).distribution.logits
            return np.asarray(logits.double().softmax(dim=1).cpu().numpy())
        is_random = model.num_timesteps < model.learning_starts
        epsilon = 1.0 if is_random else getattr(model, "exploration_rate", 0.0)
        greedy = np.equal.outer(self.predict(batch, True), range(n_arms))
        return np.asarray(epsilon / n_arms + (1 - epsilon) * greedy)

    def values(self, batch: np.ndarray) -> np.ndarray:
        """Return a Q-network's values, in the rewards' units."""
        with torch.no_grad():
            values = self.model.q_net(self._tensor(batch)).double().cpu().numpy()
        return np.asarray(values + (self.origin or 0))

    def hand_over(self, following: Any = None, info: dict[str, Any] | None = None) -> bool:
        """Give the latest pull to the model if it can take it. False if a callback says to stop.

        Args:
            following: stands for the observation after the pull, if none was reported.
            info: for callbacks and the log, never for the model.
        """
        model, pull = self.model, self.latest
        if pull is None or (pull.following is None and following is None and model.gamma):
            return True
        if pull.following is None:
            pull = pull._replace(following=pull.obs if following is None else following)
        self.latest = None
        model.num_timesteps += 1
        self.span = self.span or UNKNOWN_HORIZON
        while model.num_timesteps > self.span:
            self.span *= 2
        goes_on = self.reporter.step(pull, info or {})
        (self._collect if self.on_policy else self._store)(pull)
        return goes_on

    def _collect(self, pull: Transition) -> None:
        model, policy, buffer = self.model, self.model.policy, self.model.rollout_buffer
        self.rollout.append(pull)
        if len(self.rollout) < model.n_steps:
            return
        pulls, self.rollout = self.rollout[-model.n_steps :], []
        obs, arms, rewards, following, terminated, truncated = map(
            np.array, zip(*pulls, strict=True)
        )
        if self.origin is None:
            self.origin = _origin_of(rewards)
        rewards, ended = (rewards - self.origin).astype(np.float32), terminated | truncated
        with torch.no_grad():
            values, log_probs, _ = policy.evaluate_actions(self._tensor(obs), self._tensor(arms))
            for i in np.flatnonzero(truncated & ~terminated).tolist() if model.gamma else ():
                rewards[i] += (
                    model.gamma * policy.predict_values(self._tensor(following[[i]])).item()
                )
            last_value = policy.predict_values(self._tensor(following[-1:]))
        buffer.reset()
        for i, starts in enumerate([False, *ended[:-1]]):
            buffer.add(obs[i : i + 1], arms[i : i + 1], rewards[i], starts, values[i], log_probs[i])
        buffer.compute_returns_and_advantage(last_value, ended[-1:])
        model._update_current_progress_remaining(model.num_timesteps, self.span)
        self.reporter.rollout_ends(model.n_steps)
        self._train()

    def _store(self, pull: Transition) -> None:
        model, buffer = self.model, self.model.replay_buffer
        buffer.add(
            pull.obs[None],
            pull.following[None],
            np.array([pull.arm]),
            [pull.reward - (self.origin or 0)],
            [pull.terminated or pull.truncated],
            [{"TimeLimit.truncated": pull.truncated and not pull.terminated}],
        )
        model._update_current_progress_remaining(model.num_timesteps, self.span)
        model._on_step()
        period = model.train_freq.frequency
        if model.num_timesteps % period:
            return
        self.reporter.rollout_ends(period)
        steps = model.gradient_steps if model.gradient_steps >= 0 else period
        if steps and model.num_timesteps > model.learning_starts:
            if self.origin is None:
                self.origin = _origin_of(buffer.rewards[: buffer.size()])
                buffer.rewards[: buffer.size()] -= self.origin
            self._train(batch_size=model.batch_size, gradient_steps=steps)

    def _train(self, **sizes: int) -> None:
        with torch.enable_grad():
            self._alone(lambda: self.model.train(**sizes))
        self.model.policy.set_training_mode(False)

    def _alone(self, work: Callable[[], Any]) -> Any:
        """Do the work on one thread, which is faster here and gives one result on any cores."""

        def on_one_thread() -> Any:
            threads = torch.get_num_threads()
            try:
                torch.set_num_threads(1)
                return work()
            finally:
                torch.set_num_threads(threads)

        return self.generators.lend(on_one_thread)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=self.model.device)

    def snapshot(self) -> dict[str, Any]:
        model = self.model
        return {
            "weights": model.get_parameters(),
            "counters": {name: vars(model)[name] for name in COUNTERS if name in vars(model)},
            "latest": self.latest and tuple(self.latest),
            "rollout": list(map(tuple, self.rollout)),
            "span": self.span,
            "origin": self.origin,
            "generators": {
                "numpy": self.generators.numpy.state,
                "torch": self.generators.torch.numpy(),
                "actions": model.action_space.np_random,
            },
        } | ({} if self.on_policy else {"replay": replay.snapshot(model.replay_buffer)})

    def restore(self, snapshot: dict[str, Any]) -> None:
        model, generators = self.model, snapshot["generators"]
        # SB3 would take text for the path of another file to open.
        model.set_parameters(dict(snapshot["weights"]), device=model.device)
        vars(model).update({k: v for k, v in snapshot["counters"].items() if k in COUNTERS})
        self.latest = snapshot["latest"] and Transition(*snapshot["latest"])
        self.rollout = [Transition(*pull) for pull in snapshot["rollout"]]
        self.span, self.origin = snapshot["span"], snapshot["origin"]
        self.generators.numpy.state = generators["numpy"]
        self.generators.torch = torch.from_numpy(generators["torch"])
        model.action_space.np_random.bit_generator.state = generators["actions"].bit_generator.state
        if not self.on_policy:
            replay.restore(model.replay_buffer, snapshot["replay"])


def can_drive(algorithm: Any) -> bool:
    loops = OnPolicyAlgorithm.collect_rollouts, OffPolicyAlgorithm.collect_rollouts
    return getattr(algorithm, "collect_rollouts", None) in loops


def _origin_of(rewards: np.ndarray) -> float:
    """Return the level to subtract from rewards, as a network is slow to learn one far from 0."""
    median = float(np.median(rewards))
    return median if abs(median) > max(FAR, 2 * float(rewards.std())) else 0.0
