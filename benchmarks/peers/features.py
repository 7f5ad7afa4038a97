"""These are the linear and binned features that the peers are given."""

import numpy as np


def with_intercept(x, standardise=False):
    z = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-3) / 4 if standardise else x
    return np.column_stack([np.ones(len(x), x.dtype), z])


def values_and_bins(x, bins_per_sd):
    """Yield each row's standardised values, and the names of the bins that they fall in."""
    is_indicator = np.isin(x, (0, 1)).all(axis=0)
    z = np.where(is_indicator, x, (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9)).round(3)
    is_number = (~is_indicator).tolist()
    for row in z.tolist():
        binned = enumerate(row if bins_per_sd else ())
        yield row, [f"{i}_{int(bins_per_sd * v // 1)}" for i, v in binned if v or is_number[i]]
