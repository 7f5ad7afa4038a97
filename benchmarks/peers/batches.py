"""Most peers decide a batch of rounds in one call and then learn it, their fastest way by far."""

import numpy as np

from benchmarks.measure import cpu_timed
from benchmarks.peers import Run

# The schedule of the set-ups that were tuned once for all ten reference problems.
REFERENCE_SCHEDULE = {"batch_share": 1 / 40, "warm_up": 15, "max_batch": 200}


def in_batches(z, rewards, decide, learn, batch_share, warm_up=4, max_batch=np.inf, refits=False):
    """Pull each arm `warm_up` times, then alternate `learn(z, arms, rewards)` and `decide(z)`.

    A batch is `batch_share` of the rounds so far, and at least 4 rounds. `learn` gets the last
    batch, or with `refits` the whole history.
    """
    n_arms = rewards.shape[1]
    arms, start, end = np.arange(len(z)) % n_arms, 0, warm_up * n_arms
    while end < len(z):
        rows = np.arange(0 if refits else start, end)
        learn(z[rows], arms[rows], rewards[rows, arms[rows]])
        start, end = end, end + min(max(int(batch_share * end), 4), max_batch)
        arms[start:end] = decide(z[start:end])

    def time_single_decision():
        return cpu_timed(lambda: [decide(z[row : row + 1]) for row in range(50)])[1] / 50

    return Run(arms, time_single_decision)
