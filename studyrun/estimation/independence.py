"""A randomisation test of independence, cheap enough to go with every estimate.

Each side is seen in a few views. A statistic is the sum of the squared canonical correlations of a
view of X with a view of Y, and the test takes the statistic that stands out most from its null.

| rows and Z | the null | p-value |
|---|---|---|
| no Z, or a Z whose values repeat | shuffle Y among rows of equal Z | exact |
| any other Z | take out what Z predicts, and flip each row's sign | approximate |
| rows in groups | the same, with one sign a group | approximate |

The flips are a wild bootstrap (Wu, 1986) of products of residuals, as in the generalised covariance
measure (Shah and Peters, 2020). Its sizes were chosen by trial, on benchmarks/verdicts.py.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from studyrun.estimation.features import (
    basis,
    group_means,
    hinges,
    kernel_features,
    scores,
    splines,
    waves,
)
from studyrun.estimation.result import SHUFFLES
from studyrun.estimation.rows.grouping import is_coded_alike
from studyrun.estimation.variables import Rows, Variable, is_whole
from studyrun.estimators.auto.local import telling_columns
from studyrun.estimators.preprocessing import normal_scores, row_codes
from studyrun.estimators.sides import Side
from studyrun.tasks.base import Array

_MOST_ROWS = 20_000

_ROWS_A_FEATURE = 10
_ROWS_A_PREDICTOR = 2.5
_MOST_PREDICTORS = 300
_ROWS_A_STRATUM = 3  # on average. With fewer, too many rows would have none to swap with
_ROWS_A_CODE = 2  # on average. Whole numbers that repeat so often may be labels
_MOST_FINE_COLUMNS = 3
_LEADING = 100  # a weight that puts a predictor first, where there are too few rows for all
_NEIGHBOURS = 8  # the most rows of unequal Z that swap with each other
_FEW_VALUES = 10
_INDICES = 2  # weighted sums of Z, along which curves are fitted
# The most directions to keep of each view.
_TRENDS, _SPREADS, _SHAPES, _PRODUCTS, _FACTORS = 48, 16, 12, 24, 12


class _Adjustment(NamedTuple):
    """What Z predicts of any feature: its mean in each stratum, and a smooth function within."""

    strata: Rows
    weights: Array  # (rows,), of a weighted regression
    predictors: Array  # orthonormal residuals

    def residuals(self, features: Array) -> Array:
        """Each times the root of its row's weight."""
        weights = self.weights[:, None]
        means = group_means(weights * features, self.strata) / group_means(weights, self.strata)
        centred = np.sqrt(weights) * (features - means)
        return np.asarray(centred - self.predictors @ (self.predictors.T @ centred))

    def surprises(self, features: Array) -> Array:
        """Residuals with a spread of 1, or 0 where Z predicts all.

        A column of few values stays as it is. Its residuals would mostly tell the fit itself.
        """
        few_values = [len(np.unique(column)) <= _FEW_VALUES for column in features.T]
        residuals = np.where(
            few_values, features, self.residuals(features) / np.sqrt(self.weights[:, None])
        )
        spreads = residuals.std(0)
        return np.asarray(residuals / np.where(spreads > 1e-6, spreads, np.inf))


def p_value(
    x: Variable,
    y: Variable,
    given: Variable | None,
    rng: np.random.Generator,
    groups: Rows | None = None,
) -> float:
    """The p-value of the hypothesis that x and y are independent, given Z if there is one.

    Args:
        x, y, given: with their rows in random order, since only the first 20,000 are used.
        rng: of the random features and the null.
        groups: (rows,), codes from 0, where rows depend on the others of their group.
    """
    rows = np.arange(min(len(x), _MOST_ROWS))
    given = given.take(rows) if given else None
    units = rows if groups is None else row_codes(groups[rows, None])
    x_scores, y_scores = scores(x.take(rows)), scores(y.take(rows))
    adjustment = _adjustment(np.hstack([x_scores, y_scores]), given, units, rng)
    x_scores, y_scores = adjustment.surprises(x_scores), adjustment.surprises(y_scores)
    x_views, y_views = _views(x_scores, rng), _views(y_scores, rng)
    if given:  # a dependence can change its sign with Z, and cancel over all rows
        x_views.append((_products(x_scores, np.tanh(scores(given))), _PRODUCTS))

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
        nulls = _flipped(y_all, adjustment, units, rng)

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


def shuffled_rows(
    rows: int, given: Variable | None, rng: np.random.Generator, groups: Rows | None = None
) -> Rows:
    """Return row indices that shuffle one side, as under the null of independence.

    With `given`, a row swaps only with rows of equal or near Z. Where Z is constant within
    `groups`, or absent, whole groups swap. A smaller group then lends rows twice.
    """
    if groups is None or (given and row_codes(np.c_[groups, given.values]).max() > groups.max()):
        return _shuffled(_neighbourhoods(given) if given else np.zeros(rows, np.intp), rng)
    sizes, order = np.bincount(groups), np.argsort(groups, kind="stable")
    starts = sizes.cumsum() - sizes
    partners = shuffled_rows(len(sizes), given.take(order[starts]) if given else None, rng)[groups]
    return np.asarray(
        order[starts[partners] + (np.argsort(order) - starts[groups]) % sizes[partners]]
    )


def _adjustment(
    targets: Array, given: Variable | None, units: Rows, rng: np.random.Generator
) -> _Adjustment:
    """`units` are the independent things: each row's group, or its own number."""
    rows, sizes = len(targets), np.bincount(units)
    # Otherwise the sign of one large group would decide every flipped statistic.
    weights = 1 / (sizes / np.median(sizes)).clip(min=1)[units]
    strata = _strata(given, units) if given else np.zeros(rows, np.intp)
    adjustment = _Adjustment(strata, weights, np.empty((rows, 0)))
    if given is None or row_codes(given.values).max() == strata.max():
        return adjustment
    z_scores = scores(given)
    # Many columns often act through a weighted sum, along which a curve needs few predictors.
    linear = basis(z_scores, rows // _ROWS_A_FEATURE)
    fitted = linear @ (linear.T @ targets)
    indices = basis(fitted, _INDICES) * np.sqrt(rows)
    # A Z that is constant within groups has only as many values to learn from as there are groups.
    seen = _cells(units, row_codes(given.values))
    fine = _fine_features(given, targets - fitted) if seen > sizes.size or seen == rows else []
    leading = np.hstack([z_scores, hinges(indices), *fine])
    features = np.hstack([_LEADING * leading, kernel_features(z_scores, rng)])
    most = _MOST_PREDICTORS + sum(block.shape[1] for block in fine)
    most = min(int((seen - strata.max()) / _ROWS_A_PREDICTOR), most)
    return adjustment._replace(predictors=basis(adjustment.residuals(features), most))


def _strata(given: Variable, units: Rows) -> Rows:
    """Codes of all of Z if it repeats enough, and otherwise of its labels and of what may be."""
    strata = row_codes(given.values)
    if _ROWS_A_STRATUM * strata.max() < _cells(units, strata):
        return strata
    strata = row_codes(given.values[:, list(given.nominal)])
    whole = [column for column in given.values.T if is_whole(column)]
    for column in sorted(whole, key=lambda column: -len(np.unique(column))):
        finer = row_codes(np.c_[strata, column])
        names_the_groups = units.max() + 1 < len(units) and is_coded_alike(column, units)
        if names_the_groups or _ROWS_A_CODE * finer.max() < _cells(units, finer):
            strata = finer
    return strata


def _cells(units: Rows, codes: Rows) -> int:
    """How many independent sightings of the codes there are: one for each unit that holds one."""
    return int(row_codes(np.c_[units, codes]).max()) + 1


def _fine_features(given: Variable, residuals: Array) -> list[Array]:
    """Indicators or splines of the columns of Z along which the residuals clearly still vary."""
    side, levels = Side.of(given.values, np.array(given.nominal)), normal_scores(residuals)
    telling = telling_columns(side, np.c_[levels, normal_scores(np.abs(levels))])
    blocks = []
    for place in [place for place in telling if not side.nominal[place]][:_MOST_FINE_COLUMNS]:
        column = side.values[:, place]
        if side.repeats[place] and side.distinct[place] <= _MOST_PREDICTORS:
            blocks.append((column[:, None] == np.unique(column)).astype(float))
        else:
            blocks.append(splines(column))
    return blocks


def _shuffled(strata: Rows, rng: np.random.Generator) -> Rows:
    partners = np.empty(len(strata), np.intp)
    partners[np.argsort(strata, kind="stable")] = np.argsort(strata + rng.random(len(strata)))
    return partners


def _flipped(
    y: Array, adjustment: _Adjustment, units: Rows, rng: np.random.Generator
) -> Iterator[Array]:
    """Under the null, the product of two residuals is about as likely to have either sign.

    A fit shrinks the residuals, and the sum of their products by less than that. So each unit's
    mean, and its rows around that mean, grow back by their leverage (MacKinnon and White, 1985).
    """
    strata, weights, predictors = adjustment
    sizes, cells = np.bincount(units)[units], row_codes(np.c_[units, strata])
    of_stratum = weights / np.bincount(strata, weights)[strata]
    of_row = of_stratum + np.square(predictors).sum(1)
    of_unit = group_means((of_stratum * np.bincount(cells)[cells])[:, None], units)[:, 0]
    if predictors.size:
        of_unit += sizes * np.square(group_means(predictors, units)).sum(1)
    means = group_means(y, units)
    parts = (means, of_unit), (y - means, of_row - of_unit / sizes)
    y = np.sum(
        [part / np.sqrt((1 - leverage[:, None]).clip(min=1e-3)) for part, leverage in parts],
        0,
        y.dtype,
    )
    for _ in range(SHUFFLES):
        yield y * rng.choice(np.array([-1, 1], y.dtype), units.max() + 1)[units, None]


def _views(points: Array, rng: np.random.Generator) -> list[tuple[Array, int]]:
    """Each with the most directions to keep of it: trends, spreads, and other shapes."""
    return [(points, _TRENDS), (np.abs(points), _SPREADS), (waves(points, rng), _SHAPES)]


def _products(one: Array, other: Array) -> Array:
    one, other = basis(one, _FACTORS), basis(other, _FACTORS)
    return (one[:, :, None] * other[:, None]).reshape(len(one), -1) * len(one)


def _neighbourhoods(given: Variable) -> Rows:
    """Rows with the same labels, halved along their widest column until few are left."""
    strata, z_scores = _strata(given, np.arange(len(given))), scores(given)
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
