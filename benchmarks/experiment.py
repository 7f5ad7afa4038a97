"""A whole experiment here and in coba: five agents and 20 seeds, from a DataFrame to a table.

python benchmarks/experiment.py [TABLE ...]   about three minutes; needs coba and Vowpal Wabbit
python benchmarks/experiment.py --search      coba's mistakes by setting, on two other tables
Each side runs in one new process, and is timed in CPU time.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd

TABLES, TUNING, SEEDS = ["magic", "segment"], ["vehicle", "shuttle"], 20
FOLDER = Path(__file__).parents[1] / "covbandit_gym" / "tables" / "bundled"
WIDTHS = {"linucb": (0.1, 0.25, 0.5, 1), "lints": (0.001, 0.01, 0.1)}
SQUARECB = [(gamma, rate) for gamma in (10, 100, 1000) for rate in (0.1, 0.5, 2)]
BEST = {"uniform": None, "ucb": None, "linucb": 0.25, "lints": 0.001, "squarecb": (100, 0.5)}


def table(name):
    """Without importing this package, which coba's process must not pay for."""
    return pd.read_csv(FOLDER / f"{name}.csv.xz")


def ours(frame, is_linear=True):
    """coba's SquareCB is on a linear model. Ours is by default on trees, which cost more."""
    import gymnasium as gym
    from sklearn.linear_model import Ridge

    import agents

    yield
    env = gym.make("DatasetBandit-v0", data=frame, label="label")
    players = {name: name for name in BEST}
    if is_linear:
        players["squarecb"] = partial(agents.SquareCB, model=Ridge())
    results = agents.compare(env, players, SEEDS, n_jobs=1, progress=False)
    yield results.table()["regret"].to_dict()


def coba_learner(name, setting):
    import coba as cb

    if name == "squarecb":
        return cb.VowpalSquarecbLearner("standard", setting[0], [1, "a", "ax"], l=setting[1])
    if name in WIDTHS:
        return (cb.LinUCBLearner if name == "linucb" else cb.LinTSLearner)(setting, ["a", "ax"])
    return cb.RandomLearner() if name == "uniform" else cb.BanditUCBLearner()


def coba_mistakes(frame, settings, seeds):
    """The rows are scaled and encoded once, and only the rewards are recorded."""
    import coba as cb

    x, labels = frame.drop(columns="label"), frame["label"].astype(str)
    x = ((x - x.mean()) / (x.std() + 1e-9)).to_numpy().tolist()
    levels = sorted(set(labels))
    labels = [cb.Categorical(label, levels) for label in labels]
    envs = cb.Environments.from_supervised(x, labels, "c").materialize().shuffle(n=seeds)
    learners = [coba_learner(*each) for each in settings]
    experiment = cb.Experiment(envs, learners, cb.SequentialCB(record=["reward"]))
    pulls = experiment.run(quiet=True, processes=1).interactions.to_pandas()
    assert len(pulls) == len(x) * seeds * len(learners)  # coba only logs a learner's error
    return (len(x) * (1 - pulls.groupby("learner_id")["reward"].mean())).tolist()


def coba(frame):
    import coba  # noqa: F401
    import vowpalwabbit  # noqa: F401

    yield
    yield dict(zip(BEST, coba_mistakes(frame, BEST.items(), SEEDS), strict=True))


SIDES = {"ours": ours, "ours, on trees": partial(ours, is_linear=False), "coba": coba}


def run(side, name):
    """A side yields once when its imports are done, and then its regrets."""
    next(steps := SIDES[side](table(name)))
    start = time.process_time()
    regrets = next(steps)
    end = time.process_time()
    print(json.dumps({"seconds": end - start, "seconds of the whole process": end} | regrets))


def measured(side, name):
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    command = [sys.executable, __file__, "--run", side, name]
    return json.loads(subprocess.check_output(command, env=os.environ | threads))


def search():
    settings = [(name, width) for name in WIDTHS for width in WIDTHS[name]]
    settings += [("squarecb", setting) for setting in SQUARECB]
    frames = {name: table(name).sample(frac=1, random_state=0)[:3000] for name in TUNING}
    found = {name: coba_mistakes(frame, settings, 3) for name, frame in frames.items()}
    print(pd.DataFrame(found, list(map(str, settings))).to_markdown(floatfmt=".0f"))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        run(*sys.argv[2:])
    elif sys.argv[1:] == ["--search"]:
        search()
    else:
        measured("ours, on trees", "vehicle")  # it may compile
        for name in sys.argv[1:] or TABLES:
            found = pd.DataFrame({side: measured(side, name) for side in SIDES})
            for side in [*SIDES][:2]:
                found[f"coba / {side}"] = found["coba"] / found[side]
            print(
                f"\n{name}: seconds, then regrets\n\n{found.to_markdown(floatfmt=',.1f')}",
                flush=True,
            )
