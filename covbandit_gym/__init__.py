"""This package has Gymnasium environments for nonparametric bandits with covariates.

Importing the package registers the ids in `ENV_IDS`; everything heavy waits for `gym.make`.
"""

import lazy_loader

from .registration import register_envs

__version__ = "0.3.0.dev0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_envs()
