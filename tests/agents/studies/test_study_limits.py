"""A study that is too large is refused before anything runs, or is listed in full."""

import itertools

import pytest

import agents

ID, RUNS = "NonparamBandit-v0", "can hold 1,000,000 runs"


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (lambda: agents.compare(ID, ["ucb", "bse"], 600_000), "agents: 2, seeds: 600,000"),
        (lambda: agents.compare([ID] * 11, ["ucb"], 10**5), "envs: 11"),
        (lambda: agents.compare(ID, ["ucb"], itertools.count()), RUNS),
        (lambda: agents.sweep(ID, ["ucb"], {"instance": range(10**12)}), "grid points"),
        (lambda: agents.sweep(ID, ["ucb"], {"instance": range(10**4)}, 101), RUNS),
        (lambda: agents.sweep(ID, ["ucb"], {"ucb": {"width": range(1, 10**4)}}, 101), RUNS),
        (lambda: agents.suite([f"ucb:width={w}" for w in range(1, 400)], seeds=100), RUNS),
        (lambda: agents.suite(["ucb"], seeds=101), "seeds"),
        (lambda: agents.tune("ucb", ID, trials=1001, seeds=1000), "trials: 1,001, seeds: 1,000"),
        (lambda: agents.tune("ucb", ID, trials=10**4 + 1), "trials"),
        (lambda: agents.rates(horizons=range(10, 10**12)), "at most 100"),
        (lambda: agents.rates(horizons=[100, 10**13]), "each of horizons"),
        (lambda: agents.rates(horizons=range(10**4, 10**4 + 100), seeds=1000), RUNS),
    ],
)
def test_too_much_is_refused(study, message):
    with pytest.raises(ValueError, match=message):
        study()
