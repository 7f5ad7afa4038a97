"""This script times a newcomer's first commands. Install the package without extras for it.

python -m benchmarks.speed.startup [PYTHON ...]    the interpreters to compare; by default, this one
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.script import parser_for

STEP = "import gymnasium as gym; env = gym.make({!r}); env.reset(seed=0); env.step(0)"
OURS = "covbandit_gym:NonparamBandit-v0"


def timings(python):
    """Each cold figure starts from an empty cache of compiled code."""
    with tempfile.TemporaryDirectory() as folder:

        def seconds(cache, *arguments):
            variables = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, cache))}
            start = time.perf_counter()
            subprocess.run(
                [python, *arguments], cwd=folder, env=variables, check=True, capture_output=True
            )
            return time.perf_counter() - start

        compare = "-m", "agents", "compare"
        return {
            "First step of CartPole-v1": seconds("step", "-c", STEP.format("CartPole-v1")),
            "First step, cold": seconds("step", "-c", STEP.format(OURS)),
            "First step, warm": seconds("step", "-c", STEP.format(OURS)),
            "covbandit compare, cold": seconds("compare", *compare),
            "The same command again": seconds("compare", *compare),
            "Warm, into a new folder": seconds("compare", *compare, "--out", "new"),
        }


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("pythons", nargs="*", default=[sys.executable])
    pythons = parser.parse_args().pythons
    rows = [timings(python) | {"python": python} for _ in range(3) for python in pythons]
    best = pd.DataFrame(rows).groupby("python").min().T
    best.loc["Cold first step, over CartPole's"] = best.iloc[1] / best.iloc[0]
    print(best.to_markdown(floatfmt=".2f"))
