"""Where a table begins, under whatever titles and notes stand above it."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from studyrun.errors import UsageError
from studyrun.estimation.reading.numerals import is_missing
from studyrun.estimation.reading.times import looks_like_time

_NUMBER_LIKE = r"[-+−]?(?:[.,]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)?|inf|nan)"


class Header(NamedTuple):
    """A table's column names, and where its data start."""

    names: list[str]  # a column that has none goes by its position, from 1
    rows_above: int  # of the data, the header among them
    found: bool  # whether a row holds the names


def find_header(top: pd.DataFrame, gapless: bool = False) -> Header:
    """Find the row with the most words above the first row of data.

    Args:
        top: A table's first rows, as tidy text.
        gapless: Whether the format has no empty cells, so that names are as many as values.
    """
    cells = top.to_numpy(dtype=object)
    filled = cells != ""
    if not filled.any():
        raise UsageError("is empty")
    flat = pd.Series(cells.ravel(), dtype="string")
    numeric = flat.str.fullmatch(_NUMBER_LIKE).to_numpy(bool).reshape(cells.shape)
    # Beside a number, a marker such as NaN stands for one. Elsewhere it may be a name, as Na is.
    missing = is_missing(flat).to_numpy(bool).reshape(cells.shape)
    numeric = numeric | (missing & filled & numeric.any(1, keepdims=True))
    # Rows of data are those with the commonest pattern of empty cells, words and numbers.
    shapes = [row.tobytes() for row in filled.astype(np.int8) + numeric]
    first_usual = shapes.index(Counter(filter(any, shapes)).most_common(1)[0][0])
    widths = filled.sum(1)
    width = widths[first_usual]
    wide = np.flatnonzero(widths > width / 2).tolist()

    def named_by(row: int) -> Header:
        names = [name or str(place) for place, name in enumerate(cells[row], 1)]
        return Header(names, row + 1, found=True)

    def numbered_from(row: int) -> Header:
        return Header([str(place + 1) for place in range(cells.shape[1])], row, found=False)

    if not numeric[first_usual].any():
        row = int((widths >= width).argmax())
        # A name is not among its column's labels, and is not a time.
        recurs = (cells[row + 1 :] == cells[row]).any(0)
        is_time = looks_like_time(top.iloc[row]).to_numpy(bool)
        return numbered_from(row) if (recurs | is_time).all() else named_by(row)
    words = [len(set(row[is_word])) for row, is_word in zip(cells, filled & ~numeric, strict=True)]
    above = [row for row in wide if row < first_usual and words[row] > words[first_usual]]
    if gapless:
        above = [row for row in above if widths[row] == width] or above
    if above:
        most = max(words[row] for row in above)
        best = [row for row in above if words[row] == most]
        # Notes end with an empty row, while a row of units follows the names at once.
        return named_by(max(row for row in best if row - 1 not in best))
    first = list(cells[wide[0], filled[wide[0]]])
    counts_from_0 = first == [str(place) for place in range(len(first))]  # as pandas names them
    if counts_from_0 and first not in cells[wide[1:]].tolist():
        return named_by(wide[0])
    # A row of a few numbers and no words is incomplete data, and not a title.
    incomplete = [row for row in range(wide[0]) if widths[row] and not words[row]]
    return numbered_from(min(wide + incomplete))
