"""How much data is accepted. Each limit is checked before the work that it guards."""

from studyrun.errors import UsageError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 250_000_000  # 2 GB as float64
MAX_BYTES = 4_000_000_000


def most_rows(columns: int) -> int:
    """Return the most rows that are accepted in a table with this many columns."""
    return min(MAX_ROWS, MAX_CELLS // columns)


def check_size(rows: int = 0, columns: int = 0, size: int = 0) -> None:
    """Refuse a table of so many rows and columns, or of `size` bytes, if it is too large."""
    for count, most, unit in (
        (size, MAX_BYTES, "bytes"),
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > most:
            raise UsageError(
                f"there are more than {most:,} {unit}, which is the limit. "
                "Keep a random sample of the rows, and only the columns that you need"
            )
