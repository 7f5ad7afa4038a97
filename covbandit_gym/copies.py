"""Both vector envs step their copies of one env together through this engine."""

import copy as copying
from collections import deque
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np

from . import arguments
from .env import SHOWN_PULLS, BanditEnv, Place
from .instances import Mixed, checked_instance
from .jit import compiled
from .stream import block_length, draw_copies, next_episode, seed_key


class EnvCopies:
    """Copies of the env `template` each end at its horizon, or at `max_episode_steps`."""

    def __init__(self, template: BanditEnv, num_envs: int, max_episode_steps: int | None) -> None:
        self.template, self.problem = template, (problem := template.problem)
        self.size = arguments.integer("num_envs", num_envs, 1, arguments.MAX_COPIES)
        arguments.table_fits(
            f"num_envs={self.size} with dim={problem.dim} and n_arms={problem.n_arms}",
            self.size * (problem.dim + problem.n_arms),
            "Use fewer copies.",
        )
        self.limit = problem.horizon
        if max_episode_steps not in (None, -1):  # to `gym.make`, -1 means no limit
            self.limit = min(
                self.limit, arguments.integer("max_episode_steps", max_episode_steps, 1)
            )
        self.episodes = np.zeros(self.size, np.uint64)
        self.rounds = np.zeros(self.size, np.int64)
        self.regrets = np.zeros(self.size)  # of each episode so far
        self.instances = [template.instance] * self.size
        self._source: Any = problem
        self.steps_to_horizon = 0  # for the copy that is furthest on
        self._seeds = np.full(self.size, None)
        self.running = False
        self._actions: deque[np.ndarray] = deque(maxlen=min(SHOWN_PULLS, 2**22 // self.size))

    def restart(self, mask: np.ndarray, seeds: Any = None, wanted: Any = None) -> None:
        """Begin a new episode in the masked copies, as `BanditEnv.reset` does in one.

        `seeds` and `wanted`, the instances, have one entry per copy, which may be None.
        """
        if not (self.running or mask.all()):
            raise gym.error.ResetNeeded("reset every copy before resetting only some")
        episodes = np.where(mask, next_episode(self.episodes), self.episodes)
        used: dict[int, int] = {}
        if seeds is not None or not self.running:
            for copy in np.flatnonzero(mask).tolist():
                seed = None if seeds is None else seeds[copy]
                if seed is not None or not self.running:
                    used[copy] = seed = self._seed(copy) if seed is None else seed
                    episodes[copy] = seed_key(seed)
        if pool := self.template.instances:
            instances, keys = list(self.instances), episodes.tolist()
            for copy in np.flatnonzero(mask).tolist():
                if wanted is None or wanted[copy] is None:
                    instances[copy] = pool.chosen(used.get(copy), keys[copy])
                else:
                    instances[copy] = checked_instance(wanted[copy])
            self._take(instances)
        self._seeds[list(used)] = np.array(list(used.values()), object)
        self.episodes, self.rounds, self.running = episodes, np.where(mask, 0, self.rounds), True
        self.regrets[mask] = 0
        self._load()

    def _take(self, instances: list[Any]) -> None:
        if pool := self.template.instances:
            self._source, self.instances = Mixed(list(map(pool.problem, instances))), instances

    def finished(self) -> np.ndarray:
        """Return a mask of the copies that have made all `horizon` pulls."""
        return self.rounds == self.problem.horizon

    def call(self, name: str, copies: Iterable[int], *args: Any, **kwargs: Any) -> list[Any]:
        """Call a method of these copies as if each were a single env, and keep where it ends up."""
        results, has_moved = [], False
        for copy in copies:
            single: Any = self.single(copy)
            place = single.place
            results.append(getattr(single, name)(*args, **kwargs))
            if place != single.place:
                if not self.running:
                    self.restart(np.ones(self.size, bool))
                self.episodes[copy], self.rounds[copy], *rest = single.place
                self.instances[copy], self.regrets[copy] = rest
                self._seeds[copy], has_moved = single.np_random_seed, True
        if has_moved:
            self._take(self.instances)
            self._load()
        return results

    def single(self, copy: int) -> BanditEnv:
        """Return a single env in the state of this copy."""
        single = copying.copy(self.template)
        gym.Env.reset(single, seed=self._seed(copy))
        if self.running:
            t, actions = int(self.rounds[copy]), [int(arms[copy]) for arms in self._actions]
            place = Place(
                int(self.episodes[copy]), t, self.instances[copy], self.regrets[copy].item()
            )
            single.seek(place, actions[max(len(actions) - t, 0) :])
        return single

    def _seed(self, copy: int) -> int:
        if self._seeds[copy] is None:
            self._seeds[copy] = seed_key(None)
        return int(self._seeds[copy])

    def observe(self) -> np.ndarray:
        if self._row == len(self._block.obs):
            self._load()
        return self._block.obs[self._row : self._row + self.size].copy()

    def truncated(self) -> np.ndarray:
        if self.steps_to_horizon > 0:
            return np.zeros(self.size, bool)
        return self.rounds >= self.limit

    def pull(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Play one round in every copy: (next observations, rewards, regrets, best arms)."""
        if not self.running:
            raise gym.error.ResetNeeded("call reset() first")
        given = np.asarray(actions)
        if given.dtype.kind not in "iu" or given.shape != (self.size,):
            raise self._refusal(actions)
        arms = given.astype(np.int64)
        rewards, regrets = np.empty(self.size), np.empty(self.size)
        _, means, all_rewards, best_arm = self._block
        totals = self.rounds, self.regrets
        if not _pull(means, all_rewards, best_arm, self._row, arms, *totals, rewards, regrets):
            raise self._refusal(actions)
        best = best_arm[self._row : self._row + self.size].copy()
        self._row += self.size
        self.steps_to_horizon -= 1
        self._actions.append(arms)
        return self.observe(), rewards, regrets, best

    def _load(self) -> None:
        self.steps_to_horizon = self.limit - int(self.rounds.max())
        length = min(block_length(self._source, self.size), max(self.steps_to_horizon, 0) + 1)
        self._block = draw_copies(self._source, self.episodes, self.rounds, length)
        self._row = 0

    def _refusal(self, actions: Any) -> ValueError:
        allowed = f"{self.size} integers from 0 to {self.problem.n_arms - 1}"
        shape = np.shape(actions)
        hint = "" if shape == (self.size,) else f", of shape {shape} and not {(self.size,)}"
        return ValueError(arguments.refusal("actions", allowed, actions) + hint)


@compiled
def _pull(
    means: np.ndarray,
    all_rewards: np.ndarray,
    best_arm: np.ndarray,
    first_row: int,
    arms: np.ndarray,
    rounds: np.ndarray,
    totals: np.ndarray,
    rewards: np.ndarray,
    regrets: np.ndarray,
) -> bool:
    """Fill `rewards` and `regrets`; or return False, with nothing changed, on an invalid arm."""
    for arm in arms:
        if not 0 <= arm < means.shape[1]:
            return False
    for copy, arm in enumerate(arms):
        row = first_row + copy
        rewards[copy] = all_rewards[row, arm]
        regrets[copy] = means[row, best_arm[row]] - means[row, arm]
        rounds[copy] += 1
        totals[copy] += regrets[copy]
    return True
