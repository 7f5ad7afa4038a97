"""This script renews the suite results that ship with the package.

python -m benchmarks.regret.leaderboard                every agent; it resumes after an interrupt
python -m benchmarks.regret.leaderboard auto ucb       only these
python -m benchmarks.regret.leaderboard --version v1   at their defaults, on the agents that v1 has
"""

import json
import shutil
import time
from functools import partial
from pathlib import Path

import numpy as np

import agents
from agents.adapters.sb3.agent import PRESETS
from agents.core.registry import agent_class
from agents.saving.files import seal
from agents.studies import suites
from agents.studies.suite import SEEDS
from agents.studies.tune import TRIALS
from benchmarks.script import parser_for
from covbandit_gym.files import write_atomically
from covbandit_gym.stream import draw

UNSUITED = ("one-armed", "binned-oracle", "full-information")  # made for other problems
SLOW = ("ppo", "a2c", "dqn", "vw", "squarecb", "zooming", "knn-ucb")
SLOW_TRIALS, SLOW_SEEDS = 12, 3
# Where an agent's defaults are not the textbook's. Tuning starts here.
TEXTBOOK = {
    "binned-ts": {"width": 1.0, "resolution": 1.0},
    "lints": {"width": 1.0, "ridge": 1.0},
    "local-polynomial": {"width": 1.0, "resolution": 1.0},
    "zooming": {"width": 1.0, "L": 1.0},
    "gp-ucb": {"width": 2.0},
    "gp-ts": {"width": 1.0},
    "forest": {"width": 1.0, "leaf_size": 8, "shrinkage": 1.0},
    "neural-ucb": {"width": 1.0, "learning_rate": 0.01},
    "neural-ts": {"width": 1.0, "learning_rate": 0.01},
    "neural-linear": {"width": 1.0, "learning_rate": 0.01, "ridge": 0.25},
    "squarecb": {"gamma": 1.0, "model__min_samples_leaf": 1},
    "vw": {"gamma": 10.0, "learning_rate": 0.5, "bins": 16},
}


def listed(array, digits):
    return np.where(np.isnan(array), None, array.round(digits)).tolist()


def random_regret(env):
    """Return a random arm's expected regret, on one episode's covariates."""
    means = draw(env.problem, 0, 0, env.horizon).means
    return float((means.max(axis=1) - means.mean(axis=1)).sum())


class Renewal:
    """A renewal tunes and scores one agent. It keeps finished stages and trials in a folder."""

    def __init__(self, name, version, folder, jobs):
        self.name, self.version, self.folder, self.jobs = name, version, folder / name, jobs
        self.cls = agent_class(name)

    def stage(self, split, params, seeds):
        path, asked = self.folder / f"{split}-{seeds}.json", [params, self.cls.revision]
        if not path.exists() or json.loads(path.read_text())[0] != asked:
            agent = {"it": partial(self.cls, **params)}
            run = agents.suite(agent, split, seeds, version=self.version, n_jobs=self.jobs)
            times = np.median(run.entries["it"].microseconds, axis=0, keepdims=True)
            found = {"regrets": listed(run.regrets["it"], 4), "microseconds": listed(times, 3)}
            write_atomically(path, json.dumps([asked, found]).encode())
        return json.loads(path.read_text())[1] | {"reference": self.cls.reference}

    def entries(self):
        """Return the agent's leaderboard entry for each split."""
        preset, is_slow = {"preset": PRESETS.get(self.name.upper())}, self.name in SLOW
        if self.version == "v1":
            splits = ["test"] if preset["preset"] else ["test", "tune"]
            seeds = SLOW_SEEDS if preset["preset"] else SEEDS
            return {split: self.stage(split, {}, seeds) | preset for split in splits}
        trials, seeds, few = (SLOW_TRIALS, SLOW_SEEDS, 2) if is_slow else (TRIALS, SEEDS, 3)
        start, tuning, textbook = TEXTBOOK.get(self.name, {}), {"params": {}}, {}
        if self.cls.search_space:
            options = {"out": self.folder, "start": start, "replace": True, "n_jobs": self.jobs}
            best = agents.tune(self.name, "suite", trials, **options)
            tuning = {"params": best.params, "trials": trials}
            textbook = {"textbook": self.stage("test", start, few)["regrets"]}
        return {
            "test": self.stage("test", tuning["params"], seeds) | tuning | textbook | preset,
            "tune": self.stage("tune", tuning["params"], few) | tuning,
        }


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--version", default=suites.LATEST, choices=suites.SUITES)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    folder, began = Path("runs", f"leaderboard-{args.version}"), time.time()
    everyone = [name for name in agents.names() if name not in UNSUITED]
    for name in args.names or (suites.stored("v1")["test"] if args.version == "v1" else everyone):
        entries = Renewal(name, args.version, folder, args.jobs).entries()
        board = suites.stored(args.version)
        for split, entry in entries.items():
            board[split][name] = entry
        splits = suites.SUITES[args.version].splits.items()
        board["random"] = {k: [random_regret(b.env) for b in own.values()] for k, own in splits}
        path = Path(suites.__file__).with_name(f"{args.version}.jsonl")
        write_atomically(path, seal(*suites.FORMAT, board))
        score, params = agents.suite(version=args.version).score(name)[0], entry.get("params", "")
        print(f"{(time.time() - began) / 60:5.1f} min  {name}: {score:.1f} {params}", flush=True)
    shutil.rmtree(folder)  # it is for resuming; the next renewal must not trust it
