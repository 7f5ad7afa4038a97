"""Smoothness and margin, measured from a problem's means alone."""

import numpy as np

STEPS = 2.0 ** np.arange(-12, -5)


def gaps(problem, n=100_000, seed=0):
    ranked = np.sort(problem.means(np.random.default_rng(seed).random((n, problem.dim))))
    return ranked[:, -1] - ranked[:, -2]


def margin_exponent(problem):
    shares = np.geomspace(0.003, 0.1, 8)
    return np.polyfit(np.log(np.quantile(gaps(problem), shares)), np.log(shares), 1)[0]


def increments(problem, h, n=3000, axis=None, t=0):
    """|f(x') - f(x)| for random pairs at distance h, along an axis or a diagonal."""
    rng = np.random.default_rng(1)
    direction = rng.choice([-1.0, 1.0], (n, problem.dim))
    if axis is not None:
        direction *= np.arange(problem.dim) == axis
    x = h / 2 + (1 - h) * rng.random((n, problem.dim))
    return abs(problem.means(x + h / 2 * direction, t) - problem.means(x - h / 2 * direction, t))


def roughness_exponent(problem, axis=None):
    sizes = [increments(problem, h, axis=axis).mean() for h in STEPS]
    return np.polyfit(np.log(STEPS), np.log(sizes), 1)[0]


def holder_constant(problem, t=0):
    steps = 2.0 ** -np.arange(0.5, 20, 1.5)
    return max(increments(problem, h, t=t).max() / h**problem.beta for h in steps)
