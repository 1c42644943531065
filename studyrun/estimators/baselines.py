"""The two plain baselines, which fit no critic.

SciPy and torch are imported only when they are needed, so a study file is checked without them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from studyrun.estimators.canonical import Canonical, gaussian_factors
from studyrun.estimators.estimator import Estimator, Progress, Sample
from studyrun.estimators.information import Information
from studyrun.estimators.knobs import Knob
from studyrun.estimators.preprocessing import standardise
from studyrun.lazy import torch
from studyrun.seeds import generator
from studyrun.tasks.base import Array

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

_TIE_BREAKING = 1e-10  # in standard deviations, as Kraskov et al. advise
_TREE_COLUMNS = 12  # past this a tree prunes nothing, and comparing all pairs is faster
_DISTANCES_A_BLOCK = 2**18


class GaussianFormula(Estimator):
    """Estimates the mutual information as if X and Y were jointly Gaussian.

    The formula is −½ Σ log(1 − ρ²) over the canonical correlations ρ (Gelfand and Yaglom, 1959).
    Its exact bias on Gaussian data is subtracted. On other data it is neither an upper nor a lower
    bound.
    """

    title = "the Gaussian formula"
    allows_groups = True

    def estimate(
        self, sample: Sample, recipe: Recipe, seed: int, on_progress: Progress
    ) -> Information:
        u, v = (torch.from_numpy(standardise(side.astype(float))) for side in sample.numeric())
        fit = Canonical.of(u, v)
        g, h = gaussian_factors(*fit.variates(u, v), fit.correlations.atanh())
        pointwise = (g * h).sum(1).numpy()
        pointwise = pointwise + fit.information - fit.overfit - pointwise.mean()
        return Information.of_rows(pointwise, "cca")


class Ksg(Estimator):
    """The k-nearest-neighbour estimator of Kraskov, Stögbauer and Grassberger (2004).

    It is the first of their two algorithms, applied to standardised columns.
    """

    title = "KSG"
    knobs = (Knob("neighbours", 5, low=1, high=1000, limited_at="high"),)

    def estimate(
        self, sample: Sample, recipe: Recipe, seed: int, on_progress: Progress
    ) -> Information:
        x, y = (standardise(side.astype(float)) for side in sample.numeric())
        pointwise = ksg_pointwise(x, y, recipe.neighbours, generator(seed, "ties"))
        return Information.of_rows(pointwise, "ksg")

    def fewest_rows(self, recipe: Recipe) -> int:
        return int(recipe.neighbours) + 1


def ksg_pointwise(x: Array, y: Array, neighbours: int, rng: np.random.Generator) -> Array:
    """Return each row's term of KSG's estimate, for (rows, columns) sides of a scale near 1."""
    from scipy.special import digamma

    x, y = (side + rng.normal(0, _TIE_BREAKING, side.shape) for side in (x, y))
    count = _counts_by_tree if x.shape[1] + y.shape[1] <= _TREE_COLUMNS else _counts_by_blocks
    constant = digamma(neighbours) + digamma(len(x))
    return np.asarray(constant - digamma(count(x, y, neighbours)).sum(0))


def _counts_by_tree(x: Array, y: Array, neighbours: int) -> Array:
    """On each side, the rows (itself too) that are nearer than a row's k-th joint neighbour."""
    from scipy.spatial import KDTree

    both = np.hstack([x, y])
    distances, _ = KDTree(both).query(both, [neighbours + 1], p=np.inf)
    radii = np.nextafter(np.ravel(distances), 0)
    return np.array(
        [KDTree(s).query_ball_point(s, radii, p=np.inf, return_length=True) for s in (x, y)], float
    )


def _counts_by_blocks(x: Array, y: Array, neighbours: int) -> Array:
    from scipy.spatial.distance import cdist

    counts = np.empty((2, len(x)))
    step = max(1, _DISTANCES_A_BLOCK // len(x))
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        apart = np.array([cdist(side[rows], side, "chebyshev") for side in (x, y)])
        radii = np.partition(apart.max(0), neighbours, 1)[:, neighbours, None]
        counts[:, rows] = (apart < radii).sum(2)
    return counts
