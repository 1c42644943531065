"""What the SQLite files have in common: how to name one, and how to tell that it is damaged."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

BUSY_SECONDS = 120  # for which a reader, such as `studyrun status`, may hold up a write

_DAMAGE = ("SQLITE_ERROR", "SQLITE_CORRUPT", "SQLITE_NOTADB")


def sqlite_url(path: Path) -> str:
    """Return the SQLAlchemy URL of an SQLite file, as Optuna and MLflow need it."""
    # SQLAlchemy would take a question mark for the start of a query, and decodes percent signs.
    return f"sqlite:///{path.absolute()}".replace("%", "%25").replace("?", "%3F")


def checked_query(path: Path, query: str, *parameters: object) -> list[Any] | None:
    """Check an SQLite file for damage, then run a query on it and return the rows.

    Returns None if the file is truncated or corrupt, or lacks the tables that the query reads.
    """
    try:
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as database:
            [verdict] = database.execute("PRAGMA quick_check(1)").fetchone()
            # SQLite fills a last page that was cut with zeros, and may find no fault in it.
            [page_bytes] = database.execute("PRAGMA page_size").fetchone()
            if verdict != "ok" or path.stat().st_size % page_bytes:
                return None
            return database.execute(query, parameters).fetchall()
    except sqlite3.DatabaseError as error:
        if not error.sqlite_errorname.startswith(_DAMAGE):
            raise
        return None
