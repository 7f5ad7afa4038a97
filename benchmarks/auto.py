"""Print the figures of docs/auto.md: `auto` beside its peers. Needs the peers extra.

python benchmarks/auto.py                     everything, in about half an hour on two cores
python benchmarks/auto.py tables untidy --alone   only these parts, and only auto
python benchmarks/auto.py tuning              the tables to tune on
"""

import argparse
import time
from pathlib import Path

import gymnasium as gym
import joblib
import numpy as np
import pandas as pd
import untidy
from generated import TABLES, generated_table
from peer_agents import PEERS, VowpalWabbit
from peers import regret
from sklearn import datasets
from table_peers import TABLE_PEERS
from timing import deciding, seconds

import agents
from agents.studies.suites.v1 import FIRST_SEED, REFERENCE_PROBLEMS
from covbandit_gym.stream import draw
from covbandit_gym.stream.draws import seed_key
from covbandit_gym.tables import TABLE_NAMES, bundled_table

TEST = ["shuttle", "mushroom", "magic", "adult", "pendigits", "letter", "satimage", "spambase"]
TUNE = ["segment", "chess", "vehicle", "digits", "breast_cancer", "wine", "iris", *TABLES]


def table_env(name):
    if name in TABLE_NAMES:
        frame = bundled_table(name)
    elif name in TABLES:
        frame = generated_table(name)
    else:
        frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
        frame = frame.rename(columns={"target": "label"})
    return gym.make("DatasetBandit-v0", data=frame, label="label", horizon=min(len(frame), 10_000))


def played(name, env, x, rewards, seed):
    """Through `act` and `update`, as the peers are."""
    agent, arms = agents.make(name, env, seed), []
    for obs, paid in zip(x, rewards.tolist(), strict=True):
        arms.append(arm := agent.act(obs))
        agent.update(obs, arm, paid[arm])
    return arms


def on_table(name, table, seed):
    """Mistakes and seconds."""
    env = table_env(table)
    x, _, rewards, _ = draw(env.problem, seed_key(seed), 0, env.horizon)

    def play(rounds):
        pulls = x[:rounds], rewards[:rounds], seed
        return TABLE_PEERS[name](*pulls) if name in TABLE_PEERS else played(name, env, *pulls)

    play(100)  # it may compile
    start = time.perf_counter()
    arms = play(len(x))
    return len(x) - rewards[np.arange(len(x)), arms].sum(), time.perf_counter() - start


def on_untidy(name, case, seed, rounds=20_000):
    x, means, rewards, bounds = untidy.drawn(case, rounds, seed)
    env = gym.Env()
    env.observation_space = gym.spaces.Box(*bounds, (1,), np.float32)
    env.action_space = gym.spaces.Discrete(means.shape[1])
    arms = played(name, gym.wrappers.TimeLimit(env, rounds), x, rewards, seed)
    gaps = means.max(axis=1, keepdims=True) - means
    return 100 * gaps[np.arange(rounds), arms].mean() / gaps.mean()


def runs(job, name, problems, seeds):
    """(problems, seeds, ...)"""
    found = joblib.Parallel(-1)(joblib.delayed(job)(name, p, s) for p in problems for s in seeds)
    return np.reshape(found, (len(problems), len(seeds), *np.shape(found[0])))


def show(title, columns, rows, has_mean=True):
    frame = pd.DataFrame(columns, list(rows))
    if has_mean:
        frame.loc["geometric mean"] = np.exp(np.log(frame).mean())
    print(f"\n{title}\n\n{frame.to_markdown(floatfmt=',.2f')}", flush=True)


def tables(alone, names=TEST):
    ours = runs(on_table, "auto", names, range(10))
    peers = [] if alone else [*TABLE_PEERS, "linucb", "adaptive-partition"]
    found = {"auto": ours[:, :5]} | {name: runs(on_table, name, names, range(5)) for name in peers}
    mistakes = {name: result[..., 0].mean(axis=1) for name, result in found.items()}
    tails = {"auto, median of 10": np.median(ours[..., 0], 1), "worst": ours[..., 0].max(axis=1)}
    show("Mistakes, seeds 0 to 4", mistakes | tails, names)
    times = {name: result[..., 1].mean(axis=1) for name, result in found.items()}
    show("Seconds a run", times, names)
    print("\nIn all:", {name: round(float(each.sum()), 1) for name, each in times.items()})


def tuning(alone):
    tables(alone, TUNE)


def untidy_cases(alone):
    scores = {}
    for name in ["auto"] if alone else ["auto", "adaptive-partition", "discounted-ucb"]:
        found = runs(on_untidy, name, untidy.CASES, range(20))
        scores |= {name: found.mean(axis=1), f"{name}, worst": found.max(axis=1)}
    show("Percent of a random arm's regret, seeds 0 to 19", scores, untidy.CASES, False)


def tidy(alone):
    def regrets(name, horizon, seeds):
        def job(name, problem, seed):
            return regret(name, problem, horizon, FIRST_SEED["test"] + seed)

        return runs(job, name, REFERENCE_PROBLEMS, range(seeds))

    ours, peers = regrets("auto", 20_000, 100), [*PEERS, "adaptive-partition", "binned-ucb"]
    columns = {
        "100 seeds": ours.mean(axis=1),
        "worst / median": ours.max(axis=1) / np.median(ours, axis=1),
        "200,000 rounds, 5 seeds": regrets("auto", 200_000, 5).mean(axis=1),
        "5 seeds": ours[:, :5].mean(axis=1),
    } | {name: regrets(name, 20_000, 5).mean(axis=1) for name in ([] if alone else peers)}
    show("Regret at 20,000 rounds: auto, then peers on 5 seeds", columns, REFERENCE_PROBLEMS)


def cost(alone):
    def peak_megabytes():
        agents.compare(gym.make("NonparamBandit-v0", dim=8, horizon=10**6), ["auto"], 1, n_jobs=1)
        # Linux only. getrusage would count what the parent process held.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    times = [
        seconds(*(deciding(a, p.make(), 20_000) for a in ("auto", VowpalWabbit)), repeats=1)
        for p in REFERENCE_PROBLEMS.values()
    ]
    show(
        "Seconds a run",
        dict(zip(("auto", "Vowpal Wabbit"), np.transpose(times), strict=True)),
        REFERENCE_PROBLEMS,
    )
    digits = datasets.load_digits()  # enlarged, shifted and speckled, as images of 28 by 28
    rng = np.random.default_rng(0)
    rows, images = rng.integers(len(digits.images), size=5000), np.zeros((5000, 28, 28))
    for image, row, (top, left) in zip(images, rows, rng.integers(1, 4, (5000, 2)), strict=True):
        image[top : top + 24, left : left + 24] = np.kron(digits.images[row], np.ones((3, 3)))
    frame = pd.DataFrame((images * rng.uniform(0.5, 1, images.shape)).reshape(5000, -1))
    env = gym.make("DatasetBandit-v0", data=frame.assign(label=digits.target[rows]), label="label")
    wide = agents.compare(env, ["auto"], 1, n_jobs=1).table().iloc[0]
    print(f"\n784 coordinates, 10 arms: {wide['regret']:.0f} mistakes in {wide['seconds']:.1f} s")
    executor = joblib.externals.loky.ProcessPoolExecutor(1)
    print(f"10^6 rounds, d = 8: {executor.submit(peak_megabytes).result():.0f} MB at the peak")


PARTS = {"tables": tables, "untidy": untidy_cases, "tidy": tidy, "cost": cost, "tuning": tuning}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS)[:-1], help=", ".join(PARTS))
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    args = parser.parse_args()
    for part in args.parts:
        PARTS[part](args.alone)
