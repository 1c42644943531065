"""Cheap views of a variable, in which dependence of many kinds shows as plain correlation.

Points and features are (rows, columns) throughout.
"""

import numpy as np
from scipy.spatial.distance import cdist

from studyrun.estimation.variables import Rows, Variable
from studyrun.estimators.preprocessing import half_ranks, normal_scores, standardise
from studyrun.tasks.base import Array

# All chosen by trial.
_MOST_LABELS = 32  # of a column; the rarer ones have no indicator
_WAVES = 64
_CENTRES = 400  # of the kernel features
_FREQUENCIES = 0.5, 4  # the slowest wave and the quickest, in radians a standard deviation
_ROWS_A_KNOT, _MOST_KNOTS = 20, 300  # of a fine spline
KNOTS = np.linspace(-1.5, 1.5, 7)  # in standard deviations


def scores(variable: Variable) -> Array:
    """Return a variable as standardised features, of shape (rows, features).

    A measured column gives its normal scores, and a column of labels an indicator for each.
    """
    columns = []
    for nominal, column in zip(variable.nominal, variable.values.T, strict=True):
        if nominal:
            labels, counts = np.unique(column, return_counts=True)
            common = labels[np.argsort(-counts, kind="stable")[:_MOST_LABELS]]
            columns += [column == label for label in common]
        else:
            columns.append(normal_scores(column[:, None])[:, 0])
    return standardise(np.transpose(columns).astype(float))


def waves(points: Array, rng: np.random.Generator) -> Array:
    """Return random Fourier features of `points` (Rahimi and Recht, 2007), slow to quick."""
    directions = rng.normal(size=(points.shape[1], _WAVES)) / np.sqrt(points.shape[1])
    phases = points @ (directions * np.geomspace(*_FREQUENCIES, _WAVES))
    return np.hstack([np.cos(phases), np.sin(phases)])


def hinges(points: Array) -> Array:
    """Return |column − knot| for each column of `points` and each of `KNOTS`.

    With the points themselves, these span the piecewise linear functions of each column.
    """
    return np.hstack([np.abs(points - knot) for knot in KNOTS])


def splines(column: Array, most: int = _MOST_KNOTS) -> Array:
    """Return a cubic B-spline basis in a column's ranks, of shape (rows, knots + 3).

    More rows get more knots, up to `most`.
    """
    from scipy.interpolate import BSpline  # slow to import, and seldom needed

    count = max(1, min(len(column) // _ROWS_A_KNOT, most, _MOST_KNOTS))
    places = (half_ranks(column[:, None])[:, 0] + 1) / (2 * len(column))
    return np.asarray(BSpline.design_matrix(places, np.arange(-3, count + 4) / count, 3).toarray())


def kernel_features(points: Array, rng: np.random.Generator) -> Array:
    """Each row's cubed distances to some of the rows, which span a polyharmonic spline.

    Their leading directions are the smoothest functions of the points.
    """
    centres = points[rng.permutation(len(points))[:_CENTRES]]
    return np.asarray((cdist(points, centres) / np.sqrt(points.shape[1])) ** 3)


def group_means(features: Array, groups: Rows) -> Array:
    """For each row, the mean of its group's rows. `groups` are codes from 0."""
    sums = np.transpose([np.bincount(groups, column) for column in features.T])
    return np.asarray((sums / np.bincount(groups).clip(min=1)[:, None])[groups])


def basis(features: Array, most: int) -> Array:
    """Return up to `most` orthonormal columns: the leading principal components of `features`."""
    variances, directions = np.linalg.eigh(features.T @ features)
    kept = np.flatnonzero(variances > 1e-8 * len(features))[::-1][:most]
    return np.asarray(features @ (directions[:, kept] / np.sqrt(variances[kept])))
