"""`auto` and `adaptive-partition` were tuned on these random problems and tables.

Tuning used problems 0 to 999 only, so numbers from 1000 on are unseen.
"""

import gymnasium as gym
import numpy as np
import pandas as pd


def field(rng, active, frequency, decay=None):
    """Draw a random function with unit variance. With `decay`, it is rough at fine scales."""
    count = 24 if decay is None else 48
    frequencies = rng.normal(0, frequency, (len(active), count))
    weights = np.ones(count)
    if decay is not None:
        octaves = np.linspace(0, 7, count)
        frequencies *= 2**octaves
        weights = 2 ** (-decay * octaves)
    weights *= np.sqrt(2 / (weights**2).sum())
    phases = rng.uniform(0, 2 * np.pi, count)
    return lambda x: np.cos(x[:, active] @ frequencies + phases) @ weights


def fields(rng, active, n_arms, frequency, decay=None):
    """Draw a field for each arm. A third of the time, they share a large part."""
    parts = [field(rng, active, frequency, decay) for _ in range(n_arms + 1)]
    shared, height = rng.choice([0, 0, 1.0]), rng.uniform(0.4, 0.9)

    def means(x):
        z = np.stack([part(x) for part in parts], axis=1)
        return 0.5 + 0.36 * np.tanh(height * (z[:, 1:] + shared * z[:, :1]) / (1 + 0.3 * shared))

    return means


def two_arms(rng, gap):
    """Draw two arms with a given gap: against a constant, mirrored, or on a varying base."""
    share, wave = rng.choice([0.5, 1.0, 1.0]), rng.choice([0, 0, 0.12])
    base = field(rng, [0], 4.0)

    def means(x):
        level = 0.5 + wave * np.tanh(base(x))
        return np.stack([level + share * gap(x), level + (share - 1) * gap(x)], axis=1)

    return means


def smooth(rng):
    dim, n_arms = rng.choice([1, 2, 2, 3, 4, 5]), rng.integers(2, 6)
    return dim, fields(rng, range(dim), n_arms, rng.uniform(4, 10) / dim**0.8)


def rough(rng):
    dim = rng.choice([1, 1, 1, 2])
    return dim, fields(rng, range(dim), rng.integers(2, 4), 5.0 / dim, rng.uniform(0.3, 0.8))


def linear(rng):
    dim, n_arms = rng.choice([2, 3, 6, 10]), rng.integers(2, 6)
    slopes = rng.normal(0, 0.45 / np.sqrt(dim), (dim, n_arms))
    return dim, lambda x: np.clip(0.5 + (x - 0.5) @ slopes, 0.02, 0.98)


def local(rng):
    dim = rng.choice([1, 1, 2])
    centres = rng.random((rng.integers(5, 14), dim))
    radius, signs = rng.uniform(0.02, 0.05) * dim**1.5, rng.choice([-1, 1], len(centres))
    offset = rng.choice([0, -0.15])

    def gap(x):
        distances = ((x[:, None] - centres) ** 2).sum(axis=2)
        return 0.3 * np.tanh(np.exp(-distances / 2 / radius**2) @ signs + offset)

    return dim, two_arms(rng, gap)


def rare(rng):
    dim, n_arms = rng.choice([1, 2, 2, 3]), rng.integers(3, 6)
    means, top = fields(rng, range(dim), n_arms, 5.0 / dim**0.7), rng.uniform(0.08, 0.25)
    return dim, lambda x: 0.01 + top * means(x) ** 2


def many_arms(rng):
    dim = rng.choice([1, 2])
    return dim, fields(rng, range(dim), rng.integers(7, 13), rng.uniform(3, 6) / dim**0.7)


def irrelevant(rng):
    dim = rng.choice([5, 8, 12])
    active = rng.choice(dim, rng.integers(1, 4), replace=False)
    return dim, fields(rng, active, rng.integers(2, 5), rng.uniform(5, 8) / len(active) ** 0.7)


def dominant(rng):
    dim, n_arms = rng.choice([1, 2, 3]), rng.integers(2, 5)
    means = fields(rng, range(dim), n_arms, 6.0 / dim**0.7)
    return dim, lambda x: 0.7 * means(x) + 0.2 * (np.arange(n_arms) == 0) + 0.05


def margin(rng):
    dim, power = rng.choice([1, 1, 2]), rng.choice([0.1, 0.4, 0.7, 1.5, 2.5])
    z = field(rng, range(dim), rng.uniform(6, 11) / dim)
    return dim, two_arms(rng, lambda x: 0.36 * np.sign(z(x)) * np.tanh(1.3 * abs(z(x))) ** power)


def periodic(rng):
    dim, height = rng.choice([1, 1, 2]), rng.uniform(0.15, 0.33)
    centre, frequency = rng.random(dim), rng.uniform(7, 24) / dim**0.7
    return dim, two_arms(
        rng, lambda x: height * np.sin(frequency * np.linalg.norm(x - centre, axis=1) + 1)
    )


def additive(rng):
    dim, n_arms = rng.choice([3, 4, 6]), rng.integers(2, 4)
    parts = [fields(rng, [axis], n_arms, 4.0) for axis in range(dim)]
    return dim, lambda x: 0.5 + 0.45 * np.tanh(3 * sum(p(x) - 0.5 for p in parts) / dim**0.6)


def main_family(rng):
    beta, dim = rng.choice([0.5, 0.7, 1.0]), int(rng.choice([1, 1, 2]))
    settings = {"n_arms": int(rng.integers(2, 4)), "instance": int(rng.integers(10**6, 10**7))}
    env = gym.make("NonparamBandit-v0", dim=dim, beta=beta, alpha=rng.uniform(0.5, 1), **settings)
    return dim, env.unwrapped.problem.means


KINDS = [smooth, rough, linear, local, rare, many_arms]
KINDS += [irrelevant, dominant, margin, periodic, additive, main_family]


def generated(number, horizon=20_000):
    """Return the kind and the env of problem `number`."""
    rng, kind = np.random.default_rng([7, number]), KINDS[number % len(KINDS)]
    dim, means = kind(rng)
    noise = "gaussian" if kind is not rare and rng.random() < 0.3 else "bernoulli"
    settings = {"noise": noise, "sigma": rng.choice([0.1, 0.25, 0.25, 0.5]), "horizon": horizon}
    return kind.__name__, gym.make("CustomBandit-v0", means=means, dim=int(dim), **settings)


def glyphs(rng, n):
    """The table has twenty classes, each written in six styles."""
    labels, styles = rng.integers(20, size=n), rng.integers(6, size=n)
    shapes = rng.normal(size=(20, 1, 7)) + 0.8 * rng.normal(size=(20, 6, 7))
    z = shapes[labels, styles] + 0.42 * rng.normal(size=(n, 7))
    x = np.tanh(z @ rng.normal(size=(7, 14)) / 3) + 0.04 * rng.normal(size=(n, 14))
    return np.round(8 * x), labels


def valves(rng, n):
    """The classes are thresholds on heavy-tailed readings, and three are very rare."""
    z = rng.normal(size=(n, 4))
    z[:, 0] = np.where(rng.random(n) < 0.3, rng.normal(2, 0.6, n), rng.normal(0, 0.5, n))
    spikes = rng.standard_t(1.2, n) * (rng.random(n) < 0.4), rng.standard_t(1.2, n)
    readings = z @ [[10, 0, 10, 0, 4], [0, 6, -6, 0, 0], [0, 0, 0, 20, 0], [0, 0, 0, 0, 9]]
    x = np.column_stack([readings, *spikes]).round()
    rules = [x[:, 3] > 62, x[:, 6] < -150, x[:, 0] > 15, x[:, 5] > 40]
    return x, np.select(rules, [5, 4, 1 + (x[:, 2] > 28), 3])


def census(rng, n):
    """The labels are a noisy function of categories and numbers."""
    sizes, z = (3, 6, 8, 12, 15, 25, 2), rng.normal(size=(n, 4))
    flags = [np.eye(k)[rng.choice(k, n, p=rng.dirichlet(np.full(k, 0.7)))] for k in sizes]
    gains = (rng.random(n) < 0.1) * rng.lognormal(0, 1, n)
    odds = sum(f @ rng.normal(0, rng.choice([0.2, 0.9]), f.shape[1]) for f in flags)
    odds += z[:, 0] - z[:, 1] ** 2 / 2 + z[:, 2] * flags[0][:, 0] / 2 + 3 * (gains > 1)
    return np.column_stack([*flags, z, gains]), 1.3 * (odds - odds.mean()) - 1.5 > rng.logistic(
        size=n
    )


def words(rng, n):
    """The features are sparse, skewed counts."""
    labels, topics = rng.integers(3, size=(2, n))
    logs = rng.normal(-2, 1, 50) + rng.normal(0, 0.8, (3, 1, 50)) + rng.normal(0, 0.7, (3, 3, 50))
    lengths = rng.lognormal(0, 0.7, (n, 1))
    counts = rng.poisson(np.exp(logs)[labels, topics] * lengths * rng.gamma(1, 1, (n, 50)))
    return np.column_stack([counts / lengths, lengths]), labels


TABLES = {table.__name__: table for table in (glyphs, valves, census, words)}


def generated_table(name, rows=8000):
    x, labels = TABLES[name](np.random.default_rng(0), rows)
    return pd.DataFrame(x).assign(label=labels)
