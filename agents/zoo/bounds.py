"""Confidence bounds, and the successive elimination built on one of them."""

import math

import numpy as np

from covbandit_gym.jit import kernel, long_kernel

from ..kernels import Turn, best_arm

ROOTS = 128  # rounds whose √(2 ln t) are found at once


def no_roots() -> np.ndarray:
    """Scratch for `root_log`. Its last entry says which rounds it is filled for."""
    return np.full(ROOTS + 1, -1.0)


@kernel
def root_log(roots: np.ndarray, t: int) -> float:
    """√(2 ln t). A logarithm and a root in each round would be a third of UCB's time."""
    first = t & -ROOTS
    if roots[ROOTS] != first:
        _fill_roots(roots, first)
    return roots[t & (ROOTS - 1)]


@long_kernel
def _fill_roots(roots: np.ndarray, first: int) -> None:
    log_first = math.log(max(first, 1))
    for k in range(
        len(roots) - 1
    ):  # 2·artanh(z) is ln(1 + k / first), and its series is vectorised
        z = k / (2 * first + k or 1)
        series = 1 + z * z * (1 / 3 + z * z * (1 / 5 + z * z * (1 / 7 + z * z * (1 / 9))))
        roots[k] = math.sqrt(2 * (log_first + 2 * z * series))
    for k in range(ROOTS * (first < 16 * ROOTS)):  # where that series is too short
        roots[k] = math.sqrt(2 * math.log(max(first + k, 1)))
    roots[ROOTS] = first


@kernel
def untried(turn: Turn) -> float:
    """The score of an arm with no data: first when exploring, last when not."""
    return math.inf if turn.explore else -math.inf


@kernel
def mean_or_untried(total: float, pulls: float, turn: Turn) -> float:
    return total / pulls if pulls > 0 else untried(turn)


@kernel
def upper_bound(total: float, pulls: float, radius: float, turn: Turn) -> float:
    """mean + radius / √pulls."""
    if pulls <= 0:
        return untried(turn)
    return total / pulls + turn.explore * radius / math.sqrt(pulls)


@kernel
def kl_upper_bound(mean: float, budget: float) -> float:
    """The largest q with KL(Bernoulli(mean), Bernoulli(q)) <= budget."""
    if mean >= 1 or budget <= 0:
        return mean
    if mean <= 0:
        return -math.expm1(-budget)
    # In u = -ln(1 - q) the divergence is convex, so Newton's method descends from any upper bound.
    target = budget - mean * math.log(mean) - (1 - mean) * math.log1p(-mean)
    u = target / (1 - mean)
    pinsker = mean + math.sqrt(budget / 2)
    if pinsker < 1:
        u = min(u, -math.log1p(-pinsker))
    for _ in range(50):
        q = -math.expm1(-u)
        step = ((1 - mean) * u - mean * math.log(q) - target) / (1 - mean / q)
        if not step > 1e-11 * u:
            break
        u -= step
    return -math.expm1(-u)


@kernel
def elimination_radius(rounds: float, horizon: float) -> float:
    """Perchet and Rigollet's U(τ, T)."""
    return 2 * math.sqrt(2 * max(math.log(horizon / rounds), 1.0) / rounds)


@kernel
def next_survivor(pulls: np.ndarray, total: np.ndarray, dropped: np.ndarray, turn: Turn) -> int:
    """The least pulled arm still in play; without exploration, the one with the best mean."""
    for arm in range(len(pulls)):
        if dropped[arm]:
            turn.scores[arm] = -math.inf
        elif turn.explore:
            turn.scores[arm] = -pulls[arm]
        else:
            turn.scores[arm] = total[arm] / pulls[arm] if pulls[arm] else -1e300
    return best_arm(turn)


@kernel
def eliminate(
    pulls: np.ndarray,
    total: np.ndarray,
    dropped: np.ndarray,
    arm: int,
    horizon: float,
    gamma: float,
) -> float:
    """If this pull of `arm` ends round τ, drop the arms more than γ·U(τ, T) behind the best.

    Returns τ if it does and at least two arms survive, else 0.
    """
    rounds, best, rivals = pulls[arm], -math.inf, -1
    for other in range(len(pulls)):
        if not dropped[other]:
            if pulls[other] < rounds:
                return 0.0
            best = max(best, total[other] / pulls[other])
            rivals += 1
    if dropped[arm] or rivals == 0:
        return 0.0
    threshold = best - gamma * elimination_radius(rounds, horizon)
    for other in range(len(pulls)):
        if not dropped[other] and total[other] / pulls[other] < threshold:
            dropped[other] = True
            rivals -= 1
    return rounds if rivals else 0.0
