"""SB3's logger and callbacks, told of the pulls as its own `learn` would tell them."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import configure_logger

from covbandit_gym.files import expanded

STEPS_A_DUMP = 1000  # off-policy algorithms write their log by episodes, and a run is one episode


class Reporter:
    """A reporter tells the model's logger and callbacks of each pull."""

    def __init__(self, model: Any) -> None:
        self.model, self.callback, self.interval = model, None, 1
        self.name, self._is_open, self._in_rollout = type(model).__name__, False, False
        model._logger = Logger(None, [])

    @contextmanager
    def learning(self, rounds: int, callback: Any, progress_bar: bool) -> Iterator[None]:
        self._open()
        model = self.model
        model._total_timesteps = model.num_timesteps + rounds
        self.callback = hooks = model._init_callback(callback, progress_bar)
        try:
            hooks.on_training_start({"self": model, "total_timesteps": model._total_timesteps}, {})
            yield
            hooks.on_training_end()
            if model.logger.name_to_value:
                model.dump_logs()
        finally:
            self.callback, self._in_rollout = None, False

    def step(self, pull: tuple[Any, ...], info: dict[str, Any]) -> bool:
        """Report a pull, and return False if a callback asks to stop."""
        self._open()
        _, arm, reward, following, terminated, truncated = pull
        self.model.logger.record_mean("rollout/mean_reward", reward)
        self.model._update_info_buffer([info], np.array([terminated or truncated]))
        if self.callback is None:
            return True
        if not self._in_rollout:
            self._in_rollout = True
            self.callback.on_rollout_start()
        self.callback.update_locals(
            {
                "new_obs": following[None],
                "actions": np.array([arm]),
                "rewards": np.array([reward], np.float32),
                "dones": np.array([terminated or truncated]),
                "infos": [info],
            }
        )
        return bool(self.callback.on_step())

    def rollout_ends(self, rounds: int) -> None:
        if self.callback is not None:
            self.callback.on_rollout_end()
        self._in_rollout, t = False, self.model.num_timesteps
        period = rounds if hasattr(self.model, "rollout_buffer") else STEPS_A_DUMP
        if t % (self.interval * period) < rounds and self.model.logger.output_formats:
            self.model.dump_logs()

    def _open(self) -> None:
        """Open the logger at first use, so that an agent that never plays leaves no folder."""
        model = self.model
        if self._is_open:
            return
        model.start_time, model._num_timesteps_at_start = time.time_ns(), model.num_timesteps
        model.ep_info_buffer = deque(maxlen=model._stats_window_size)
        model.ep_success_buffer = deque(maxlen=model._stats_window_size)
        if (model.verbose or model.tensorboard_log) and not model._custom_logger:
            folder = model.tensorboard_log and str(expanded(model.tensorboard_log))
            model._logger = configure_logger(model.verbose, folder, self.name)
        self._is_open = True
