"""Five agents beside the fastest library with the same method, on the same draws, in CPU time.

python benchmarks/methods.py [AGENT ...]            about five minutes
python benchmarks/methods.py --search [AGENT ...]   choose the peers' settings again, in about ten
It needs the peers extra, and:
pip install --no-deps calvera lightning lightning-utilities torchmetrics
"""

import argparse
import itertools
import json
import time
import warnings
from functools import cache
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
from auto import played, table_env
from method_peers import METHODS, space_of
from threadpoolctl import threadpool_limits

import agents
from agents.studies.suites.v1 import REFERENCE_PROBLEMS
from covbandit_gym.stream import draw
from covbandit_gym.stream.draws import seed_key

SETTINGS = Path(__file__).with_suffix(".json")
TUNING = {"synthetic": ["field 1 2", "field 2 4", "field 4 3"], "tables": ["satimage", "spambase"]}
REPORTED = {
    "synthetic": ["sine", "five_arm", "sparse8"],
    "tables": ["magic", "pendigits", "mushroom"],
}
SEEDS = {"lints": 10, "gp-ucb": 3, "forest": 3, "squarecb": 3, "neural-ts": 2}
ALIKE = 1.1  # a regret within this factor of ours counts as equal
PATIENCE = 60  # seconds of search for a method and a kind of problem, shared by its peers


@cache
def env_of(problem):
    if problem.startswith("field"):
        dim, n_arms = map(int, problem.split()[1:])
        return gym.make("FieldBandit-v0", dim=dim, n_arms=n_arms, length_scale=0.15 * dim**0.7)
    is_synthetic = problem in REFERENCE_PROBLEMS
    return REFERENCE_PROBLEMS[problem].make("test", 10_000) if is_synthetic else table_env(problem)


def run(player, problem, seed, rounds=None):
    """Regret, seconds, and the least seconds if each decision were asked for alone."""
    env = env_of(problem)
    x, means, rewards, _ = draw(env.problem, seed_key(seed), 0, rounds or env.horizon)
    start = time.process_time()
    if isinstance(player, str):
        arms, alone = played(player, env, x, rewards, seed), None
    else:
        arms, alone = player[0](x, rewards, seed, **player[1])
    seconds = time.process_time() - start
    regret = (means.max(axis=1) - means[np.arange(len(x)), arms]).sum()
    return regret, seconds, max(seconds, len(x) * alone() if alone else 0)


def merit(regret, seconds, enough=ALIKE):
    """The fastest with about our regret comes first; failing that, the lowest regret."""
    return max(regret, enough), seconds


def trials(name, peer, problems):
    """One setting at a time: first for the least regret, then twice for the least time."""

    def score(player):
        found = [[run(player, p, s, 4000)[:2] for s in range(seeds)] for p in problems]
        return np.exp(np.log(np.mean(found, axis=1)).mean(axis=0))

    space, seeds = space_of(peer), 2 if name in ("lints", "gp-ucb") else 1
    best, tried = {key: values[0] for key, values in space.items()}, {}
    run((peer, best), problems[0], 0, 100)  # imports
    ours, end = score(name)[0], time.process_time() + PATIENCE / len(METHODS[name])
    for enough, key in itertools.product((0.9, ALIKE, ALIKE), space):
        for value in space[key]:
            trial = tuple((best | {key: value}).items())
            if trial not in tried and time.process_time() < end:
                tried[trial] = (score((peer, dict(trial))) / [ours, 1]).round(4).tolist()
        best = dict(min(tried, key=lambda trial: merit(*tried[trial], enough)))
    print(f"{peer.__name__}, {len(tried)} trials:", best, tried[tuple(best.items())], flush=True)
    return [(*scores, peer.__name__, dict(trial)) for trial, scores in tried.items()]


def search(name):
    """Keep the best set-up for each of a few regrets, since those do not carry over exactly."""
    settings = json.loads(SETTINGS.read_text())
    for kind, problems in TUNING.items():
        tried = [trial for peer in METHODS[name] for trial in trials(name, peer, problems)]
        kept = [min(tried, key=lambda t: merit(*t[:2], enough)) for enough in (1.3, ALIKE, 1, 0)]
        settings[f"{name}, {kind}"] = [t[2:] for i, t in enumerate(kept) if t not in kept[:i]]
    lines = [f"{json.dumps(key)}: {json.dumps(kept)}" for key, kept in settings.items()]
    SETTINGS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def measured(name, problem, chosen):
    """Beside the kept set-up that turns out best on this problem."""
    peers = {p.__name__: p for p in METHODS[name]}
    # coba only wraps Vowpal Wabbit, which may be faster when called directly.
    chosen = chosen + [("vw_squarecb", same) for label, same in chosen if label == "coba_squarecb"]
    players = [name, *((peers[label], settings) for label, settings in chosen)]
    for player in players:
        run(player, problem, 0, 100)
    found = [[run(player, problem, seed) for player in players] for seed in range(SEEDS[name])]
    ours, *theirs = np.mean(found, axis=0)
    agents.compare(env_of(problem), [name], 1, 1, horizon=100, progress=False)
    start = time.process_time()
    agents.compare(env_of(problem), [name], SEEDS[name], 1, progress=False)
    compared = (time.process_time() - start) / SEEDS[name]
    best = min(range(len(chosen)), key=lambda i: merit(theirs[i][0] / ours[0], theirs[i][1]))
    regret, seconds, alone = theirs[best]
    return {
        "peer": f"{chosen[best][0]} #{best + 1}",
        "our regret": round(ours[0]),
        "its regret": round(regret),
        "act, ms": 1000 * ours[1],
        "compare, ms": 1000 * compared,
        "its ms": 1000 * seconds,
        "ratio, act": seconds / ours[1],
        "ratio, compare": seconds / compared,
        "ratio, asked alone": alone / ours[1],
    }


def report(name):
    chosen = json.loads(SETTINGS.read_text())
    rows = {
        p: measured(name, p, chosen[f"{name}, {kind}"]) for kind in REPORTED for p in REPORTED[kind]
    }
    print(f"\n{name}\n\n{pd.DataFrame(rows).T.to_markdown(floatfmt=',.1f')}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=list(METHODS))
    parser.add_argument("--search", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for agent in args.agents:
            (search if args.search else report)(agent)
