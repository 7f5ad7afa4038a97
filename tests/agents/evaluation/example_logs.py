"""Small logs with known values, and rules to score on them."""

import numpy as np
import pandas as pd

import agents


def halves(rows=1500, seed=0, levels=None):
    """Arm "b" pays 0.8 above x = 1/2, and "a" below; otherwise 0.2."""
    rng = np.random.default_rng(seed)
    x = rng.random(rows) if levels is None else rng.integers(levels, size=rows) / (levels - 1)
    is_b = rng.random(rows) < 0.3
    reward = 1.0 * (rng.random(rows) < np.where(is_b == (x > 0.5), 0.8, 0.2))
    outcome = {"arm": np.where(is_b, "b", "a"), "reward": reward, "p": np.where(is_b, 0.3, 0.7)}
    return pd.DataFrame({"x": x} | outcome)


def right(features):
    return np.column_stack([features["x"] <= 0.5, features["x"] > 0.5])


def evaluate(target, log, **options):
    return agents.evaluate(target, log, probability="p", **options)


def always(arm):
    return lambda rows: pd.DataFrame({arm: 1.0}, rows.index)
