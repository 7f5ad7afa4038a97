"""This script measures each study at its usual size, and at ten times that in one respect.

python -m benchmarks.speed.growth [STUDY ...]

Each figure of time and peak memory comes from a process of its own. Linux only.
"""

import tempfile
from pathlib import Path

import gymnasium as gym

import agents
from benchmarks.measure import cpu_timed, in_new_process, megabytes
from benchmarks.script import parse_parts, parser_for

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


def measured(name, size):
    """Return a study's seconds, printing included, and its megabytes above a tiny study's."""
    study, usual = STUDIES[name]
    with tempfile.TemporaryDirectory() as folder:
        str(study(max(usual // 25, 1), Path(folder, "first")))
        before = megabytes()
        _, seconds = cpu_timed(lambda: str(study(size, Path(folder, "second"))))
        return seconds, megabytes() - before


if __name__ == "__main__":
    kinds = dict.fromkeys(name.partition(":")[0] for name in STUDIES)
    chosen = tuple(parse_parts(parser_for(__doc__), kinds).parts)
    print("| Study | Usual size | Seconds | Ten times | MB | Ten times |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (_, usual) in STUDIES.items():
        if name.startswith(chosen):
            small, large = (in_new_process(measured, name, n) for n in (usual, 10 * usual))
            figures = f"{small[0]:.1f} | {large[0]:.1f} | {small[1]:.0f} | {large[1]:.0f}"
            print(f"| {name} | {usual:,} | {figures} |", flush=True)
