"""This script runs the default `Policy` for a simulated year, under tidy and untidy feedback.

python -m benchmarks.regret.service
"""

import heapq
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import agents
from benchmarks.play import on_every_core
from benchmarks.script import parser_for

VISITS, DELAY = 300, 1000  # a day's decisions, and those after which a miss is reported
CITIES, LATER_CITIES = ["Lyon", "Oslo", "Graz", "Cork"], ["Turin", "Ghent"]
OFFERS = ["letter", "coupon", "voucher"]
NEW_OFFER, NEW_CITIES, NEW_SEASON, RETIREMENT = 90, 150, 220, 300  # days
FEEDBACK = {
    "tidy": f"every reward, in order, {DELAY:,} decisions later",
    "ids": "clicks at once and misses late, by `reward`; 3% lost, 3% sent twice",
    "rows": "clicks at once and misses late, by `update`; 3% lost",
    "nightly": "clicks at once and misses every night; 3% lost, 3% sent twice",
    "random": f"log-normal delays with a mean of {DELAY:,}; 3% lost, 3% sent twice",
    "clicks": f"clicks alone, with `wait={DELAY}`; 3% sent twice",
}


def visitor(rng, day):
    return {
        "age": int(rng.integers(18, 80)),
        "city": str(rng.choice(CITIES + LATER_CITIES * (day >= NEW_CITIES))),
        "income": "unknown" if rng.random() < 0.2 else round(rng.lognormal(10, 0.5), 2),
        "day": pd.Timestamp("2026-01-01") + pd.Timedelta(days=day),
    }


def click_rates(row, day):
    age = (row["age"] - 18) / 62
    return {
        "letter": 0.05 + 0.15 * age,
        "coupon": 0.2 - 0.15 * age - 0.1 * (day >= NEW_SEASON) * (1 - age),
        "voucher": 0.22 if row["city"] in ("Oslo", "Turin") else 0.08,
        "gift": 0.26 if 0.4 < age < 0.7 else 0.06,
    }


def regret_of_a_year(feedback, seed, days=365):
    """Return the regret. An untidy year also refits the log weekly, and restarts monthly."""
    world, post = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
    policy = agents.Policy(OFFERS, seed=seed, wait=DELAY if feedback == "clicks" else None)
    on_their_way, regret = [], 0.0
    for t in range(days * VISITS):
        day, is_morning = t // VISITS, not t % VISITS
        if is_morning:
            policy = morning(policy, day, feedback != "tidy")
        row, draw = visitor(world, day), world.random()
        allowed = [arm for arm in policy.arms if arm != "coupon" or world.random() > 0.08]
        choice, rates = policy.decide(row, allowed), click_rates(row, day)
        regret += max(rates[arm] for arm in allowed) - rates[choice.arm]
        click = float(draw < rates[choice.arm])
        for delay in delays(feedback, click, t, post):
            heapq.heappush(on_their_way, (t + delay, t, choice.id, choice.arm, click, row))
        while on_their_way and on_their_way[0][0] <= t:
            *_, id, arm, click, row = heapq.heappop(on_their_way)
            policy.update(row, arm, click) if feedback == "rows" else policy.reward(id, click)
    return regret


def delays(feedback, click, t, rng):
    """Return after how many decisions each report of a reward arrives."""
    if feedback == "tidy":
        return [DELAY]
    is_lost, is_repeated = rng.random(2) < 0.03
    first = int(rng.exponential(5)) if click else DELAY
    if feedback == "nightly" and not click:
        first = VISITS - 1 - t % VISITS
    if feedback == "random":
        first = int(DELAY * rng.lognormal(-0.5, 1))
    if not click if feedback == "clicks" else is_lost:
        return []
    return [first, first + 50][: 1 + (is_repeated and feedback != "rows")]


def morning(policy, day, is_untidy):
    if day == NEW_OFFER:
        policy.add_arm("gift")
    if day == RETIREMENT:
        policy.retire_arm("letter")
    if is_untidy and day % 7 == 6:
        policy.fit(policy.log())
    if is_untidy and day % 30 == 29:
        with tempfile.TemporaryDirectory() as folder:
            policy.save(path := Path(folder) / "policy.npz")
            return agents.load(path)
    return policy


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    regrets = np.array(on_every_core(regret_of_a_year, list(FEEDBACK), seeds))
    for meaning, own in zip(FEEDBACK.values(), regrets, strict=True):
        error = own.std(ddof=1) / len(own) ** 0.5
        print(f"{own.mean():.0f} ± {error:.0f}, {own.mean() / regrets[0].mean():.2f}: {meaning}")
