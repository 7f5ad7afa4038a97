"""This script times a `Policy` on 200,000 rows of the adult table, alone and while it refits.

python -m benchmarks.speed.policy
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np

import agents
from benchmarks.script import parser_for
from covbandit_gym.tables import bundled_table


def logged(rows, seed):
    rng = np.random.default_rng(seed)
    people = bundled_table("adult").sample(rows, replace=True, random_state=seed)
    log = people.assign(arm=rng.choice(people["label"].unique(), rows))
    return (
        log.assign(reward=log["arm"] == log["label"]).drop(columns="label").reset_index(drop=True)
    )


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def while_deciding(policy, rows, what, work):
    """Print how long decisions take, a millisecond apart, while another thread does the work."""
    times = []
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(seconds, work)
        for row in cycle(rows):
            times.append(1e3 * seconds(policy.decide, row))
            time.sleep(0.001)
            if job.done():
                break
    print(f"during {what} ({job.result():.1f} s): the slowest decide took {max(times):.0f} ms")


def update_singly(policy, log):
    for row in log.to_dict("records"):
        policy.update(row, row["arm"], row["reward"])


if __name__ == "__main__":
    parser_for(__doc__).parse_args()
    log, table = logged(200_000, 0), logged(100_000, 1).drop(columns=["arm", "reward"])
    agents.Policy().fit(log[:500]).decide(table[:1])  # loads the machine code
    policy, rows = agents.Policy(seed=0), table[:3000].to_dict("records")
    print(f"fit: {seconds(policy.fit, log):.1f} s, and again: {seconds(policy.fit, log):.1f} s")
    print(f"decide: {1e6 * np.median([seconds(policy.decide, row) for row in rows]):.0f} µs")
    ids = policy.log()["id"]
    print(f"reward: {1e6 * np.median([seconds(policy.reward, id, 1.0) for id in ids]):.0f} µs")
    flags = np.random.default_rng(0).random((len(table), 2)) < 0.9
    flags[:, 0] |= ~flags[:, 1]
    print(f"decide on 100,000 rows: {seconds(policy.decide, table, flags):.1f} s")
    table["fnlwgt"] += np.arange(len(table))
    print(f"decide on 100,000 rows that all differ: {seconds(policy.decide, table, flags):.1f} s")
    more, singles = logged(110_000, 2), logged(60_000, 3)
    with tempfile.TemporaryDirectory() as folder:
        for what, work in {
            "add_arm": lambda: policy.add_arm("new"),
            "60,000 updates": lambda: update_singly(policy, singles),
            "a fit of 110,000 more rows": lambda: policy.fit(more),
            "save": lambda: policy.save(Path(folder) / "policy.npz"),
            "log": policy.log,
        }.items():
            while_deciding(policy, rows, what, work)
