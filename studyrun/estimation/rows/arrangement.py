"""How a table was put in order: by sorting, or by running through a design's factors."""

from dataclasses import dataclass

import numpy as np

from studyrun.estimation.features import basis, group_means, splines
from studyrun.estimation.rows.grouping import FEWEST_GROUPS
from studyrun.estimation.rows.repeats import is_fine
from studyrun.estimation.variables import Rows, Variable
from studyrun.estimators.preprocessing import half_ranks, normal_scores, row_codes
from studyrun.tasks.base import Array

# All chosen by trial.
_FEW_VALUES = 50
_PERIODS_TRIED = 50
_IN_ORDER = 0.99  # the rank correlation with the row numbers
_ONE_WAY = 0.95  # of a sorted column's steps
_ROWS_A_CELL = 2
_MOST_LEVELS_OF_SORTING = 6
_LONG_RUN = 20  # rows, on average
_MOST_SHIFTS = 16
_CLEAR_SHIFT = 30  # in variances of the noise. The best split of noise alone gains about 12
_SIGMAS_OF_A_JUMP = 3
_KNOTS_A_SHIFT = 3


@dataclass(frozen=True)
class Arrangement:
    """The columns that set the order of a table's rows, by sorting or as a design's factors.

    Neighbouring rows are alike in these columns, and in their effects, with no serial dependence.
    """

    keys: frozenset[tuple[int, int]]  # the side and the place of each column that sets the order
    factors: list[Rows]  # codes whose means explain the order: of all the labels among the keys
    runs: dict[int, float]  # for each side with labels in runs, the longest runs' usual length
    periods: dict[int, int]  # for each side with a periodic column, the longest period

    @classmethod
    def of(cls, sides: list[Variable]) -> Arrangement:
        """Finds the keys among the columns of x, y and any Z, which `sides` holds in that order."""
        rows = len(sides[0])
        columns = {
            (index, place): column
            for index, side in enumerate(sides)
            for place, column in enumerate(side.values.T)
            if np.ptp(column)
        }
        cycles = {key: period for key, column in columns.items() if (period := _period(column))}
        in_runs: set[tuple[int, int]] = set()
        cells = np.zeros(rows, np.int64)
        for _ in range(_MOST_LEVELS_OF_SORTING):  # a second key is sorted within the first's runs
            found = {
                (index, place)
                for (index, place), column in columns.items()
                if (index, place) not in in_runs
                and _is_in_runs(column, cells, sides[index].nominal[place])
            }
            if not found:
                break
            in_runs |= found
            cells = row_codes(np.transpose([columns[key] for key in sorted(in_runs)]))

        labels = [columns[key] for key in sorted({*cycles, *in_runs})]
        factors = [row_codes(np.transpose(labels))] if labels else []
        if factors and factors[0].max() >= rows / _ROWS_A_CELL:  # no replicates: main effects only
            factors = [row_codes(column[:, None]) for column in labels]
        runs: dict[int, float] = {}
        for index, place in in_runs:
            length = rows / (1 + np.count_nonzero(np.diff(columns[index, place])))
            runs[index] = max(runs.get(index, 0), length)
        in_order = {key for key, column in columns.items() if _is_sorted(column)}
        periods = {
            index: cycles[index, place] for index, place in sorted(cycles, key=cycles.__getitem__)
        }
        return cls(frozenset({*cycles, *in_runs, *in_order}), factors, runs, periods)


def labels_in_long_runs(side: Variable) -> Rows | None:
    """Find a variable's few-valued columns that seldom change, as a design's factors do.

    Returns:
        A code for each row's combination of their values, or None if there is no such column.
    """
    labels = []
    for column, nominal in zip(side.values.T, side.nominal, strict=True):
        runs = 1 + np.count_nonzero(np.diff(column))
        if (
            runs * _LONG_RUN > len(column)
            or not 1 < (count := len(np.unique(column))) < _FEW_VALUES
        ):
            continue
        if nominal or runs >= 2 * count or not is_fine(column):
            labels.append(column)
    return row_codes(np.transpose(labels)) if labels else None


def shared_level_shifts(pair: Array) -> Rows | None:
    """Each row's stretch, if two noisy columns jump together at a few rows and are level between.

    Sorting by a class that is in neither column does that. The shifts are found by binary
    segmentation (Scott and Knott, 1974).

    Args:
        pair: (rows, 2).
    """
    rows, scores = len(pair), normal_scores(pair)
    steps = np.diff(scores, axis=0)
    if (np.count_nonzero(steps, axis=0) * _LONG_RUN < rows).any():  # a group's trait has no noise
        return None
    scores = scores / np.sqrt(np.square(steps).mean(0) / 2)
    stretches = np.zeros(rows, np.intp)
    for _ in range(_MOST_SHIFTS):
        sums = (scores - group_means(scores, stretches)).cumsum(0)
        sizes = np.bincount(stretches)
        after = sizes.cumsum()[stretches] - np.arange(1, rows + 1)
        gains = np.square(sums).sum(1) / (after * (1 - after / sizes[stretches])).clip(min=0.5)
        if gains.max() < _CLEAR_SHIFT:
            break
        stretches[gains.argmax() + 1 :] += 1
    else:
        return None
    levels = group_means(scores, stretches)
    jumps = np.diff(levels[sizes.cumsum() - 1], axis=0)
    clear = np.abs(jumps) > _SIGMAS_OF_A_JUMP * np.sqrt(1 / sizes[1:] + 1 / sizes[:-1])[:, None]
    # A slow series in noise can be cut into steps too, but a smooth curve then fits it better.
    smooth = basis(splines(np.arange(rows, dtype=float), _KNOTS_A_SHIFT * len(sizes)), rows)
    sharp = np.square(levels).sum() > np.square(smooth.T @ scores).sum()
    return stretches if sharp and 2 * clear.all(1).sum() > len(jumps) else None


def is_clock(column: Array) -> bool:
    """Whether a column is monotone with many values, as a time or a sorted measurement is."""
    return _is_monotone(column) and bool(np.count_nonzero(np.diff(column)) >= _FEW_VALUES)


def climbing(side: Variable) -> str:
    """Return the name of a many-valued column that is sorted from end to end, or "" if none is."""
    for name, column in zip(side.names, side.values.T, strict=True):
        if _is_sorted(column) and len(np.unique(column)) > _FEW_VALUES:
            ranks = half_ranks(column[:, None])[:, 0]
            if abs(np.corrcoef(ranks, np.arange(len(column)))[0, 1]) > _IN_ORDER:
                return name
    return ""


def _is_monotone(column: Array) -> bool:
    steps = np.diff(column)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _period(column: Array) -> int:
    """After how many rows it repeats itself, as a design's later factor does. 0 if never."""
    first_half = column[: len(column) // 2 + 1]
    returns = 1 + np.flatnonzero((first_half[1:] == column[0]) & (first_half[:-1] != column[0]))
    tried = returns[:_PERIODS_TRIED].tolist()
    return next(
        (period for period in tried if np.array_equal(column[period:], column[:-period])), 0
    )


def _is_in_runs(column: Array, cells: Rows, nominal: bool) -> bool:
    """Whether, within each cell of the earlier keys, each of its labels has one unbroken run."""
    runs = 1 + int(np.count_nonzero((np.diff(column) != 0) | (np.diff(cells) != 0)))
    if runs > len(column) / _ROWS_A_CELL:
        return False
    if runs != 1 + row_codes(np.c_[cells, column]).max():
        return False
    # Many measurements that each last a while, in no order, are a slow series or groups' traits.
    in_order = _is_monotone(column) or _is_sorted(column)
    return nominal or in_order or runs < FEWEST_GROUPS or not is_fine(column)


def _is_sorted(column: Array) -> bool:
    """In order, but for a second key's restarts. Equal steps are a clock's, and not a sort's."""
    steps = np.diff(column)
    changes = np.count_nonzero(steps)
    if changes < min(_FEW_VALUES, len(column) / 5):
        return False
    one_way = max((steps > 0).sum(), (steps < 0).sum()) >= _ONE_WAY * changes
    return bool(one_way and not np.allclose(steps, steps[0], rtol=1e-3, atol=0))
