"""Reading a table as people really save it. Every row that holds anything is kept."""

import csv
import lzma
import zlib
from compression.zstd import ZstdError
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd
from pyarrow import ArrowException  # type: ignore[import-untyped]
from python_calamine import CalamineError

from studyrun.errors import UsageError, located, unknown
from studyrun.estimation.reading.arrays import read_npy, read_npz
from studyrun.estimation.reading.delimited import read_delimited
from studyrun.estimation.reading.limits import check_size
from studyrun.estimation.reading.parquet import PARQUET_SUFFIXES, read_parquet
from studyrun.estimation.reading.sheets import ColumnChooser
from studyrun.estimation.reading.text import DECOMPRESSORS
from studyrun.estimation.reading.workbooks import read_workbook

_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", "")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DAMAGED = (
    *(OSError, ValueError, EOFError, csv.Error, ArrowException, CalamineError),
    *(BadZipFile, zlib.error, lzma.LZMAError, ZstdError),
)


def read_table(
    path: Path | str, sheet: str | None = None, as_text: ColumnChooser = lambda names: ()
) -> pd.DataFrame:
    """Read a file, or a folder of Parquet files.

    Args:
        path: Its suffix says what kind of file it is.
        sheet: Which sheet of a workbook. By default, the only one that holds a table.
        as_text: From the columns' names to those whose text must not be turned into numbers.

    Returns:
        A frame whose index holds each row's number, as a spreadsheet would show it. Its `attrs`
        may hold the `decimal_mark` of the columns left as text, and `left_out`, which says by
        name why an array is not among the columns.
    """
    with located(str(path)):
        try:
            table = _read(Path(path), sheet, as_text)
        except UsageError:
            raise
        except _DAMAGED as error:
            cause = getattr(error, "strerror", None) or str(error).strip()
            raise UsageError(f"cannot be read: {cause}") from None
        if table.empty:
            raise UsageError("has no rows of data")
        return table


def _read(path: Path, sheet: str | None, as_text: ColumnChooser) -> pd.DataFrame:
    check_size(size=path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in _WORKBOOK_SUFFIXES:
        return read_workbook(path, sheet, as_text)
    if sheet:
        raise UsageError("is not a workbook, so it has no sheets. Leave out --sheet")
    if suffix in PARQUET_SUFFIXES or path.is_dir():
        return read_parquet(path)
    if suffix == ".npy":
        return read_npy(path)
    if suffix == ".npz":
        return read_npz(path)
    if suffix in DECOMPRESSORS:
        inner = Path(path.stem).suffix.lower()
        if inner not in _TEXT_SUFFIXES:
            raise UsageError(f"is a compressed {inner} file, and not text. Unpack it first")
    elif suffix not in _TEXT_SUFFIXES:
        known = [".csv", ".tsv", ".txt", ".dat", ".csv.gz", ".parquet", ".xlsx", ".npy", ".npz"]
        raise unknown("kind of file", suffix, known)
    return read_delimited(path, as_text)
