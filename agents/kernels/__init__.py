"""The compiled path: all that the author of a compiled agent needs to import."""

from ..compiler import kernel
from ..core.history import History, record
from ..core.task import Environment
from .agent import CompiledAgent
from .binned import BinnedAgent
from .definition import Kernels
from .turn import Turn, best_arm, random

__all__ = [
    "BinnedAgent",
    "CompiledAgent",
    "Environment",
    "History",
    "Kernels",
    "Turn",
    "best_arm",
    "kernel",
    "random",
    "record",
]
