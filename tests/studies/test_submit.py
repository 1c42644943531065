"""What `submit` decides before a job runs, against a stand-in for Ray's client."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import TASKS, grid, write_study
from ray.job_submission import JobStatus

from studyrun.runtime.jobs import Jobs


@pytest.fixture
def submitted(cli, tmp_path, monkeypatch):
    """The jobs of a cluster on another machine, which all run for ever."""
    jobs = []

    def submit_job(**job):
        jobs.append(SimpleNamespace(**job, submission_id=f"j{len(jobs)}", status=JobStatus.RUNNING))
        return jobs[-1].submission_id

    client = SimpleNamespace(list_jobs=lambda: jobs, submit_job=submit_job)
    monkeypatch.setattr("ray.job_submission.JobSubmissionClient", lambda address: client)
    monkeypatch.setattr(Jobs, "head_is_this_machine", lambda self: False)
    monkeypatch.setattr(Jobs, "follow", lambda self, job: 1)
    write_study(tmp_path, grid("g", level=1))
    return jobs


def test_only_the_same_study_is_taken_for_the_running_one(cli, submitted):
    submit = "submit tiny.toml --detach"
    cli(submit)
    Path("tiny.toml").write_text("title = 'New words'\n" + grid("g", level=1))
    Path("tasks.py").write_text(f"# A comment changes nothing.\n{TASKS}")
    assert "already running as job j0" in cli(f"{submit} --remote-out ./results/")

    refusal = "as job j0. Choose another --remote-out"
    assert refusal in cli(f"{submit} --set seed=1", status=2)
    assert refusal in cli(f"{submit} --replicates 2", status=2)
    Path("tasks.py").write_text(TASKS.replace("x + y", "x - y"))
    assert refusal in cli(submit, status=2)
    assert "Submitted tiny as job j1" in cli(f"{submit} --remote-out other")


def test_only_the_same_bounds_are_taken_for_the_running_ones(cli, submitted):
    bounds = "bounds ridge --address http://127.0.0.1:9 --n"
    cli(f"{bounds} 5", status=1)
    assert "already running" in cli(f"{bounds} 5", status=1)
    for other in "6", "5 --fits 30", "5 --set penalty=3", "5 --seed 1":
        assert "Choose another --remote-out" in cli(f"{bounds} {other}", status=2)
    cli(f"{bounds} 6 --remote-out other", status=1)
    assert "--out=other" in submitted[1].entrypoint


def test_nothing_is_submitted_that_could_not_be_uploaded_or_fetched(cli, submitted):
    Path("results/tiny").mkdir(parents=True)
    Path("results/tiny/report.html").write_text("mine")
    assert "did not write it" in cli("submit tiny.toml", status=2)
    with Path("large.bin").open("wb") as file:
        file.truncate(99 * 2**20 + 900_000)  # which fits, but for the package
    Path("tiny.toml").write_text("files = ['large.bin']\n" + grid("g", level=1))
    assert "large.bin is 99.9, and Ray takes at most 100" in cli("submit tiny.toml", status=2)
    assert not submitted


@pytest.mark.parametrize(
    ("uri", "goes"),
    [
        ("http://127.0.0.1:5000", False),
        ("http://me:hunter2@LOCALHOST:5000", False),
        ("http://[::1]:5000", False),
        ("http://0.0.0.0:5000", False),
        ("postgresql+psycopg2://127.0.0.2/mlflow", False),
        ("sqlite:///mlflow.db", False),
        ("https://mlflow.example", True),
        ("databricks", True),
        ("arn:aws:sagemaker:us-east-1:123:mlflow-tracking-server/mine", True),
    ],
)
def test_a_tracking_uri_goes_along_only_if_it_means_the_same(
    cli, submitted, monkeypatch, uri, goes
):
    settings = {"MLFLOW_TRACKING_URI": uri, "MLFLOW_TRACKING_PASSWORD": "hunter2"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    said = cli("submit tiny.toml --detach")
    sent = submitted[0].runtime_env["env_vars"]
    assert {name: sent[name] for name in settings if name in sent} == (settings if goes else {})
    assert ("left behind" in said, "hunter2" in said) == (not goes, False)
