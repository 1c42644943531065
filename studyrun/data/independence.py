"""A permutation test of independence, cheap enough to go with every estimate.

Each side is seen in a few views. A statistic is the sum of the squared canonical correlations of a
view of X with a view of Y, and the test takes the statistic that stands out most from its shuffles.
The data and the shuffles are treated alike, so without Z the p-value is exact.

Given Z, rows are shuffled only among near or equal Z, once what Z predicts is taken out of every
view. That is exact for a Z of few values, and approximate otherwise.
"""

import numpy as np

from studyrun.data.features import basis, scores, waves
from studyrun.data.variables import Rows, Variable
from studyrun.tasks.base import Array

SHUFFLES = 199
MOST_ROWS = 20_000

_ROWS_A_FEATURE = 10
_MOST_PREDICTORS = 300
_NEIGHBOURS = 8


def p_value(x: Variable, y: Variable, given: Variable | None, rng: np.random.Generator) -> float:
    """The rows must be in random order, since only the first `MOST_ROWS` are used."""
    rows = np.arange(min(len(x), MOST_ROWS))
    x_scores, y_scores = scores(x.take(rows)), scores(y.take(rows))
    groups = np.zeros_like(rows)
    predictors: Array = np.empty((len(rows), 0))
    x_views = []
    if given:
        z_scores = scores(given.take(rows))
        groups = _neighbourhoods(given.take(rows), z_scores)
        features = _predictors(z_scores, rng)
        most = min(len(rows) // _ROWS_A_FEATURE, _MOST_PREDICTORS)
        trends = basis(features - features.mean(0), most)
        x_scores, y_scores = (_surprises(own, trends) for own in (x_scores, y_scores))
        predictors = basis(_centred(features, groups), most)
        # A dependence can change its sign with Z, and cancel over all rows.
        x_views.append((_products(x_scores, np.tanh(z_scores)), 24))

    def bases(views: list[tuple[Array, int]]) -> list[Array]:
        found = []
        for features, most in views:
            residuals = _residuals(_centred(features, groups), predictors)
            found.append(basis(residuals, min(most, len(rows) // _ROWS_A_FEATURE)))
        return [own for own in found if own.size]

    x_bases, y_bases = bases(x_views + _views(x_scores, rng)), bases(_views(y_scores, rng))
    if not (x_bases and y_bases):
        return 1.0
    statistics = _statistics(x_bases, y_bases, groups, rng)
    # Both sides' residuals lie in one smaller space, which a shuffled side leaves.
    statistics[0] *= 1 - predictors.shape[1] / (len(rows) - groups.max() - 1)
    roots = np.cbrt(statistics)  # nearly normal, whatever the degrees of freedom
    standouts = ((roots - roots.mean(0)) / (roots.std(0) + 1e-4)).max(1)
    return float(np.mean(standouts >= standouts[0] - 1e-3))


def shuffled_rows(rows: int, given: Variable | None, rng: np.random.Generator) -> Rows:
    """One draw from the test's null: a permutation that keeps each row among its neighbours."""
    groups = _neighbourhoods(given, scores(given)) if given else np.zeros(rows, np.intp)
    partners = np.empty(rows, np.intp)
    partners[np.argsort(groups)] = np.argsort(groups + rng.random(rows))
    return partners


def _views(points: Array, rng: np.random.Generator) -> list[tuple[Array, int]]:
    """Each with the most directions to keep of it: trends, spreads, and other shapes."""
    return [(points, 48), (np.abs(points), 16), (waves(points, rng), 12)]


def _products(one: Array, other: Array) -> Array:
    one, other = basis(one, 12), basis(other, 12)
    return (one[:, :, None] * other[:, None]).reshape(len(one), -1) * len(one)


def _predictors(z_scores: Array, rng: np.random.Generator) -> Array:
    # The weights put trends first, where there are too few rows for everything.
    return np.hstack([100 * z_scores, 10 * _products(z_scores, z_scores), waves(z_scores, rng)])


def _residuals(features: Array, predictors: Array) -> Array:
    return np.asarray(features - predictors @ (predictors.T @ features))


def _surprises(points: Array, predictors: Array) -> Array:
    residuals = _residuals(points, predictors)
    spreads = residuals.std(0)
    return np.asarray(residuals / np.where(spreads > 1e-6, spreads, np.inf))


def _centred(features: Array, groups: Rows) -> Array:
    sums = np.zeros((groups.max() + 1, features.shape[1]))
    np.add.at(sums, groups, features)
    return np.asarray(features - (sums / np.bincount(groups)[:, None])[groups])


def _neighbourhoods(given: Variable, z_scores: Array) -> Rows:
    """Rows with the same labels, halved along their widest column until few are left."""
    _, strata = np.unique(given.values[:, list(given.nominal)], axis=0, return_inverse=True)
    waiting = np.split(np.argsort(strata), np.bincount(strata).cumsum()[:-1])
    groups, count = np.empty(len(given), np.intp), 0
    while waiting:
        rows = waiting.pop()
        column = z_scores[rows, z_scores[rows].var(0).argmax()]
        if len(rows) > _NEIGHBOURS and np.ptp(column):
            middle = np.median(column)
            lower = column <= middle if middle < column.max() else column < middle
            waiting += [rows[lower], rows[~lower]]
        else:
            groups[rows], count = count, count + 1
    return groups


def _statistics(
    x_bases: list[Array], y_bases: list[Array], groups: Rows, rng: np.random.Generator
) -> Array:
    """(1 + shuffles, pairs of views). The first row is of the data as they are."""
    order = np.argsort(groups, kind="stable")
    x, y = (np.hstack(bases)[order].astype(np.float32) for bases in (x_bases, y_bases))
    x_starts, y_starts = (
        np.cumsum([0] + [own.shape[1] for own in bases[:-1]]) for bases in (x_bases, y_bases)
    )

    def of(partners: Array) -> Array:
        squares = np.square(x.T @ partners, dtype=float)
        return np.ravel(np.add.reduceat(np.add.reduceat(squares, x_starts, 0), y_starts, 1))

    shuffles = (np.argsort(groups[order] + rng.random(len(y))) for _ in range(SHUFFLES))
    return np.array([of(y), *(of(y[rows]) for rows in shuffles)])
