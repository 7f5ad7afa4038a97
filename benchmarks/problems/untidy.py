"""These twelve problems have one covariate, and awkward bounds, outliers, noise or drift.

Each takes a generator, uniform draws u and the share t of the run that has passed. It returns the
covariates, the means, every arm's rewards, and the bounds that the observation space declares.
"""

import numpy as np

UNIT, WIDEST = (0.0, 1.0), float(np.finfo(np.float32).max)


def columns(*arms):
    return np.column_stack(np.broadcast_arrays(*arms))


def bernoulli(rng, probabilities):
    return 1.0 * (rng.random(probabilities.shape) < probabilities)


def sine(rng, u, phase=0.0, shown=None, bounds=UNIT, outlier=None):
    means = columns(0.5 + 0.25 * np.sin(4 * np.pi * u + phase), 0.5)
    rewards = bernoulli(rng, means)
    if outlier:
        rewards[500] = outlier
    return u if shown is None else shown, means, rewards, bounds


def gamble(rng, u, sure, probabilities, prize, cost=0.0):
    means, rewards = (
        columns(sure, prize * hits - cost)
        for hits in (probabilities, bernoulli(rng, probabilities))
    )
    return u, means, rewards, UNIT


def unequal_noise(rng, u, t):
    means = columns(1.0, 3 * u)
    return u, means, means + np.array([0.05, 5.0]) * rng.standard_normal(means.shape), UNIT


def revenue(rng, u, t):
    """The arms are three prices. Most visitors buy nothing, and baskets are log-normal."""
    probabilities, usual = (
        columns(0.25 - 0.1 * u, 0.1, 0.01 + 0.06 * u),
        np.array([10.0, 22.0, 60.0]),
    )
    baskets = usual * rng.lognormal(-0.5, 1.0, probabilities.shape)
    return u, probabilities * usual, bernoulli(rng, probabilities) * baskets, UNIT


CASES = {
    "clean": lambda rng, u, t: sine(rng, u),
    "widest_box": lambda rng, u, t: sine(rng, u, shown=100 * u, bounds=(-WIDEST, WIDEST)),
    "loose_box": lambda rng, u, t: sine(rng, u, bounds=(0.0, 100.0)),
    "incomes": lambda rng, u, t: sine(rng, u, shown=1e3 * 1e4**u, bounds=(0.0, 1e9)),
    "high_glitch": lambda rng, u, t: sine(rng, u, outlier=1000.0),
    "low_glitch": lambda rng, u, t: sine(rng, u, outlier=-1000.0),
    "jackpot": lambda rng, u, t: gamble(rng, u, 0.5, 0.03 + 0.04 * u, 20.0),
    "mail_or_skip": lambda rng, u, t: gamble(rng, u, 0.0, 0.1 * u, 1.0, cost=0.02),
    "unequal_noise": unequal_noise,
    "revenue": revenue,
    "switches": lambda rng, u, t: sine(rng, u, 2.5 * np.floor(4 * t)),
    "slide": lambda rng, u, t: sine(rng, u, 2 * np.pi * t),
}


def drawn(name, rounds, seed):
    rng = np.random.default_rng(seed)
    x, *rest = CASES[name](rng, rng.random(rounds), np.arange(rounds) / rounds)
    return x.reshape(rounds, 1).astype(np.float32), *rest
