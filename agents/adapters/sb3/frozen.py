"""What deciding needs of a Stable-Baselines3 model: no env, buffer or logger."""

import pickle
from typing import Any

import cloudpickle
import numpy as np
import torch

from .generators import Generators


class Frozen:
    """A frozen model is a copy of a policy and its normalisation, which no longer learns."""

    def __init__(self, model: Any, deterministic: bool) -> None:
        # Not deepcopy: a policy that has run holds tensors of the last graph, which that refuses.
        self.policy = pickle.loads(cloudpickle.dumps(model.policy)).to("cpu")
        self.scaling = None
        if (venv := model.get_vec_normalize_env()) and venv.norm_obs:  # it pickles only once
            if venv.observation_space.shape != model.observation_space.shape:
                raise ValueError(
                    "VecNormalize must be outside any wrapper that reshapes observations"
                )
            spread = np.sqrt(venv.obs_rms.var + venv.epsilon)
            self.scaling = venv.obs_rms.mean.copy(), spread, venv.clip_obs
        self.deterministic = deterministic

    def __call__(self, obs: Any, state: Any, rng: np.random.Generator) -> Any:
        if self.scaling:
            mean, spread, limit = self.scaling
            obs = np.clip((obs - mean) / spread, -limit, limit).astype(np.float32)

        def predict() -> Any:
            return self.policy.predict(obs, state, np.array([state is None]), self.deterministic)

        if self.deterministic:
            return predict()
        generators = Generators()
        generators.torch = torch.Generator().manual_seed(int(rng.integers(2**62))).get_state()
        return generators.lend(predict)
