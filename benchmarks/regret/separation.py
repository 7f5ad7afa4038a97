"""This script prints on which envs and horizons agents can be told apart.

python -m benchmarks.regret.separation
"""

import gymnasium as gym
import pandas as pd

import agents
from benchmarks.script import parser_for

AGENTS = ["auto", "adaptive-partition", "binned-ucb", "linucb"]
HORIZONS, SEEDS = (1000, 10_000, 100_000), 4
CASES = [
    *(("Field", {"dim": dim}) for dim in (1, 2, 4, 8, 16)),
    *(("Nonparam", {"dim": dim}) for dim in (1, 2, 4, 8)),
    ("Nonparam", {"dim": 16, "relevant": 2}),
    ("Nonparam", {"dim": 16, "manifold": 2}),
    *(("Drifting", {"dim": dim}) for dim in (1, 2, 4)),
    *(("LowerBound", {"dim": dim}) for dim in (1, 2, 4)),
    *(("Ad", {"dim": dim}) for dim in (2, 6)),
    *((family, {}) for family in ("Constant", "OneArmed", "DiscreteCovariate", "Wheel")),
    *(("Dataset", {"name": name}) for name in ("vehicle", "segment")),
]


def cell(family, parameters, horizon):
    """Give the least and most regret, in percent of a random arm's; bold if clearly apart."""
    env = gym.make(f"{family}Bandit-v0", horizon=horizon, **parameters)
    results = agents.compare(env, [*AGENTS, "uniform"], SEEDS, progress=False)
    regret = results.table()["regret"]
    shares = 100 * regret[AGENTS] / regret["uniform"]
    text = f"{shares.min():.0f} to {shares.max():.0f}"
    is_clear = results.differences(shares.idxmin()).loc[shares.idxmax(), "low"] > 0
    return f"**{text}**" if is_clear and shares.max() - shares.min() >= 10 else text


if __name__ == "__main__":
    parser_for(__doc__).parse_args()
    rows = [
        [f"`{family}`", ", ".join(f"{name}={value}" for name, value in parameters.items())]
        + [cell(family, parameters, horizon) for horizon in HORIZONS]
        for family, parameters in CASES
    ]
    columns = ["Family", "Parameters", *(f"{horizon:,} rounds" for horizon in HORIZONS)]
    print(pd.DataFrame(rows, columns=columns).to_markdown(index=False))
