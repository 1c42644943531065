"""Job submission to a real head and workers, with token authentication on."""

import json
import os
import re
import signal
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest
from harness import (
    SITECUSTOMIZE,
    TINY,
    addresses,
    free_port,
    grid,
    mirrored,
    outcomes,
    started,
    studyrun,
    until,
    write_study,
)

from studyrun.runtime.local_cluster import local_cluster
from studyrun.tuning.record import Record

pytestmark = pytest.mark.filterwarnings("ignore")

ON_GPU = "methods.py:OnGpu"
LEARNER = """
import os

from studyrun.generalization import Learner


def fit(points, rng):
    gpu = os.environ["CUDA_VISIBLE_DEVICES"]
    assert os.environ.setdefault("FIRST_GPU", gpu) == gpu
    return points.mean()


learner = Learner(lambda count, rng: rng.normal(size=count), fit, lambda w, z: (w - z) ** 2)
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    head = tmp_path_factory.mktemp("head")
    with patch.dict(os.environ), local_cluster(head, free_port(), workers=0) as started_cluster:
        started_cluster.results = head / "results"
        os.environ["RAY_ADDRESS"] = started_cluster.url
        yield started_cluster


@pytest.fixture
def add_node(cluster):
    nodes = []

    def add(**resources):
        nodes.append(cluster.add_node(**resources))
        return nodes[-1]

    yield add
    for node in nodes:
        if node in cluster.nodes.worker_nodes:
            cluster.nodes.remove_node(node)


def test_a_study_survives_its_workers_and_takes_up_a_new_node(cluster, add_node, tmp_path):
    first, second = add_node(), add_node()
    gate, record = tmp_path / "go", cluster.results / "rough"
    text = grid("g", level=list(range(1, 21)), pause=0.3, gate=str(gate), replicates=1)
    study = write_study(tmp_path, text, "rough")
    (tmp_path / "private.txt").write_text("not for the cluster")

    def places():
        return {
            outcome["place"]["node"]: outcome["place"]["pid"]
            for outcome in outcomes(record).values()
        }

    def open_until(level, condition):
        gate.write_text(str(level))
        until(lambda: condition() or process.poll())
        assert not process.returncode, (tmp_path / "log.txt").read_text()

    gate.write_text("0")
    secret = {"MLFLOW_TRACKING_PASSWORD": "hunter2"}
    with started(tmp_path, "submit", study, env=secret) as process:
        until(lambda: len(list(tmp_path.glob("go.*"))) == 2 or process.poll())
        open_until(12, lambda: len(outcomes(record)) == 12 and len(places()) == 2)
        assert addresses(psutil.Process().children(recursive=True)) == {"127.0.0.1"}
        worker = psutil.Process(places()[first.node_id[:8]])
        assert worker.environ()["MLFLOW_TRACKING_PASSWORD"] == "hunter2"
        [uploaded, *_] = Path(first.get_session_dir_path()).glob(
            "runtime_resources*/*/*/rough.toml"
        )
        assert {p.name for p in uploaded.parent.glob("[!_]*")} == {study, "tasks.py", "studyrun"}
        worker.send_signal(signal.SIGKILL)
        cluster.nodes.remove_node(second, allow_graceful=False)
        late = add_node()
        until(lambda: len(list(tmp_path.glob("go.*"))) >= 4 or process.poll())  # two new workers
        open_until(20, lambda: process.poll() is not None)

    log = (tmp_path / "log.txt").read_text()
    assert process.returncode == 0, log
    assert "hunter2" not in log
    assert late.node_id[:8] in places()
    assert [outcome["failure"] for outcome in outcomes(record).values()] == [None] * 20
    trials = mirrored(f"sqlite:///{cluster.results}/mlflow.db", "rough")[2]
    assert trials == Counter(outcomes(record).keys())
    fetched = tmp_path / "results" / "rough" / "report.html"
    assert fetched.read_bytes() == (record / "report.html").read_bytes()


def test_gpus_and_cores_work_side_by_side_and_stay_warm(cluster, add_node, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    record, log = cluster.results / "mixed", tmp_path / "log.txt"
    (gate := tmp_path / "go").write_text("0")
    cells = {"level": list(range(1, 7)), "gate": str(gate), "replicates": 1}
    text = grid("gpu", ON_GPU, **cells) + grid("cpu", "cca", **cells)

    with started(tmp_path, "submit", write_study(tmp_path, text, "mixed"), "--wait") as process:
        # The study begins on a cluster with no workers, and so with no GPUs.
        until(lambda: process.poll() or ((record / "optuna.db").exists() and Record(record).trials))
        with patch.dict(os.environ, PYTHONPATH=str(tmp_path)):
            add_node(cpus=3, gpus=2)
        until(lambda: len(list(tmp_path.glob("go.*"))) == 3 or process.poll())
        gate.write_text("6")
        assert process.wait(180) == 0, log.read_text()

    places = {"cpu": [], "gpu": []}
    for trial in Record(record).trials:
        assert trial.succeeded, trial.failure
        places[trial.job.group].append(trial.outcome.place)
    assert {(p["gpu_share"], p["visible_gpus"]) for p in places["gpu"]} == {(1, "0"), (1, "1")}
    assert {(p["gpu_share"], p["visible_gpus"]) for p in places["cpu"]} == {(0, "")}
    assert len({place["pid"] for place in places["cpu"] + places["gpu"]}) == 3


def test_an_unusable_gpu_stops_the_study_with_its_trial_unfinished(cluster, add_node, tmp_path):
    with patch.dict(os.environ, CUDA_VISIBLE_DEVICES="99"):  # which no machine has
        add_node(cpus=1, gpus=1)
    study = write_study(tmp_path, grid("g", ON_GPU, replicates=1), "unusable")
    said = studyrun(tmp_path, "submit", study, status=2).stdout
    assert re.search(r"no GPU can be used.* set gpus = 0", said)
    assert [trial.outcome for trial in Record(cluster.results / "unusable").trials] == [None]


@pytest.mark.slow
def test_bounds_wait_for_gpus_and_each_process_keeps_to_one(cluster, add_node, tmp_path):
    (tmp_path / "model.py").write_text(LEARNER)
    bounds = ["bounds", "model.py:learner", "--n=4", "--fits=30", "--indices=0", "--gpus=1"]
    with started(tmp_path, *bounds, "--wait") as process:
        log = tmp_path / "log.txt"
        until(lambda: process.poll() or "Starting Ray" in log.read_text())
        add_node(cpus=2, gpus=2)
        assert process.wait(180) == 0, log.read_text()


@pytest.mark.slow
def test_a_stopped_job_is_no_success_and_submitting_again_resumes(cluster, add_node, tmp_path):
    from ray.job_submission import JobSubmissionClient

    add_node()
    gate, record = tmp_path / "go", cluster.results / "stopped"
    text = grid("g", level=[1, 2, 3], gate=str(gate), replicates=1)
    submit = ["submit", write_study(tmp_path, text, "stopped")]
    gate.write_text("1")
    job = re.search(r"as job (\w+)", studyrun(tmp_path, *submit, "--detach").stderr)[1]
    with started(tmp_path, *submit) as follower:
        until(lambda: f"already running as job {job}" in (tmp_path / "log.txt").read_text())
        other = studyrun(tmp_path, *submit, "--set", "seed=1", status=2).stderr
        assert f"as job {job}. Choose another --remote-out" in other
        kept = until(lambda: outcomes(record))
        JobSubmissionClient(cluster.url).stop_job(job)
        assert follower.wait(120) == 1
    gate.write_text("3")
    studyrun(tmp_path, *submit)
    assert kept.items() < outcomes(record).items()
    assert (
        len(json.loads((tmp_path / "results/stopped/guidelines.json").read_text())["grids"]["g"])
        == 3
    )


@pytest.mark.slow
def test_the_jobs_refusals_come_back_with_their_status(cluster, tmp_path):
    study = write_study(tmp_path, TINY + "[resources]\ngpus = 1\n", "greedy")
    assert "no node has that" in studyrun(tmp_path, "submit", study, status=2).stdout
    local = {"MLFLOW_TRACKING_URI": "sqlite:///mine.db"}
    refused = studyrun(tmp_path, "submit", study, "--set", "seed=1", status=2, env=local)
    assert "another name or --remote-out" in refused.stdout
    assert "left behind" not in refused.stderr  # this head is this machine
    wrong = {"RAY_AUTH_TOKEN": "wrong"}
    assert "wants its token" in studyrun(tmp_path, "submit", study, status=2, env=wrong).stderr
    nowhere = ["--address", f"http://127.0.0.1:{free_port()}"]
    assert (
        "no Ray cluster answers" in studyrun(tmp_path, "submit", study, *nowhere, status=2).stderr
    )
