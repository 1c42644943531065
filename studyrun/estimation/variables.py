"""X, Y or Z as the estimators take it, and the checks on its columns."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studyrun.errors import UsageError
from studyrun.tasks.base import Array

Rows = NDArray[np.intp]

ROWS_FOR_AN_IDENTIFIER = 20  # fewer may all differ, or count up, by chance
_IF_EMPTY = "Fill them in, or drop those rows, as pandas' `dropna` does"
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?(id|index|key|row)|unnamed: 0)|.*[a-z]I[dD]")


@dataclass(frozen=True)
class Variable:
    """One side of an estimate, as numbers."""

    values: Array  # (rows, columns), float64
    nominal: tuple[bool, ...]  # whether a column holds codes of unordered labels
    names: tuple[str, ...]
    notes: tuple[str, ...] = ()  # what a reader should know of how it was read

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        """How many columns it has."""
        return len(self.names)

    def take(self, rows: Rows) -> Variable:
        """Return a copy that has only the rows with these indices, in that order."""
        return replace(self, values=self.values[rows])

    def only(self, chosen: NDArray[np.bool]) -> Variable:
        """Return a copy that has only the columns that are marked."""
        nominal, names = tuple(compress(self.nominal, chosen)), tuple(compress(self.names, chosen))
        return replace(self, values=self.values[:, chosen], nominal=nominal, names=names)

    def beside(self, other: Variable) -> Variable:
        """Return a variable with this one's columns, followed by those of `other`."""
        values = np.hstack([self.values, other.values])
        return Variable(values, self.nominal + other.nominal, self.names + other.names)


def checked(variable: Variable, row_names: NDArray[Any], if_empty: str = _IF_EMPTY) -> Variable:
    """Refuse empty cells, infinities and identifiers, and return the variable with any notes.

    Args:
        variable: with NaN in its empty cells.
        row_names: what the user would call the rows.
        if_empty: the remedy to name for an empty cell.
    """
    require_finite(variable, row_names, if_empty)
    return without_identifiers(variable)


def without_identifiers(variable: Variable) -> Variable:
    """Refuse a column that identifies the rows, and return the variable with any notes."""
    columns = zip(variable.names, variable.nominal, variable.values.T, strict=True)
    filled = ((name, nominal, column[~np.isnan(column)]) for name, nominal, column in columns)
    notes = [note for column in filled for note in _identifier_notes(*column)]
    return replace(variable, notes=(*variable.notes, *notes))


def require_finite(variable: Variable, row_names: NDArray[Any], if_empty: str = _IF_EMPTY) -> None:
    """Raise `UsageError` if `variable` has an empty or infinite cell.

    The message names the row by `row_names`. For an empty cell, it ends with the remedy `if_empty`.
    """
    for name, column in zip(variable.names, variable.values.T, strict=True):
        for faults, what, remedy in (
            (np.isnan(column), "empty", if_empty),
            (np.isinf(column), "infinite", "Put finite values there, or remove those rows"),
        ):
            if faults.any():
                raise UsageError(
                    f"column {name!r} is {what} in {faults.sum():,} of {len(column):,} rows, "
                    f"first in row {row_names[int(faults.argmax())]}. {remedy}"
                )


def is_whole(column: Array) -> bool:
    """Whether a column holds only whole numbers, which may be codes of labels."""
    return bool((column == column.round()).all())


def check_apart(sides: Mapping[str, Variable], by_pattern: bool = False) -> None:
    """Raise `UsageError` if two of the named `sides` have the same column.

    With `by_pattern`, the message suggests a column pattern that leaves it out.
    """
    for (name, side), (other_name, other) in combinations(sides.items(), 2):
        for column in sorted(set(side.names) & set(other.names)):
            first, second = (v.values[:, v.names.index(column)] for v in (side, other))
            if np.array_equal(first, second, equal_nan=True):
                raise UsageError(
                    f"column {column!r} is on both sides, in {name} and in {other_name}, and a "
                    f"column tells all about itself. Take it out of one"
                    + (f", as in '*,!{column}'" if by_pattern else "")
                )


def _identifier_notes(name: str, nominal: bool, column: Array) -> list[str]:
    rows = len(column)
    if rows < ROWS_FOR_AN_IDENTIFIER or not is_whole(column):
        return []
    different = len(np.unique(column))
    if nominal and different > rows / 2:
        raise UsageError(
            f"column {name!r} looks like an identifier: it has {different:,} different labels in "
            f"{rows:,} rows. Leave it out or, if it holds numbers or dates, write them like "
            "1234.5 or 2024-01-31"
        )
    if different < rows:
        return []
    if _IDENTIFIER_NAME.fullmatch(name):
        raise UsageError(
            f"column {name!r} looks like an identifier: each row has a whole number of its own. "
            "Leave it out or, if it is a measurement, give it another name"
        )
    if np.ptp(column) != rows - 1 or (np.diff(column) == 1).all():  # the second is a time axis
        return []
    return [f"Column {name!r} numbers the rows, as an identifier would. It was taken as a rank."]
