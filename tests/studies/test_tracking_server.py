from collections import Counter

import pytest
from harness import free_port, grid, mirrored, outcomes, started, until, write_study

from studyrun.cli.terminal import listening
from studyrun.reporting.tracking import Tracking


@pytest.mark.slow
def test_a_study_outlives_its_tracking_server_and_catches_up(tmp_path):
    port, record, log = free_port(), tmp_path / "results" / "tiny", tmp_path / "log.txt"
    uri, server = f"http://127.0.0.1:{port}", Tracking(tmp_path / "server", None)
    gate = tmp_path / "go"
    gate.write_text("0")
    study = write_study(
        tmp_path, grid("slow", level=list(range(1, 17)), gate=str(gate), replicates=1)
    )
    settings = {"MLFLOW_TRACKING_URI": uri.replace("//", "//me:hunter2@")}

    with started(tmp_path, "run", study, env=settings) as process:
        with server.serving(port):
            until(lambda: listening(port))
            gate.write_text("4")
            until(lambda: len(outcomes(record)) >= 4)
            until(lambda: server.client().search_experiments()[1:])
        gate.write_text("12")
        until(lambda: len(outcomes(record)) >= 12)
        until(lambda: "MLflow cannot be written to" in log.read_text())
        with server.serving(port):
            until(lambda: "caught up" in log.read_text())
            gate.write_text("16")
            assert process.wait(120) == 0, log.read_text()
            client, parents, trials = mirrored(uri, "tiny")
            artifacts = client.list_artifacts(parents["slow"].info.run_id)

    assert trials == Counter(outcomes(record).keys())
    assert "report.html" in [artifact.path for artifact in artifacts]
    assert f"MLflow: {uri}/#/experiments/" in log.read_text()
    assert "hunter2" not in log.read_text()
    assert not (tmp_path / "results" / "mlflow.db").exists()
