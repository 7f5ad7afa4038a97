"""Each agent's decisions against a slow recomputation of its rule from the history.

Ties break at random, so each plain rule gives scores, and the agent must pick one of the highest.
"""

import itertools
import math

import numpy as np
import pytest
from helpers import (
    assert_follows,
    by_hand,
    compare,
    make,
)
from scipy.optimize import brentq
from scipy.special import rel_entr

import agents
from agents.exploration.bounds import kl_upper_bound
from covbandit_gym.stream import draw
from covbandit_gym.stream.draws import seed_key

N = 700
BOUNDS = {
    "hoeffding": lambda y, log_t: y.mean() + math.sqrt(2 * log_t / len(y)),
    "bernstein": lambda y, log_t: (
        y.mean() + math.sqrt(2 * y.var() * log_t / len(y)) + 3 * log_t / len(y)
    ),
    "kl": lambda y, log_t: plain_kl(y.mean(), log_t / len(y)),
}


def test_a_covariate_of_one_belongs_to_the_last_bin():
    agent = agents.make("binned-ucb", make(), bins=4)
    for x, arm in ((1.0, 1), (0.7, 0)):
        agent.update([x], arm, 1)
    assert agent.predict([[0.75], [0.74]], deterministic=True)[0].tolist() == [1, 0]


def test_the_kl_bound_refuses_rewards_outside_its_range():
    with pytest.raises(ValueError, match="unbounded"):
        agents.make("binned-ucb", make(noise="gaussian"), bound="kl")
    agent = agents.make("binned-ucb", make(), bound="kl")
    with pytest.raises(ValueError, match=r"reward must be a number in \[0, 1\]"):
        agent.update([0.5], 0, 1.5)
    assert agent.updates == 0


def same_bin(x, past, bins):
    return (np.minimum(np.floor(past * bins), bins - 1) == np.floor(x * bins)).all(axis=1)


def weighted_ucb(weights, arms, rewards, squared_radius, n_arms=3):
    totals = [
        (weights[arms == a].sum(), weights[arms == a] @ rewards[arms == a]) for a in range(n_arms)
    ]
    return [s / n + math.sqrt(squared_radius / n) if n else math.inf for n, s in totals]


def plain_kl(p, budget):
    def excess(q):
        return rel_entr(p, q) + rel_entr(1 - p, 1 - q) - budget

    return 1.0 if p == 1 or excess(1 - 1e-15) < 0 else brentq(excess, p, 1 - 1e-15, xtol=1e-14)


@pytest.mark.parametrize("bound", BOUNDS)
def test_binned_ucb(bound):
    def rule(x, past, arms, rewards):
        near = same_bin(x, past, int((N / math.log(N)) ** (1 / (2 * 0.5 + 2))))
        samples = [rewards[near & (arms == a)] for a in range(3)]
        return [BOUNDS[bound](y, math.log(len(past) + 1)) if len(y) else math.inf for y in samples]

    assert_follows(
        by_hand(make(dim=2, n_arms=3, beta=0.5, horizon=N), "binned-ucb", bound=bound), rule
    )


def test_ucb_widens_for_loud_noise():
    def rule(x, past, arms, rewards):
        return weighted_ucb(np.ones(len(past)), arms, rewards, 2 * math.log(len(past) + 1) * 1.5**2)

    env = make(n_arms=3, noise="gaussian", sigma=1.5, horizon=N)
    assert_follows(by_hand(env, "ucb", width=0.5), rule)


def test_binned_ucb_on_discrete_covariates():
    def rule(x, past, arms, rewards):
        return weighted_ucb(1.0 * (past == x), arms, rewards, 2 * math.log(len(past) + 1))

    env = make("DiscreteCovariateBandit-v0", n_covariates=7, n_arms=3, horizon=N)
    assert_follows(by_hand(env, "binned-ucb"), rule)


def test_the_doubling_trick():
    def rule(x, past, arms, rewards):
        n = 1 << (len(past) + 1).bit_length() - 1
        near = same_bin(x, past[n - 1 :], int((n / max(math.log(n), 1)) ** (1 / 3)))
        return weighted_ucb(
            1.0 * near, arms[n - 1 :], rewards[n - 1 :], 2 * math.log(len(near) + 1)
        )

    assert_follows(by_hand(make(n_arms=3, horizon=N), "binned-ucb", doubling=True), rule)


def test_bin_counts_by_calculation():
    env = make(beta=0.5, horizon=10**6)  # n / ln n = 72,382.4
    assert agents.make("binned-ucb", env).bins == 269
    assert agents.make("binned-ucb", env, alpha=2).bins == 87
    assert agents.make("binned-ucb", make("CustomBandit-v0", horizon=10**6)).bins == 41
    assert agents.make("bse", env).bins == 849
    assert agents.make("full-information", env).bins == 1000


@pytest.mark.parametrize("epsilon", [0, 0.3, None])
def test_epsilon_greedy(epsilon):
    history = by_hand(make(n_arms=3, horizon=4000), "epsilon-greedy", bins=4, epsilon=epsilon)
    x, arms, rewards, _ = (np.array(column) for column in zip(*history, strict=True))
    strays = expected = 0
    for t in range(4000):
        scores = np.array(weighted_ucb(1.0 * same_bin(x[t], x[:t], 4), arms[:t], rewards[:t], 0))
        strays += scores[arms[t]] < scores.max()
        chance = min(1, math.sqrt(12 / (t + 1))) if epsilon is None else epsilon
        expected += chance * (scores < scores.max()).mean()
    assert abs(strays - expected) <= 3 * math.sqrt(expected)


def test_full_information():
    env = make(n_arms=3, horizon=N)
    everything = draw(env.problem, seed_key(0), 0, N).rewards

    def rule(x, past, arms, rewards):
        return everything[: len(past)][same_bin(x, past, 8)].sum(axis=0)

    assert_follows(by_hand(env, "full-information"), rule)


def test_the_oracles():
    env = make(n_arms=3, horizon=N)
    averages = (
        env.problem.means((np.arange(4000)[:, None] + 0.5) / 4000).reshape(4, -1, 3).mean(axis=1)
    )
    assert_follows(by_hand(env, "binned-oracle"), lambda x, *_: averages[int(4 * x[0])], 0.003)
    assert_follows(by_hand(env, "oracle"), lambda x, *_: env.problem.means([x])[0])


def test_linucb():
    def rule(x, past, arms, rewards):
        phi, scores, level = np.r_[1, x], [], rewards[:20].mean() if len(rewards) else 0
        for arm in range(3):
            rows = np.column_stack([np.ones(len(past)), past])[arms == arm]
            inverse = np.linalg.inv(np.eye(3) + rows.T @ rows)
            fit = phi @ inverse @ rows.T @ (rewards[arms == arm] - level)
            scores.append(fit + math.sqrt(phi @ inverse @ phi))
        return scores

    assert_follows(by_hand(make(dim=2, n_arms=3, horizon=N), "linucb"), rule)


@pytest.mark.parametrize("name", ["myopic", "nearly-myopic", "forced-sampling"])
def test_one_armed(name):
    forced = (
        {math.floor(math.exp(0.25 * j)) for j in range(40)} if name == "forced-sampling" else ()
    )

    def rule(x, past, arms, rewards):
        t, errors = len(past) + 1, (past[:, 0] - rewards)[arms == 1]
        if not len(errors):
            return [0, 0]
        allowance = 2 * 0.3 * math.sqrt(3 * math.log(t) / len(errors)) * (name == "nearly-myopic")
        return [0, 1 if t in forced else x[0] - errors.mean() + allowance]

    assert_follows(
        by_hand(make("OneArmedBandit-v0", sigma=0.3, horizon=N), "one-armed", rule=name), rule
    )


def test_discounted_ucb():
    def rule(x, past, arms, rewards):
        weights = 0.99 ** np.arange(len(past))[::-1] * same_bin(x, past, 3)
        return weighted_ucb(weights, arms, rewards, 4 * 0.05 * math.log(max(weights.sum(), 1)))

    assert_follows(by_hand(make(n_arms=3, horizon=N), "discounted-ucb", gamma=0.99, bins=3), rule)


def test_sliding_window_ucb():
    def rule(x, past, arms, rewards):
        weights = 1.0 * (np.arange(len(past))[::-1] < 90) * same_bin(x, past, 3)
        return weighted_ucb(weights, arms, rewards, 0.125 * math.log(min(len(past) + 1, 90)))

    env = make(n_arms=3, horizon=N, noise="gaussian")
    assert_follows(by_hand(env, "sliding-window-ucb", window=90, bins=3), rule)


def test_kernel_ucb():
    def rule(x, past, arms, rewards):
        ahead = 1 << len(past).bit_length()
        bins = int((ahead / max(math.log(ahead), 1)) ** (1 / 4))
        nodes = np.array(list(itertools.product(range(bins + 1), repeat=2)))

        def tents(points):
            return np.maximum(1 - abs(points[:, None] * bins - nodes), 0).prod(axis=2)

        return weighted_ucb(
            tents(past) @ tents(x[None])[0], arms, rewards, 2 * math.log(len(past) + 1)
        )

    assert_follows(by_hand(make(dim=2, n_arms=3, horizon=N), "kernel-ucb"), rule)


@pytest.mark.parametrize(("dim", "bound"), [(1, 20), (2, 128), (5, 20), (2, 1000)])
def test_knn_ucb(dim, bound):
    def rule(x, past, arms, rewards):
        distances = np.linalg.norm(past - x, axis=1)
        order, scores = np.argsort(distances)[:bound], []
        for arm in range(3):
            mine = arms[order] == arm
            if not mine.any():
                scores.append(math.inf)
                continue
            pulls = np.maximum(mine.cumsum(), 1e-300)
            bonus = np.sqrt(0.5 * math.log(len(past) + 1) / pulls) + distances[order]
            k = bonus.argmin()
            scores.append((rewards[order] * mine)[: k + 1].sum() / pulls[k] + bonus[k])
        return scores

    env = make(dim=dim, n_arms=3, horizon=N)
    assert_follows(by_hand(env, "knn-ucb", max_neighbours=bound), rule, 1e-6)


def radius(rounds, horizon):
    return 2 * math.sqrt(2 * max(math.log(horizon / rounds), 1) / rounds)


class Elimination:
    """Successive elimination in one cell, which checks each pull that it is told of."""

    def __init__(self, arms, horizon, gamma):
        self.rewards, self.horizon, self.gamma = {arm: [] for arm in arms}, horizon, gamma
        self.rounds = 0

    def pull(self, arm, reward):
        assert len(self.rewards[arm]) == self.rounds
        self.rewards[arm].append(reward)
        if min(map(len, self.rewards.values())) > self.rounds:
            self.rounds += 1
            best = max(map(np.mean, self.rewards.values()))
            cut = best - self.gamma * radius(self.rounds, self.horizon)
            self.rewards = {a: y for a, y in self.rewards.items() if np.mean(y) >= cut}


def test_bse():
    bins = int((3000 / (3 * math.log(3))) ** (1 / 3))
    cells = [Elimination(range(3), 3000 / bins, 0.4) for _ in range(bins)]
    for x, arm, reward, _ in by_hand(make(n_arms=3, horizon=3000), "bse", width=0.4):
        cells[int(float(x[0]) * bins)].pull(arm, reward)
    assert any(len(cell.rewards) < 3 for cell in cells)


@pytest.mark.parametrize("dim", [1, 2])
def test_abse(dim):
    n, cells, split = 6000, {}, set()
    deepest = math.ceil(math.log2(n / (3 * math.log(3))) / (dim + 2))
    for x, arm, reward, _ in by_hand(make(dim=dim, n_arms=3, horizon=n), "abse", L=1, width=0.15):
        arms = range(3)
        for depth in itertools.count():
            key, visits = (depth, *np.floor(x * 2**depth)), n / 2 ** (depth * dim)
            cell = cells.setdefault(key, Elimination(arms, visits, 2 * 0.15))
            arms = list(cell.rewards)
            if key not in split:
                break
        cell.pull(arm, reward)
        ripe = cell.rounds and radius(cell.rounds, visits) <= 4 * math.sqrt(dim) / 2**depth
        if ripe and len(cell.rewards) > 1 and depth < deepest:
            split.add(key)
    assert max(depth for depth, *_ in cells) == deepest
    assert any(len(cell.rewards) == 1 for cell in cells.values())


def test_abses_schedule_by_calculation():
    assert agents.make("abse", make(L=1, horizon=10**5)).lifetimes == [5, 17, 50, 144, 364, 739]


def test_abse_stores_only_visited_cells():
    assert len(agents.make("abse", make(dim=64), 0).learn(1000).state.links) <= 1024


@pytest.mark.parametrize(("mean", "bound"), [(0.1, 0.378391), (0.5, 0.787088), (0.9, 0.994489)])
def test_published_kl_values(mean, bound):
    assert kl_upper_bound(mean, 0.2) == pytest.approx(bound, abs=1e-6)


def test_ucb1_keeps_to_its_bound():
    gap = np.array([0.1, 0.2])
    bound = (8 * math.log(10**5) / gap + (1 + math.pi**2 / 3) * gap).sum()
    assert (
        compare(make("ConstantBandit-v0", horizon=10**5), ["ucb"], 5).final_regret("ucb").max()
        < bound
    )


@pytest.mark.parametrize("drift", ["abrupt", "gradual"])
def test_forgetting_beats_binned_ucb_under_drift(drift):
    names = ["discounted-ucb", "sliding-window-ucb", "binned-ucb"]
    results = compare(make("DriftingBandit-v0", drift=drift), names, seeds=5)
    assert (results.differences("binned-ucb")["high"] < 0).all()


def test_bernsteins_ties_break_as_in_the_first_release():
    """They hang on the last bit of ln t. The regrets are those that 0.1.0 gives."""
    results = compare(make(horizon=6000), {"it": "binned-ucb:bound=bernstein"}, 8)
    released = [281.18, 263.032, 293.214, 281.095, 319.115, 295.741, 257.007, 285.982]
    assert results.final_regret("it") == pytest.approx(released, abs=1e-3)
