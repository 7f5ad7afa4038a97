"""This script prints the regret of a `Policy` that starts from nothing, against that of `auto`.

python -m benchmarks.regret.policy
"""

import gymnasium as gym

import agents
from benchmarks.play import on_every_core
from benchmarks.script import parser_for

ENVS = [
    ("Nonparam", {"instances": 12}),
    ("Field", {"instances": 12}),
    ("Field", {"dim": 6, "n_arms": 3, "instances": 12}),
    ("Ad", {"instances": 12}),
    ("Dataset", {"name": "shuttle"}),
]


def regrets(env, seed):
    policy, obs = agents.Policy(range(env.action_space.n), seed=seed), env.reset(seed=seed)[0]
    for _ in range(env.horizon):
        arm = policy.decide(row := dict(enumerate(obs.tolist()))).arm
        obs, reward, _, _, info = env.step(arm)
        policy.update(row, arm, reward)
    alone = agents.compare(env, "auto", [seed], n_jobs=1).final_regret("auto")[0]
    return info["episode_regret"], alone


if __name__ == "__main__":
    parser_for(__doc__).parse_args()
    for family, parameters in ENVS:
        env = gym.make(f"{family}Bandit-v0", horizon=20_000, **parameters)
        policy, auto = on_every_core(regrets, [env], range(12))[0].mean(axis=0)
        print(f"{family} {parameters}: {policy:.0f} against {auto:.0f}, {policy / auto:.2f}")
