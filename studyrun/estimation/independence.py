"""A randomisation test of independence, cheap enough to go with every estimate.

Each side is seen in a few views. A statistic is the sum of the squared canonical correlations of a
view of X with a view of Y, and the test takes the statistic that stands out most from its null.

| rows and Z | the null | p-value |
|---|---|---|
| no Z, or a Z whose values repeat | shuffle Y among rows of equal Z | exact |
| any other Z | take out what Z predicts, and flip each row's sign | approximate |
| rows in groups | the same, with one sign a group | approximate |
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from studyrun.estimation.features import basis, group_means, hinges, kernel_features, scores, waves
from studyrun.estimation.variables import Rows, Variable
from studyrun.estimators.preprocessing import row_codes
from studyrun.tasks.base import Array

SHUFFLES = 199
MOST_ROWS = 20_000

_ROWS_A_FEATURE = 10
_ROWS_A_PREDICTOR = 2.5
_MOST_PREDICTORS = 300
_ROWS_A_STRATUM = 3  # on average. With fewer, too many rows would have none to swap with
_NEIGHBOURS = 8
_FEW_VALUES = 10
_INDICES = 2


class _Adjustment(NamedTuple):
    """What Z predicts of any feature: its mean in each stratum, and a smooth function within."""

    strata: Rows
    predictors: Array  # orthonormal, and centred in each stratum

    def residuals(self, features: Array) -> Array:
        centred = features - group_means(features, self.strata)
        return np.asarray(centred - self.predictors @ (self.predictors.T @ centred))

    def surprises(self, features: Array) -> Array:
        """Residuals with a spread of 1, or 0 where Z predicts all.

        A column of few values stays as it is. Its residuals would mostly tell the fit itself.
        """
        few_values = [len(np.unique(column)) <= _FEW_VALUES for column in features.T]
        residuals = np.where(few_values, features, self.residuals(features))
        spreads = residuals.std(0)
        return np.asarray(residuals / np.where(spreads > 1e-6, spreads, np.inf))


def p_value(
    x: Variable,
    y: Variable,
    given: Variable | None,
    rng: np.random.Generator,
    groups: Rows | None = None,
) -> float:
    """Of the hypothesis that x and y are independent, given Z if there is one.

    The rows must be in random order, since only the first `MOST_ROWS` are used. `groups` holds
    a code from 0 for each row, where rows depend on the others of their group.
    """
    rows = np.arange(min(len(x), MOST_ROWS))
    given = given.take(rows) if given else None
    x_scores, y_scores = scores(x.take(rows)), scores(y.take(rows))
    adjustment = _adjustment(np.hstack([x_scores, y_scores]), given, rng)
    x_scores, y_scores = adjustment.surprises(x_scores), adjustment.surprises(y_scores)
    x_views, y_views = _views(x_scores, rng), _views(y_scores, rng)
    if given:  # a dependence can change its sign with Z, and cancel over all rows
        x_views.append((_products(x_scores, np.tanh(scores(given))), 24))

    def bases(views: list[tuple[Array, int]]) -> list[Array]:
        found = (
            basis(adjustment.residuals(features), min(most, len(rows) // _ROWS_A_FEATURE))
            for features, most in views
        )
        return [view for view in found if view.size]

    x_bases, y_bases = bases(x_views), bases(y_views)
    if not (x_bases and y_bases):
        return 1.0
    x_all, y_all = (np.hstack(side).astype(np.float32) for side in (x_bases, y_bases))
    nulls: Iterator[Array]
    if groups is None and not adjustment.predictors.size:
        nulls = (y_all[_shuffled(adjustment.strata, rng)] for _ in range(SHUFFLES))
    else:
        nulls = _flipped(y_all, adjustment, None if groups is None else groups[rows], rng)

    x_starts, y_starts = (
        np.cumsum([0] + [view.shape[1] for view in side[:-1]]) for side in (x_bases, y_bases)
    )

    def statistics(partners: Array) -> Array:
        squares = np.square(x_all.T @ partners, dtype=float)
        return np.ravel(np.add.reduceat(np.add.reduceat(squares, x_starts, 0), y_starts, 1))

    # Cube roots are nearly normal, whatever the degrees of freedom.
    roots = np.cbrt([statistics(y_all), *map(statistics, nulls)])
    standouts = ((roots - roots.mean(0)) / (roots.std(0) + 1e-4)).max(1)
    return float(np.mean(standouts >= standouts[0] - 1e-3))


def shuffled_rows(rows: int, given: Variable | None, rng: np.random.Generator) -> Rows:
    """A permutation that keeps each row among those of equal or near Z."""
    return _shuffled(_neighbourhoods(given) if given else np.zeros(rows, np.intp), rng)


def _adjustment(targets: Array, given: Variable | None, rng: np.random.Generator) -> _Adjustment:
    rows = len(targets)
    strata = row_codes(given.values) if given else np.zeros(rows, np.intp)
    if given is None or _ROWS_A_STRATUM * strata.max() < rows:
        return _Adjustment(strata, np.empty((rows, 0)))
    strata = row_codes(given.values[:, list(given.nominal)])
    z_scores = scores(given)
    # Many columns often act through a weighted sum, along which a curve needs few predictors.
    linear = basis(z_scores, rows // _ROWS_A_FEATURE)
    indices = basis(linear @ (linear.T @ targets), _INDICES) * np.sqrt(rows)
    # The weights put those first, where there are too few rows for everything.
    features = np.hstack([100 * z_scores, 100 * hinges(indices), kernel_features(z_scores, rng)])
    most = min(int((rows - strata.max()) / _ROWS_A_PREDICTOR), _MOST_PREDICTORS)
    return _Adjustment(strata, basis(features - group_means(features, strata), most))


def _shuffled(strata: Rows, rng: np.random.Generator) -> Rows:
    partners = np.empty(len(strata), np.intp)
    partners[np.argsort(strata, kind="stable")] = np.argsort(strata + rng.random(len(strata)))
    return partners


def _flipped(
    y: Array, adjustment: _Adjustment, groups: Rows | None, rng: np.random.Generator
) -> Iterator[Array]:
    """Under the null, the product of two residuals is about as likely to have either sign."""
    strata, predictors = adjustment
    groups = np.arange(len(y)) if groups is None else groups
    # A fit shrinks each row's residuals, and the sum of their products by less than that (HC2).
    leverages = 1 / np.bincount(strata)[strata] + np.square(predictors).sum(1)
    # A group's rows move the overall mean together.
    leverages += (np.bincount(groups)[groups] - 1) / len(y)
    y = y / np.sqrt((1 - leverages[:, None]).clip(min=1e-3)).astype(y.dtype)
    for _ in range(SHUFFLES):
        yield y * rng.choice(np.array([-1, 1], y.dtype), groups.max() + 1)[groups, None]


def _views(points: Array, rng: np.random.Generator) -> list[tuple[Array, int]]:
    """Each with the most directions to keep of it: trends, spreads, and other shapes."""
    return [(points, 48), (np.abs(points), 16), (waves(points, rng), 12)]


def _products(one: Array, other: Array) -> Array:
    one, other = basis(one, 12), basis(other, 12)
    return (one[:, :, None] * other[:, None]).reshape(len(one), -1) * len(one)


def _neighbourhoods(given: Variable) -> Rows:
    """Rows with the same labels, halved along their widest column until few are left."""
    strata, z_scores = row_codes(given.values[:, list(given.nominal)]), scores(given)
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
