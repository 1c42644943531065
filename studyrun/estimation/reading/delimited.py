"""Tables in text files. pandas parses them, once the top rows have shown how they are laid out."""

import csv
import re
import warnings
from collections import Counter
from io import TextIOWrapper
from itertools import islice, takewhile
from pathlib import Path

import pandas as pd

from studyrun.errors import UsageError
from studyrun.estimation.reading.headers import find_header
from studyrun.estimation.reading.limits import check_size, most_rows
from studyrun.estimation.reading.numerals import decimal_mark
from studyrun.estimation.reading.sheets import TOP_ROWS, ColumnChooser, as_grid, places_of, to_table
from studyrun.estimation.reading.text import open_text

_SPACES = " "  # as a separator, any run of them
_COMMENT = re.compile(r"#+(\s+|$)|\s*$")  # so `#1` and `#N/A` are cells
_DECIMAL_COMMA = re.compile(r"(?<!\S)[-+]?\d+,\d+([eE][-+]?\d+)?(?!\S)")


def read_delimited(path: Path, as_text: ColumnChooser) -> pd.DataFrame:
    """Read a text table such as a CSV file, detecting its separator, header and decimal mark.

    Args:
        path: The file, which may be compressed.
        as_text: Given the column names, returns those whose text must not become numbers.

    Returns:
        A data frame, indexed by each row's number in the file.
    """
    text = open_text(path)
    comments = list(takewhile(_COMMENT.match, text))
    lines = list(islice(_rewound(text, len(comments)), TOP_ROWS))
    separator = _separator(lines)
    rows = _split(lines, separator)
    top = as_grid(rows, first_row=len(comments) + 1)
    header = find_header(top, gapless=separator == _SPACES)
    width = len(rows[header.rows_above - 1 if header.found else header.rows_above])
    names = header.names[:width]
    if not header.found:
        names = _names_in(comments, separator, width) or names
    labels = places_of(names, as_text)
    sample = top.iloc[header.rows_above :].drop(columns=labels)
    mark = decimal_mark(sample, commas_separate=separator == ",")

    def parse(text_columns: list[int]) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                _rewound(text, len(comments)),
                sep=r"\s+" if separator == _SPACES else separator,
                decimal="." if separator == "," else mark,  # `typed` reads those in quotes
                names=range(top.shape[1] + 1),  # one to spare, for a separator that ends a row
                index_col=False,
                dtype=dict.fromkeys(text_columns, str),
                skiprows=header.rows_above,
                nrows=most_rows(width) + 1,
                skipinitialspace=True,
                skip_blank_lines=False,  # so that rows keep their numbers
                keep_default_na=False,  # "NA" and "None" can be labels
                na_values=[""],
            )

    try:
        # pandas cannot take a comma for both, so it must not read 1.234 as a number there.
        as_written = list(range(width)) if separator == mark else labels
        body = parse(as_written)
    except pd.errors.ParserError as error:
        if ragged := re.search(r"line (\d+), saw (\d+)", str(error)):
            raise _ragged(int(ragged[1]) + len(comments), int(ragged[2]), width) from None
        raise UsageError(
            f"cannot be read: {error}. Look for a quote that is never closed"
        ) from None
    # pandas types a large file in chunks, so one column may have come to hold both 1 and "1".
    if mixed := [place for place in range(width) if body[place].dtype == object]:
        body = parse(as_written + mixed)
    body.index += len(comments) + header.rows_above + 1
    _check_widths(body, width, separator)
    return to_table(body, names, mark, labels)


def _rewound(text: TextIOWrapper, skipped_lines: int) -> TextIOWrapper:
    text.seek(0)
    for _ in range(skipped_lines):
        text.readline()
    return text


def _separator(lines: list[str]) -> str:
    """The one that splits the most lines into the same number of fields."""
    unquoted = re.sub(r'"[^"]*"', '""', "".join(lines)).splitlines()
    # Spaces are only padding or part of a cell in a line that has another separator.
    spaced = [line for line in unquoted if not re.search(r"[\t;|,]", _DECIMAL_COMMA.sub("", line))]
    widths = {_SPACES: [len(line.split()) for line in spaced]}
    for separator in "\t;|,":  # the first wins a tie, and a comma may be a decimal mark
        widths[separator] = [line.count(separator) + 1 for line in unquoted]

    def votes(separator: str) -> int:
        return max(Counter(width for width in widths[separator] if width > 1).values(), default=0)

    best = max(widths, key=votes)
    check_size(columns=max(widths[best], default=0))
    return best


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == _SPACES:
        lines = [line.replace("\t", " ").strip() for line in lines]
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _names_in(comments: list[str], separator: str, width: int) -> list[str] | None:
    """np.savetxt writes its header as a comment. The # may also start a name, as in `# of pets`."""
    for comment in reversed(comments):
        bare = _COMMENT.sub("", comment, count=1)
        # A header that was typed by hand need not have the separator of the rows.
        for line, between in ((bare, _separator([bare])), (bare, separator), (comment, separator)):
            [names] = _split([line], between)
            if len(names) == width and any(map(str.isalpha, line)):
                return [name.strip() for name in names]
    return None


def _check_widths(body: pd.DataFrame, width: int, separator: str) -> None:
    """A row with a field too many has its later cells in the wrong columns."""
    filled = body.notna()
    shifted = filled.iloc[:, width:].any(axis=1)
    if separator == _SPACES:  # so has one with too few, as nothing marks an empty cell
        shifted |= filled.any(axis=1) & ~filled[width - 1]
    if shifted.any():
        row = body.index[shifted][0]
        raise _ragged(row, int(filled.loc[row].to_numpy().nonzero()[0][-1]) + 1, width)


def _ragged(row: int, fields: int, width: int) -> UsageError:
    return UsageError(
        f"row {row} has {fields} fields, and the table has {width} columns. Give every column a "
        "name and a value, and put quotes around any that holds the separator"
    )
