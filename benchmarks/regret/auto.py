"""This script prints the tables of docs/auto.md: `auto` beside its peers.

python -m benchmarks.regret.auto                         tables, untidy and tidy
python -m benchmarks.regret.auto tables untidy --alone   only these parts, and only auto
python -m benchmarks.regret.auto tuning                  the tables to tune on
"""

import time
from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd

import agents
from agents.studies.suites.v1 import FIRST_SEED, REFERENCE_PROBLEMS
from benchmarks.peers import Peer
from benchmarks.play import draws, on_every_core, play, regret
from benchmarks.problems import tables, untidy
from benchmarks.script import parse_parts, parser_for, show, with_geometric_mean

ON_TABLES = {
    "Vowpal Wabbit": Peer("vowpal_wabbit.squarecb"),
    "forest": Peer("scikit_learn.forest"),
    "linucb": "linucb",
    "adaptive-partition": "adaptive-partition",
}
ON_TIDY = {
    "bayesianbandits": Peer("bayesianbandits.reference_ucb"),
    "contextualbandits": Peer("contextualbandits.reference_ucb"),
    "mabwiser": Peer("mabwiser.reference_ucb"),
    "Vowpal Wabbit": Peer("vowpal_wabbit.regcb"),
    "adaptive-partition": "adaptive-partition",
    "binned-ucb": "binned-ucb",
}


def on_table(player, table, seed):
    """Return the mistakes and the seconds of one run."""
    env = tables.table_env(table)
    x, _, rewards = draws(env, seed)
    play(player, env, x[:100], rewards[:100], seed)  # it may compile
    start = time.perf_counter()
    arms = play(player, env, x, rewards, seed).arms
    return len(x) - rewards[np.arange(len(x)), arms].sum(), time.perf_counter() - start


def on_untidy(name, case, seed, rounds=20_000):
    """Return the regret of one run, in percent of a random arm's."""
    x, means, rewards, bounds = untidy.drawn(case, rounds, seed)
    env = gym.Env()
    env.observation_space = gym.spaces.Box(*bounds, (1,), np.float32)
    env.action_space = gym.spaces.Discrete(means.shape[1])
    arms = play(name, gym.wrappers.TimeLimit(env, rounds), x, rewards, seed).arms
    return 100 * regret(means, arms) / (means.max(axis=1) - means.mean(axis=1)).sum()


def on_tidy(player, problem, seed, horizon):
    """Return the regret of one run."""
    env = REFERENCE_PROBLEMS[problem].make("test", horizon)
    if isinstance(player, str):
        return agents.compare(env, [player], [seed], 1, progress=False).final_regret(player)[0]
    x, means, rewards = draws(env, seed)
    return regret(means, player(x, rewards, seed).arms)


def show_tables(alone, names=tables.TEST):
    ours = on_every_core(partial(on_table, "auto"), names, range(10))
    found = {"auto": ours[:, :5]}
    for name, player in ({} if alone else ON_TABLES).items():
        found[name] = on_every_core(partial(on_table, player), names, range(5))
    mistakes = {name: result[..., 0].mean(axis=1) for name, result in found.items()}
    tails = {"auto, median of 10": np.median(ours[..., 0], 1), "worst": ours[..., 0].max(axis=1)}
    show("Mistakes, seeds 0 to 4", with_geometric_mean(pd.DataFrame(mistakes | tails, names)))
    times = {name: result[..., 1].mean(axis=1) for name, result in found.items()}
    show("Seconds per run", with_geometric_mean(pd.DataFrame(times, names)))
    print("\nIn all:", {name: round(float(each.sum()), 1) for name, each in times.items()})


def show_untidy(alone):
    scores = {}
    for name in ["auto"] if alone else ["auto", "adaptive-partition", "discounted-ucb"]:
        found = on_every_core(partial(on_untidy, name), untidy.CASES, range(20))
        scores |= {name: found.mean(axis=1), f"{name}, worst": found.max(axis=1)}
    show("Percent of a random arm's regret, seeds 0 to 19", pd.DataFrame(scores, [*untidy.CASES]))


def show_tidy(alone):
    def regrets(player, horizon, count):
        seeds = range(FIRST_SEED["test"], FIRST_SEED["test"] + count)
        return on_every_core(partial(on_tidy, player, horizon=horizon), REFERENCE_PROBLEMS, seeds)

    ours = regrets("auto", 20_000, 100)
    columns = {
        "100 seeds": ours.mean(axis=1),
        "worst / median": ours.max(axis=1) / np.median(ours, axis=1),
        "200,000 rounds, 5 seeds": regrets("auto", 200_000, 5).mean(axis=1),
        "5 seeds": ours[:, :5].mean(axis=1),
    }
    for name, player in ({} if alone else ON_TIDY).items():
        columns[name] = regrets(player, 20_000, 5).mean(axis=1)
    title = "Regret at 20,000 rounds: auto, then peers on 5 seeds"
    show(title, with_geometric_mean(pd.DataFrame(columns, [*REFERENCE_PROBLEMS])))


PARTS = {
    "tables": show_tables,
    "untidy": show_untidy,
    "tidy": show_tidy,
    "tuning": partial(show_tables, names=tables.TUNING),
}

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    args = parse_parts(parser, PARTS, default=["tables", "untidy", "tidy"])
    for part in args.parts:
        PARTS[part](args.alone)
