"""This script times `auto` on the reference problems beside Vowpal Wabbit, and on images.

python -m benchmarks.speed.auto [tidy] [images]
"""

import gymnasium as gym
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

import agents
from agents.studies.suites.v1 import REFERENCE_PROBLEMS
from benchmarks.measure import seconds
from benchmarks.peers import Peer
from benchmarks.script import run_parts, show, with_geometric_mean
from benchmarks.speed.jobs import deciding


def tidy():
    players = {"auto": "auto", "Vowpal Wabbit": Peer("vowpal_wabbit.regcb")}
    times = [
        seconds(*(deciding(each, problem.make(), 20_000) for each in players.values()), repeats=1)
        for problem in REFERENCE_PROBLEMS.values()
    ]
    frame = pd.DataFrame(times, [*REFERENCE_PROBLEMS], [*players])
    show("Seconds per run", with_geometric_mean(frame))


def images():
    digits = load_digits()  # enlarged, shifted and speckled, as images of 28 by 28
    rng = np.random.default_rng(0)
    rows, pixels = rng.integers(len(digits.images), size=5000), np.zeros((5000, 28, 28))
    for image, row, (top, left) in zip(pixels, rows, rng.integers(1, 4, (5000, 2)), strict=True):
        image[top : top + 24, left : left + 24] = np.kron(digits.images[row], np.ones((3, 3)))
    frame = pd.DataFrame((pixels * rng.uniform(0.5, 1, pixels.shape)).reshape(5000, -1))
    env = gym.make("DatasetBandit-v0", data=frame.assign(label=digits.target[rows]), label="label")
    wide = agents.compare(env, ["auto"], 1, n_jobs=1).table().iloc[0]
    print(f"\n784 coordinates, 10 arms: {wide['regret']:.0f} mistakes in {wide['seconds']:.1f} s")


if __name__ == "__main__":
    run_parts(__doc__, {"tidy": tidy, "images": images})
