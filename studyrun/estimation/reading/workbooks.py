"""Tables in Excel and OpenDocument workbooks."""

from pathlib import Path

import pandas as pd

from studyrun.errors import UsageError, unknown
from studyrun.estimation.reading.headers import find_header
from studyrun.estimation.reading.numerals import decimal_mark, tidy
from studyrun.estimation.reading.sheets import TOP_ROWS, ColumnChooser, as_grid, places_of, to_table

_NOTES_ROWS = 30  # a shorter sheet is taken for notes, if there is a longer one


def read_workbook(path: Path, sheet: str | None, as_text: ColumnChooser) -> pd.DataFrame:
    """Read the table on one sheet of a workbook, skipping any titles above its header.

    Args:
        path: An Excel or OpenDocument file.
        sheet: The sheet's name. With None, the only sheet that holds a table is read.
        as_text: Given the column names, returns those whose text must not become numbers.

    Returns:
        A data frame, indexed by each row's number on the sheet.
    """
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    if sheet is None:
        tables = [name for name, cells in sheets.items() if len(cells) >= _NOTES_ROWS]
        if len(tables) > 1:
            raise UsageError(
                f"has tables on the sheets {tables}. Save one as a file of its own. For estimate "
                "and rank, choosing it with --sheet will also do"
            )
        sheet = max(sheets, key=lambda name: len(sheets[name]))
    if sheet not in sheets:
        raise unknown("sheet", sheet, sheets)
    cells = sheets[sheet].set_axis(sheets[sheet].index + 1)
    header = find_header(as_grid(cells.iloc[:TOP_ROWS].to_numpy().tolist()))
    labels = places_of(header.names, as_text)
    body = cells.iloc[header.rows_above :]
    # Only numbers that were typed in as text have a decimal mark.
    written = body.iloc[:TOP_ROWS].drop(columns=labels)
    written = written.map(lambda cell: cell if isinstance(cell, str) else "")
    return to_table(body, header.names, decimal_mark(written.apply(tidy)), labels)
