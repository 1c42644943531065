"""Columns in the order in which they add most to those before them."""

from collections.abc import Iterator, Sequence

import numpy as np

from studyrun.estimation.estimate import estimate
from studyrun.estimation.features import basis
from studyrun.estimation.ranking.column import Column
from studyrun.estimation.result import Estimate, Verdict
from studyrun.estimation.variables import Variable
from studyrun.estimators.auto.estimator import FEWEST_ROWS
from studyrun.tasks.base import Array

_MOST_FUNCTIONS = 16  # of a column of labels
_ROWS_A_PREDICTOR = 4


def greedy_order(
    columns: Sequence[Column], target: Column, first: int, most: int, seed: int
) -> Iterator[tuple[int, Estimate]]:
    """Yield the place of each column after `first`, with its information given those before it.

    It ends after `most` columns in all, or with the first that is not shown to add anything.
    A regression picks each column, since an estimate for every candidate would take too long.
    It passes over a column that would leave too few complete rows.
    """
    features, outcomes, chosen = list(map(_features, columns)), _features(target), [first]
    is_filled = ~np.isnan(np.array([column.values for column in columns]))
    complete = is_filled[first] & ~np.isnan(target.values)
    while len(chosen) < most:
        has_rows = (is_filled & complete).sum(1) >= FEWEST_ROWS
        if not (left := [p for p in np.flatnonzero(has_rows).tolist() if p not in chosen]):
            return
        place = _most_telling(features, outcomes, chosen, left)
        sides = [columns[place]], [target], [columns[each] for each in chosen]
        complete &= is_filled[place]
        rows = np.flatnonzero(complete)
        x, y, given = (
            Variable(
                np.transpose([column.values[rows] for column in side]),
                tuple(column.nominal for column in side),
                tuple(f"{name}{index}" for index in range(len(side))),
            )
            for name, side in zip("xyz", sides, strict=True)
        )
        added = estimate(x, y, seed, given=given, recipe="auto-quick", independent_rows=True)
        yield place, added
        if added.verdict == Verdict.INDEPENDENT:
            return
        chosen.append(place)


def _features(column: Column) -> Array:
    """(rows, functions): its normal scores and its waves, or its labels. An empty cell gives 0."""
    filled = column.at(column.filled)
    if not len(column.filled):
        return np.zeros((len(column.values), 1), np.float32)
    functions = filled.basis[filled.bins, :_MOST_FUNCTIONS]
    if not column.nominal or not functions.size:
        functions = np.c_[filled.scores - filled.scores.mean(), functions[:, 1:]]
    features = np.zeros((len(column.values), functions.shape[1]), np.float32)
    features[column.filled] = functions
    return features


def _most_telling(
    features: Sequence[Array], outcomes: Array, chosen: list[int], candidates: list[int]
) -> int:
    """The column that explains most of what the chosen ones leave, alone or multiplied by one."""
    known = np.hstack([features[place] for place in chosen]).astype(float)
    known = basis(known, len(known) // _ROWS_A_PREDICTOR)
    left = outcomes - known @ (known.T @ outcomes)
    left = basis(left, left.shape[1])
    trends = np.transpose([features[place][:, 0] for place in chosen])

    def gain(place: int) -> float:
        own = np.c_[features[place], features[place][:, :1] * trends].astype(float)
        own -= own.mean(0)
        fresh = basis(own - known @ (known.T @ own), own.shape[1])
        # Less what chance would give so many functions, so that their number is no merit.
        by_chance = fresh.shape[1] * left.shape[1] / len(own)
        return float(np.square(fresh.T @ left).sum() - by_chance)

    return max(candidates, key=gain)
