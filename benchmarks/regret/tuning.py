"""This script compares 40 trials of `tune` with the best of a grid, on 100 unseen seeds.

python -m benchmarks.regret.tuning
"""

import gymnasium as gym

import agents
from benchmarks.script import parser_for

BINS, WIDTHS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48), (0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.5, 1)
MANY = {"instances": 120}
ENVS = [
    ("Nonparam", MANY),
    ("Nonparam", MANY | {"dim": 2}),
    ("Nonparam", MANY | {"dim": 2, "n_arms": 3, "beta": 0.5}),
    ("Field", MANY),
    ("Ad", MANY | {"horizon": 20_000}),
    ("Nonparam", {}),
    ("Nonparam", {"dim": 2}),
    ("Custom", {}),
]

if __name__ == "__main__":
    parser_for(__doc__).parse_args()
    grid = [f"binned-ucb:bins={bins},width={width}" for bins in BINS for width in WIDTHS]
    for family, parameters in ENVS:
        env = gym.make(f"{family}Bandit-v0", **parameters)
        best = list(agents.compare(env, grid, 12).table().index[:4])
        tuned = agents.tune("binned-ucb", env, trials=40).agent
        regret = agents.compare(env, [tuned, *best], range(20, 120)).table()["regret"]
        print(family, parameters, f"{regret[tuned.label] / regret[best].min():.2f}")
