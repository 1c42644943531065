"""Keeping the local mlflow.db compatible with the installed version of MLflow.

MLflow would migrate it in place, and a kill halfway through that is beyond repair. So every change
is made to a draft, and the file that the draft replaces is kept.
"""

import shutil
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

from studyrun.databases import BUSY_SECONDS, checked_query, sqlite_url
from studyrun.files import replacing

# MLflow would build it by replaying all of its migrations, which takes over a second.
_EMPTY_DATABASE = Path(__file__).with_name("templates") / "mlflow.sql"


def prepare(database: Path, artifact_root: str) -> str | None:
    """Create, migrate or replace the database as needed. The caller must hold its lock.

    Returns:
        What to tell the user, if a database that was there had to be changed.
    """
    from alembic.script import ScriptDirectory
    from mlflow.store.db.utils import _get_alembic_config

    if not database.exists():
        _write(database, artifact_root)
        return None
    migrations = ScriptDirectory.from_config(_get_alembic_config(""))  # type: ignore[no-untyped-call]
    rows = checked_query(database, "SELECT version_num FROM alembic_version")
    revision = rows[0][0] if rows else None
    if revision == migrations.get_current_head():
        return None
    names = (database.with_name(f"mlflow-old-{number}.db") for number in count(1))
    old = next(name for name in names if not name.exists())
    shutil.copyfile(database, old)
    if revision in {step.revision for step in migrations.walk_revisions()}:
        _write(database, artifact_root, migrated_from=database)
        return f"{database} was migrated from an older MLflow. {old.name} has it as it was."
    _write(database, artifact_root)
    fault = "is damaged" if revision is None else "is from a newer MLflow"
    return (
        f"{database} {fault}, so it was moved to {old.name} and begun afresh. "
        "`studyrun ui` restores every study from its record."
    )


def _write(database: Path, artifact_root: str, migrated_from: Path | None = None) -> None:
    from mlflow.store.db.utils import _upgrade_db
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from sqlalchemy import create_engine

    with replacing(database) as draft:
        with closing(sqlite3.connect(draft)) as copy:
            if migrated_from:
                with closing(sqlite3.connect(migrated_from, timeout=BUSY_SECONDS)) as source:
                    source.backup(copy)
            else:
                copy.executescript(_EMPTY_DATABASE.read_text(encoding="utf-8"))
        engine = create_engine(sqlite_url(draft))
        _upgrade_db(engine)  # type: ignore[no-untyped-call]
        engine.dispose()
        if not migrated_from:  # opening it adds the default experiment
            SqlAlchemyStore(sqlite_url(draft), artifact_root).engine.dispose()  # type: ignore[no-untyped-call]
