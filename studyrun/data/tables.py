"""Reading a table as people really save it. Every row that holds anything is kept."""

import csv
import math
import warnings
from collections import Counter
from itertools import islice, zip_longest
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pyarrow import ArrowException, parquet  # type: ignore[import-untyped]
from python_calamine import CalamineError

from studyrun.data.headers import find_header
from studyrun.data.limits import MAX_CELLS, MAX_ROWS, check_size
from studyrun.data.numerals import decimal_mark, tidy, typed
from studyrun.errors import UsageError, located, unknown

_TEXT = (".csv", ".tsv", ".tab", ".txt", "")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SEPARATORS = "\t;|,"  # a comma comes last, since it may be a decimal mark
_TOP_ROWS = 200  # that settle the separator, the header and the decimal mark
_NOTES_ROWS = 30  # a shorter sheet is taken for notes, if there is a longer one
_ROWS_FOR_A_TOTAL = 30  # of fewer, the last may be the others' sum by chance


def read_table(path: Path | str, sheet: str | None = None) -> pd.DataFrame:
    """Its index holds each row's number, as a spreadsheet would show it.

    `attrs["left_out"]` says, by name, why an array of an .npz file is not among the columns.
    """
    with located(str(path)):
        try:
            table = _read(Path(path), sheet)
        except UsageError:
            raise
        except UnicodeDecodeError:
            raise UsageError("is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx") from None
        except (
            *(OSError, ValueError, EOFError, csv.Error, pd.errors.ParserWarning),
            *(ArrowException, BadZipFile, CalamineError),
        ) as error:
            cause = getattr(error, "strerror", None) or str(error).strip()
            raise UsageError(f"cannot be read: {cause}") from None
        if table.empty:
            raise UsageError("has no rows of data")
        return table


def _read(path: Path, sheet: str | None) -> pd.DataFrame:
    check_size(size=path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        return _read_workbook(path, sheet)
    if sheet:
        raise UsageError("is not a workbook, so it has no sheets. Leave out --sheet")
    if suffix in _TEXT:
        return _read_text(path)
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path)
    if suffix == ".npz":
        return _read_arrays(path)
    raise unknown("kind of file", suffix, [".csv", ".tsv", ".parquet", ".xlsx", ".npz"])


def _read_text(path: Path) -> pd.DataFrame:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(islice(file, _TOP_ROWS))
    splits = {
        separator: list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        for separator in _SEPARATORS
    }
    separator = max(splits, key=lambda separator: _rows_of_one_width(splits[separator]))
    check_size(columns=max(map(len, splits[separator]), default=0))
    top = _as_text(pd.DataFrame(zip_longest(*splits[separator])).T)
    names, rows_above = find_header(top)
    named = len(splits[separator][max(rows_above - 1, 0)])
    for row, cells in enumerate(splits[separator][rows_above:], rows_above + 1):
        if rows_above and names[0] != "1" and any(cells[named:]):
            raise UsageError(
                f"row {row} has {len(cells)} fields, and the header in row {rows_above} has "
                f"{named}. Name every column, and put quotes around a value with {separator!r}"
            )
    mark = decimal_mark(top.iloc[rows_above:], commas_separate=separator == ",")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `typed` settles those columns
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it would lose cells
        body = pd.read_csv(
            path,
            sep=separator,
            decimal="." if separator == "," else mark,  # `typed` reads those in quotes
            encoding="utf-8-sig",
            names=range(len(names)),
            index_col=False,
            skiprows=rows_above,
            nrows=min(MAX_ROWS, MAX_CELLS // len(names)) + 1,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,  # "NA" and "None" can be labels
            na_values=[""],
        )
    return _finished(body.set_axis(body.index + rows_above + 1), names, mark)


def _rows_of_one_width(rows: list[list[str]]) -> int:
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _read_workbook(path: Path, sheet: str | None) -> pd.DataFrame:
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    if sheet is None:
        tables = [name for name, cells in sheets.items() if len(cells) >= _NOTES_ROWS]
        if len(tables) > 1:
            raise UsageError(f"has tables on the sheets {tables}. Choose one with --sheet")
        sheet = max(sheets, key=lambda name: len(sheets[name]))
    if sheet not in sheets:
        raise unknown("sheet", sheet, sheets)
    cells = sheets[sheet].set_axis(sheets[sheet].index + 1)
    names, rows_above = find_header(_as_text(cells.iloc[:_TOP_ROWS]))
    body = cells.iloc[rows_above:]
    written = body.iloc[:_TOP_ROWS].map(lambda cell: cell if isinstance(cell, str) else "")
    return _finished(body, names, decimal_mark(written.apply(tidy)))


def _as_text(top: pd.DataFrame) -> pd.DataFrame:
    cells = tidy(pd.Series(top.to_numpy(dtype=object).ravel())).to_numpy(dtype=object)
    return pd.DataFrame(cells.reshape(top.shape), pd.RangeIndex(1, len(top) + 1), dtype=object)


def _finished(body: pd.DataFrame, names: list[str], mark: str) -> pd.DataFrame:
    """Named and typed, less the rows and the nameless columns that hold nothing."""
    check_size(*body.shape)
    blank = body.apply(lambda cells: tidy(cells) == "" if cells.dtype.kind == "O" else cells.isna())
    kept = [p for p, name in enumerate(names) if name != str(p + 1) or not blank[p].all()]
    body = body.mask(blank).loc[~blank.all(axis=1), kept]
    table = pd.DataFrame({place: typed(body[place], mark) for place in kept}, copy=False)
    _refuse_totals(table)
    return table.set_axis([names[place] for place in kept], axis=1)


def _refuse_totals(table: pd.DataFrame) -> None:
    """One row far out in every column would look like a dependence."""
    numbers = table.select_dtypes("number")
    if len(table) > _ROWS_FOR_A_TOTAL and numbers.shape[1]:
        above, last = numbers.iloc[:-1], numbers.iloc[-1]
        summed = np.isclose(last, above.sum(), rtol=1e-3, atol=0) & (last.abs() > above.abs().max())
        if summed.any():
            raise UsageError(f"row {table.index[-1]} is the total of those above it. Remove it")


def _read_parquet(path: Path) -> pd.DataFrame:
    metadata = parquet.read_metadata(path)
    check_size(metadata.num_rows, metadata.num_columns)
    table = pd.read_parquet(path)
    table = table.reset_index(drop=not any(table.index.names), allow_duplicates=True)
    return table.set_axis(table.index + 1).rename(columns=str)


def _read_arrays(path: Path) -> pd.DataFrame:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        assert archive.zip
        check_size(size=sum(entry.file_size for entry in archive.zip.infolist()))
        arrays = {name: np.atleast_1d(array) for name, array in archive.items()}
    if not arrays:
        return pd.DataFrame()
    largest = max(arrays, key=lambda name: arrays[name].size)
    rows = len(arrays[largest])
    check_size(rows, sum(math.prod(a.shape[1:]) for a in arrays.values() if len(a) == rows))
    columns, left_out = {}, {}
    for name, array in arrays.items():
        if len(array) != rows:
            left_out[name] = f"has {len(array):,} rows, and {largest!r} has {rows:,}"
        elif array.ndim == 1:
            columns[name] = array
        else:
            flat = array.reshape(rows, math.prod(array.shape[1:]))
            columns |= {f"{name}[{place}]": column for place, column in enumerate(flat.T)}
    table = pd.DataFrame(columns, pd.RangeIndex(1, rows + 1))
    table.attrs["left_out"] = left_out
    return table
