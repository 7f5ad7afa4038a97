"""Check that a user's problem keeps the contract, with one function for each property."""

from collections.abc import Callable, Iterator

import cloudpickle
import gymnasium as gym
import numpy as np

from . import arguments
from .problem import Problem
from .stream import Block, draw, draw_copies

ROUNDS, ENTRIES = 20_000, 2**21  # sampled, unless the problem is too wide for that


class ProblemCheckError(AssertionError, ValueError):
    """A problem breaks the contract."""


def check_problem(problem: Problem | gym.Env) -> None:
    """Raise an error that lists every fault found in a `Problem`; return quietly if there is none.

    The checks sample the problem, so a fault confined to a tiny region can escape them. The
    margin exponent `alpha` is not checked.

    Examples:
        >>> from covbandit_gym import check_problem
        >>> check_problem(gym.make("CustomBandit-v0", beta=1, L=10).unwrapped.problem)
        >>> check_problem(gym.make("CustomBandit-v0", beta=1, L=0.1).unwrapped.problem)
        Traceback (most recent call last):
        covbandit_gym.checks.ProblemCheckError: Custom declares ... but needs L >= 2.8...
    """
    problem = getattr(getattr(problem, "unwrapped", None), "problem", problem)
    if not isinstance(problem, Problem):
        raise TypeError(arguments.refusal("problem", "an instance of Problem, or its env", problem))
    name = type(problem).__name__
    if not hasattr(problem, "covariates"):
        raise ProblemCheckError(f"{name}.__init__ must call super().__init__")
    try:
        sample, times = _sample(problem)
    except Exception as error:
        raise ProblemCheckError(f"{name} cannot be drawn from: {error}") from error
    faults: list[str] = []
    for check, occasion in CHECKS.items():
        try:
            faults += check(problem, sample, times)
        except Exception as error:
            faults.append(f"raised {type(error).__name__}: {error} ({occasion})")
    if faults:
        raise ProblemCheckError("\n".join(f"{name} {fault}" for fault in faults))


def _sample(problem: Problem) -> tuple[Block, np.ndarray]:
    """Draw rounds from many episodes, spread over the horizon, and return them with their times."""
    episodes, rows = 50, min(ROUNDS, ENTRIES // (problem.dim + problem.n_arms))
    length = min(rows // episodes, problem.horizon)
    episodes = min(rows // length, 1000)  # more, if they are short
    starts = np.arange(episodes) * (problem.horizon - length) // (episodes - 1)
    block = draw_copies(problem, np.arange(episodes, dtype=np.uint64), starts, length)
    return block, (np.arange(length)[:, None] + starts).ravel()


def _observations_fit_the_space(problem: Problem, sample: Block, _: np.ndarray) -> Iterator[str]:
    space = problem.observation_space()
    for obs in sample.obs:
        if obs not in space:
            yield f"gives the observation {obs!r}, which is not in {space}"
            return


def _rounds_stand_alone(problem: Problem, sample: Block, _: np.ndarray) -> Iterator[str]:
    whole = [part.copy() for part in draw(problem, 1, 0, 40)]
    again = draw(problem, 1, 0, 40)
    if not all(map(np.array_equal, whole, again)):
        yield "gives other numbers for the same rounds; keep no state, and take no random numbers"
        return
    pieces = [draw(problem, 1, start, length) for start, length in ((0, 1), (1, 9), (10, 30))]
    if any(np.shares_memory(ours, theirs) for ours in again for theirs in pieces[-1]):
        yield "reuses an array between calls; return a new one"
    elif not all(
        np.allclose(ours, np.concatenate(theirs), 1e-12, 1e-12)
        for ours, theirs in zip(whole, zip(*pieces, strict=True), strict=True)
    ):
        yield "gives a round other numbers in another block; each row must depend on itself alone"


def _evaluate_gives_the_means(problem: Problem, sample: Block, t: np.ndarray) -> Iterator[str]:
    x = problem.checked_covariates(sample.obs)
    given = x.copy()
    means = np.array(problem.evaluate(given, t))
    if not np.array_equal(given, x):
        yield "writes to the covariates in evaluate; copy them first"
    elif not np.allclose(means, sample.means, 1e-4, 1e-5):  # the stream's covariates are float32
        yield "has other means in evaluate than in the rounds that it draws"
    elif not (problem.time_varying or np.array_equal(means, problem.means(x, 0))):
        yield "has means that depend on the round; set time_varying = True"


def _rewards_have_the_means(problem: Problem, sample: Block, _: np.ndarray) -> Iterator[str]:
    errors = sample.rewards - sample.means
    bias, n = errors.mean(axis=0), len(errors)
    # The second term allows for a rare reward that the sample happens to lack.
    allowed = 6 * errors.std(axis=0) / np.sqrt(n) + 20 * abs(sample.rewards).max() / n
    for arm in np.flatnonzero(abs(bias) > allowed)[:1]:
        yield f"pays arm {arm} {bias[arm]:+.3g} away from its mean, on average"


def _is_as_smooth_as_declared(problem: Problem, sample: Block, t: np.ndarray) -> Iterator[str]:
    if problem.beta is None or problem.L is None or sample.obs.ndim == 1:
        return
    rng, x, worst = np.random.default_rng(0), sample.obs.astype(float), 0.0
    for step in 2.0 ** -np.arange(1, 14, 2):
        near = np.clip(x + step * rng.choice([-1, 1], x.shape), 0, 1)
        change = abs(problem.means(near, t) - problem.means(x, t)).max()
        worst = max(worst, change / step ** min(problem.beta, 1))
    if worst > problem.L * 1.001 + 1e-9:
        yield f"declares beta={problem.beta:g} and L={problem.L:g}, but needs L >= {worst:.3g}"


def _declares_its_arms_truly(problem: Problem, sample: Block, _: np.ndarray) -> Iterator[str]:
    is_best = sample.means == sample.means.max(axis=1, keepdims=True)
    if problem.oracle_is_constant and not problem.time_varying and not is_best.all(axis=0).any():
        yield "declares oracle_is_constant, but no arm is best everywhere"
    if problem.known_arm is not None and sample.means[:, problem.known_arm].any():
        yield f"declares known_arm={problem.known_arm}, but that arm's mean is not 0"
    if (len(problem.arm_names), len(problem.feature_names)) != (problem.n_arms, problem.dim):
        yield "needs one of arm_names for each arm, and one of feature_names for each coordinate"


def _can_be_sent_to_workers(problem: Problem, sample: Block, _: np.ndarray) -> Iterator[str]:
    cloudpickle.dumps(problem)
    yield from ()


# Each check, with the words that say where a problem raised.
CHECKS: dict[Callable[[Problem, Block, np.ndarray], Iterator[str]], str] = {
    _observations_fit_the_space: "when its observations were compared with their space",
    _rounds_stand_alone: "when rounds were drawn again",
    _evaluate_gives_the_means: "in evaluate",
    _rewards_have_the_means: "when its rewards were compared with its means",
    _is_as_smooth_as_declared: "when its smoothness was measured",
    _declares_its_arms_truly: "when what it declares about its arms was checked",
    _can_be_sent_to_workers: "when it was pickled, as it is for worker processes",
}
