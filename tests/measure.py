"""Smoothness and margin, measured from a problem's means alone."""

import numpy as np

STEPS = 2.0 ** np.arange(-12, -5)


def gaps(problem, n=100_000, seed=0):
    ranked = np.sort(problem.means(np.random.default_rng(seed).random((n, problem.dim))))
    return ranked[:, -1] - ranked[:, -2]


def exponent_of(gaps, least, most):
    """The slope of log P(gap <= δ) against log δ, between two shares of the covariates."""
    shares = np.geomspace(least, most, 8)
    return np.polyfit(np.log(np.quantile(gaps, shares)), np.log(shares), 1)[0]


def margin_exponent(problem, least=0.003, most=0.1, n=100_000):
    return exponent_of(gaps(problem, n), least, most)


def smoothness_exponent(problem, steps, n=1000):
    """From differences of an order above β, which ignore the derivatives that exist."""
    rng, order = np.random.default_rng(0), int(problem.beta) + 1
    x, direction = rng.random((n, problem.dim)), rng.standard_normal((n, problem.dim))
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    lines = ([problem.means(x + j * h * direction) for j in range(order + 1)] for h in steps)
    sizes = [abs(np.diff(line, order, axis=0)).mean() for line in lines]
    return np.polyfit(np.log(steps), np.log(sizes), 1)[0]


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
