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
from studyrun.runtime.placement import gpu_share

pytestmark = pytest.mark.filterwarnings("ignore")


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
    text = grid("g", level=list(range(1, 31)), pause=0.3, gate=str(gate), replicates=1)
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
        open_until(30, lambda: process.poll() is not None)

    log = (tmp_path / "log.txt").read_text()
    assert process.returncode == 0, log
    assert "hunter2" not in log
    assert late.node_id[:8] in places()
    assert [outcome["failure"] for outcome in outcomes(record).values()] == [None] * 30
    trials = mirrored(f"sqlite:///{cluster.results}/mlflow.db", "rough")[2]
    assert trials == Counter(outcomes(record).keys())
    fetched = tmp_path / "results" / "rough" / "report.html"
    assert fetched.read_bytes() == (record / "report.html").read_bytes()


def test_every_gpu_gets_trials_and_no_trial_sees_anothers(cluster, add_node, tmp_path):
    add_node(cpus=2, gpus=2), add_node(cpus=2, gpus=2)
    text = grid("g", level=list(range(1, 25)), pause=1.5, replicates=1)
    studyrun(tmp_path, "submit", write_study(tmp_path, text, "gpus"))
    places = [outcome["place"] for outcome in outcomes(cluster.results / "gpus").values()]
    used = {(place["node"], place["visible_gpus"]) for place in places}
    assert sorted(gpu for _, gpu in used) == ["0", "0", "1", "1"]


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


@pytest.mark.parametrize(
    ("nodes", "most", "trials", "share"),
    [
        ([(8, 0)], 4, 100, 0),
        ([(0, 0), (16, 1)], 4, 100, 0.25),
        ([(16, 1)], 1, 100, 1),
        ([(16, 1), (8, 4)], 4, 100, 0.5),
        ([(64, 4)], 4, 4, 1),
    ],
)
def test_gpus_are_shared_only_as_far_as_all_stay_in_use(nodes, most, trials, share):
    assert gpu_share(nodes, 1, most, trials) == share
