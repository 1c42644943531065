import os
import shlex
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest

from studyrun.cli import main
from studyrun.runtime.connection import LOOPBACK_ONLY

# Ray reads these on import. Commands under test must not inherit them: they set their own.
with patch.dict(os.environ, LOOPBACK_ONLY):
    import ray  # noqa: F401


def pytest_collection_modifyitems(items):
    """Ray's clients can end their process once their cluster is gone, so its tests come last."""
    items.sort(key=lambda item: "cluster" in item.fixturenames)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in `tmp_path`, and returns all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["studyrun", *shlex.split(line)])
        with patch.dict(os.environ), pytest.raises(SystemExit) as ended:
            main()
        printed = "".join(capsys.readouterr())
        assert ended.value.code == status, printed
        return printed

    return run


@pytest.fixture
def finished(tmp_path):
    """The folder of a finished study, `tiny.toml`, that has only its record."""
    stored, folder = Path(__file__).parent / "stored" / "2", tmp_path / "results" / "tiny"
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "optuna.db")) as database:
        database.executescript((stored / "optuna.sql").read_text())
    (tmp_path / "tiny.toml").write_bytes((stored / "tiny.toml").read_bytes())
    return folder
