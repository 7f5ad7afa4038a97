"""This script checks `evaluate` against the truth, beside Open Bandit Pipeline if it is installed.

python -m benchmarks.accuracy.off_policy [PART ...] [--logs 500] [--jobs -1]

The parts are the settings of simulated logs, and these:
  zhan     the example of Zhan et al. (2021), logged by Thompson sampling with a floor
  replay   every built-in agent by replay and live, on uniform, skewed and nearly greedy logs
  learnt   policies on pure noise, scored on rows that they have learnt
  lead     how often a policy seems to beat the best single arm, where none can
  estimate logs without their probabilities
"""

import time
import warnings
from functools import partial
from importlib.util import find_spec

import joblib
import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

import agents
from agents.core.registry import agent_class, names
from agents.policies.learner import agent_for_rows
from agents.running.specs import AgentSpec
from benchmarks.problems.logs import SETTINGS, short_log, thompson_logs
from benchmarks.script import parse_parts, parser_for, show

PEER_LOGS = 250
METHODS = ("doubly-robust", "inverse-propensity", "self-normalised")
SAME_IN_OBP = dict(zip([*METHODS, "direct"], ["DR", "IPW", "SNIPW", "DM"], strict=True))


def obp_estimates(log, target):
    """Return each of obp's estimates, with each of two cross-fitted reward models."""
    from benchmarks.peers import obp

    found = {name: obp.value(name, log, target) for name in obp.MODEL_FREE}
    models = {"ridge": Ridge(), "forest": RandomForestRegressor(30, min_samples_leaf=15)}
    for kind, model in models.items():
        means = obp.fitted_means(model, log.iloc[:, :-3].to_numpy(), log, target.shape[1], folds=3)
        for name in obp.ESTIMATORS:
            if name not in obp.MODEL_FREE:
                found[f"{name}, {kind}"] = obp.value(name, log, target, means)
    for method, name in SAME_IN_OBP.items():  # given the same reward model, the two must agree
        ours = agents.evaluate(lambda _: target, log, method=method, model=means).value
        theirs = obp.value(name, log, target, means)
        assert abs(ours - theirs) < 1e-12, (method, ours, theirs)
    return found


def on_one_log(setting, seed):
    warnings.simplefilter("ignore")
    log, target, truth = short_log(setting, seed)
    model = DummyRegressor(strategy="constant", constant=0.9) if setting == "wrong model" else None
    row = {}
    for method in METHODS:
        start = time.perf_counter()
        try:
            found = agents.evaluate(lambda _: target, log, method=method, model=model)
        except agents.Unanswerable:
            return {("refused", ""): 1}
        row["seconds", method] = time.perf_counter() - start
        row["covered", method] = found.low <= truth <= found.high
        row["width", method], row["error", method] = found.high - found.low, found.value - truth
    if seed < PEER_LOGS and setting != "wrong model" and find_spec("obp"):
        row |= {("peer", name): value - truth for name, value in obp_estimates(log, target).items()}
    return row | {("refused", ""): 0}


def each(job, cases):
    return pd.DataFrame(
        joblib.Parallel()(joblib.delayed(job)(*case) for case in cases), dtype=float
    )


def on_setting(setting, logs):
    found = each(on_one_log, [(setting, seed) for seed in range(logs)])
    found.columns = pd.MultiIndex.from_tuples(found.columns)
    print(f"\n{setting}: {found['refused'].sum():.0f} of {logs} refused")
    table = found[["covered", "width", "seconds"]].mean().unstack(0)
    print(table.assign(rmse=found["error"].pow(2).mean() ** 0.5).round(4))
    if "peer" in found:
        both = found["peer"].assign(ours=found["error"][METHODS[0]]).dropna()
        print((both.pow(2).mean() ** 0.5).sort_values().round(4).to_dict(), flush=True)


def checked(target, log, truth, **options):
    try:
        found = agents.evaluate(target, log, **options)
    except agents.Unanswerable:
        return {"refused": 1}
    row = {"refused": 0, "covered": found.low <= truth <= found.high, "bias": found.value - truth}
    return row | {"radius": (found.high - found.low) / 2, "leads": found.lead_low > 0}


def summary(found):
    found = found.reindex(columns=["refused", "covered", "leads", "radius", "bias"])
    return found.mean().to_dict() | {"rmse": found["bias"].pow(2).mean() ** 0.5}


def always(arm):
    return lambda rows: pd.DataFrame({arm: 1.0}, rows.index)


def zhan(logs):
    variants = {"as published": {}, "known noise": {"known_noise": True}}
    variants["one floor for all contexts"] = {"clock": "log"}
    rows = {
        name: summary(
            each(checked, [(always(0), log, 0.3) for log in thompson_logs(logs, 0, **how)])
        )
        for name, how in variants.items()
    }
    show("Zhan's example", pd.DataFrame(rows).T.drop(columns="leads"), ".3f")


def crossing(x):
    """Return the means of two arms that cross at x = 1/2."""
    return np.column_stack([0.2 + 0.6 * x, 0.8 - 0.6 * x])


NEEDS = {"one-armed": "one-armed:known_arm=1"}
LOGGERS = {  # the probability of arm 0, and the log's length
    "uniform": (lambda x: 0.5 + 0 * x, 600),
    "skewed": (lambda x: 0.9 - 0.8 * x, 2500),  # towards the worse arm
    "nearly greedy": (lambda x: np.where(x > 0.5, 0.98, 0.02), 15_000),
    "greedy": (lambda x: np.where(x > 0.5, 0.999, 0.001), 15_000),
}


def replay_and_live(name, logger, seed):
    warnings.simplefilter("ignore")
    rng, (first, rows) = np.random.default_rng(seed), LOGGERS[logger]
    x = rng.random(rows)
    arms = (rng.random(rows) > first(x)).astype(int)
    rewards = 1.0 * (rng.random(rows) < crossing(x)[np.arange(rows), arms])
    log = pd.DataFrame(
        {"x": x, "arm": arms, "reward": rewards, "probability": abs(arms - first(x))}
    )
    try:
        found = agents.evaluate(name, log, seed=seed)
    except agents.Unanswerable:
        return {"refused": 1}
    agent, live = agent_for_rows(AgentSpec.of(name), 1, 2, found.replayed, seed), []
    for point in rng.random((found.replayed, 1)):
        live.append(crossing(point)[0, arm := agent.act(point)])
        agent.update(point, arm, 1.0 * (rng.random() < live[-1]))
    return {"refused": 0, "pulls": found.replayed, "replay": found.value, "live": np.mean(live)}


def replay(logs):
    count = max(logs // 50, 2)
    learners = [NEEDS.get(name, name) for name in names() if not agent_class(name).reference]
    for logger in LOGGERS:
        # Each agent has logs of its own, so that their errors are independent.
        cases = [(name, logger, seed) for seed, name in enumerate(learners * count)]
        found = each(replay_and_live, cases).reindex(columns=["refused", "pulls", "replay", "live"])
        found = found.assign(gap=found["replay"] - found["live"]).set_axis(learners * count)
        found = pd.concat([found, found.set_axis(["all"] * len(found))]).groupby(
            level=0, sort=False
        )
        table = found.mean().assign(**{"its error": found["gap"].sem()})
        show(f"Replay of {count} {logger} logs for each agent", table, ".3f")


def noise(seed, levels=None, rows=1000, means=(0.5, 0.5)):
    """Return a uniform log whose rewards do not depend on its features."""
    rng = np.random.default_rng(seed)
    x = rng.random((rows, 3)) if levels is None else rng.integers(levels, size=(rows, 1))
    arms = rng.integers(len(means), size=rows)
    rewards = 1.0 * (rng.random(rows) < np.take(means, arms))
    return pd.DataFrame(x).assign(arm=arms, reward=rewards, probability=1 / len(means))


def on_learnt_rows(case, levels, seed):
    log, other = noise(seed, levels), noise(seed + 10**6, levels)
    policy = agents.Policy(agent="forest", seed=seed).fit(log)
    scored = {
        "its own rows": log,
        "its own, rounded": log.round(2),
        "half its own": pd.concat([log[:500], other[:500]]).sample(frac=1, random_state=0),
        "the same people again": log.assign(arm=other["arm"], reward=other["reward"]),
    }
    return checked(policy, scored[case], 0.5)


def learnt(logs):
    cases = "its own rows", "its own, rounded", "half its own", "the same people again"
    rows = {
        f"{case}; {levels or 'continuous'} values": summary(
            each(on_learnt_rows, [(case, levels, seed) for seed in range(logs // 5)])
        )
        for levels in (None, 4, 30, 200)
        for case in cases
        if not (levels and "rounded" in case)
    }
    show("A forest that has learnt pure noise", pd.DataFrame(rows).T, ".3f")


def lead(logs):
    rows = {}
    for means in [(0.5, 0.5), (0.52, 0.5), (0.55, 0.5), (0.53, 0.5, 0.5, 0.5, 0.5)]:
        cases = [(always(0), noise(seed, means=means), means[0]) for seed in range(logs)]
        rows[f"always the first of {means}"] = summary(each(checked, cases))
    show("A policy that only matches the best arm", pd.DataFrame(rows).T, ".3f")


def without_probabilities(setting, seed):
    log, target, truth = short_log(setting, seed)
    return checked(lambda _: target, log.drop(columns="probability"), truth, probability="estimate")


def estimate(logs):
    rows = {
        setting: summary(each(without_probabilities, [(setting, s) for s in range(logs // 5)]))
        for setting in ("uniform", "skewed", "learning")
    }
    show("Estimated probabilities", pd.DataFrame(rows).T.drop(columns="leads"), ".3f")


if __name__ == "__main__":
    parts = {setting: partial(on_setting, setting) for setting in SETTINGS}
    parts |= {part.__name__: part for part in (zhan, replay, learnt, lead, estimate)}
    parser = parser_for(__doc__)
    parser.add_argument("--logs", type=int, default=500, help="how many for each setting")
    parser.add_argument("--jobs", type=int, default=-1, help="how many processes")
    args = parse_parts(parser, parts)
    with joblib.parallel_config(n_jobs=args.jobs):
        for part in args.parts:
            parts[part](args.logs)
