"""This script times `evaluate` on 10⁶ rows beside obp, and shows how it and `Policy.fit` grow.

python -m benchmarks.speed.logs [obp] [growth]

Each figure comes from a new process, after a small log has loaded the code: the CPU time, and the
peak memory of the whole process. Linux only.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import agents
from benchmarks.measure import cpu_timed, in_new_process, megabytes
from benchmarks.problems.logs import ARMS, long_log, long_log_target
from benchmarks.script import parse_parts, parser_for, show

ROWS = 10**6
# The fastest that we found with about our model's accuracy. scikit-learn's defaults are far slower.
BOOSTING = {"max_iter": 2, "learning_rate": 0.8, "max_leaf_nodes": 511, "early_stopping": False}
REPLAYED = 5000  # the peer's replay is timed on so many rows, and scaled up
CASES = [
    ("function", "frame", "doubly-robust"),
    ("function", "file", "doubly-robust"),
    ("function", "frame", "inverse-propensity"),
    ("function", "file", "inverse-propensity"),
    ("Policy lints", "frame", "doubly-robust"),
    ("Policy auto", "file", "doubly-robust"),
    ("lints", "file", "doubly-robust"),
]


def encoded(log):
    return pd.get_dummies(log.iloc[:, :-3], dtype=np.float32).to_numpy(np.float32)


def their_model(log):
    from sklearn.ensemble import HistGradientBoostingRegressor

    from benchmarks.peers import obp

    regressor = HistGradientBoostingRegressor(**BOOSTING, random_state=0)
    return obp.fitted_means(regressor, encoded(log), log, ARMS, folds=2)


def their_replay_seconds(log):
    from benchmarks.peers import obp

    return cpu_timed(lambda: obp.replay_lints(encoded(log), log, ARMS))[1]


def theirs(target, log, method):
    from benchmarks.peers import obp  # not at the top, where it would add to our side's memory

    log = log if isinstance(log, pd.DataFrame) else pd.read_csv(log, engine="pyarrow")
    probabilities = np.asarray(getattr(target, "probabilities", target)(log.iloc[:, :-3]))
    if method == "doubly-robust":
        return obp.interval("DR", log, probabilities, their_model(log))
    return obp.interval("IPW", log, probabilities)


def ours(target, log, method):
    found = agents.evaluate(target, log, method=method)
    return found.value, found.low, found.high


def fit(target, log, method):
    agents.Policy(agent=target, seed=0).fit(log)
    return 0, 0, 0


def measured(job, folder, rows, target, source, method):
    warnings.simplefilter("ignore")
    small, seconds = long_log(3000, 2)[0], 0.0
    if is_scaled := job is theirs and target == "lints":
        target = "function"
        seconds = their_replay_seconds(long_log(REPLAYED, 2)[0]) * rows / REPLAYED
    if target.startswith("Policy"):
        target = agents.load(folder / f"{target}.npz")
    job(target := long_log_target if target == "function" else target, small, method)
    log, idle = folder / f"{rows}.csv", megabytes("VmRSS")
    log = log if source == "file" else pd.read_parquet(log.with_suffix(".parquet"))
    (value, low, high), evaluating = cpu_timed(job, target, log, method)
    seconds, peak = seconds + evaluating, megabytes()
    if is_scaled:  # a function stood in for the replay
        value = low = np.nan
    return {"s": seconds, "MB": peak, "added": peak - idle, "value": value, "±": (high - low) / 2}


def reward_model_errors():
    from agents.evaluation.reward_model import fitted_means

    log, means = long_log(ROWS, 0)
    x, pulls = encoded(log), (log["arm"].to_numpy(), log["reward"].to_numpy(float))
    x = np.ascontiguousarray((x - x.min(axis=0)) / np.ptp(x, axis=0))
    found = {"ours": fitted_means(x, *pulls, ARMS, None, False), "its": their_model(log)}
    errors = {side: round(float(np.mean((f - means) ** 2) ** 0.5), 4) for side, f in found.items()}
    print(f"The reward models' errors, against true means that vary by {means.std():.3f}:", errors)


def beside_obp(folder):
    rows = {}
    for case in CASES:
        repeats = range(3 if case[2] == "inverse-propensity" else 1)
        found = [
            [in_new_process(measured, job, folder, ROWS, *case) for job in (ours, theirs)]
            for _ in repeats
        ]
        own, its = (min(side, key=lambda run: run["s"]) for side in zip(*found, strict=True))
        row = {
            f"{side} {k}": run[k]
            for k in ("s", "MB", "value", "±")
            for side, run in (("our", own), ("its", its))
        }
        rows[", ".join(case)] = {"ratio": its["s"] / own["s"]} | row
    formats = ["", *[",.2f"] * 3, ",.0f", ",.0f", *[".5f"] * 4]
    show("Beside obp", pd.DataFrame(rows).T, formats)
    reward_model_errors()


def growth(folder):
    rows = {}
    for job, target in [(ours, "function"), (ours, "lints"), (fit, "lints"), (fit, "auto")]:
        short, long = (
            in_new_process(measured, job, folder, n, target, *CASES[0][1:])
            for n in (ROWS // 10, ROWS)
        )
        rows[f"{'Policy.fit' if job is fit else 'evaluate'}, {target}"] = {
            f"{name}, {size}": figure
            for key, name in {"s": "seconds", "added": "MB added"}.items()
            for size, figure in [
                ("10⁵", short[key]),
                ("10⁶", long[key]),
                ("growth", long[key] / short[key]),
            ]
        } | {"peak MB": long["MB"]}
    show("At ten times the rows", pd.DataFrame(rows).T, ",.1f")


if __name__ == "__main__":
    parts = {"obp": beside_obp, "growth": growth}
    args = parse_parts(parser_for(__doc__), parts)
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        for size in (ROWS // 10, ROWS):
            log = long_log(size, 0)[0]
            log.to_parquet(f"{name}/{size}.parquet")
            log.to_csv(f"{name}/{size}.csv", index=False)
        for agent in ("lints", "auto"):
            policy = agents.Policy(agent=agent, seed=0).fit(long_log(20_000, 1)[0])
            policy.save(f"{name}/Policy {agent}.npz")
        for part in args.parts:
            parts[part](Path(name))
