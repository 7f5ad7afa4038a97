"""This script times a whole experiment here and in coba, from a DataFrame to a table of results.

python -m benchmarks.speed.experiment [TABLE ...]
python -m benchmarks.speed.experiment --search      coba's mistakes by setting, on two other tables

Each side runs five agents on 20 seeds in one new process, and is timed in CPU time.
"""

import time
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.measure import cpu_timed, in_new_process
from benchmarks.script import parser_for, show

TABLES, TUNING, SEEDS = ["magic", "segment"], ["vehicle", "shuttle"], 20
FOLDER = Path(__file__).parents[2] / "covbandit_gym" / "tables" / "bundled"
WIDTHS = {"linucb": (0.1, 0.25, 0.5, 1), "lints": (0.001, 0.01, 0.1)}
SQUARECB = [(gamma, rate) for gamma in (10, 100, 1000) for rate in (0.1, 0.5, 2)]
BEST = {"uniform": None, "ucb": None, "linucb": 0.25, "lints": 0.001, "squarecb": (100, 0.5)}


def table(name):
    """Read a bundled table without importing our package, which coba must not pay for."""
    return pd.read_csv(FOLDER / f"{name}.csv.xz")


def our_job(frame, is_linear=True):
    """coba's SquareCB is on a linear model. Ours is by default on trees, which cost more."""
    import gymnasium as gym
    from sklearn.linear_model import Ridge

    import agents

    def job():
        env = gym.make("DatasetBandit-v0", data=frame, label="label")
        players = {name: name for name in BEST}
        if is_linear:
            players["squarecb"] = partial(agents.SquareCB, model=Ridge())
        results = agents.compare(env, players, SEEDS, n_jobs=1, progress=False)
        return results.table()["regret"].to_dict()

    return job


def coba_job(frame):
    import vowpalwabbit  # noqa: F401 (coba would import it while it is timed)

    from benchmarks.peers import coba

    return lambda: dict(zip(BEST, coba.experiment(frame, BEST.items(), SEEDS), strict=True))


# Each makes its imports, and returns a job that gives the agents' regrets.
SIDES = {"ours": our_job, "ours, on trees": partial(our_job, is_linear=False), "coba": coba_job}


def measured(side, name):
    regrets, seconds = cpu_timed(SIDES[side](table(name)))
    return {"seconds": seconds, "seconds of the whole process": time.process_time()} | regrets


def report(names):
    in_new_process(measured, "ours, on trees", "vehicle")  # it may compile
    for name in names:
        found = pd.DataFrame({side: in_new_process(measured, side, name) for side in SIDES})
        for side in [*SIDES][:2]:
            found[f"coba / {side}"] = found["coba"] / found[side]
        show(f"{name}: seconds, then regrets", found, ",.1f")


def search():
    from benchmarks.peers import coba

    settings = [(name, width) for name in WIDTHS for width in WIDTHS[name]]
    settings += [("squarecb", setting) for setting in SQUARECB]
    frames = {name: table(name).sample(frac=1, random_state=0)[:3000] for name in TUNING}
    found = {name: coba.experiment(frame, settings, 3) for name, frame in frames.items()}
    show("coba's mistakes", pd.DataFrame(found, list(map(str, settings))), ".0f")


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--search", action="store_true")
    args = parser.parse_args()
    if args.search:
        search()
    else:
        report(args.tables)
