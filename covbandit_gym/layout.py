"""A layout maps the observed coordinates to the inner ones, on which the means depend."""

import math
from dataclasses import dataclass

import numpy as np

from . import arguments
from .covariates import Covariates, Sampled, Sampler, Shifting, named_covariates
from .jit import compiled
from .stream.draws import Rounds

BEND = 0.35  # the height of a surface's waves, against its side of 1


@dataclass
class Layout:
    """The means depend on all coordinates. Subclasses hide `dim` inner ones among more."""

    dim: int
    stretch = 1.0  # how far the inner point can move when the observed one moves by 1

    def inner(self, x: np.ndarray) -> np.ndarray:
        return x

    def outer(self, inner: np.ndarray) -> np.ndarray:
        """Return covariates with these inner coordinates."""
        return inner

    def names(self, feature_names: list[str]) -> list[str]:
        return feature_names


@dataclass
class Relevant(Layout):
    """The means depend only on the coordinates in `axes`."""

    axes: np.ndarray
    observed: int

    def inner(self, x: np.ndarray) -> np.ndarray:
        return x.take(self.axes, axis=1)

    def outer(self, inner: np.ndarray) -> np.ndarray:
        x = np.full((len(inner), self.observed), 0.5)
        x[:, self.axes] = inner
        return x

    def names(self, feature_names: list[str]) -> list[str]:
        return [feature_names[axis] for axis in self.axes]


class Surface(Layout):
    """A surface is a flat sheet, bent by perpendicular waves and stretched to fill the cube."""

    def __init__(self, dim: int, observed: int, rng: np.random.Generator) -> None:
        super().__init__(dim)
        count = min(observed - dim, max(2 * dim, 32))
        frame = np.linalg.qr(rng.standard_normal((observed, dim + count)))[0].T
        directions = rng.standard_normal((dim, count))
        frequencies = rng.uniform(5, 9, count) * directions / np.linalg.norm(directions, axis=0)
        self.waves = np.vstack([frequencies, rng.uniform(0, 2 * math.pi, count)])  # then phases
        sheet = np.array(frame[:dim], order="C")
        bends = BEND * frame[dim:] * min(1, math.sqrt(2 * dim / count))
        points = _bent(rng.random((2048, dim)) - 0.5, sheet, self.waves, bends)
        low, high = points.min(axis=0), points.max(axis=0)
        widths = (1.02 + 0.1 * math.log(dim)) * (high - low)  # the sample misses the far corners
        self.origin = 0.5 - (low + high) / 2 / widths
        self.sheet = sheet / widths  # (dim, observed)
        self.bends = np.array(bends / widths, order="C")  # (waves, observed)
        # The projection undoes the sheet and ignores the bends.
        self.projection = np.array((sheet * widths).T, order="C")
        self.stretch = float(abs(self.projection).sum(axis=0).max())

    def inner(self, x: np.ndarray) -> np.ndarray:
        return 0.5 + _product(x - self.origin, self.projection)

    def outer(self, inner: np.ndarray) -> np.ndarray:
        centred = np.asarray(inner, float) - 0.5
        return np.clip(self.origin + _bent(centred, self.sheet, self.waves, self.bends), 0, 1)

    def names(self, feature_names: list[str]) -> list[str]:
        return [f"surface coordinate {axis + 1}" for axis in range(self.dim)]


@dataclass
class OnSurface(Covariates):
    surface: Surface
    inner: Covariates

    def __post_init__(self) -> None:
        self.grain, self.time_varying = self.inner.grain, self.inner.time_varying

    def draw(self, rounds: Rounds) -> np.ndarray:
        return self.surface.outer(self.inner.draw(rounds)).astype(np.float32)


def layout_for(dim: int, relevant: int | None, manifold: int | None, instance: int) -> Layout:
    if relevant is None and manifold is None:
        return Layout(dim)
    if relevant is not None and manifold is not None:
        raise ValueError("pass relevant= or manifold=, not both")
    rng = np.random.default_rng([0x1A70, arguments.integer("instance", instance, 0)])
    if manifold is None:
        count = arguments.integer("relevant", relevant, 1, dim)
        return Relevant(count, np.sort(rng.choice(dim, count, replace=False)), dim)
    count = arguments.integer("manifold", manifold, 1, min(dim, 64))
    return Layout(dim) if count == dim else Surface(count, dim, rng)


def covariates_for(
    layout: Layout,
    dim: int,
    horizon: int,
    rng: np.random.Generator | None,
    name: str,
    sampler: Sampler | None,
    shift: str | None,
) -> Covariates:
    """Build a family's covariates. On a surface, the arguments describe the inner coordinates."""
    drawn = layout.dim if isinstance(layout, Surface) else dim
    covariates = named_covariates(name, drawn, rng)
    if sampler is not None:
        if name != "uniform":
            raise ValueError("pass covariates= or sampler=, not both")
        covariates = Sampled(drawn, sampler, horizon)
    if shift is not None:
        covariates = Shifting(drawn, covariates, shift, horizon)
    return OnSurface(dim, layout, covariates) if isinstance(layout, Surface) else covariates


def _bent(
    centred: np.ndarray, sheet: np.ndarray, waves: np.ndarray, bends: np.ndarray
) -> np.ndarray:
    heights = np.sin(_product(centred, waves[:-1]) + waves[-1])
    return _product(centred, sheet) + _product(heights, bends)


@compiled
def _product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Multiply matrices without BLAS, which rounds a row differently in blocks of other sizes."""
    out = np.zeros((len(rows), matrix.shape[1]))
    for row in range(len(rows)):
        for i in range(len(matrix)):
            for j in range(matrix.shape[1]):
                out[row, j] += rows[row, i] * matrix[i, j]
    return out
