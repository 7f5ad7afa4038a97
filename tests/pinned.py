"""The runs whose decisions `data/decisions.json` pins. Run it to pin those of some agents."""

import json
import sys

import numpy as np
from helpers import DATA, Foreign, Halves, accepts, make

import agents

FILE, ROUNDS = DATA / "decisions.json", 120
ENVS = {
    "default": lambda: make(horizon=2000),
    "field": lambda: make("FieldBandit-v0", dim=3, n_arms=4, noise="gaussian", horizon=2000),
    "one-armed": lambda: make("OneArmedBandit-v0", horizon=500),
    "discrete": lambda: make("DiscreteCovariateBandit-v0", horizon=2000),
    "unbounded": lambda: Halves((-np.inf, np.inf), (-30, 500)),
    "foreign": Foreign,
}


def decisions(name, env, rounds=ROUNDS, batch=1, logged=0):
    """After a log of random pulls. Each batch's feedback comes in reverse order."""
    obs, agent = env.reset(seed=0)[0], agents.make(name, env, 0)
    first, waiting, arms = env.action_space.start, [], ""
    for t in range(-logged, rounds):
        action = int(first + t % agent.n_arms) if t < 0 else agent.act(obs)
        following, reward, *_ = env.step(action)
        waiting.append((obs, action, reward))
        while waiting and (t + 1) % batch == 0:
            agent.update(*waiting.pop())
        obs, arms = following, arms + str(action - first) * (t >= 0)
    return arms


def decisions_of(name, rounds=ROUNDS):
    envs = {label: made for label, made in ENVS.items() if accepts(name, made())}
    found = {label: decisions(name, made(), rounds) for label, made in envs.items()}
    for label in envs.keys() & {"one-armed", "unbounded"}:
        found[f"{label}, late"] = decisions(name, envs[label](), rounds, batch=7, logged=35)
    return dict(sorted(found.items()))


if __name__ == "__main__":
    pinned = json.loads(FILE.read_text()) | {name: decisions_of(name) for name in sys.argv[1:]}
    FILE.write_text(json.dumps(pinned, indent=1) + "\n")
