"""The fits of one learner, in SQLite. A batch is stored whole or not at all."""

import io
import json
import math
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studyrun.databases import checked_query
from studyrun.errors import UsageError
from studyrun.generalization.supersamples import Design, Fits, SupersampleFit
from studyrun.outputs import require_writable
from studyrun.runtime.jobs import out_option

FORMAT_VERSION = 1
_SCHEMA = "CREATE TABLE fits (key TEXT, number INTEGER, arrays BLOB, PRIMARY KEY (key, number))"
# What each key was hashed from. Keys from before 0.5.0 have no row here.
_ORIGINS = "CREATE TABLE IF NOT EXISTS origins (key TEXT PRIMARY KEY, identity TEXT, parts TEXT)"
_NPY_PREFIX_BYTES = 10  # of version 1.0, which ends with the length of the header in two bytes


class FitStore:
    """A database of a learner's fits, each stored under a key and its fit number.

    A key is a hash of the learner and the `Design`. Editing the learner changes the key, and the
    fits under the old key are kept but not used.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def missing(self, key: str, budget: int) -> list[int]:
        """Return the fit numbers below `budget` that are not yet stored under `key`."""
        rows = self._database.execute("SELECT number FROM fits WHERE key = ?", (key,))
        return sorted(set(range(budget)) - {number for (number,) in rows})

    def add(self, key: str, fits: Mapping[int, SupersampleFit]) -> None:
        """Store fits by their numbers, all or none."""
        rows = [(key, number, _packed(fit)) for number, fit in fits.items()]
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO fits VALUES (?, ?, ?)", rows)

    def describe(self, key: str, identity: str, parts: Mapping[str, str]) -> None:
        """Record a key's case and fingerprint, so that a later change can be explained.

        `identity` is `LearnerCase.identity`, and `parts` is `Fingerprint.parts`.
        """
        row = key, identity, json.dumps(parts)
        with self._database:
            self._database.execute("INSERT OR REPLACE INTO origins VALUES (?, ?, ?)", row)

    def earlier(self, key: str, identity: str) -> dict[str, dict[str, str] | None]:
        """Return the other keys that may hold fits of the case `identity`, the latest first.

        Each maps to the `parts` that `describe` recorded for it, or to None if there are none.
        """
        query = """
            SELECT key, parts FROM (SELECT DISTINCT key FROM fits) LEFT JOIN origins USING (key)
            WHERE key != ? AND (identity = ? OR identity IS NULL) ORDER BY origins.rowid DESC
        """
        rows = self._database.execute(query, (key, identity))
        return {other: parts and json.loads(parts) for other, parts in rows}

    def first_fits(self, key: str, count: int) -> dict[int, SupersampleFit]:
        """The `count` stored fits with the lowest numbers."""
        query = "SELECT number, arrays FROM fits WHERE key = ? ORDER BY number LIMIT ?"
        rows = self._database.execute(query, (key, count))
        return {number: _unpacked(arrays) for number, arrays in rows}

    def copy(self, source: str, key: str) -> None:
        """Store the fits of the key `source` under `key` too."""
        statement = "INSERT OR IGNORE INTO fits SELECT ?, number, arrays FROM fits WHERE key = ?"
        with self._database:
            self._database.execute(statement, (key, source))

    def forget(self, key: str) -> None:
        """Delete a key's fits."""
        with self._database:
            self._database.execute("DELETE FROM fits WHERE key = ?", (key,))

    def load(self, key: str, design: Design, budget: int) -> Fits:
        """The first `budget` fits, stacked. None of them may be missing."""
        return Fits.of(design, list(self.first_fits(key, budget).values()))


@contextmanager
def opened(path: Path) -> Iterator[FitStore]:
    """Open the `FitStore` at `path` for a block, creating the file if need be.

    Raises `UsageError` if the file is damaged, of another format, or another program's.
    """
    require_writable([path], out_option())
    if path.exists():
        _require_sound(path)
    with closing(sqlite3.connect(path)) as database:
        [version] = database.execute("PRAGMA user_version").fetchone()
        if not version:
            database.executescript(
                f"BEGIN; {_SCHEMA}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
            )
        elif version != FORMAT_VERSION:
            raise UsageError(
                f"{path} has format {version}, and this studyrun reads format {FORMAT_VERSION}. "
                f"Use the version that wrote it, or choose another {out_option()}"
            )
        database.execute(_ORIGINS)
        yield FitStore(database)


def _require_sound(path: Path) -> None:
    found = checked_query(path, "SELECT user_version FROM pragma_user_version, sqlite_master")
    if found is None:
        raise UsageError(
            f"{path} is damaged. Restore it from a copy, delete it to fit afresh, or choose "
            f"another {out_option()}"
        )
    if (0,) in found:  # it has tables, and no format of ours
        raise UsageError(
            f"{path} is another program's database. Move it, or choose another {out_option()}"
        )


def _packed(fit: SupersampleFit) -> bytes:
    """The fields as .npy files, one after another."""
    packed = io.BytesIO()
    for item in fields(SupersampleFit):
        np.save(packed, getattr(fit, item.name), allow_pickle=False)
    return packed.getvalue()


def _unpacked(arrays: bytes) -> SupersampleFit:
    packed = io.BytesIO(arrays)
    return SupersampleFit(*(_next_array(packed) for _ in fields(SupersampleFit)))


def _next_array(packed: io.BytesIO) -> NDArray[Any]:
    """As `np.load`, which would spend most of its time parsing the same few headers again."""
    start = packed.read(_NPY_PREFIX_BYTES)
    shape, fortran, dtype = _layout(start + packed.read(int.from_bytes(start[-2:], "little")))
    values = np.frombuffer(packed.read(math.prod(shape) * dtype.itemsize), dtype)
    return values.reshape(shape, order="F" if fortran else "C")


@lru_cache
def _layout(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    stream = io.BytesIO(header)
    np.lib.format.read_magic(stream)
    return np.lib.format.read_array_header_1_0(stream)
