"""Where MLflow keeps its data: a database beside the studies, or MLFLOW_TRACKING_URI."""

import logging
import os
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import FileLock

from studyrun.databases import sqlite_url
from studyrun.outputs import require_writable
from studyrun.reporting.console import say
from studyrun.reporting.mlflow_database import prepare
from studyrun.reporting.tracking_uri import configured_uri, is_service
from studyrun.runtime.reaper import reaped

if TYPE_CHECKING:
    from mlflow import MlflowClient

_OFFLINE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
_CLIENT_DEFAULTS = {
    # The mirror catches up by itself. MLflow's own retries would wait for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
_ARTIFACTS = "mlartifacts"


@dataclass(frozen=True)
class Tracking:
    """Where MLflow keeps the runs of one results folder.

    Attributes:
        out: The folder that holds the results.
        elsewhere: The user's tracking URI. With None, MLflow's database is in `out`.
    """

    out: Path
    elsewhere: str | None

    @classmethod
    def of(cls, out: Path) -> Tracking:
        """Set up tracking for the results folder `out`, honouring MLFLOW_TRACKING_URI.

        It also sets defaults in `os.environ`, such as no MLflow telemetry. The user's values win.
        """
        os.environ.update({**_OFFLINE, **_CLIENT_DEFAULTS, **os.environ})
        return cls(out.absolute(), configured_uri())

    @property
    def database(self) -> Path:
        """The local SQLite file, which is used unless the user has set a tracking URI."""
        return self.out / "mlflow.db"

    @property
    def log(self) -> Path:
        """Where `serving` sends the server's output."""
        return self.out / "mlflow-ui.log"

    @property
    def uri(self) -> str:
        """The tracking URI in effect."""
        return self.elsewhere or sqlite_url(self.database)

    @property
    def server(self) -> str | None:
        """The tracking server's address, if there is one, with any password taken out."""
        parts = urlsplit(self.uri)
        if parts.scheme not in ("http", "https"):
            return None
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")

    def cause(self, error: Exception) -> str:
        """Return the first line of an MLflow error, with the URI's credentials removed."""
        credentials = urlsplit(self.uri).netloc.rpartition("@")[0]
        text = str(error).strip().partition("\n")[0]
        return (text.replace(f"{credentials}@", "") if credentials else text)[:300]

    def artifact_location(self, record_id: str) -> str | None:
        """Return the URI at which to store a record's artifacts, or None to let a server choose.

        Without a server, MLflow's default would be the current directory.
        """
        return None if is_service(self.uri) else (self.out / _ARTIFACTS / record_id).as_uri()

    def load(self) -> None:
        """Import what `client` will need, which takes seconds. It opens and writes nothing."""
        import_module("mlflow" if self.server else "mlflow.store.tracking.sqlalchemy_store")

    def client(self) -> MlflowClient:
        """Return an MLflow client, after creating or migrating the local database if need be."""
        from mlflow import MlflowClient

        # Whatever they would log with a traceback is also raised, and then reported in a line.
        for library in "mlflow", "sqlalchemy":
            logging.getLogger(library).setLevel(logging.CRITICAL)
        if not self.elsewhere:
            lock = self.out / ".mlflow.lock"
            require_writable([self.out, self.database, lock], "--out")
            with FileLock(lock):
                if news := prepare(self.database, (self.out / _ARTIFACTS).as_uri()):
                    say(news)
                self._follow_move()
        return MlflowClient(self.uri)

    def _follow_move(self) -> None:
        """MLflow stores absolute paths and has no call to change them, so a move hides reports."""
        root = (self.out / _ARTIFACTS).as_uri()
        with closing(sqlite3.connect(self.database, timeout=30)) as database, database:
            default = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
            old = database.execute(default).fetchone()[0].removesuffix("/0")
            if old != root and old.endswith(f"/{_ARTIFACTS}"):
                for table, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
                    update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    database.execute(update, (old, root))

    @contextmanager
    def serving(self, port: int) -> Iterator[subprocess.Popen[bytes]]:
        """Run an MLflow server on 127.0.0.1 while the context lasts, and yield its process.

        It listens only on loopback, since MLflow has no login and its assistant can run commands.
        """
        command = [
            *(sys.executable, "-m", "mlflow", "server", "--backend-store-uri", self.uri),
            *("--default-artifact-root", (self.out / _ARTIFACTS).as_uri(), "--no-serve-artifacts"),
            *("--host", "127.0.0.1", "--port", str(port), "--workers", "1"),
        ]
        self.out.mkdir(parents=True, exist_ok=True)
        require_writable([self.out, self.log], "--out")
        with self.log.open("ab") as log, reaped() as (_, mark):
            environment = {
                **_OFFLINE,
                **os.environ,
                **mark,
                "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            }
            yield subprocess.Popen(command, env=environment, stdout=log, stderr=log)
