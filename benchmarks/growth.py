"""Time and peak memory of each study at its usual size, and at ten times that in one respect.

python benchmarks/growth.py [NAME ...]    on Linux; each figure comes from a process of its own
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym

import agents

ID, ONE = "NonparamBandit-v0", {"n_jobs": 1, "progress": False}


def swept(points, seeds=10, out=None):
    grid = {"instance": range(points)}
    return agents.sweep(ID, ["binned-ucb", "linucb"], grid, seeds, out, **ONE)


def recorded(horizon, seeds=1, out=None):
    env = gym.make(ID, dim=8, horizon=horizon)
    return agents.compare(env, ["binned-ucb"], seeds, out=out, record=True, **ONE)


def own_suite(problems):
    envs = {f"p{i}": gym.make(ID, instance=i) for i in range(problems)}
    return agents.suite(["binned-ucb", "linucb"], problems=envs, **ONE)


# A function of the size and a folder, and the usual size.
STUDIES = {
    "suite: seeds": (lambda n, out: agents.suite(["linucb"], seeds=n, **ONE), 10),
    "suite: problems": (lambda n, out: own_suite(n), 30),
    "sweep: points": (lambda n, out: swept(n), 100),
    "sweep: points, stored": (lambda n, out: swept(n, out=out), 100),
    "sweep: seeds": (lambda n, out: swept(10, n), 100),
    "tune: trials": (lambda n, out: agents.tune("binned-ucb", ID, n, out=out, **ONE), 100),
    "tune: seeds": (lambda n, out: agents.tune("binned-ucb", ID, seeds=n, **ONE), 16),
    "rates: horizon": (lambda n, out: agents.rates(horizons=[n // 100, n // 10, n], **ONE), 10**6),
    "record=True: rounds": (lambda n, out: recorded(n), 10**5),
    "record=True: seeds, stored": (lambda n, out: recorded(10**4, n, out), 10),
}


def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def measured(name, size):
    """Seconds, with the printed table, and the megabytes above those of a tiny study."""
    study, usual = STUDIES[name]
    with tempfile.TemporaryDirectory() as folder:
        str(study(max(usual // 25, 1), Path(folder, "first")))
        before, start = megabytes("VmHWM"), time.process_time()
        str(study(size, Path(folder, "second")))
        return time.process_time() - start, megabytes("VmHWM") - before


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        sys.exit(print(*measured(sys.argv[2], int(sys.argv[3]))))
    print(
        "| Study | Usual size | Seconds | Ten times | MB | Ten times |\n|---|--:|--:|--:|--:|--:|"
    )
    for name, (_, usual) in STUDIES.items():
        if name.startswith(tuple(sys.argv[1:]) or ""):
            calls = ([sys.executable, __file__, "--one", name, str(n)] for n in (usual, 10 * usual))
            small, large = ([*map(float, subprocess.check_output(c).split())] for c in calls)
            figures = f"{small[0]:.1f} | {large[0]:.1f} | {small[1]:.0f} | {large[1]:.0f}"
            print(f"| {name} | {usual:,} | {figures} |", flush=True)
