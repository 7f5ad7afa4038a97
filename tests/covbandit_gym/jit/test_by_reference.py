"""Compiled code reads through a `Reference` what Python reads from the tuple."""

import gc
from typing import NamedTuple

import numba
import numpy as np
import pytest

from covbandit_gym.jit.references import Reference


class Inner(NamedTuple):
    flag: bool
    cube: np.ndarray
    nothing: np.ndarray


class Outer(NamedTuple):
    count: int
    inner: Inner
    scale: float
    out: np.ndarray


def outer(dtype=np.float32, flag=True):
    cube = np.arange(24).reshape(2, 3, 4).astype(dtype)
    return Outer(-7, Inner(flag, cube, np.zeros((0, 5))), -0.1, np.zeros(6))


def read(s):
    s.out[0], s.out[1], s.out[2] = s.count, s.scale, s.inner.flag
    s.out[3], s.out[4] = s.inner.cube[1, 2, 1], s.inner.cube[1][:, 3].sum()
    s.out[5] = s.inner.nothing.size + s.inner.nothing.shape[1]


def test_every_kind_of_field_and_a_change_of_type():
    compiled = numba.njit(read)
    for value in (outer(), outer(np.int16, False)):
        compiled(Reference(value))
        assert value.out.tolist() == [-7, -0.1, value.inner.flag, 21, 15 + 19 + 23, 5]


def test_numpy_scalars_and_arrays_of_flags():
    value = outer(bool, np.False_)._replace(count=np.uint8(7), scale=np.float32(0.5))
    numba.njit(read)(Reference(value))
    assert value.out.tolist() == [7, 0.5, 0, 1, 3, 5]


def test_a_read_only_array_is_read_and_not_written():
    (value := outer()).out.flags.writeable = False
    assert numba.njit(lambda s: s.out.size)(Reference(value)) == 6
    with pytest.raises(numba.TypingError):
        numba.njit(read)(Reference(value))


def test_it_keeps_the_arrays_alive():
    reference = Reference(outer())
    gc.collect()
    _ = [np.full(24, -1, np.float32) for _ in range(100)]  # they would take freed memory
    assert numba.njit(lambda s: s.inner.cube.sum())(reference) == sum(range(24))


@pytest.mark.parametrize("field", [np.zeros((3, 3)).T, np.zeros(6)[::2], "text", (1, 2)])
def test_what_it_cannot_describe_is_refused(field):
    with pytest.raises(TypeError, match="cannot read this through a reference"):
        Reference(outer()._replace(out=field))
