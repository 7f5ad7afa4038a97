"""The bundled, generated and scikit-learn tables are made into bandits here."""

import gymnasium as gym
from sklearn import datasets

from benchmarks.problems.generated import TABLES, generated_table
from covbandit_gym.tables import TABLE_NAMES, bundled_table

TEST = ["shuttle", "mushroom", "magic", "adult", "pendigits", "letter", "satimage", "spambase"]
TUNING = ["segment", "chess", "vehicle", "digits", "breast_cancer", "wine", "iris", *TABLES]


def table_env(name):
    if name in TABLE_NAMES:
        frame = bundled_table(name)
    elif name in TABLES:
        frame = generated_table(name)
    else:
        frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
        frame = frame.rename(columns={"target": "label"})
    return gym.make("DatasetBandit-v0", data=frame, label="label", horizon=min(len(frame), 10_000))
