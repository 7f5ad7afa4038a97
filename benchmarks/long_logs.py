"""`evaluate` on a million rows beside Open Bandit Pipeline, and how it and `Policy.fit` grow.

python benchmarks/long_logs.py [beside] [growth]     about six minutes; Linux only
Each figure comes from a new process, after a small log has loaded the code: the CPU time, and the
peak memory of the whole process. `evaluation.py` says how to install the peer.
"""

import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from threadpoolctl import threadpool_limits

import agents

ROWS, NUMBERS, LEVELS, ARMS = 10**6, 8, {"plan": 3, "device": 5, "region": 12}, 5
RESAMPLES = 100  # for the peer's interval: the fewest among its defaults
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


def merits(frame, seed):
    rng, x = np.random.default_rng(seed), frame.iloc[:, :3].to_numpy()
    return x @ rng.normal(0, 0.5, (3, ARMS))


def simulated(rows, seed):
    """A log, and the true means on its rows."""
    rng, world = np.random.default_rng(seed), np.random.default_rng(100)
    x = rng.normal(size=(rows, NUMBERS)).round(4)
    log = pd.DataFrame(x).add_prefix("x")
    logits = merits(log, 1) + np.sin(2 * x[:, 3:]) + 0.5 * (x[:, :1] > 0) * x[:, 3:] - 1
    for name, levels in LEVELS.items():
        codes = rng.integers(levels, size=rows)
        log[name] = np.array([f"{name} {chr(97 + i)}" for i in range(levels)], object)[codes]
        logits += world.normal(0, 0.4, (levels, ARMS))[codes]
    means, logging = expit(logits), 0.75 * softmax(merits(log, 2), axis=1) + 0.25 / ARMS
    arms = (logging.cumsum(axis=1)[:, :-1] < rng.random((rows, 1))).sum(axis=1)
    pulled = np.arange(rows), arms
    rewards = (rng.random(rows) < means[pulled]).astype(int)
    return log.assign(arm=arms, reward=rewards, probability=logging[pulled]), means


def function(frame):
    return softmax(2 * merits(frame, 1), axis=1)


def encoded(log):
    return pd.get_dummies(log.iloc[:, :-3], dtype=np.float32).to_numpy(np.float32)


def their_model(log):
    from obp.ope import RegressionModel
    from sklearn.ensemble import HistGradientBoostingRegressor

    model = RegressionModel(HistGradientBoostingRegressor(**BOOSTING, random_state=0), ARMS)
    pulls = encoded(log), log["arm"].to_numpy(), log["reward"].to_numpy()
    return model.fit_predict(*pulls, n_folds=2, random_state=0)


def their_replay(log):
    from obp.policy import LinTS
    from obp.simulator import run_bandit_simulation

    x, names = encoded(log), {"action": "arm", "reward": "reward", "pscore": "probability"}
    pulls = {key: log[name].to_numpy() for key, name in names.items()}
    pulls |= {"context": x, "position": None, "n_rounds": len(x)}
    run_bandit_simulation(pulls, LinTS(x.shape[1], ARMS, random_state=0))


def theirs(target, log, method):
    from obp import ope

    log = log if isinstance(log, pd.DataFrame) else pd.read_csv(log, engine="pyarrow")
    chances = getattr(target, "probabilities", target)(log.iloc[:, :-3])
    pulls = log["reward"].to_numpy(), log["arm"].to_numpy(), log["probability"].to_numpy()
    given, estimator = [*pulls, np.asarray(chances)[..., None]], ope.InverseProbabilityWeighting()
    if method == "doubly-robust":
        given, estimator = [*given, their_model(log)], ope.DoublyRobust()
    return [*estimator.estimate_interval(*given, n_bootstrap_samples=RESAMPLES).values()]


def ours(target, log, method):
    found = agents.evaluate(target, log, method=method)
    return found.value, found.low, found.high


def fit(target, log, method):
    agents.Policy(agent=target, seed=0).fit(log)
    return 0, 0, 0


def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0]) / 1024


def _timed(job, folder, rows, target, source, method):
    warnings.simplefilter("ignore")
    small, seconds = simulated(3000, 2)[0], 0.0
    if is_scaled := job is theirs and target == "lints":
        start, target = time.process_time(), "function"
        their_replay(simulated(REPLAYED, 2)[0])
        seconds = (time.process_time() - start) * rows / REPLAYED
    if target.startswith("Policy"):
        target = agents.load(folder / f"{target}.npz")
    job(target := function if target == "function" else target, small, method)
    log, idle = folder / f"{rows}.csv", megabytes("VmRSS")
    log = log if source == "file" else pd.read_parquet(log.with_suffix(".parquet"))
    start = time.process_time()
    value, low, high = job(target, log, method)
    seconds, peak = seconds + time.process_time() - start, megabytes("VmHWM")
    if is_scaled:  # a function stood in for the replay
        value = low = np.nan
    return {"s": seconds, "MB": peak, "added": peak - idle, "value": value, "±": (high - low) / 2}


def timed(*arguments):
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(_timed, *arguments).result()


def accuracy():
    from agents.evaluation.reward_model import fitted_means

    log, means = simulated(ROWS, 0)
    x, pulls = encoded(log), (log["arm"].to_numpy(), log["reward"].to_numpy(float))
    x = np.ascontiguousarray((x - x.min(axis=0)) / np.ptp(x, axis=0))
    found = {"ours": fitted_means(x, *pulls, ARMS, None, False), "its": their_model(log)[..., 0]}
    errors = {side: round(float(np.mean((f - means) ** 2) ** 0.5), 4) for side, f in found.items()}
    print(f"The reward models' errors, against true means that vary by {means.std():.3f}:", errors)


def beside(folder):
    rows = {}
    for case in CASES:
        repeats = range(3 if case[2] == "inverse-propensity" else 1)
        found = [[timed(job, folder, ROWS, *case) for job in (ours, theirs)] for _ in repeats]
        own, its = (min(side, key=lambda run: run["s"]) for side in zip(*found, strict=True))
        row = {
            f"{side} {k}": run[k]
            for k in ("s", "MB", "value", "±")
            for side, run in (("our", own), ("its", its))
        }
        rows[", ".join(case)] = {"ratio": its["s"] / own["s"]} | row
    print(
        pd.DataFrame(rows).T.to_markdown(floatfmt=["", *[",.2f"] * 3, ",.0f", ",.0f", *[".5f"] * 4])
    )
    accuracy()


def growth(folder):
    rows = {}
    for job, target in [(ours, "function"), (ours, "lints"), (fit, "lints"), (fit, "auto")]:
        short, long = (timed(job, folder, n, target, *CASES[0][1:]) for n in (ROWS // 10, ROWS))
        rows[f"{'Policy.fit' if job is fit else 'evaluate'}, {target}"] = {
            f"{name}, {size}": figure
            for key, name in {"s": "seconds", "added": "MB added"}.items()
            for size, figure in [
                ("10⁵", short[key]),
                ("10⁶", long[key]),
                ("growth", long[key] / short[key]),
            ]
        } | {"peak MB": long["MB"]}
    print(f"\n{pd.DataFrame(rows).T.to_markdown(floatfmt=',.1f')}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        for size in (ROWS // 10, ROWS):
            simulated(size, 0)[0].to_parquet(f"{name}/{size}.parquet")
            simulated(size, 0)[0].to_csv(f"{name}/{size}.csv", index=False)
        for agent in ("lints", "auto"):
            policy = agents.Policy(agent=agent, seed=0).fit(simulated(20_000, 1)[0])
            policy.save(f"{name}/Policy {agent}.npz")
        for part in sys.argv[1:] or ["beside", "growth"]:
            {"beside": beside, "growth": growth}[part](Path(name))
