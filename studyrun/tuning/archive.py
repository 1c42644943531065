"""A study's record as one compressed file, to publish beside its page."""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

from studyrun.databases import BUSY_SECONDS
from studyrun.errors import UsageError
from studyrun.files import replacing
from studyrun.tuning.folder import ARCHIVE, DATABASE

_MAX_BYTES = 2**32  # unpacked: that of about a million trials
_CHUNK_BYTES = 2**20


def packed(folder: Path) -> bytes:
    """Return the record in a study's folder, compressed, without its machines' paths and names."""
    with (
        closing(sqlite3.connect(folder / DATABASE, timeout=BUSY_SECONDS)) as record,
        closing(sqlite3.connect(":memory:")) as copy,
    ):
        record.backup(copy)
        # In Python, since SQLite's own JSON functions would turn an estimate of NaN into null.
        copy.create_function("anonymous_outcome", 1, _anonymous_outcome)
        copy.create_function("anonymous_study", 1, _anonymous_study)
        copy.executescript("""
            UPDATE trial_user_attributes SET value_json = anonymous_outcome(value_json)
            WHERE key = 'outcome';
            UPDATE study_user_attributes SET value_json = anonymous_study(value_json)
            WHERE key = 'study';
            VACUUM;
        """)
        return lzma.compress(copy.serialize())


def _anonymous_outcome(text: str) -> str:
    outcome = json.loads(text)
    place = outcome["place"] and outcome["place"] | {"host": "a host", "pid": 0}
    return json.dumps(outcome | {"place": place, "traceback": None})


def _anonymous_study(text: str) -> str:
    study = json.loads(text)
    return json.dumps(study | {"path": Path(study["path"]).name} if study.get("path") else study)


def require_archive(published: Path) -> Path:
    """Return the path of the record in a published study's folder, or raise `UsageError`."""
    if not (published / ARCHIVE).is_file():
        raise UsageError(f"{published} has no {ARCHIVE}. `studyrun publish` writes one")
    return published / ARCHIVE


def unpack(published: Path, folder: Path) -> None:
    """Write the record that was published in the folder `published` into a study's `folder`."""
    archive = require_archive(published)
    try:
        with (
            lzma.open(archive) as source,
            replacing(folder / DATABASE) as draft,
            draft.open("wb") as out,
        ):
            while chunk := source.read(_CHUNK_BYTES):
                if out.tell() > _MAX_BYTES:
                    raise UsageError(f"{archive} unpacks to over {_MAX_BYTES:,} bytes")
                out.write(chunk)
    except lzma.LZMAError, EOFError:
        raise UsageError(f"{archive} is damaged. Restore it from a copy") from None
