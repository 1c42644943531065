"""An mlflow.db that another version of MLflow wrote, or that is damaged."""

import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from harness import free_port, mirrored, outcomes, started, until
from mlflow.store.db.utils import _get_alembic_config
from mlflow.store.tracking.dbmodels.initial_models import Base
from sqlalchemy import create_engine

from studyrun.databases import sqlite_url
from studyrun.reporting.tracking import Tracking


def execute(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def test_an_older_one_is_migrated_with_all_that_it_held(tmp_path, capsys):
    database = tmp_path / "mlflow.db"
    engine = create_engine(sqlite_url(database))
    Base.metadata.create_all(engine)
    engine.dispose()
    command.upgrade(_get_alembic_config(sqlite_url(database)), "+30")
    columns = "experiment_id, name, artifact_location, lifecycle_stage"
    rows = "(0, 'Default', 'here/0', 'active'), (1, 'mine', 'here/1', 'active')"
    execute(database, f"INSERT INTO experiments ({columns}) VALUES {rows}")
    before = database.read_bytes()

    assert Tracking.of(tmp_path).client().get_experiment_by_name("mine").experiment_id == "1"
    assert "was migrated from an older MLflow" in capsys.readouterr().err
    assert (tmp_path / "mlflow-old-1.db").read_bytes() == before


@pytest.mark.parametrize("kept", [0, 100, 4096, 40_000, -100])
def test_a_truncated_one_is_set_aside(tmp_path, capsys, kept):
    Tracking.of(tmp_path).client()
    (cut := tmp_path / "cut").mkdir()
    (cut / "mlflow.db").write_bytes((tmp_path / "mlflow.db").read_bytes()[:kept])
    assert [own.name for own in Tracking.of(cut).client().search_experiments()] == ["Default"]
    assert "is damaged, so it was moved to mlflow-old-1.db" in capsys.readouterr().err


@pytest.mark.slow
def test_a_newer_one_is_set_aside_and_the_ui_restores_the_studies(tmp_path):
    (record := tmp_path / "results" / "tiny").mkdir(parents=True)
    execute(record / "optuna.db", (Path(__file__).parent / "stored/2/optuna.sql").read_text())
    (record / "report.html").touch()
    (record / "guidelines.json").touch()
    database = record.with_name("mlflow.db")
    execute(database, "CREATE TABLE alembic_version AS SELECT 'of the future' AS version_num")

    with started(tmp_path, "ui", "--port", free_port()) as process:
        until(lambda: "Ctrl-C" in (tmp_path / "log.txt").read_text() or process.poll())
    log = (tmp_path / "log.txt").read_text()
    assert "is from a newer MLflow" in log
    assert "artifacts/report.html" in log
    assert mirrored(sqlite_url(database), "tiny")[2] == Counter(outcomes(record).keys())
