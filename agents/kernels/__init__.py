"""The compiled path: an agent's two kernels serve both `act`/`update` and the block loop."""

from ..compiler import kernel
from .agent import CompiledAgent
from .definition import Kernels
from .turn import Turn, best_arm, random

__all__ = ["CompiledAgent", "Kernels", "Turn", "best_arm", "kernel", "random"]
