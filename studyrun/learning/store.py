"""The fits of one learner, in SQLite. A batch is stored whole or not at all."""

import io
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path

import numpy as np

from studyrun.errors import UsageError
from studyrun.generalization.supersamples import Design, Fit, Fits

FORMAT_VERSION = 1
_SCHEMA = "CREATE TABLE fits (key TEXT, number INTEGER, arrays BLOB, PRIMARY KEY (key, number))"


class Store:
    """A key stands for a learner and a design. Fits under other keys are kept, and not used."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def missing(self, key: str, budget: int) -> list[int]:
        rows = self._database.execute("SELECT number FROM fits WHERE key = ?", (key,))
        return sorted(set(range(budget)) - {number for (number,) in rows})

    def add(self, key: str, fits: Mapping[int, Fit]) -> None:
        rows = [(key, number, _packed(fit)) for number, fit in fits.items()]
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO fits VALUES (?, ?, ?)", rows)

    def forget(self, key: str) -> None:
        with self._database:
            self._database.execute("DELETE FROM fits WHERE key = ?", (key,))

    def load(self, key: str, design: Design, budget: int) -> Fits:
        query = "SELECT arrays FROM fits WHERE key = ? AND number < ? ORDER BY number"
        rows = self._database.execute(query, (key, budget))
        return Fits.of(design, [_unpacked(arrays) for (arrays,) in rows])


@contextmanager
def opened(path: Path) -> Iterator[Store]:
    with closing(sqlite3.connect(path)) as database:
        try:
            [version] = database.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                raise
            raise UsageError(f"{path} is damaged. Delete it, or choose another --out") from None
        if not version:
            database.executescript(
                f"BEGIN; {_SCHEMA}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
            )
        elif version != FORMAT_VERSION:
            raise UsageError(
                f"{path} has format {version}, and this studyrun reads format {FORMAT_VERSION}. "
                "Use the version that wrote it, or choose another --out"
            )
        yield Store(database)


def _packed(fit: Fit) -> bytes:
    """The fields as .npy files, one after another."""
    packed = io.BytesIO()
    for item in fields(Fit):
        np.save(packed, getattr(fit, item.name), allow_pickle=False)
    return packed.getvalue()


def _unpacked(arrays: bytes) -> Fit:
    packed = io.BytesIO(arrays)
    return Fit(*(np.load(packed) for _ in fields(Fit)))
