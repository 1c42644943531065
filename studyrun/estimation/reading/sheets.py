"""What text files and workbooks share: a grid of cells, laid out for people to read."""

from collections.abc import Callable, Collection, Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd

from studyrun.errors import UsageError
from studyrun.estimation.reading.limits import check_size
from studyrun.estimation.reading.numerals import tidy, typed

type ColumnChooser = Callable[[Sequence[str]], Collection[str]]

TOP_ROWS = 200  # that settle the separator, the header and the decimal mark
_ROWS_FOR_A_TOTAL = 30  # of fewer, the last may be the others' sum by chance


def as_grid(rows: Sequence[Sequence[object]], first_row: int = 1) -> pd.DataFrame:
    """Make a data frame of text from rows of any length, numbering them from `first_row`."""
    cells = np.array(list(zip_longest(*rows)), dtype=object).T
    text = tidy(pd.Series(cells.ravel())).to_numpy(dtype=object).reshape(cells.shape)
    return pd.DataFrame(text, pd.RangeIndex(first_row, first_row + len(text)), dtype=object)


def places_of(names: Sequence[str], choose: ColumnChooser) -> list[int]:
    """Return the positions, from 0, of the columns that `choose` picks from `names`."""
    chosen = set(choose(names))
    return [place for place, name in enumerate(names) if name in chosen]


def to_table(
    body: pd.DataFrame, names: Sequence[str], mark: str, labels: Collection[int]
) -> pd.DataFrame:
    """Name and type the columns, and drop the rows and nameless columns that hold nothing.

    Args:
        body: The cells under the header, with columns numbered from 0.
        names: One for each column.
        mark: The decimal mark.
        labels: The columns whose text stays as it is.
    """
    check_size(len(body), len(names))
    blank = body.apply(lambda cells: tidy(cells) == "" if cells.dtype.kind == "O" else cells.isna())
    kept = [p for p, name in enumerate(names) if name != str(p + 1) or not blank[p].all()]
    body = body.mask(blank).loc[~blank.all(axis=1), kept]
    columns = {p: body[p] if p in labels else typed(body[p], mark) for p in kept}
    table = pd.DataFrame(columns, copy=False).set_axis([names[p] for p in kept], axis=1)
    _refuse_totals(table)
    table.attrs["decimal_mark"] = mark
    return table


def _refuse_totals(table: pd.DataFrame) -> None:
    """One row far out in every column would look like a dependence."""
    numbers = table.select_dtypes("number")
    if len(table) > _ROWS_FOR_A_TOTAL and numbers.shape[1]:
        above, last = numbers.iloc[:-1], numbers.iloc[-1]
        summed = np.isclose(last, above.sum(), rtol=1e-3, atol=0) & (last.abs() > above.abs().max())
        if summed.any():
            raise UsageError(f"row {table.index[-1]} is the total of those above it. Remove it")
