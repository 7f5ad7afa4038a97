"""This driver runs Vowpal Wabbit one round at a time, through its text format."""

import itertools

import numpy as np
from vowpalwabbit import Workspace

from benchmarks.peers import Run
from benchmarks.peers.features import values_and_bins
from covbandit_gym.stream import seed_key

PAIRS_OF_BINS = "-q xa -q ba --cubic bba -b 22"


def _play(options, contexts, costs, rng):
    model, arms = Workspace(options), []
    lines = [f"|a {arm}" for arm in range(costs.shape[1])]
    for context, cost in zip(contexts, costs.tolist(), strict=True):
        example = [f"shared {context}", *lines]
        probabilities, u = model.predict(example), rng.random()
        totals = itertools.accumulate(probabilities)
        arm = next((arm for arm, total in enumerate(totals) if u < total), len(lines) - 1)
        example[1 + arm] = f"0:{cost[arm]}:{max(probabilities[arm], 1e-6)} {lines[arm]}"
        model.learn(example)
        arms.append(arm)
    return Run(arms)


def squarecb_options(gamma, learning_rate, interactions):
    rule = f"--squarecb --gamma_scale {gamma} --gamma_exponent 0.5"
    return f"--cb_explore_adf {rule} -l {learning_rate} {interactions} --quiet"


def _binned_context(row, bins):
    values = " ".join(f"{axis}:{value:.3f}" for axis, value in enumerate(row) if value)
    return f"|x {values} |b {' '.join(bins)}"


def squarecb(
    x, rewards, seed, *, interactions=PAIRS_OF_BINS, bins_per_sd=2, learning_rate=0.5, gamma=30
):
    """Run SquareCB on values and bins. The defaults are the best of eight on the tuning tables."""
    contexts = itertools.starmap(_binned_context, values_and_bins(x, bins_per_sd))
    options = squarecb_options(gamma, learning_rate, interactions)
    return _play(options, contexts, 1 - rewards, np.random.default_rng(seed))


def _hat_functions(u, cells):
    """Return the two nodes of the grid around u, each with its weight."""
    below = min(int(u * cells), cells - 1)
    return (below, below + 1 - u * cells), (below + 1, u * cells - below)


def _piecewise_linear_context(x):
    """Write a row's weights on grids of 4 to 32 cells per axis, and of 3² and 6² per pair."""
    parts = [
        f"{axis}_{cells}_{node}:{weight:.4f}"
        for axis, u in enumerate(x)
        for cells in (4, 8, 16, 32)
        for node, weight in _hat_functions(u, cells)
    ]
    parts += [
        f"{i}_{j}_{cells}_{a}_{b}:{v * w:.4f}"
        for i, j in itertools.combinations(range(len(x)), 2)
        for cells in (3, 6)
        for a, v in _hat_functions(x[i], cells)
        for b, w in _hat_functions(x[j], cells)
    ]
    return "|x " + " ".join(parts)


def regcb(x, rewards, seed, *, mellowness=0.03, learning_rate=0.06):
    """Run RegCB on piecewise-linear features, as tuned for the reference problems."""
    rule = f"--regcbopt --mellowness {mellowness} --cb_min_cost -.5 --cb_max_cost .5"
    options = f"--cb_explore_adf {rule} -l {learning_rate} -q xa --quiet"
    rng = np.random.default_rng(seed_key(seed, "agent"))  # as an `Agent` with this seed has
    return _play(options, map(_piecewise_linear_context, x.tolist()), 0.5 - rewards, rng)
