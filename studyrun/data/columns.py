"""From a file and column patterns to the variables of an estimate."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from studyrun.data.cells import encode
from studyrun.data.patterns import select, split
from studyrun.data.tables import read_table
from studyrun.data.variables import Variable, check_apart, checked
from studyrun.errors import UsageError, located

Patterns = str | Sequence[str]


def read_variables(
    path: Path | str,
    *sides: Patterns,
    categorical: Patterns = (),
    sheet: str | None = None,
    drop_incomplete: bool = False,
    groups: Patterns = (),
) -> list[Variable]:
    """One for each of `sides`: x, y, and perhaps what is given. Then one for `groups`, if any."""
    table = read_table(path, sheet)
    with located(str(path)):
        names = list(table.columns)
        for name, reason in table.attrs.get("left_out", {}).items():
            if any(name in split(names, side) for side in sides):
                raise UsageError(f"the array {name!r} {reason}. Give each one row a sample")
        chosen = [select(names, side) for side in sides]
        labelled = select(names, categorical) if categorical else []
        variables = [encode(table[columns], labelled) for columns in chosen]
        check_apart(dict(zip(("x", "y", "given"), variables, strict=False)))
        if groups:
            grouping = select(names, groups)
            variables.append(encode(table[grouping], grouping))
        row_names = table.index.to_numpy()
        if drop_incomplete:
            gaps = [np.isnan(variable.values).any(1) for variable in variables]
            complete = np.flatnonzero(~np.any(gaps, 0))
            variables = [variable.take(complete) for variable in variables]
            if dropped := len(table) - len(complete):
                note = (
                    f"{dropped:,} of {len(table):,} rows were dropped for their empty cells. "
                    "The estimate describes the complete rows only."
                )
                variables[0] = replace(variables[0], notes=(note, *variables[0].notes))
            row_names = row_names[complete]
        for labels in variables[len(sides) :]:
            for row, place in np.argwhere(np.isnan(labels.values))[:1]:
                raise UsageError(
                    f"the group column {labels.names[place]!r} is empty in row {row_names[row]}. "
                    "Fill it in, or drop such rows (--drop-incomplete)"
                )
        measured = [checked(variable, row_names) for variable in variables[: len(sides)]]
        return measured + variables[len(sides) :]
