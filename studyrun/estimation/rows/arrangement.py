"""How a table was put in order: by sorting, or by running through a design's factors."""

from dataclasses import dataclass

import numpy as np

from studyrun.estimation.rows.repeats import is_fine
from studyrun.estimation.variables import Rows, Variable
from studyrun.estimators.preprocessing import half_ranks, row_codes
from studyrun.tasks.base import Array

_FEW_VALUES = 50
_PERIODS_TRIED = 50
_IN_ORDER = 0.99  # the rank correlation with the row numbers
_ROWS_A_CELL = 2
_MOST_LEVELS_OF_SORTING = 6


@dataclass(frozen=True)
class Arrangement:
    """The order of the rows says nothing of these columns' randomness, or of their effects."""

    keys: frozenset[tuple[int, int]]  # the side and the place of each column that sets the order
    factors: list[Rows]  # codes whose means explain the order: of all the labels among the keys
    runs: dict[int, float]  # for each side with labels in runs, the longest runs' usual length

    @classmethod
    def of(cls, sides: list[Variable]) -> Arrangement:
        rows = len(sides[0])
        columns = {
            (index, place): column
            for index, side in enumerate(sides)
            for place, column in enumerate(side.values.T)
            if np.ptp(column)
        }
        cycles = {key for key, column in columns.items() if _is_periodic(column)}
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

        labels = [columns[key] for key in sorted(cycles | in_runs)]
        factors = [row_codes(np.transpose(labels))] if labels else []
        if factors and factors[0].max() >= rows / _ROWS_A_CELL:  # no replicates: main effects only
            factors = [row_codes(column[:, None]) for column in labels]
        runs: dict[int, float] = {}
        for index, place in in_runs:
            length = rows / (1 + np.count_nonzero(np.diff(columns[index, place])))
            runs[index] = max(runs.get(index, 0), length)
        in_order = {key for key, column in columns.items() if _is_sorted(column)}
        return cls(frozenset(cycles | in_runs | in_order), factors, runs)


def climbing(side: Variable) -> str:
    """The name of a column of many values that is in order from end to end, if there is one."""
    for name, column in zip(side.names, side.values.T, strict=True):
        if _is_sorted(column) and len(np.unique(column)) > _FEW_VALUES:
            ranks = half_ranks(column[:, None])[:, 0]
            if abs(np.corrcoef(ranks, np.arange(len(column)))[0, 1]) > _IN_ORDER:
                return name
    return ""


def _is_periodic(column: Array) -> bool:
    """Whether it runs through the same values again and again, as a design's later factor does."""
    first_half = column[: len(column) // 2 + 1]
    returns = 1 + np.flatnonzero((first_half[1:] == column[0]) & (first_half[:-1] != column[0]))
    return any(np.array_equal(column[p:], column[:-p]) for p in returns[:_PERIODS_TRIED])


def _is_in_runs(column: Array, cells: Rows, nominal: bool) -> bool:
    """Whether, within each cell of the earlier keys, each of its labels has one unbroken run."""
    runs = 1 + int(np.count_nonzero((np.diff(column) != 0) | (np.diff(cells) != 0)))
    if runs > len(column) / _ROWS_A_CELL:
        return False
    if runs != 1 + row_codes(np.c_[cells, column]).max():
        return False
    # Many measurements that each last a while, in no order, are a slow series or groups' traits.
    return nominal or runs < _FEW_VALUES or not is_fine(column) or _is_sorted(column)


def _is_sorted(column: Array) -> bool:
    """In order, but for a second key's restarts. Equal steps are a clock's, and not a sort's."""
    steps = np.diff(column)
    changes = np.count_nonzero(steps)
    if changes < min(_FEW_VALUES, len(column) / 5):
        return False
    one_way = max((steps > 0).sum(), (steps < 0).sum()) >= 0.95 * changes
    return bool(one_way and not np.allclose(steps, steps[0], rtol=1e-3, atol=0))
