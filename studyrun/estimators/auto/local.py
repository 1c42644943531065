"""Cheap tests for structure that is too fine for smooth candidates: many cycles, steps or codes.

Most compare the means of some targets between bins of one column, by analysis of variance.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.spatial import KDTree

from studyrun.estimators.preprocessing import normal_scores
from studyrun.estimators.sides import MOST_LEVELS, Side
from studyrun.tasks.base import Array

# All chosen by trial.
_MOST_PAIRS = 20_000  # of a column and a target
_FALSE_ALARMS = 1e-4  # so rare that using every row here flatters no held-out score
_BINS = (4, 16, 64, 256, 1024)
_ROWS_A_BIN = 4
_MOST_INDICATORS = 16
# Where neighbouring values differ by this share of what all values do, their order means little.
_ROUGH_SHARE = 0.25
_MOST_NEAR_COLUMNS = 8  # in more, a row's nearest neighbour is hardly near
_MOST_NEAR_ROWS = 5000
_NEAR_SIGMAS = 4

Codes = NDArray[np.integer]


def telling_columns(side: Side, targets: Array) -> list[int]:
    """The columns in whose bins the targets' means clearly differ, the clearest first.

    Args:
        side: the columns to cut into bins. Only as many rows as `targets` has are read.
        targets: (rows, targets), with light tails.
    """
    rows, columns = len(targets), len(side.distinct)
    if columns * targets.shape[1] > _MOST_PAIRS:
        return []
    clearest = {}
    for column in range(columns):
        ranks = side.ranks[:rows, column].astype(np.int64)
        binnings = [
            ranks * bins // (2 * len(side.ranks)) for bins in _BINS if bins * _ROWS_A_BIN <= rows
        ]
        if side.repeats[column]:
            binnings.append(ranks)
        tests = columns * len(binnings) * targets.shape[1]
        threshold = -special.ndtri(_FALSE_ALARMS / max(1, tests))
        sigmas = max((_between_bins(codes, targets).max() for codes in binnings), default=0.0)
        if sigmas > threshold:
            clearest[column] = sigmas
    return sorted(clearest, key=lambda column: -clearest[column])


def shown_by_neighbours(source: Side, target: Side, rows: int) -> float:
    """A lower limit of the information, in nats, that needs no model. 0 if none is clear.

    A score's correlation with that of the row nearest in `source` is at most the share R² of its
    variance that the source explains (as in Azadkia and Chatterjee, 2021). A normal score then
    holds at least −½ log(1 − R²). The first `rows` rows are read, and must be independent.
    """
    if not all(0 < side.continuous.sum() <= _MOST_NEAR_COLUMNS for side in (source, target)):
        return 0.0
    rows = min(rows, _MOST_NEAR_ROWS)
    points = source.ranks[:rows, source.continuous]
    points = points + np.random.default_rng(0).random(points.shape)  # to break ties
    nearest = np.ravel(KDTree(points).query(points, [2])[1])
    levels = normal_scores(target.values[:rows, target.continuous])
    scores = np.c_[levels, normal_scores(np.abs(levels))]
    scores -= scores.mean(0)
    products = scores * scores[nearest]
    # Two rows are often each other's nearest, which at most doubles the variance.
    explained = products.mean(0) - _NEAR_SIGMAS * products.std(0) * math.sqrt(2 / rows)
    return -0.5 * math.log(1 - max(0.0, explained.max()))


def with_codes_as_labels(side: Side, other: Side, rows: int) -> Side:
    """Marks as nominal the columns whose values each go with their own mean of the other side.

    That is how a label encoder leaves labels. A column of few values is read both ways already.
    """
    coded = np.flatnonzero(side.repeats & ~side.nominal & (side.distinct > MOST_LEVELS))
    if not 0 < len(coded) * len(other.distinct) <= _MOST_PAIRS:
        return side
    targets = np.hstack([other.scores[:rows].numpy(), common_indicators(other, rows)])
    threshold = -special.ndtri(_FALSE_ALARMS / (len(coded) * targets.shape[1]))
    nominal = side.nominal.copy()
    for column in coded:
        codes = np.unique(side.ranks[:rows, column], return_inverse=True)[1]
        (by_value, values), (by_pair, pairs) = (
            _explained(codes, targets),
            _explained(codes // 2, targets),
        )
        noise = _unexplained(targets, by_value) / (rows - values)
        rough, freedom = by_value - by_pair, values - pairs
        clear = _sigmas(rough / freedom / noise, freedom, rows - values) > threshold
        large = 2 * (rough - freedom * noise) > _ROUGH_SHARE * (by_value - values * noise)
        nominal[column] = (clear & large).any()
    return replace(side, nominal=nominal)


def common_indicators(side: Side, rows: int) -> Array:
    """(rows, indicators), of the commonest labels in each column that has labels."""
    labels = side.labels[:rows].numpy()
    return np.asarray(labels[..., None] == np.arange(_MOST_INDICATORS), float).reshape(rows, -1)


def _between_bins(codes: Codes, targets: Array) -> Array:
    """By how many standard errors each target's means differ between the bins."""
    explained, bins = _explained(codes, targets)
    freedom = len(targets) - bins
    if bins < 2 or freedom < 1:
        return np.zeros(targets.shape[1])
    ratio = (explained / (bins - 1)) / (_unexplained(targets, explained) / freedom)
    return _sigmas(ratio, bins - 1, freedom)


def _explained(codes: Codes, targets: Array) -> tuple[Array, int]:
    """Each target's sum of squares between the bins, and the number of bins that hold rows."""
    counts = np.bincount(codes)
    sums = np.array([np.bincount(codes, target - target.mean()) for target in targets.T])
    return (np.square(sums) / counts.clip(min=1)).sum(1), int(np.count_nonzero(counts))


def _unexplained(targets: Array, explained: Array) -> Array:
    return np.maximum(len(targets) * targets.var(0) - explained, 1e-9)


def _sigmas(ratio: Array, between: int, within: int) -> Array:
    """An F statistic as a normal score, by cube roots (Paulson, 1942). It never underflows."""
    root, above, below = np.cbrt(ratio), 2 / (9 * between), 2 / (9 * within)
    return np.asarray(((1 - below) * root - (1 - above)) / np.sqrt(above + below * root**2))
