"""Numbers as people write them: 1,234.5 or 1.234,5 or 1 234,5."""

import numpy as np
import pandas as pd

from studyrun.errors import UsageError

_OTHER_MARK = {".": ",", ",": "."}
# What programs write in place of a number that they lack.
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")


def tidy(cells: pd.Series) -> pd.Series:
    """As text, with no padding, and with look-alike characters spelt alike."""
    text = cells.astype("string").fillna("")
    if not text.str.isascii().all():  # normalising is slow
        text = text.str.normalize("NFKC")
    return text.str.strip()


def is_missing(text: pd.Series) -> pd.Series:
    """Whether each cell is empty, or says so, as `NA` does."""
    return text.str.lower().isin(_MISSING)


def to_numbers(text: pd.Series, mark: str = ".") -> pd.Series:
    """With `mark` as the decimal mark. NaN where a cell is no such number."""
    group = f"[{_OTHER_MARK[mark]} ']"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[-+]?[0-9]+)?"
    text = text.str.lower().str.replace("−", "-")
    numerals = text.where(text.str.fullmatch(rf"[-+]?(?:{digits}|inf|infinity)"), "nan")
    return numerals.str.replace(group, "", regex=True).str.replace(mark, ".").astype(float)


def decimal_mark(text: pd.DataFrame, commas_separate: bool = False) -> str:
    """The mark that most of the telling cells use: 1,5 tells, and 1,500 does not."""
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
    """Like `to_numbers`, for cells of any type."""
    text = tidy(cells)
    numbers = to_numbers(text, mark)
    if mark == "." or isinstance(cells.dtype, pd.StringDtype):
        return numbers
    # A workbook also holds numbers as such, and Python spells those with a point.
    return numbers.where(cells.map(lambda cell: isinstance(cell, str)), to_numbers(text))


def typed(cells: pd.Series, mark: str) -> pd.Series:
    """Numbers if every cell is one or is missing, and otherwise the cells as they are."""
    if not pd.api.types.is_string_dtype(cells.dtype):
        return cells
    numbers = numbers_in(cells, mark)
    all_numbers = numbers.notna().any() and is_missing(tidy(cells[numbers.isna()])).all()
    return numbers if all_numbers else cells
