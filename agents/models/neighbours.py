"""A local Gaussian process is fitted on the pulls nearest to a covariate, and learns each at once.

Axes are weighted by what they explained in a forest, and projected on their principal directions.
A prediction calls `find_nearest`, then `find_covariances`, then either or both heads.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiler import kernel, long_kernel
from ..compiler.lanes import LANES, filled, load, sqrt, store, where_less
from .vectors import add_scaled

NEAR, DIRECTIONS, MOST_ROWS, CHUNK = 2 * LANES, 24, 2**14, 256
USUAL, FARTHEST = 2**13, 2**15 - 1  # points are int16: reading them takes most of a search's time
GROUP, COVARIANCE, WEIGHT, DISTANCE = range(4)  # rows of `work`
F = np.float32
INDICES = np.arange(NEAR, dtype=F)


class Neighbours(NamedTuple):
    """This holds the latest pulls as projected points, and scratch for one prediction."""

    projection: np.ndarray  # (dim, directions) float32
    points: np.ndarray  # (chunks, directions, CHUNK) int16; the oldest are overwritten
    pulls: np.ndarray  # (rows, 2): each point's arm and reward
    nearest: np.ndarray  # (NEAR + 1,) scratch; the last entry counts the pulls
    work: np.ndarray  # float32 scratch: (4 + 2·NEAR + directions + 1, NEAR)
    distances: np.ndarray  # float32 scratch: (chunks + 2, CHUNK); the last two for `find_nearest`

    @classmethod
    def of(
        cls, z: np.ndarray, arms: np.ndarray, y: np.ndarray, explained: np.ndarray
    ) -> "Neighbours":
        """Return the model of these pulls, in a metric that favours axes that `explained` more."""
        z, arms, y = z[-MOST_ROWS:], arms[-MOST_ROWS:], y[-MOST_ROWS:]
        relevance = explained / (explained.mean() or 1) + 20 / (len(y) or 1)
        projection = _main_directions(z, np.sqrt(relevance / relevance.mean()).astype(F))
        chunks, directions = min(2 * len(y) + 64, MOST_ROWS - 1) // CHUNK + 1, projection.shape[1]
        points, pulls = (
            np.zeros((chunks * CHUNK, directions), np.int16),
            np.zeros((chunks * CHUNK, 2), F),
        )
        scale = F(USUAL / max(abs(projected := z @ projection).max(initial=0), 1))
        points[: len(y)], pulls[: len(y), 0], pulls[: len(y), 1] = (
            np.rint(scale * projected),
            arms,
            y,
        )
        return cls(
            scale * projection,
            np.ascontiguousarray(points.reshape(chunks, CHUNK, -1).transpose(0, 2, 1)),
            pulls,
            np.r_[np.zeros(NEAR, np.int64), len(y)],
            np.zeros((5 + 2 * NEAR + directions, NEAR), F),
            np.zeros((chunks + 2, CHUNK), F),
        )


def _main_directions(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a projection on the weighted axes' principal directions, by subspace iteration."""
    if len(weights) <= DIRECTIONS:
        return np.diag(weights)
    sample = z[:: 1 + len(z) // 1024] * weights
    basis = np.random.default_rng(0).standard_normal((len(weights), DIRECTIONS), F)
    for _ in range(3):  # the little of the last basis keeps it whole while rows are few
        basis = np.linalg.qr(sample.T @ (sample @ basis) + F(0.01) * basis)[0]
    return np.ascontiguousarray(weights[:, None] * basis, F)


@kernel
def find_nearest(n: Neighbours, z: np.ndarray) -> int:
    """Find the pulls nearest to z and their squared distances, and return how many there are."""
    here, best = n.work[len(n.work) - 1], n.work[DISTANCE]
    directions, stored = n.projection.shape[1], min(n.nearest[NEAR], len(n.pulls))
    here[:], best[:] = 0, np.inf
    for axis in range(len(z)):
        add_scaled(here, z[axis], n.projection[axis])
    for direction in range(directions):
        here[direction] = np.rint(min(max(here[direction], -FARTHEST), FARTHEST))
    chunks, least = (stored - 1) // CHUNK + 1, n.distances[len(n.distances) - 1]
    _measure(n, here, stored, least)
    bound = _bound(least, n.distances[len(n.distances) - 2])
    for i in range(CHUNK - 1, -1, -1):
        for chunk in range(chunks * (least[i] <= bound) - 1, -1, -1):
            distance, row, at = n.distances[chunk, i], chunk * CHUNK + i, NEAR
            if distance > bound or row >= stored:
                continue
            # Among equals, the later pulls.
            while at and (
                best[at - 1] > distance or (best[at - 1] == distance and n.nearest[at - 1] < row)
            ):
                at -= 1
                if at < NEAR - 1:
                    best[at + 1], n.nearest[at + 1] = best[at], n.nearest[at]
            if at < NEAR:
                best[at], n.nearest[at] = distance, row
    return min(stored, NEAR)


@kernel
def _measure(n: Neighbours, here: np.ndarray, stored: int, least: np.ndarray) -> None:
    """Fill `distances` from `here` to every point, and `least` with each column's minimum."""
    least[:] = np.inf
    for start in range(0, stored, NEAR):
        chunk, i = np.uint64(start // CHUNK), start % CHUNK
        left, right = filled(0), filled(0)
        for direction in range(n.points.shape[1]):
            row, value = n.points[chunk, direction], here[direction]
            left += _squared(load(row, i) - value)
            right += _squared(load(row, i + LANES) - value)
        for at, found in ((0, left), (LANES, right)):
            found = where_less(load(INDICES, at), stored - start, found, np.inf)
            store(n.distances[chunk], i + at, found)
            store(least, i + at, _lesser(found, load(least, i + at)))


@kernel
def _squared(lanes: Any) -> Any:
    return lanes * lanes


@kernel
def _lesser(a: Any, b: Any) -> Any:
    return where_less(a, b, a, b)


@kernel
def _bound(least: np.ndarray, spare: np.ndarray) -> float:
    """Return a distance within which lie NEAR pulls, and not many more.

    It is the median of the least distances in 2·NEAR groups.
    """
    for i in range(0, 2 * NEAR, LANES):
        lowest = filled(np.inf)
        for start in range(i, CHUNK, 2 * NEAR):
            lowest = _lesser(lowest, load(least, start))
        store(spare, i, lowest)
    bounds = filled(np.inf)
    for i in range(0, 2 * NEAR, LANES):
        values, beyond = load(spare, i), filled(0)
        for other in range(2 * NEAR):
            beyond += where_less(values, spare[other], 1, 0)
        bounds = _lesser(bounds, where_less(NEAR, beyond, np.inf, values))
    store(spare, 0, bounds)
    bound = spare[0]
    for i in range(1, LANES):
        bound = min(bound, spare[i])
    return bound


@kernel
def find_covariances(n: Neighbours, size: int) -> None:
    """Compute the kernel between the neighbours, and between each and the covariate."""
    directions, distances = n.projection.shape[1], n.work[DISTANCE]
    reach = F(1 / max(distances[max(size - 1, 0)], 1))
    for i in range(size):
        chunk, at = n.nearest[i] // CHUNK, n.nearest[i] % CHUNK
        for direction in range(directions):
            n.work[4 + 2 * NEAR + direction, i] = n.points[chunk, direction, at]
    for j in range(0, NEAR, LANES):
        for i in range(size):
            squares = filled(0)
            for direction in range(directions):
                values = n.work[4 + 2 * NEAR + direction]
                squares += _squared(load(values, j) - values[i])
            store(n.work[4 + i], j, _covariance(squares * reach))
        store(n.work[COVARIANCE], j, _covariance(load(distances, j) * reach))


@kernel
def _covariance(squares: Any) -> Any:
    """Return a generalised Cauchy kernel, which is peaked like the exponential, and cheaper."""
    return _squared(_squared(1 / (1 + 0.25 * sqrt(squares))))


@long_kernel
def _solve_weights(n: Neighbours, size: int, nugget: float) -> None:
    """Solve for each neighbour's weight in its own group's posterior; group -1 is left out."""
    group, weight = n.work[GROUP], n.work[WEIGHT]
    for i in range(size):
        row, own = n.work[4 + NEAR + i], group[i] if group[i] >= 0 else F(-2)
        for j in range(0, NEAR, LANES):
            store(row, j, where_less(_squared(load(group, j) - own), 1, load(n.work[4 + i], j), 0))
        row[i], weight[i] = 1 + nugget, n.work[COVARIANCE, i] * (own >= 0)
    for i in range(size):  # the matrix is positive definite, so elimination needs no pivoting
        pivot = n.work[4 + NEAR + i]
        inverse, known = F(1) / pivot[i], weight[i]
        left, right = load(pivot, 0), load(pivot, LANES)
        for other in range(i + 1, size * (group[i] >= 0)):
            row, factor = n.work[4 + NEAR + other], pivot[other] * inverse
            store(row, 0, load(row, 0) - factor * left)
            store(row, LANES, load(row, LANES) - factor * right)
            weight[other] -= factor * known
    for i in range(size - 1, -1, -1):
        weight[i] = known = weight[i] / n.work[4 + NEAR + i, i]
        for other in range(i):
            weight[other] -= n.work[4 + NEAR + other, i] * known


@kernel
def predict_per_arm(
    n: Neighbours, size: int, prior: float, nugget: float, means: np.ndarray, sds: np.ndarray
) -> None:
    """Fill each arm's posterior mean, and its standard deviation over the prior's."""
    for i in range(NEAR):
        n.work[GROUP, i] = n.pulls[n.nearest[i], 0] if i < size else -1
    _solve_weights(n, size, nugget)
    means[:], sds[:] = prior, 1
    for i in range(size):
        arm = int(n.work[GROUP, i])
        means[arm] += n.work[WEIGHT, i] * (n.pulls[n.nearest[i], 1] - prior)
        sds[arm] -= n.work[WEIGHT, i] * n.work[COVARIANCE, i]
    for arm in range(len(means)):
        sds[arm] = math.sqrt(max(sds[arm], 0))


@kernel
def predict_multiclass(n: Neighbours, size: int, nugget: float, means: np.ndarray) -> None:
    """Fill each arm's probability of being the one arm that pays.

    A hit shows which arm that is, and so does a miss where there are two arms.
    """
    for i in range(NEAR):
        n.work[GROUP, i] = (
            0 if i < size and (len(means) == 2 or n.pulls[n.nearest[i], 1] > 0.5) else -1
        )
    _solve_weights(n, size, nugget)
    unexplained = 1.0
    for i in range(size):
        unexplained -= n.work[WEIGHT, i]
    means[:] = unexplained / len(means)
    for i in range(size):
        arm, y = int(n.pulls[n.nearest[i], 0]), n.pulls[n.nearest[i], 1]
        if n.work[GROUP, i] == 0:
            means[arm if y > 0.5 else 1 - arm] += n.work[WEIGHT, i]


@kernel
def learn(n: Neighbours, arm: int, y: float) -> None:
    """Store a pull at the covariate last given to `find_nearest`."""
    row = n.nearest[NEAR] % len(n.pulls)
    for direction in range(n.projection.shape[1]):
        n.points[row // CHUNK, direction, row % CHUNK] = n.work[len(n.work) - 1, direction]
    n.pulls[row, 0], n.pulls[row, 1] = arm, y
    n.nearest[NEAR] += 1
