"""The command and the function, on real Ray and MLflow."""

import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import studyrun
from studyrun.cli.terminal import assignments
from studyrun.reporting.tracking import Tracking

COMMAND = [sys.executable, "-m", "studyrun"]
LEARNER = """
import os
import signal

from shrinking import shrink
from studyrun.generalization import Learner


def make(level=1):
    def fit(z, rng):
        print("noise on standard output")
        if level == 2 and "MENDED" not in os.environ:
            os.kill(os.getpid(), signal.SIGKILL)
        return shrink(z.mean(), level)

    return Learner(lambda count, rng: rng.normal(size=count), fit, lambda w, z: (w - z) ** 2)
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "model.py").write_text(LEARNER)
    (tmp_path / "own" / "shrinking.py").write_text("def shrink(w, by):\n    return w / by\n")
    return tmp_path


def bounds(folder, *arguments, status=0, **variables):
    done = subprocess.run(
        [*COMMAND, "bounds", *arguments],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.slow
def test_a_crash_on_ray_is_named_and_the_run_resumes(folder):
    arguments = "own/model.py:make", "--n", "6", "--fits", "30", "--set", "level=1,2", "--json"
    crashed = bounds(folder, *arguments, status=2)
    assert re.search(r"level = 2: fit \d+ \(seed 0\).*its process died", crashed.stderr)
    store = folder / "results" / "bounds-model-make"
    with closing(sqlite3.connect(store / "fits.db")) as database:
        [(kept,)] = database.execute("SELECT count(*) FROM fits")
    assert 0 < kept <= 30

    resumed = bounds(folder, *arguments, "--in-process", MENDED="1")
    assert f"{60 - kept} fits to run" in resumed.stderr
    printed = json.loads(resumed.stdout)
    assert printed == json.loads((store / "bounds.json").read_text())
    assert "against level" in (store / "report.html").read_text()

    # Fits from Ray's workers are those of this process, so the same fits meet the same runs.
    learner, out = f"{folder}/own/model.py:make", folder / "results"
    again = studyrun.bounds(
        learner, n=6, fits=30, settings={"level": 1}, out=out, in_process=True, refit=True
    )
    first = printed["results"][0]
    assert (first["quoted"], first["gap"]["value"]) == (again.quoted, again.gap.value)
    assert all({"name", "value", "kind"} <= bound.keys() for bound in first["bounds"])

    from studyrun.reporting.experiment import links

    client = Tracking.of(out).client()
    runs = client.search_runs([client.get_experiment_by_name(store.name).experiment_id])
    assert {run.data.metrics["quoted"] for run in runs} == {r["quoted"] for r in printed["results"]}
    assert len(runs) == 2
    assert "report.html" in [file.path for file in client.list_artifacts(runs[0].info.run_id)]
    assert links(Tracking.of(out))[0].report


@pytest.mark.slow
def test_a_job_on_a_cluster_brings_its_report_back(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [*COMMAND, "cluster", "--workers", "1", "--port", str(port), "--out", "head"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as cluster:
        try:
            assert "are up" in cluster.stdout.readline()
            done = bounds(
                folder,
                *("own/model.py:make", "--n", "4", "--fits", "20", "--json"),
                RAY_ADDRESS=f"http://127.0.0.1:{port}",
                RAY_AUTH_TOKEN_PATH=str(folder / "head" / "local-cluster" / "token"),
            )
        finally:
            cluster.send_signal(signal.SIGINT)
    printed = json.loads(done.stdout)
    assert printed["gap"]["low"] < 2 / 4 < printed["quoted"]
    assert (folder / "head/local-cluster/results/bounds-model-make/fits.db").exists()
    fetched = folder / "results" / "bounds-model-make"
    assert {path.name for path in fetched.iterdir()} == {"report.html", "bounds.json"}


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "learners.md").read_text()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "unknown://")  # the fits must not depend on it
    real, results = studyrun.bounds, []

    def briefly(*given, **options):
        results.append(real(*given, **options | {"in_process": True, "fits": 20, "indices": 0}))
        return results[-1]

    monkeypatch.setattr(studyrun, "bounds", briefly, raising=False)
    worked, own, *_ = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    exec(worked, {})
    (tmp_path / "median.py").write_text(own)
    briefly(f"{tmp_path}/median.py:learner", n=5)
    assert [0 < result.gap.value < result.quoted for result in results] == [True, True]


def test_the_terminal_gets_a_table_and_messages_that_name_flags(tmp_path):
    quick = "--fits", "20", "--indices", "0", "--in-process"
    printed = bounds(tmp_path, "ridge", "--n", "4,6", *quick, MLFLOW_TRACKING_URI="no://").stdout
    assert re.search(r"(?s)N = 4\n  Quote .*\nmeasured gap  .*N = 6\n.*Report: results/", printed)
    assert "as in --n 100" in bounds(tmp_path, "ridge", status=2).stderr


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("10", 10),
        ("1e-3", 0.001),
        ("false", False),
        ("True", True),
        ("None", None),
        ("none", "none"),
        ("critic.py:Distance", "critic.py:Distance"),
        ("warp+rotate", "warp+rotate"),
        ('"a,b"', "a,b"),
        ("1,0.1,0", [1, 0.1, 0]),
        ("[1, 2]", [1, 2]),
        ("rbf, linear,2", ["rbf", "linear", 2]),
        ("(32, 32)", (32, 32)),
        ("(8,),(8, 8)", [(8,), (8, 8)]),
        ("{ low = 1, high = 5 }", {"low": 1, "high": 5}),
        ("", ""),
    ],
)
def test_the_grammar_of_set(text, value):
    assert repr(assignments([f"a-key={text}"])) == repr({"a_key": value})
