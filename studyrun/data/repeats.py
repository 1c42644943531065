"""Rows that were entered more than once. A critic would meet them again as held-out rows."""

import numpy as np

from studyrun.data.variables import Rows, Variable
from studyrun.estimators.layout import FEWEST_ROWS
from studyrun.estimators.preprocessing import row_codes
from studyrun.tasks.base import Array

_FEWEST_REPEATED = 5  # different rows. Fewer may be atoms, such as a row of zeros
_CHANCE_SHARE = 0.1
_OFF_THE_GRID = 5


def distinct_rows(sides: list[Variable]) -> Rows | None:
    """The first of each set of copies, if chance cannot explain them. Otherwise None.

    Labels and rounded numbers repeat by chance, but then one side also repeats without the other.
    """
    codes = row_codes(np.column_stack([row_codes(side.values) for side in sides]))
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    repeated = np.count_nonzero(counts > 1)
    if repeated < _FEWEST_REPEATED or len(first) < FEWEST_ROWS:
        return None
    for side in sides:
        alone = len(first) - 1 - row_codes(side.values).max()
        measured = side.values[first][:, ~np.array(side.nominal, bool)]
        if alone <= _CHANCE_SHARE * repeated and any(map(_is_fine, measured.T)):
            return np.sort(first)
    return None


def _is_fine(column: Array) -> bool:
    """Whether its values leave most of their grid empty, as codes and counts do not."""
    gaps = np.diff(np.unique(column))
    return bool(len(gaps) and np.median(gaps) > _OFF_THE_GRID * gaps.min())
