"""Rows that belong together: one person's visits, or a stretch of a time series."""

from dataclasses import dataclass

import numpy as np

from studyrun.errors import UsageError, argument
from studyrun.estimation.variables import Rows, Variable, is_whole
from studyrun.estimators.preprocessing import row_codes
from studyrun.tasks.base import Array

FEWEST_GROUPS = 8  # with fewer, each fold would hold one, and the null has too few sign patterns

# Chosen by trial, on the series of benchmarks/verdicts.py.
_FEWEST_BLOCKS, _MOST_BLOCKS = 12, 64
_STRIDES_A_BLOCK = 4  # so that few rows lie within a stride of another block
_BLOCKS_A_RUN = 4


@dataclass(frozen=True)
class Grouping:
    """Each row's group, as codes from 0. Different groups are taken as independent."""

    clusters: Rows  # for the null and the interval
    folds: Rows | None  # kept whole in a fold. None if rows may go to the folds one by one
    spaced: Rows  # 1 for each row of a subset in which no row depends on another

    def take(self, rows: Rows) -> Grouping:
        """Return the grouping of the rows with these indices, with its codes renumbered from 0."""
        folds = None if self.folds is None else row_codes(self.folds[rows, None])
        return Grouping(row_codes(self.clusters[rows, None]), folds, self.spaced[rows])

    @property
    def count(self) -> int:
        """How many groups the null and the interval rest on."""
        return int(self.clusters.max()) + 1


def named_groups(groups: Variable, x: Variable, y: Variable, given: Variable | None) -> Grouping:
    """Group the rows that agree in every column of the user's `groups`.

    Raises:
        UsageError: If there are too few groups, or if x or y itself identifies the group.
    """
    codes = row_codes(groups.values)
    if codes.max() + 1 < FEWEST_GROUPS:
        raise UsageError(
            f"there are {codes.max() + 1} groups, and an interval needs {FEWEST_GROUPS}. "
            f"To allow for so few, leave out {argument('groups')} "
            f"and pass them as {argument('given')}"
        )
    for name, side in (("x", x), ("y", y)):
        if _names_the_groups(side, codes, groups.names):
            raise UsageError(
                f"{name} names the groups themselves, so a new group could tell nothing. "
                f"Leave out {argument('groups')}, or take that column out of {name}"
            )
    return in_groups(codes, given, groups.names)


def in_groups(codes: Rows, given: Variable | None, names: tuple[str, ...] = ()) -> Grouping:
    """Build a `Grouping` from each row's group.

    Args:
        codes: (rows,), the groups as whole numbers from 0.
        given: Z, if any. If it identifies the groups, a group's rows may go to different folds.
        names: The columns that the codes came from.
    """
    spaced = np.zeros(len(codes), np.intp)
    spaced[np.unique(codes, return_index=True)[1]] = 1
    # What is given of a group can be learned only from other rows of that group.
    within = given is not None and _names_the_groups(given, codes, names)
    return Grouping(codes, None if within else codes, spaced)


def blocks(rows: int, stride: int, run: int) -> Grouping:
    """Group a time series into consecutive blocks that are nearly independent of each other.

    Args:
        rows: The length of the series.
        stride: Rows this far apart are nearly unrelated. `row_dependence` finds it.
        run: Every fold must get rows from every stretch of this length. With 0, rows may go to
            the folds one by one.
    """
    count = np.clip(rows // (_STRIDES_A_BLOCK * stride), _FEWEST_BLOCKS, _MOST_BLOCKS)
    places = np.arange(rows)
    clusters = places * count // rows
    length = run // _BLOCKS_A_RUN
    folds = clusters if length * count >= rows else places // max(1, length)
    spaced = (places % stride == 0).astype(np.intp)
    return Grouping(clusters, folds if length > 1 else None, spaced)


def _names_the_groups(side: Variable, codes: Rows, names: tuple[str, ...]) -> bool:
    """Whether its labels, or its copies of the groups' columns, tell each row's group."""
    if codes.max() + 1 == len(codes):
        return False
    labels = [
        column
        for column, nominal, name in zip(side.values.T, side.nominal, side.names, strict=True)
        if nominal or name in names or is_coded_alike(column, codes)
    ]
    if not labels:
        return False
    patterns = row_codes(np.transpose(labels))
    return bool(row_codes(np.c_[patterns, codes]).max() == patterns.max())


def is_coded_alike(column: Array, codes: Rows) -> bool:
    """Whether `column` holds whole numbers that, renumbered from 0, are the groups' `codes`."""
    return is_whole(column) and np.array_equal(row_codes(column[:, None]), codes)
