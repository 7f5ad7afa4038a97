"""Ridge regression on these Nyström features approximates a Matérn 3/2 Gaussian process."""

import warnings

import numpy as np
from scipy.spatial.distance import cdist, pdist
from scipy.stats import qmc
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_approximation import Nystroem

from benchmarks.peers.features import with_intercept


def matern(r):
    """Return the kernel at a distance of r length scales. Unlike `Matern`, it keeps float32."""
    return (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)


def on_first_rows(x, points, length_scale):
    """The first rows are the inducing points, and their median distance is the unit of length."""
    points = np.unique(x[:points], axis=0).astype(float)
    scale = length_scale * np.median(pdist(points))
    gram = matern(cdist(points, points) / scale) + 1e-4 * np.eye(len(points))
    whitener = np.linalg.inv(np.linalg.cholesky(gram)).T.astype(x.dtype)
    return with_intercept(matern((cdist(x, points) / scale).astype(x.dtype)) @ whitener)


def on_sobol_points(x):
    """A Sobol sequence in the unit cube gives the inducing points."""
    dim = x.shape[1]
    kernel, count = Matern(0.15 * dim, nu=1.5), {1: 48, 2: 128}.get(dim, 256)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # 48 is no power of two
        points = qmc.Sobol(dim, seed=0).random(count)
    fitted = Nystroem(kernel, n_components=count, random_state=0).fit(points)
    # `transform` would call the kernel once for each pair of points.
    return with_intercept(kernel(x, fitted.components_) @ fitted.normalization_.T)
