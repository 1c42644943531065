"""The two plain baselines, which fit no critic."""

import numpy as np
import torch
from scipy import special
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from studyrun.estimators.canonical import Canonical, gaussian_factors
from studyrun.estimators.information import Information
from studyrun.estimators.preprocessing import standardise
from studyrun.seeds import generator
from studyrun.tasks.base import Array

_TIE_BREAKING = 1e-10
_TREE_COLUMNS = 12  # past this a tree prunes nothing, and comparing all pairs is faster
_DISTANCES_A_BLOCK = 2**18


def cca(x: Array, y: Array) -> Information:
    """The Gaussian formula, less its bias on Gaussian rows. On any others it is no bound."""
    u, v = (torch.from_numpy(standardise(side.astype(float))) for side in (x, y))
    fit = Canonical.of(u, v)
    g, h = gaussian_factors(*fit.variates(u, v), fit.correlations.atanh())
    pointwise = (g * h).sum(1).numpy()
    return Information.of_rows(pointwise + fit.information - fit.overfit - pointwise.mean(), "cca")


def ksg(x: Array, y: Array, neighbours: int, seed: int) -> Information:
    """The first estimator of Kraskov, Stögbauer and Grassberger, on standardised columns."""
    rng = generator(seed, "ties")
    x, y = (standardise(s.astype(float)) + rng.normal(0, _TIE_BREAKING, s.shape) for s in (x, y))
    count = _counts_by_tree if x.shape[1] + y.shape[1] <= _TREE_COLUMNS else _counts_by_blocks
    constant = special.digamma(neighbours) + special.digamma(len(x))
    return Information.of_rows(constant - special.digamma(count(x, y, neighbours)).sum(0), "ksg")


def _counts_by_tree(x: Array, y: Array, neighbours: int) -> Array:
    """On each side, the rows (itself too) that are nearer than a row's k-th joint neighbour."""
    both = np.hstack([x, y])
    distances, _ = KDTree(both).query(both, [neighbours + 1], p=np.inf)
    radii = np.nextafter(np.ravel(distances), 0)
    return np.array(
        [KDTree(s).query_ball_point(s, radii, p=np.inf, return_length=True) for s in (x, y)], float
    )


def _counts_by_blocks(x: Array, y: Array, neighbours: int) -> Array:
    counts = np.empty((2, len(x)))
    step = max(1, _DISTANCES_A_BLOCK // len(x))
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        apart = np.array([cdist(side[rows], side, "chebyshev") for side in (x, y)])
        radii = np.partition(apart.max(0), neighbours, 1)[:, neighbours, None]
        counts[:, rows] = (apart < radii).sum(2)
    return counts
