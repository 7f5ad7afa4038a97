"""This script times five agents beside the fastest library with the same method, in CPU time.

python -m benchmarks.speed.baselines [AGENT ...]
python -m benchmarks.speed.baselines --search [AGENT ...]   rewrite peers/settings.json
"""

import itertools
import json
import time
import warnings
from functools import cache
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import agents
from agents.studies.suites.v1 import REFERENCE_PROBLEMS
from benchmarks.measure import cpu_timed
from benchmarks.peers import Peer
from benchmarks.peers.search_spaces import SEARCH_SPACES
from benchmarks.play import draws, play, regret
from benchmarks.problems.tables import table_env
from benchmarks.script import parse_parts, parser_for, show

SETTINGS = Path(__file__).parents[1] / "peers" / "settings.json"
TUNING = {"synthetic": ["field 1 2", "field 2 4", "field 4 3"], "tables": ["satimage", "spambase"]}
REPORTED = {
    "synthetic": ["sine", "five_arm", "sparse8"],
    "tables": ["magic", "pendigits", "mushroom"],
}
SEEDS = {"lints": 10, "gp-ucb": 3, "forest": 3, "squarecb": 3, "neural-ts": 2}
TOLERANCE = 1.1  # a regret within this factor of ours counts as equal
BUDGET = 60  # seconds of search for a method and a kind of problem, shared by its peers


@cache
def env_of(problem):
    if problem.startswith("field"):
        dim, n_arms = map(int, problem.split()[1:])
        return gym.make("FieldBandit-v0", dim=dim, n_arms=n_arms, length_scale=0.15 * dim**0.7)
    is_synthetic = problem in REFERENCE_PROBLEMS
    return REFERENCE_PROBLEMS[problem].make("test", 10_000) if is_synthetic else table_env(problem)


def run(player, problem, seed, rounds=None):
    """Return the regret, the seconds, and the least seconds if decisions were made singly."""
    env = env_of(problem)
    x, means, rewards = draws(env, seed, rounds)
    (arms, time_single_decision), seconds = cpu_timed(play, player, env, x, rewards, seed)
    singly = len(x) * time_single_decision() if time_single_decision else 0
    return regret(means, arms), seconds, max(seconds, singly)


def rank(relative_regret, seconds, enough=TOLERANCE):
    """Rank first the fastest set-up with about our regret, or else the one with the least."""
    return max(relative_regret, enough), seconds


def trials(name, peer, problems):
    """Search one setting at a time: first for the least regret, then twice for the least time."""

    def score(player):
        found = [[run(player, p, s, 4000)[:2] for s in range(seeds)] for p in problems]
        return np.exp(np.log(np.mean(found, axis=1)).mean(axis=0))

    space, seeds = SEARCH_SPACES[name][peer], 2 if name in ("lints", "gp-ucb") else 1
    best, tried = {key: values[0] for key, values in space.items()}, {}
    run(Peer(peer, **best), problems[0], 0, 100)  # imports
    ours, end = score(name)[0], time.process_time() + BUDGET / len(SEARCH_SPACES[name])
    for enough, key in itertools.product((0.9, TOLERANCE, TOLERANCE), space):
        for value in space[key]:
            trial = tuple((best | {key: value}).items())
            if trial not in tried and time.process_time() < end:
                tried[trial] = (score(Peer(peer, **dict(trial))) / [ours, 1]).round(4).tolist()
        best = dict(min(tried, key=lambda trial: rank(*tried[trial], enough)))
    print(f"{peer}, {len(tried)} trials:", best, tried[tuple(best.items())], flush=True)
    return [(*scores, peer, dict(trial)) for trial, scores in tried.items()]


def search(name):
    """Keep the best set-up for each of a few regrets, since those do not carry over exactly."""
    settings = json.loads(SETTINGS.read_text())
    for kind, problems in TUNING.items():
        tried = [trial for peer in SEARCH_SPACES[name] for trial in trials(name, peer, problems)]
        kept = [min(tried, key=lambda t: rank(*t[:2], enough)) for enough in (1.3, TOLERANCE, 1, 0)]
        settings[f"{name}, {kind}"] = [t[2:] for i, t in enumerate(kept) if t not in kept[:i]]
    lines = [f"{json.dumps(key)}: {json.dumps(kept)}" for key, kept in settings.items()]
    SETTINGS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def measured(name, problem, chosen):
    """Time an agent beside the kept set-up that turns out best on this problem."""
    # coba only wraps Vowpal Wabbit, which may be faster when called directly.
    chosen = chosen + [
        ("vowpal_wabbit.squarecb", s) for peer, s in chosen if peer == "coba.squarecb"
    ]
    players = [name, *(Peer(peer, **settings) for peer, settings in chosen)]
    for player in players:
        run(player, problem, 0, 100)
    found = [[run(player, problem, seed) for player in players] for seed in range(SEEDS[name])]
    ours, *theirs = np.mean(found, axis=0)
    agents.compare(env_of(problem), [name], 1, 1, horizon=100, progress=False)
    _, total = cpu_timed(agents.compare, env_of(problem), [name], SEEDS[name], 1, progress=False)
    compared = total / SEEDS[name]
    best = min(range(len(chosen)), key=lambda i: rank(theirs[i][0] / ours[0], theirs[i][1]))
    its_regret, seconds, singly = theirs[best]
    return {
        "peer": f"{chosen[best][0]} #{best + 1}",
        "our regret": round(ours[0]),
        "its regret": round(its_regret),
        "act, ms": 1000 * ours[1],
        "compare, ms": 1000 * compared,
        "its ms": 1000 * seconds,
        "ratio, act": seconds / ours[1],
        "ratio, compare": seconds / compared,
        "ratio, single decisions": singly / ours[1],
    }


def report(name):
    chosen = json.loads(SETTINGS.read_text())
    rows = {
        p: measured(name, p, chosen[f"{name}, {kind}"]) for kind in REPORTED for p in REPORTED[kind]
    }
    show(name, pd.DataFrame(rows).T, ",.1f")


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--search", action="store_true")
    args = parse_parts(parser, SEARCH_SPACES)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for agent in args.parts:
            (search if args.search else report)(agent)
