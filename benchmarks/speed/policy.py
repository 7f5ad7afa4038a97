"""This script times `Policy.fit` and `Policy.decide` on 100,000 rows of the adult table.

python -m benchmarks.speed.policy
"""

import time

import numpy as np

import agents
from benchmarks.script import parser_for
from covbandit_gym.tables import bundled_table

if __name__ == "__main__":
    parser_for(__doc__).parse_args()
    rng, rows = np.random.default_rng(0), bundled_table("adult").sample(100_000, replace=True)
    log = rows.assign(arm=rng.choice(rows["label"].unique(), len(rows)))
    log = log.assign(reward=log["arm"] == log["label"]).drop(columns="label")
    agents.Policy().fit(log[:500]).decide(log.iloc[0])  # loads the machine code
    start = time.perf_counter()
    policy = agents.Policy(seed=0).fit(log)
    fitted, some = time.perf_counter() - start, log[:3000].to_dict("records")
    start = time.perf_counter()
    for row in some:
        policy.decide(row)
    each = 1e6 * (time.perf_counter() - start) / len(some)
    print(f"{len(policy.columns)} columns: fit {fitted:.1f} s, decide {each:.0f} µs")
