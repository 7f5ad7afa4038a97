"""How agents use numba."""

from covbandit_gym.jit import compiled, in_place, kernel, long_kernel

__all__ = ["compiled", "in_place", "kernel", "long_kernel"]
