"""This script checks `evaluate` against the truth, beside Open Bandit Pipeline if it is installed.

python -m benchmarks.accuracy.off_policy [SETTING ...] [--logs 500]
"""

import time
import warnings
from importlib.util import find_spec

import joblib
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

import agents
from benchmarks.problems.logs import SETTINGS, short_log
from benchmarks.script import parse_parts, parser_for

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


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--logs", type=int, default=500, help="how many for each setting")
    args = parse_parts(parser, SETTINGS)
    for setting in args.parts:
        rows = joblib.Parallel(-1)(
            joblib.delayed(on_one_log)(setting, seed) for seed in range(args.logs)
        )
        found = pd.DataFrame(rows, dtype=float)
        found.columns = pd.MultiIndex.from_tuples(found.columns)
        print(f"\n{setting}: {found['refused'].sum():.0f} of {args.logs} refused")
        table = found[["covered", "width", "seconds"]].mean().unstack(0)
        print(table.assign(rmse=found["error"].pow(2).mean() ** 0.5).round(4))
        if "peer" in found:
            both = found["peer"].assign(ours=found["error"][METHODS[0]]).dropna()
            print((both.pow(2).mean() ** 0.5).sort_values().round(4).to_dict(), flush=True)
