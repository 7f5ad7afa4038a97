"""This script times every interface beside its fastest alternative, on one core.

python -m benchmarks.speed.interfaces [PART ...] [--gymnax-python PATH]
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

if hasattr(os, "sched_setaffinity"):  # before any library counts the cores
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import gymnasium as gym
import numpy as np
import pandas as pd
from stable_baselines3.common.vec_env import DummyVecEnv

import agents
from agents.studies.suites.v1 import REFERENCE_PROBLEMS
from benchmarks.measure import seconds
from benchmarks.peers import Peer
from benchmarks.problems.default import COEFFICIENTS, middle_and_half_gap
from benchmarks.script import parse_parts, parser_for
from benchmarks.speed.jobs import comparing, deciding, stepping, vector_stepping
from covbandit_gym.sb3 import BanditVecEnv

ID, VOWPAL_WABBIT = "NonparamBandit-v0", Peer("vowpal_wabbit.regcb")


class Idle(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 0.0, False, False, {}


class Trivial(agents.Agent):
    def act(self, obs):
        return 0

    def update(self, obs, action, reward):
        pass


def row(interface, ours, peer="", theirs=None):
    """Print a row of the table, from two rates per second."""
    against = f"{theirs:,.0f} | {ours / theirs:.2f}" if theirs else " | "
    print(f"| {interface} | {ours:,.0f} | {peer} | {against} |", flush=True)


def environments(gymnax_python):
    gym.register("Idle-v0", Idle)
    envs = [gym.make(name) for name in (ID, "CartPole-v1", "Idle-v0")]
    ours, cartpole, idle = 50_000 / seconds(*(stepping(env, 50_000) for env in envs))
    row("`gym.make(...).step`", ours, "CartPole-v1", cartpole)
    row("", ours, "an env that does nothing", idle)

    for env_id in ("FieldBandit-v0", "WheelBandit-v0"):
        ours, cartpole = 50_000 / seconds(
            *(stepping(e, 50_000) for e in (gym.make(env_id), envs[1]))
        )
        row(f"`{env_id}`, d = 2", ours, "CartPole-v1", cartpole)

    jobs = [vector_stepping(gym.make_vec(name, 1024), 2000) for name in (ID, "CartPole-v1")]
    ours, cartpole = 1024 * 2000 / seconds(*jobs)
    row("`gym.make_vec(..., 1024).step`", ours, "vector CartPole-v1", cartpole)
    if gymnax_python:
        gymnax = subprocess.check_output([gymnax_python, "-m", "benchmarks.peers.gymnax"])
        row("", ours, "gymnax Bernoulli bandit", float(gymnax))

    cartpoles = vector_stepping(gym.make_vec("CartPole-v1", 256), 2000)
    for env_id, count in (("FieldBandit-v0", 1000), ("FieldBandit-v0", 10**9), (ID, 1000)):
        envs = gym.make_vec(env_id, 256, horizon=200, instances=count)
        ours, cartpole = 256 * 2000 / seconds(vector_stepping(envs, 2000), cartpoles)
        row(f"`{env_id}`, {count:,} instances, 256 copies", ours, "vector CartPole-v1", cartpole)

    vec_envs = BanditVecEnv(ID, 64), DummyVecEnv([partial(gym.make, ID)] * 64)
    ours, dummy = 64 * 1000 / seconds(*(vector_stepping(envs, 1000) for envs in vec_envs))
    row("SB3 `VecEnv`, 64 copies", ours, "`DummyVecEnv`", dummy)


def comparisons():
    from benchmarks.peers import jax, numba

    for seeds, horizon in ((64, 10**5), (1, 10**7)):
        env = gym.make(ID, horizon=horizon)
        c, bins = COEFFICIENTS, agents.make("binned-ucb", env).bins
        x = np.random.default_rng(0).random((100, 1))
        assert np.allclose(sum(middle_and_half_gap(x, c, np.floor)), env.problem.means(x)[:, :1])
        bare = [partial(numba.binned_ucb, c, horizon, bins, seed) for seed in range(seeds)]
        jobs = [comparing("binned-ucb", env, seeds), lambda bare=bare: [run() for run in bare]]
        jobs += [jax.binned_ucb(c, horizon, bins, seeds)] if seeds > 1 else []
        ours, *theirs = seeds * horizon / seconds(*jobs)
        row(f"`compare`, binned UCB, {seeds} × {horizon:,}", ours, "bare numba loop", theirs[0])
        if seeds > 1:
            row("", ours, "JAX scan + vmap", theirs[1])
    row(
        "`compare`, a plain agent that does nothing",
        10**6 / seconds(comparing(Trivial, gym.make(ID, horizon=10**6)))[0],
    )


def decisions():
    names = ["binned-ucb", "abse", "adaptive-partition", VOWPAL_WABBIT]
    *ours, theirs = 10_000 / seconds(*(deciding(name, gym.make(ID), 10_000) for name in names))
    for name, rate in zip(names, ours, strict=False):
        row(f"`act` + `update`, `{name}`", rate, "Vowpal Wabbit", theirs)
    for problem in ("sine", "five_arm"):
        env = REFERENCE_PROBLEMS[problem].make()
        ours, theirs = 20_000 / seconds(
            *(deciding(a, env, 20_000) for a in ("auto", VOWPAL_WABBIT)), repeats=2
        )
        row(f"`act` + `update`, `auto` on `{problem}`", ours, "Vowpal Wabbit", theirs)


def reading():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(700_000, 20)).round(4))
    mixed = numbers.assign(city=rng.choice(["Lyon", "Oslo", None], len(numbers)))
    with TemporaryDirectory() as folder:
        for name, frame in (
            ("numbers", numbers),
            ("with missing values in its last column", mixed),
        ):
            frame.insert(0, "label", rng.choice(["a", "b"], len(frame)))
            frame.to_csv(path := Path(folder) / "table.csv", index=False)
            build = partial(gym.make, "DatasetBandit-v0", data=path, label="label")
            ours, theirs = len(frame) / seconds(build, partial(pd.read_csv, path), repeats=2)
            row(f"Rows of a 100 MB CSV file, {name}", ours, "`pandas.read_csv`", theirs)


def overheads():
    commands = (
        ["-c", "import gymnasium"],
        ["-c", "import covbandit_gym"],
        ["-m", "agents", "--help"],
    )
    jobs = [partial(subprocess.check_output, [sys.executable, *command]) for command in commands]
    gymnasium, ours, usage = seconds(*jobs)
    print(f"\n`import covbandit_gym`: {ours - gymnasium:.3f} s on top of Gymnasium")
    print(f"`covbandit --help`: {usage:.2f} s")
    short = gym.make(ID, horizon=100)
    reset, step = seconds(
        lambda: [short.reset(seed=s) for s in range(500)], stepping(gym.make(ID), 50_000)
    )
    print(f"seeded `reset` at horizon 100: {100 * reset / step:.0f} steps' time")
    for dim in (1, 2):
        env = gym.make(ID, dim=dim, render_mode="rgb_array")
        stepping(env, 500)()
        print(f"`render`, d = {dim}: {1 / seconds(env.render)[0]:.0f} frames per second")


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--gymnax-python", help="an interpreter that has gymnax")
    parts = {
        "envs": lambda: environments(args.gymnax_python),
        "compare": comparisons,
        "decisions": decisions,
        "csv": reading,
        "overheads": overheads,
    }
    args = parse_parts(parser, parts)
    print("| Interface | Per second | Beside | Per second | Ratio |\n|---|--:|---|--:|--:|")
    for part in args.parts:
        parts[part]()
