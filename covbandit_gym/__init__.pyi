from .checks import check_problem as check_problem
from .env import BanditEnv as BanditEnv
from .noise import Noise as Noise
from .problem import Problem as Problem
from .registration import ENV_IDS as ENV_IDS
from .wrappers import LastPull as LastPull
from .wrappers import VectorLastPull as VectorLastPull

__version__: str
