"""What a newcomer waits for, in new processes. Install the package without extras.

python benchmarks/start.py [PYTHON ...]    the interpreters to compare; by default, this one
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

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
    pythons = sys.argv[1:] or [sys.executable]
    rows = [timings(python) | {"python": python} for _ in range(3) for python in pythons]
    best = pd.DataFrame(rows).groupby("python").min().T
    best.loc["Cold first step, over CartPole's"] = best.iloc[1] / best.iloc[0]
    print(best.to_markdown(floatfmt=".2f"))
