"""A field is a random function on the unit cube, with an exact Hölder exponent.

It is a sum of plane waves. The first few, the bulk, have Gaussian frequencies, and set its
length scale. The others form a ladder of rising frequencies whose heights fall like
frequency^(-exponent), as in Weierstrass's function.
"""

import math
from typing import Any

import numpy as np

from ..jit import compiled, kernel
from ..stream.draws import normal, scramble, uniform

HEIGHT, PHASE, FREQUENCY = range(3)  # a wave's entries; the frequency has one for each axis
RATIO = 1.6  # between the ladder's frequencies
SAMPLE = 48  # points on which a field is centred and scaled
CHUNK = 256  # rows worked on at once: few enough for the fastest cache


def count_waves(dim: int, length_scale: float, roughest: float) -> tuple[int, int]:
    """Count the bulk's and the ladder's waves. A rough ladder reaches float32's resolution."""
    finest = 2.0 ** (22 if roughest <= 1 else 15)
    rungs = math.log(finest / _lowest_rung(dim, length_scale), RATIO)
    return min(max(2 * dim, 10), 128), max(math.ceil(rungs), 1)


@kernel
def _lowest_rung(dim: int, length_scale: float) -> float:
    return 2 * math.sqrt(dim) / length_scale / (2 * math.pi)


@kernel
def wave(u: float) -> float:
    """Approximate -cos(2πu) within 0.035 by Bernoulli's sixth polynomial, which vectorises.

    Repeated with period 1, it has four Lipschitz derivatives, which is as smooth as fields get.
    """
    square = (u - np.floor(u) - 0.5) ** 2
    return 31 / 32 + square * (-147 / 8 + square * (105 / 2 - 42 * square))


@kernel
def sum_waves(waves: np.ndarray, axes: np.ndarray, angle: np.ndarray, total: np.ndarray) -> None:
    """Evaluate a field at the first `len(total)` columns of `axes`, which is (dim, points)."""
    n, last = len(total), len(axes) - 1
    for i in range(n):
        total[i] = waves[0, HEIGHT]
    for w in range(1, len(waves)):
        height, phase, frequency = waves[w, HEIGHT], waves[w, PHASE], waves[w, FREQUENCY + last]
        if last <= 1:  # one pass does it
            first = waves[w, FREQUENCY] * last
            for i in range(n):
                total[i] += height * wave(phase + first * axes[0, i] + frequency * axes[last, i])
            continue
        odd = waves[w, FREQUENCY] * (last % 2)
        for i in range(n):
            angle[i] = phase + odd * axes[0, i]
        for axis in range(last % 2, last, 2):  # two at once halves the passes
            one, other = waves[w, FREQUENCY + axis], waves[w, FREQUENCY + axis + 1]
            for i in range(n):
                angle[i] += one * axes[axis, i] + other * axes[axis + 1, i]
        for i in range(n):
            total[i] += height * wave(angle[i] + frequency * axes[last, i])


@compiled
def drawn_fields(
    key: Any, exponents: np.ndarray, dim: int, length_scale: float, bulk: int, rungs: int
) -> np.ndarray:
    """Draw fields, each with mean near 0 and variance near 1 over the cube.

    The shape is (fields, waves, entries). The first wave's height is a constant to add.
    """
    fields = np.zeros((len(exponents), 1 + bulk + rungs, FREQUENCY + dim))
    points, angle, values = np.empty((dim, SAMPLE)), np.empty(SAMPLE), np.empty(SAMPLE)
    for axis in range(dim):
        for i in range(SAMPLE):
            jitter = uniform(scramble(~key, axis), i)
            points[axis, i] = jitter if axis else (i + jitter) / SAMPLE
    for f, waves in enumerate(fields):
        _draw_waves(waves[1:], scramble(key, f), exponents[f], length_scale, bulk)
        sum_waves(waves, points, angle, values)
        mean, spread = values.mean(), values.std()
        waves[0, HEIGHT] = -mean
        for w in range(len(waves)):
            waves[w, HEIGHT] /= spread
    return fields


@kernel
def _draw_waves(
    waves: np.ndarray, key: Any, exponent: float, length_scale: float, bulk: int
) -> None:
    dim, fall = waves.shape[1] - FREQUENCY, RATIO**-exponent
    # The ladder has about the bulk's variance at most, less where it falls steeply.
    size = _lowest_rung(dim, length_scale) * RATIO ** uniform(key, len(waves))
    height = 0.7 * math.sqrt(fall * (1 - fall**2))
    for w in range(len(waves)):
        own, length = scramble(key, w), 0.0
        waves[w, PHASE] = uniform(own, dim)
        for axis in range(dim):
            waves[w, FREQUENCY + axis] = normal(own, axis) if dim > 1 or w < bulk else 1.0
            length += waves[w, FREQUENCY + axis] ** 2
        if w < bulk:
            waves[w, HEIGHT], scale = bulk**-0.5, 1 / (2 * math.pi * length_scale)
        else:
            waves[w, HEIGHT], scale = height, size / math.sqrt(length)
            height, size = height * fall, size * RATIO
        for axis in range(dim):
            waves[w, FREQUENCY + axis] *= scale
