"""This script prints agents' regret on the generated problems, as a geometric mean by kind.

    python -m benchmarks.regret.generated auto adaptive-partition --first 1000 --count 48

Tuning used problems 0 to 999 only, so numbers from 1000 on are unseen.
"""

import numpy as np
import pandas as pd

import agents
from benchmarks.problems.generated import generated
from benchmarks.script import parser_for

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("agents", nargs="+")
    parser.add_argument("--first", type=int, default=1000)
    parser.add_argument("--count", type=int, default=48)
    parser.add_argument("--horizon", type=int, default=20_000)
    args = parser.parse_args()
    rows = []
    for number in range(args.first, args.first + args.count):
        kind, env = generated(number, args.horizon)
        results = agents.compare(env, args.agents, seeds=2, progress=False)
        rows.append(
            {"kind": kind} | {a: np.log(results.final_regret(a).mean()) for a in args.agents}
        )
    table = pd.DataFrame(rows).groupby("kind").mean()
    table.loc["geometric mean"] = table.mean()
    print(np.exp(table).round().to_string())
