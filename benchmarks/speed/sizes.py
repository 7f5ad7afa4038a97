"""This script times every env and agent on easy and hard sizes, and on long and many runs.

python -m benchmarks.speed.sizes [envs] [agents] [growth] [runner]
"""

import subprocess
import sys
import tempfile
import time
from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

import agents
from benchmarks.measure import seconds
from benchmarks.script import run_parts, show
from benchmarks.speed.jobs import comparing, deciding, stepping, vector_stepping
from covbandit_gym import ENV_IDS

ID = "NonparamBandit-v0"
SHAPES = {
    "default": {},
    "β=0.3": {"beta": 0.3},
    "d=8": {"dim": 8},
    "d=64": {"dim": 64},
    "K=100": {"n_arms": 100},
}
COMPILED = [name for name in agents.names() if name not in ("ppo", "a2c", "dqn", "squarecb", "vw")]


def env_for(name, **parameters):
    if name == "one-armed":
        return gym.make("OneArmedBandit-v0", horizon=parameters["horizon"])
    return gym.make(ID, **parameters)


def every_env():
    cases = {env_id: (env_id, {}) for env_id in ENV_IDS}
    cases["DatasetBandit-v0"][1].update(data=load_digits(as_frame=True).frame, label="target")
    shapes = SHAPES | {
        "Gaussian": {"noise": "gaussian"},
        "n=100": {"horizon": 100},
        "n=1e7": {"horizon": 10**7},
    }
    cases |= {name: (ID, shape) for name, shape in shapes.items() if shape}
    rows = {}
    for name, (env_id, parameters) in cases.items():
        jobs = [stepping(gym.make(env_id, **parameters), 20_000)]
        jobs += [
            vector_stepping(gym.make_vec(env_id, n, **parameters), k)
            for n, k in ((8, 2000), (16_384, 10))
        ]
        times = 1e6 * seconds(*jobs, repeats=2) / [20_000, 16_000, 163_840]
        rows[name] = dict(zip(["single", "8 copies", "16,384 copies"], times, strict=True))
    show("Microseconds per step of one copy", pd.DataFrame(rows).T, ".3g")


def every_agent():
    rows, x = {}, np.random.default_rng(0).random((100_000, 1), np.float32)
    for name in COMPILED:
        row = rows[name] = {}
        for label, shape in SHAPES.items():
            if not (shape and name == "one-armed") and (name, label) != ("kernel-ucb", "d=64"):
                results = comparing(name, env_for(name, horizon=20_000, **shape), 2)()
                row[label] = min(run.seconds for run in results.runs[name].values()) / 0.02
        if name == "full-information":  # it reads the env, so it cannot replay draws
            continue
        env = env_for(name, horizon=10_000)
        trained = agents.make(name, env, 0).learn(2000)
        times = seconds(deciding(name, env, 10_000), partial(trained.predict, x), repeats=1)
        row["act + update"], row["predict"] = times * [100, 10]
    show(
        "Microseconds per round: `compare` at 20,000 rounds, then from Python on the default",
        pd.DataFrame(rows).T,
        ".3g",
    )


def growth():
    rows = {}
    for name in COMPILED:
        if name == "knn-ucb":  # its rounds grow dearer by design
            continue
        jobs = (comparing(name, env_for(name, dim=2, horizon=n)) for n in (10**5, 10**6))
        short, long = seconds(*jobs, repeats=1 if name == "auto" else 3) * [10, 1]
        rows[name] = {"1e5": short, "1e6": long, "growth": long / short}
    show("Microseconds per round through `compare` at d = 2", pd.DataFrame(rows).T, ".3g")
    for name, dim, horizon in (("binned-ucb", 1, 10**8), ("auto", 8, 10**6)):
        code = (
            f"import agents, gymnasium\n"
            "from benchmarks.measure import megabytes\n"
            f"env = gymnasium.make({ID!r}, dim={dim}, horizon={horizon})\n"
            f"agents.compare(env, [{name!r}], 1)\n"
            "print(megabytes())"
        )
        # A bare interpreter, because this script's imports would count towards the peak.
        peak = float(subprocess.check_output([sys.executable, "-c", code]))
        print(f"{name}, d = {dim}, {horizon:,} rounds: {peak:.0f} MB at the peak")


def runner():
    env = gym.make(ID, horizon=2 * 10**7)
    one, two = seconds(*(comparing("binned-ucb", env, 8, n_jobs) for n_jobs in (1, 2)), repeats=2)
    print(f"\nTwo processes against one, on 8 runs of 2e7 rounds: {one / two:.2f} times")
    for n_jobs in (1, 2):
        with tempfile.TemporaryDirectory() as out:
            marks = [time.perf_counter()]
            comparing("binned-ucb", gym.make(ID, horizon=100), 10_000, n_jobs, out=out)()
            marks.append(time.perf_counter())
            agents.load_results(out).report(f"{out}/report.html")
            running, reporting = np.diff([*marks, time.perf_counter()])
        print(
            f"10,000 stored short runs, n_jobs={n_jobs}: {running / 10:.2f} ms each; "
            f"load and report {reporting:.1f} s"
        )


if __name__ == "__main__":
    parts = {"envs": every_env, "agents": every_agent, "growth": growth, "runner": runner}
    run_parts(__doc__, parts)
