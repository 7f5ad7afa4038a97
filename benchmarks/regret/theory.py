"""This script measures regret rates against the theorems, and redraws docs/images/rates-*.png.

python -m benchmarks.regret.theory [PART ...]    runs are kept under runs/theory
"""

from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

import agents
from agents.reporting.canvas import Canvas, new_figure, save_figure
from agents.reporting.intervals import mean_interval
from benchmarks.script import run_parts

IMAGES, RUNS = Path(__file__).parents[2] / "docs" / "images", Path("runs/theory")
RATES = {  # agents, α, β, d, and the power of ten of the longest horizon
    "smooth": (["binned-ucb", "full-information"], 0.5, 1, 1, 8),
    "rough": (["binned-ucb", "full-information"], 0.5, 0.5, 1, 8),
    "plane": (["binned-ucb", "full-information"], 0.5, 1, 2, 8),
    "margin": (["binned-ucb", "binned-ucb:alpha=2", "abse"], 2, 0.5, 1, 8),
    "trees": (["binned-ucb", "adaptive-partition", "full-information", "uniform"], 2, 0.5, 1, 6),
    "kernels": (["binned-ucb", "kernel-ucb", "binned-ucb:doubling=True", "uniform"], 0.5, 1, 1, 7),
}


def rates(part):
    names, alpha, beta, dim, last = RATES[part]
    horizons = [10**k for k in range(min(4, last - 3), last + 1)]
    results = agents.rates(names, alpha, beta, dim, horizons, seeds=4, out=RUNS / part)
    print(f"\n{part}\n{results}", flush=True)
    results.plot(IMAGES / f"rates-{part}.png")


def discrete():
    """Check Theorem 1 by plotting regret against ln n, with and without restarts."""
    env = gym.make("DiscreteCovariateBandit-v0", horizon=10**8)
    results = agents.compare(
        env, ["binned-ucb", "binned-ucb:doubling=True"], 4, out=RUNS / "discrete"
    )
    gaps = env.problem.table.max(axis=1, keepdims=True) - env.problem.table
    predicted = (2 / gaps[gaps > 0]).sum()
    print(f"\ndiscrete: Σ 2/Δ = {predicted:.0f}")
    n, curves = results.rounds, {}
    for name in results.agents:
        curves[name] = (n, *mean_interval(results.curves(name)))
        decades = np.interp(10.0 ** np.arange(4, 9), n, curves[name][1])
        print(
            name, decades.round(), "for each unit of ln n:", (np.diff(decades) / np.log(10)).round()
        )
    canvas = Canvas(figure := new_figure())
    canvas.curves(axes := canvas.axes(), curves)
    canvas.legend()
    axes.set(xscale="log", xlim=(100, n[-1]), xlabel="round", ylabel="cumulative regret")
    save_figure(figure, IMAGES / "rates-discrete.png")


def smoothers():
    names = ["binned-ucb", "binned-ucb:doubling=True", "kernel-ucb", "knn-ucb"]
    names.append("knn-ucb:max_neighbours=64")
    for dim in (1, 2):
        env = gym.make("NonparamBandit-v0", dim=dim, horizon=10**5)
        print(
            f"\nsmoothers, d = {dim}\n{agents.compare(env, names, 3, out=RUNS / f'smoothers{dim}')}"
        )


def polynomials():
    """Compare bins with local polynomials at β = 2, on twelve gentle and twelve default fields."""
    names, horizons = ["binned-ucb:width=0.3", "local-polynomial:width=0.3"], 10 ** np.arange(4, 8)
    for scale in (0.3, None):
        field = {"dim": 1, "length_scale": scale, "instances": 12}
        envs = (gym.make("FieldBandit-v0", horizon=n, **field) for n in horizons)
        runs = [agents.compare(env, names, 12) for env in envs]
        for name in names:
            regrets = np.array([results.final_regret(name) for results in runs])
            slopes = np.polyfit(np.log(horizons), np.log(regrets), 1)[0]
            print(scale, name, regrets.mean(axis=1).round(), np.round(mean_interval(slopes), 2))


if __name__ == "__main__":
    others = {"discrete": discrete, "smoothers": smoothers, "polynomials": polynomials}
    run_parts(__doc__, {part: partial(rates, part) for part in RATES} | others)
