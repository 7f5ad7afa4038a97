"""The figures on estimates and policies in docs/auto.md and docs/decisions.md.

python benchmarks/decisions.py [PART ...]
"""

import sys
import time

import gymnasium as gym
import joblib
import numpy as np

import agents
from covbandit_gym.tables.bundled import bundled_table

FIELDS = [
    {},
    {"dim": 1},
    {"n_arms": 5},
    {"beta": 0.7},
    {"dim": 3, "beta": 3.0, "noise": "gaussian"},
    {"dim": 6, "n_arms": 3},
    {"dim": 12},
]


def in_parallel(work, *arguments, count):
    return np.array(joblib.Parallel(-1)(joblib.delayed(work)(*arguments, i) for i in range(count)))


def covered(parameters, seed):
    env = gym.make("FieldBandit-v0", instance=9100 + seed, **parameters)
    agent, shares = agents.make("auto", env, seed), []
    x = np.random.default_rng(seed).random((500, agent.dim))
    for rounds in (1000, 9000):
        means, sds = agent.learn(rounds).estimate(x)
        shares.append(np.mean(abs(means - env.problem.means(x)) < 1.645 * sds))
    return shares


def coverage():
    for parameters in FIELDS:
        print(parameters, in_parallel(covered, parameters, count=6).mean(axis=0).round(3))


def regrets(env, seed):
    policy, obs = agents.Policy(range(env.action_space.n), seed=seed), env.reset(seed=seed)[0]
    for _ in range(env.horizon):
        arm = policy.decide(row := dict(enumerate(obs.tolist()))).arm
        obs, reward, _, _, info = env.step(arm)
        policy.update(row, arm, reward)
    alone = agents.compare(env, "auto", [seed], n_jobs=1).final_regret("auto")[0]
    return info["episode_regret"], alone


def cost():
    for family, parameters in [
        ("Nonparam", {"instances": 12}),
        ("Field", {"instances": 12}),
        ("Field", {"dim": 6, "n_arms": 3, "instances": 12}),
        ("Ad", {"instances": 12}),
        ("Dataset", {"name": "shuttle"}),
    ]:
        env = gym.make(f"{family}Bandit-v0", horizon=20_000, **parameters)
        ours, alone = in_parallel(regrets, env, count=12).mean(axis=0)
        print(f"{family} {parameters}: {ours:.0f} against {alone:.0f}, {ours / alone:.2f}")


def speed():
    rng, rows = np.random.default_rng(0), bundled_table("adult").sample(100_000, replace=True)
    log = rows.assign(arm=rng.choice(rows["label"].unique(), len(rows)))
    log = log.assign(reward=log["arm"] == log["label"]).drop(columns="label")
    agents.Policy().fit(log[:500]).decide(log.iloc[0])  # loads the machine code
    start = time.perf_counter()
    policy = agents.Policy(seed=0).fit(log)
    fitted, some = time.perf_counter() - start, log[:3000].to_dict("records")
    start = time.perf_counter()
    for row in some:
        policy.decide(row)
    each = 1e6 * (time.perf_counter() - start) / len(some)
    print(f"{len(policy.columns)} columns: fit {fitted:.1f} s, decide {each:.0f} µs")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["coverage", "cost", "speed"]:
        globals()[part]()
