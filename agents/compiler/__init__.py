"""Agents compile through a faster pipeline on tested releases of numba, and plainly on others.

The pipeline uses private parts of numba. Both ways give the same decisions.
"""

import numba

from covbandit_gym import jit
from covbandit_gym.jit import F

TESTED_RELEASES = ("0.62.1", "0.68.1")  # add one only together with a run of the tests on it
IS_TESTED = numba.__version__ in TESTED_RELEASES

if IS_TESTED:
    from .pipeline import ENTRY_OPTIONS, IN_PLACE_OPTIONS, KERNEL_OPTIONS
else:
    ENTRY_OPTIONS = IN_PLACE_OPTIONS = KERNEL_OPTIONS = {}


def kernel(function: F) -> F:
    """Let compiled code call `function`, inlined and without reference counting.

    A kernel cannot allocate or return arrays: its scratch space comes in as an argument.

    Examples:
        >>> import numba
        >>> from agents.kernels import kernel
        >>> @kernel
        ... def cell(x, bins):
        ...     return min(int(x[0] * bins), bins - 1)
        >>> numba.njit(lambda x: cell(x, 10))(np.array([0.25]))
        2
    """
    return jit.kernel(function, **KERNEL_OPTIONS)


def long_kernel(function: F) -> F:
    """Mark a kernel that is not inlined, since a copy in each caller would be slow to compile."""
    return jit.kernel(function, forceinline=False, **KERNEL_OPTIONS)


def compiled(function: F, *, cache: bool = True, nogil: bool = True) -> F:
    """Compile `function` at its first call. With `cache`, keep the code between processes.

    It must not return arrays in a tuple: numba would turn a Ctrl-C into a SystemError.

    Args:
        nogil: other threads go on meanwhile, as a policy's decisions do during a fit.
    """
    return jit.compiled(function, cache=cache, nogil=nogil, **ENTRY_OPTIONS)


def in_place(function: F, *, nogil: bool = True) -> F:
    """Compile and cache a function that allocates nothing, and so needs no reference counts."""
    return jit.compiled(function, nogil=nogil, **IN_PLACE_OPTIONS)
