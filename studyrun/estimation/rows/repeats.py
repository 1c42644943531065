"""Rows that were entered more than once. A critic would meet them again as held-out rows."""

import math
from typing import NamedTuple

import numpy as np

from studyrun.estimation.variables import Rows, Variable, is_whole
from studyrun.estimators.auto.estimator import FEWEST_ROWS
from studyrun.estimators.preprocessing import row_codes
from studyrun.tasks.base import Array

# All chosen by trial.
_FEWEST_REPEATED = 5  # different rows. Fewer may be atoms, such as a row of zeros
_CHANCE_SHARE = 0.1  # of the repeated rows, that one side may also repeat alone
_OFF_THE_GRID = 5  # a fine column's usual gap is over so many times its smallest
_ROWS_A_CODE = 4  # with fewer, whole numbers that key the rows may be a copied time axis
_CELLS_A_KEY = 4  # labels that fill less of their grid can differ in each row by chance
# Joins and resampling seldom copy most rows this often, as a lookup's popular entries recur.
_LARGE_SET, _SHARE_IN_LARGE_SETS = 8, 0.75


class Repeats(NamedTuple):
    """Rows that recur exactly, and the likelier reason."""

    distinct: Rows  # the first of each set of equal rows
    are_copies: bool  # False if they are more likely separate draws from a lookup table


def repeats(sides: list[Variable]) -> Repeats | None:
    """Find rows that recur in all of `sides` more exactly than labels or rounding explain.

    Labels and rounded numbers repeat by chance, but then one side also repeats without the other.
    A product and its price repeat together, but then the product's label keys the rows.

    Returns:
        The distinct rows and the likelier cause, or None if there are no such repeats.
    """
    codes = row_codes(np.column_stack([row_codes(side.values) for side in sides]))
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    repeated = int(np.count_nonzero(counts > 1))
    if repeated < _FEWEST_REPEATED or len(first) < FEWEST_ROWS:
        return None
    distinct = [side.take(first) for side in sides]
    if not any(_repeats_exactly(side, repeated) for side in distinct):
        return None
    if any(_has_a_key(side, len(codes)) for side in distinct):
        return None
    in_large_sets = counts[counts >= _LARGE_SET].sum() / len(codes)
    has_sparse_codes = len(codes) >= _ROWS_A_CODE * len(first) and any(
        is_whole(column) and len(np.unique(column)) == len(first)
        for side in distinct
        for column in side.values.T
    )
    is_lookup = has_sparse_codes or (in_large_sets >= _SHARE_IN_LARGE_SETS and np.ptp(counts) > 0)
    return Repeats(np.sort(first), are_copies=not is_lookup)


def is_fine(column: Array) -> bool:
    """Whether a column looks continuous: unlike codes or counts, it leaves its grid sparse."""
    gaps = np.diff(np.unique(column))
    return bool(len(gaps) and np.median(gaps) > _OFF_THE_GRID * gaps.min())


def _repeats_exactly(side: Variable, repeated: int) -> bool:
    """Whether, in the distinct rows, a fine measurement's side hardly ever repeats by itself."""
    alone = len(side) - 1 - row_codes(side.values).max()
    measured = side.values[:, ~np.array(side.nominal, bool)]
    return bool(alone <= _CHANCE_SHARE * repeated) and any(map(is_fine, measured.T))


def _has_a_key(side: Variable, rows: int) -> bool:
    """Whether a column of labels or codes, or all of them jointly, tell the distinct rows apart."""
    recurring = rows >= _ROWS_A_CODE * len(side)
    labels, counts = [], []
    for column, nominal in zip(side.values.T, side.nominal, strict=True):
        count = len(np.unique(column))
        if count == len(side) and (nominal or (recurring and not is_fine(column))):
            return True
        if count < len(side) and (nominal or is_whole(column)):
            labels.append(column)
            counts.append(count)
    if not (recurring and labels) or math.prod(counts) > _CELLS_A_KEY * len(side):
        return False
    return bool(row_codes(np.transpose(labels)).max() + 1 == len(side))
