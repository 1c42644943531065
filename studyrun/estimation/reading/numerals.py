"""Numbers as people write them: 1,234.5 or 1.234,5 or 1 234,5."""

import numpy as np
import pandas as pd

from studyrun.errors import UsageError

_OTHER_MARK = {".": ",", ",": "."}
# What programs write in place of a number that they lack.
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")


def tidy(cells: pd.Series) -> pd.Series:
    """Convert cells to text, strip their padding, and normalise their Unicode (NFKC)."""
    text = cells.astype("string").fillna("")
    if not text.str.isascii().all():  # normalising is slow
        text = text.str.normalize("NFKC")
    return text.str.strip()


def is_missing(text: pd.Series) -> pd.Series:
    """Return whether each cell is empty, or holds a marker such as `NA`."""
    return text.str.lower().isin(_MISSING)


def to_numbers(text: pd.Series, mark: str = ".") -> pd.Series:
    """Parse text as floats, with `mark` as the decimal mark. Any other cell gives NaN."""
    group = f"[{_OTHER_MARK[mark]} ']"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[-+]?[0-9]+)?"
    text = text.str.lower().str.replace("−", "-")
    numerals = text.where(text.str.fullmatch(rf"[-+]?(?:{digits}|inf|infinity)"), "nan")
    return numerals.str.replace(group, "", regex=True).str.replace(mark, ".").astype(float)


def decimal_mark(text: pd.DataFrame, commas_separate: bool = False) -> str:
    """Infer whether a table's decimal mark is "." or ",", and return it.

    Only cells that can be read in one way count: 1,5 does, and 1,500 does not.

    Args:
        text: The table's first rows, from `tidy`.
        commas_separate: Whether commas separate the file's fields. Then "." wins if no cell counts.

    Raises:
        UsageError: If no cell counts, and the choice would change only part of a column.
    """
    cells = pd.Series(text.to_numpy().ravel(), dtype="string")
    point, comma = to_numbers(cells, "."), to_numbers(cells, ",")
    points, commas = (point.notna() & comma.isna()).sum(), (comma.notna() & point.isna()).sum()
    if points or commas:
        return "," if commas > points else "."
    if commas_separate:
        return "."
    # A column that is 1,000 times too large throughout holds the same information.
    two_ways = (point.notna() & (point != comma)).to_numpy().reshape(text.shape)
    one_way = (point == comma).to_numpy().reshape(text.shape)
    for column in np.flatnonzero(two_ways.any(0) & one_way.any(0)).tolist():
        row, number = int(two_ways[:, column].argmax()), int(text.columns[column]) + 1
        raise UsageError(
            f"{text.iloc[row, column]!r} in row {text.index[row]}, column {number}, may have "
            "a decimal mark or a thousands separator. Save the file with no thousands separators, "
            "or with commas between its fields"
        )
    return "."


def numbers_in(cells: pd.Series, mark: str) -> pd.Series:
    """Parse cells of any type as floats, with `mark` as the decimal mark. Others give NaN."""
    text = tidy(cells)
    numbers = to_numbers(text, mark)
    if mark == "." or isinstance(cells.dtype, pd.StringDtype):
        return numbers
    # A workbook also holds numbers as such, and Python spells those with a point.
    return numbers.where(cells.map(lambda cell: isinstance(cell, str)), to_numbers(text))


def typed(cells: pd.Series, mark: str) -> pd.Series:
    """Convert a column to floats if every cell is a number or missing, or else return it as is."""
    if not pd.api.types.is_string_dtype(cells.dtype):
        return cells
    numbers = numbers_in(cells, mark)
    all_numbers = numbers.notna().any() and is_missing(tidy(cells[numbers.isna()])).all()
    return numbers if all_numbers else cells
