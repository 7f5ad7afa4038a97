"""Lanes, compiled or not, compute what NumPy does."""

import numba
import numpy as np
import pytest

from agents.compiler.lanes import filled, load, sqrt, store, where_less


def mixed(floats, integers, out):
    a, b = load(floats, 3), load(integers, 1)
    total = filled(2)
    total += (a - b) * 0.5 + 1 / sqrt(a)
    store(out, 2, where_less(a, b, total, -1))


@pytest.mark.parametrize("function", [mixed, numba.njit(mixed)])
def test_each_operation(function):
    rng, out = np.random.default_rng(0), np.zeros(20, np.float32)
    floats, integers = 1 + 9 * rng.random(19, np.float32), rng.integers(-9, 30, 17, np.int16)
    function(floats, integers, out)
    a, b = floats[3:], integers[1:]
    assert 0 < (a < b).sum() < 16
    assert out == pytest.approx(
        np.r_[0, 0, np.where(a < b, 2 + (a - b) / 2 + a**-0.5, -1), 0, 0], abs=1e-5
    )


def test_a_row_of_another_type_is_refused():
    with pytest.raises(numba.TypingError):
        numba.njit(lambda row: store(row, 0, load(row, 0)))(np.zeros(16))
