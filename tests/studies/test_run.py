"""Whole studies on real Ray, Optuna and MLflow."""

import json
import os
import re
import shutil
import signal
import urllib.request
from collections import Counter

import pandas as pd
import pytest
from harness import (
    CMI_REGIME,
    TINY,
    addresses,
    alive,
    family,
    free_port,
    grid,
    mirrored,
    outcomes,
    started,
    studyrun,
    until,
    write_study,
)

from studyrun.tuning.record import Record

HOSTILE = "<script>$x$ =1+1 *y*"
STUDY = TINY + CMI_REGIME.replace('name = "cmi"', f'name = "{HOSTILE}"')
TRIALS = 2 * (1 + 6 + 2 + 4)  # and the follow-ups, whose number depends on the winner


def main_trials(record):
    jobs = (trial.job for trial in Record(record).trials if trial.outcome)
    return sum(job.stage in ("search", "confirmation") for job in jobs)


@pytest.fixture(scope="module")
def survivor(tmp_path_factory):
    """A study that was killed, interrupted, and then finished. Returns its folder and output."""
    folder = tmp_path_factory.mktemp("odd name %41?")
    record, home = folder / "results" / "tiny", folder / "home"
    home.mkdir()
    run, kept = ["run", write_study(folder, STUDY)], {}
    for how, done, status in (signal.SIGKILL, 3, -signal.SIGKILL), (signal.SIGINT, 9, 130):
        with started(folder, *run, env={"HOME": str(home)}) as process:
            until(lambda done=done: len(outcomes(record)) >= done or process.poll())
            process.send_signal(signal.SIGSTOP)
            processes = family(process)
            assert addresses(processes) == {"127.0.0.1"}
            assert "in use" in studyrun(folder, *run, status=2).stderr
            os.killpg(process.pid, how) if how == signal.SIGINT else process.kill()
            process.send_signal(signal.SIGCONT)
            assert process.wait(120) == status, (folder / "log.txt").read_text()
            until(lambda processes=processes: not alive(processes), seconds=20)
        assert "Traceback" not in (folder / "log.txt").read_text()
        assert kept.items() <= outcomes(record).items()
        kept = outcomes(record)
    assert len(kept) < TRIALS
    printed = studyrun(folder, *run, env={"HOME": str(home)}).stdout
    assert kept.items() <= outcomes(record).items()
    assert not list(home.glob("*ray*"))
    return folder, printed


@pytest.fixture
def moved(survivor, tmp_path):
    shutil.copytree(survivor[0], tmp_path, dirs_exist_ok=True)
    return tmp_path


def database(folder):
    from studyrun.databases import sqlite_url

    return sqlite_url(folder / "results" / "mlflow.db")


def test_every_trial_is_recorded_and_mirrored_once(survivor):
    folder, _ = survivor
    recorded = outcomes(folder / "results" / "tiny")
    assert len(recorded) > main_trials(folder / "results" / "tiny") == TRIALS
    assert {(own["failure"], own["place"]["threads"]) for own in recorded.values()} == {(None, 1)}
    _, parents, trials = mirrored(database(folder), "tiny")
    assert (parents.keys(), trials) == ({"mi", HOSTILE}, Counter(recorded.keys()))


def test_the_published_numbers_come_from_fresh_seeds_on_unseen_truths(survivor):
    folder, printed = survivor
    record = folder / "results" / "tiny"
    text = (record / "guidelines.json").read_text()
    guideline = json.loads(text, parse_constant=pytest.fail)["guidelines"][0]
    table = pd.read_parquet(record / "replicates.parquet").query("group == 'mi'")
    finalist = guideline["confirmation"]["finalist"]
    own = table[(table.trial == finalist["trial"]) & (table.noise == 0.4)]
    assert set(table.query("noise == 0.4").stage) == {"confirmation", "path", "budget"}
    assert guideline["nmse"]["value"] == pytest.approx(((own.estimate / own.truth - 1) ** 2).mean())
    assert table.query("label == 'paper'").estimate.is_unique
    assert guideline["advice"] in " ".join(printed.split())

    client, parents, _ = mirrored(database(folder), "tiny")
    run = parents["mi"]
    assert run.data.tags["mlflow.note.content"].startswith(guideline["advice"])
    assert run.data.metrics["nmse"] == pytest.approx(guideline["nmse"]["value"])
    assert "report.html" in [artifact.path for artifact in client.list_artifacts(run.info.run_id)]


def test_the_report_stands_alone_and_keeps_text_as_text(survivor):
    page = (survivor[0] / "results" / "tiny" / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;$x$ =1+1 *y*" in page
    assert {source[:10] for source in re.findall(r'(?:src|href)="([^"#]+)', page)} == {"data:image"}


def test_a_finished_study_starts_no_ray_and_views_are_rebuilt_from_the_record(moved):
    record = moved / "results" / "tiny"
    views = {name: (record / name).read_bytes() for name in ("report.html", "guidelines.json")}
    done = studyrun(moved, "run", "tiny.toml", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert not re.search(r"\| +(ray|torch)$", done.stderr, re.MULTILINE)
    for path in [*map(record.joinpath, views), moved / "results" / "mlflow.db"]:
        path.unlink()
    studyrun(moved, "report", "tiny")
    assert {name: (record / name).read_bytes() for name in views} == views
    assert mirrored(database(moved), "tiny")[2] == Counter(outcomes(record).keys())


def test_a_moved_study_extends_and_the_ui_link_lands_on_its_report(moved):
    record = moved / "results" / "tiny"
    before = outcomes(record)
    studyrun(moved, "run", "tiny.toml", "--trials", 7)
    assert before.items() <= outcomes(record).items()
    assert main_trials(record) == TRIALS + 2 * (1 + 6)
    assert mirrored(database(moved), "tiny")[2] == Counter(outcomes(record).keys())

    again = moved / "again"
    (moved / "results").rename(again)
    port = free_port()
    with started(moved, "ui", "--out", again, "--port", port) as process:
        link = r"(?m)^tiny\n.*runs/(\w+)/artifacts/report.html"
        run = until(lambda: re.search(link, (moved / "log.txt").read_text()))[1]
        url = f"http://127.0.0.1:{port}/get-artifact?path=report.html&run_uuid={run}"
        with urllib.request.urlopen(url, timeout=60) as response:
            assert response.read() == (again / "tiny" / "report.html").read_bytes()
        processes = family(process)
        assert addresses(processes) == {"127.0.0.1"}
    until(lambda: not alive(processes), seconds=20)


def test_a_recorded_trial_runs_again_alone(survivor):
    printed = studyrun(survivor[0], "rerun", "tiny", 7).stdout
    gaps = re.findall(r"differ from these by at most (\S+)", printed)
    assert len(gaps) == 2
    assert max(map(float, gaps)) < 1e-4


def test_a_dry_run_counts_what_the_real_one_did(survivor, tmp_path):
    printed = studyrun(tmp_path, "run", write_study(tmp_path, STUDY), "--dry-run").stdout
    table = pd.read_parquet(survivor[0] / "results" / "tiny" / "replicates.parquet")
    trials, fits = map(int, re.search(r"(\d+) trials and (\d+) fits", printed).groups())
    assert trials == pytest.approx(table.trial.nunique(), abs=4)
    assert fits == pytest.approx(table.query("method == 'neural'").folds.fillna(1).sum(), rel=0.1)
    assert not (tmp_path / "results").exists()


def test_failures_are_recorded_with_their_causes_and_the_study_moves_on(tmp_path):
    moods = ["fine", "raises", "hangs", "dies", "greedy", "diverges"]
    text = "[resources]\ntrial_minutes = 0.1\n" + grid("moods", mood=moods, replicates=2)
    assert "4 trials failed" in studyrun(tmp_path, "run", write_study(tmp_path, text)).stdout
    status = studyrun(tmp_path, "status", "tiny").stdout
    for cause in "a <b>bad</b> draw", "trial_minutes = 0.1", "process died 4 times", "MemoryError":
        assert cause in status
    table = pd.read_parquet(tmp_path / "results" / "tiny" / "replicates.parquet")
    assert table.groupby("mood").diverged.mean().to_dict() == {"diverges": 1, "fine": 0}
    raised = re.search(r"trial (\d+) .*bad", status)[1]
    assert 'tasks.py", line' in studyrun(tmp_path, "rerun", "tiny", raised, status=1).stderr


@pytest.mark.slow
def test_a_study_in_which_everything_fails_stops_early_and_can_be_retried(tmp_path):
    regime = """
        [[regime]]
        name = "doomed"
        task = "tasks.py:Moody"
        mood = "raises"
        samples = 40
        search = { level = [1, 2] }
        confirm = { level = 3 }
    """
    study = write_study(tmp_path, TINY[: TINY.index("[[regime]]")] + regime)
    printed = studyrun(tmp_path, "run", study, "--trials", 1000, status=3).stdout
    assert "No guideline: every proposal failed" in printed
    assert len(outcomes(tmp_path / "results" / "tiny")) < 10 + os.cpu_count()
    printed = studyrun(tmp_path, "run", study, "--retry-failed", env={"MENDED": "1"}).stdout
    assert "error" in printed
    assert "failed" not in printed


def test_a_request_that_no_node_can_meet_is_refused(tmp_path):
    study = write_study(tmp_path, TINY + "[resources]\ncpus = 1000\n")
    assert "no node has that" in studyrun(tmp_path, "run", study, status=2).stderr
