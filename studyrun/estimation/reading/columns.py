"""From a file and column patterns to the variables of an estimate."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from studyrun.errors import UsageError, located, require
from studyrun.estimation.reading.cells import encode
from studyrun.estimation.reading.patterns import Patterns, named, select, split
from studyrun.estimation.reading.tables import read_table
from studyrun.estimation.variables import (
    ROWS_FOR_AN_IDENTIFIER,
    Rows,
    Variable,
    check_apart,
    checked,
    require_finite,
)

_IF_EMPTY = "Fill them in, or drop those rows (--drop-incomplete)"
_IF_LABELS = "mark the column --categorical"


def read_variables(
    path: Path | str,
    *sides: Patterns,
    categorical: Patterns = (),
    sheet: str | None = None,
    drop_incomplete: bool = False,
    groups: Patterns = (),
) -> list[Variable]:
    """Read the columns of an estimate from a file.

    Args:
        path: A file of any kind that `read_table` takes.
        *sides: The columns of x, of y, and perhaps of what is given.
        categorical: Columns of labels, which are told apart by their text.
        sheet: Which sheet of a workbook.
        drop_incomplete: Drop the rows that have an empty cell in a chosen column, with a note.
        groups: Columns that say which rows belong together. A side may have them too.

    Returns:
        A variable for each side. With `groups`, one more follows, with their label codes.
    """

    def chosen(names: Sequence[str], patterns: Patterns) -> list[str]:
        return select(names, patterns) if patterns else []

    table = read_table(
        path, sheet, lambda names: chosen(names, categorical) + chosen(names, groups)
    )
    with located(str(path)):
        names, mark = list(table.columns), table.attrs.get("decimal_mark", ".")
        for name, reason in table.attrs.get("left_out", {}).items():
            if any(name in split(names, side) for side in (*sides, groups)):
                raise UsageError(f"the array {name!r} {reason}. Give each one row a sample")
        labels = chosen(names, categorical)
        variables = [encode(table[select(names, side)], labels, mark, _IF_LABELS) for side in sides]
        check_apart(dict(zip(("x", "y", "given"), variables, strict=False)), by_pattern=True)
        if grouping := chosen(names, groups):
            variables.append(encode(table[grouping], grouping))
        row_names = table.index.to_numpy()
        if drop_incomplete:
            variables, row_names = _complete_rows(variables, row_names)
        for place, side in enumerate(sides):
            variables[place] = checked(variables[place], row_names, if_empty=_IF_EMPTY)
            _refuse_counters(table[select(names, side)], named(names, side))
        if grouping:
            require_finite(variables[-1], row_names, _IF_EMPTY)
        return variables


def read_for_ranking(
    path: Path | str,
    columns: Patterns,
    target: str | None,
    categorical: Patterns,
    sheet: str | None,
) -> tuple[Variable, Variable | None]:
    """Read the columns to rank, less any `target`, and that target. Empty cells are NaN."""
    table = read_table(path, sheet, lambda names: select(names, categorical) if categorical else [])
    with located(str(path)):
        names, mark = list(table.columns), table.attrs.get("decimal_mark", ".")
        labels = select(names, categorical) if categorical else []
        targets = [] if target is None else select(names, [target])
        chosen = set(select(names, columns)) - set(targets)
        ranked = table[[name for name in names if name in chosen]]
        require(ranked.shape[1] > 0, "--columns", "at least one besides the target", columns)
        _refuse_counters(ranked, named(names, columns))
        x = encode(ranked, labels, mark, _IF_LABELS)
        return x, encode(table[targets], labels, mark, _IF_LABELS) if targets else None


def _complete_rows(variables: list[Variable], row_names: Rows) -> tuple[list[Variable], Rows]:
    gaps = [np.isnan(variable.values).any(1) for variable in variables]
    complete = np.flatnonzero(~np.any(gaps, 0))
    first, *others = (variable.take(complete) for variable in variables)
    if dropped := len(row_names) - len(complete):
        note = (
            f"{dropped:,} of {len(row_names):,} rows were dropped for their empty cells. "
            "The estimate describes the complete rows only."
        )
        first = replace(first, notes=(note, *first.notes))
    return [first, *others], row_names[complete]


def _refuse_counters(side: pd.DataFrame, by_name: Collection[str]) -> None:
    """A count of the rows is a time axis to one who names it, and an accident under a wildcard."""
    if len(side) < ROWS_FOR_AN_IDENTIFIER:
        return
    for name, column in side.select_dtypes("number", exclude="timedelta").items():
        if name not in by_name and (np.diff(column.to_numpy(float, na_value=np.nan)) == 1).all():
            raise UsageError(
                f"column {name!r} looks like an identifier: it counts the rows. Leave it out, "
                f"as in '*,!{name}', or name it to use it as a time axis"
            )
