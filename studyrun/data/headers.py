"""Where a table begins, under whatever titles and notes stand above it."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from studyrun.errors import UsageError

_NUMBER_LIKE = r"[-+−]?[.,]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)?"


class Header(NamedTuple):
    names: list[str]  # a column that has none goes by its position, from 1
    rows_above: int  # of the data, the header among them


def find_header(top: pd.DataFrame) -> Header:
    """From a table's first rows, as tidy text."""
    cells = top.to_numpy(dtype=object)
    filled = cells != ""
    if not filled.any():
        raise UsageError("is empty")
    flat = pd.Series(cells.ravel(), dtype="string")
    numeric = flat.str.fullmatch(_NUMBER_LIKE).to_numpy(bool).reshape(cells.shape)
    shapes = [tuple(row) for row in filled.astype(int) + numeric]
    usual = Counter(shape for shape in shapes if any(shape)).most_common(1)[0][0]
    first_usual = shapes.index(usual)
    width = filled[first_usual].sum()
    wide = np.flatnonzero(filled.sum(1) > width / 2).tolist()

    def named_by(row: int) -> Header:
        return Header([name or str(place) for place, name in enumerate(cells[row], 1)], row + 1)

    if not numeric[first_usual].any():
        return named_by(int((filled.sum(1) >= width).argmax()))
    words = {row: len(set(cells[row, filled[row] & ~numeric[row]])) for row in wide}
    above = {row: count for row, count in words.items() if row < first_usual}
    most = max(above.values(), default=0)
    if most > words[first_usual]:
        # Notes end with an empty row, while a row of units follows the names at once.
        best = [row for row, count in above.items() if count == most]
        return named_by(max(row for row in best if row - 1 not in best))
    first = list(cells[wide[0], filled[wide[0]]])
    counts_from_0 = first == [str(place) for place in range(len(first))]  # as pandas names them
    if counts_from_0 and first not in cells[wide[1:]].tolist():
        return named_by(wide[0])
    return Header([str(place + 1) for place in range(cells.shape[1])], wide[0])
