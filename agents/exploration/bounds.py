"""These kernels give confidence bounds, and the successive elimination built on one of them."""

import math

import numpy as np

from ..compiler import kernel, long_kernel
from ..kernels import Turn, best_arm

LOGS, EXACT = 256, 2048  # rounds whose logarithms are found at once; those before a series serves
LOG, ROOT = range(2)


def no_logs() -> np.ndarray:
    """Return scratch for `log_and_root`. Its last column says which rounds it is filled for."""
    return np.full((2, LOGS + 1), -1.0)


@kernel
def log_and_root(logs: np.ndarray, t: int) -> tuple[float, float]:
    """Return ln t and √(2 ln t), to about 1e-14. Finding them anew takes a third of a UCB round."""
    index = (t - 1) & (LOGS - 1)
    if logs[LOG, LOGS] != t - index:
        _fill_logs(logs[LOG], logs[ROOT], t - index)
    return logs[LOG, index], logs[ROOT, index]


@long_kernel
def _fill_logs(logs: np.ndarray, roots: np.ndarray, first: int) -> None:
    """Fill the tables from round `first`. Their last bits settle ties, so the formula must stay."""
    for k in range(len(logs) - 1):
        u = 1 / (first + k + 0.5)
        roots[k] = u * (1 + u * u * (1 / 12))  # from one logarithm to the next
    log = math.log(first)
    for k in range(len(logs) - 1):
        logs[k] = log
        log = log + roots[k] if first > EXACT else math.log(first + k + 1)
    for k in range(len(logs) - 1):
        roots[k] = math.sqrt(2 * logs[k])
    logs[LOGS] = first


@kernel
def untried(turn: Turn) -> float:
    """Return the score of an arm with no data: first when exploring, last when not."""
    return math.inf if turn.explore else -math.inf


@kernel
def mean_or_untried(total: float, pulls: float, turn: Turn) -> float:
    return total / pulls if pulls > 0 else untried(turn)


@kernel
def upper_bound(total: float, pulls: float, radius: float, turn: Turn) -> float:
    """Return mean + radius / √pulls, or just the mean when not exploring."""
    if pulls <= 0:
        return untried(turn)
    return total / pulls + turn.explore * radius / math.sqrt(pulls)


@kernel
def kl_upper_bound(mean: float, budget: float) -> float:
    """Return the largest q with KL(Bernoulli(mean), Bernoulli(q)) <= budget."""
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
    """Return Perchet and Rigollet's U(τ, T)."""
    return 2 * math.sqrt(2 * max(math.log(horizon / rounds), 1.0) / rounds)


@kernel
def next_survivor(pulls: np.ndarray, total: np.ndarray, dropped: np.ndarray, turn: Turn) -> int:
    """Return the least pulled arm still in play or, without exploration, the best of those."""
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
    rounds, best, others = pulls[arm], -math.inf, -1
    for other in range(len(pulls)):
        if not dropped[other]:
            if pulls[other] < rounds:
                return 0.0
            best = max(best, total[other] / pulls[other])
            others += 1
    if dropped[arm] or others == 0:
        return 0.0
    threshold = best - gamma * elimination_radius(rounds, horizon)
    for other in range(len(pulls)):
        if not dropped[other] and total[other] / pulls[other] < threshold:
            dropped[other] = True
            others -= 1
    return rounds if others else 0.0
