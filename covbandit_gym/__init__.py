"""Gymnasium environments for nonparametric bandits with covariates.

Importing the package registers the ids in `ENV_IDS`; everything heavy waits for `gym.make`.
"""

from .registration import ENV_IDS, register_envs

__all__ = ["ENV_IDS"]
__version__ = "0.1.0"

register_envs()
