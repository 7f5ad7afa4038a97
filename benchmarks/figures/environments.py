"""This script redraws the environments' pictures, docs/images/env-*.png.

python -m benchmarks.figures.environments
"""

from pathlib import Path

import gymnasium as gym
from matplotlib.image import imsave
from sklearn.datasets import load_iris

import agents
from benchmarks.script import parser_for
from covbandit_gym import ENV_IDS

IMAGES = Path(__file__).parents[2] / "docs" / "images"
iris = load_iris(as_frame=True)
flowers = iris.data.iloc[:, ::-1].assign(species=iris.target_names[iris.target])
cases = {env_id.removesuffix("Bandit-v0").lower(): (env_id, {}) for env_id in ENV_IDS}
cases["dataset"][1].update(data=flowers, label="species", horizon=3000)
cases["nonparam-rough"] = "NonparamBandit-v0", {"beta": 0.4, "alpha": 2}
cases["nonparam-plane"] = "NonparamBandit-v0", {"dim": 2, "n_arms": 3, "beta": 0.5, "L": 4}
cases["wheel"][1].update(delta=0.7)
cases["field-line"] = "FieldBandit-v0", {"dim": 1, "beta": 4}
cases["field-rough"] = "FieldBandit-v0", {"n_arms": 3, "beta": 0.5}

if __name__ == "__main__":
    parser_for(__doc__).parse_args()
    for name, (env_id, parameters) in cases.items():
        env = gym.make(env_id, render_mode="rgb_array", **parameters)
        agents.make("adaptive-partition", env, seed=0).learn(2000)
        imsave(IMAGES / f"env-{name}.png", env.render())
