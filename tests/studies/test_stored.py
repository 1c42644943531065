"""A tiny study of each released format. Its database is kept as SQL, which a diff can show."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from studyrun.registry import UserCode
from studyrun.tuning.advice.published import read_guidelines
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.plan.study_file import load_study
from studyrun.tuning.record import FORMAT_VERSION, Record
from studyrun.tuning.report.views import write_views
from studyrun.tuning.search.proposals import Proposer
from studyrun.tuning.search.scheduler import Scheduler
from studyrun.tuning.search.worker import measure_jobs, run_jobs

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    source = STORED / str(request.param)
    with closing(sqlite3.connect(tmp_path / "optuna.db")) as database:
        database.executescript((source / "optuna.sql").read_text())
    assert Record(tmp_path).header["format_version"] == request.param
    return source


def assert_within(old, new):
    if isinstance(old, dict):
        for key in old:
            assert_within(old[key], new[key])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_within(*pair)
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old)


def test_it_gives_all_that_it_gave_then(stored, tmp_path):
    record = Record(tmp_path)
    write_views(Findings.of(record), tmp_path)
    then, now = ((path / "guidelines.json").read_text() for path in (stored, tmp_path))
    old, new = json.loads(then), json.loads(now)
    # Since 0.5.0 no error is extrapolated unless shown to fall, which 2 replicates cannot do.
    for wanted in (old["guidelines"][0]["confirmation"].get("budget") or {}).get("wanted", []):
        if wanted["needed"]["basis"] == "perhaps":
            wanted["needed"] = {"samples": max(400, wanted["at_the_floor"]), "basis": "at least"}
    assert_within(old, json.loads(read_guidelines(stored).to_json()))
    # A report is worded afresh from the record's numbers, with a caveat for each that it had.
    for before, after in zip(old["guidelines"], new["guidelines"], strict=True):
        assert len(before.pop("caveats")) <= len(after["caveats"])
        assert before.pop("advice").split()[0] == after["advice"].split()[0]
    assert_within(old, new)
    assert read_guidelines(tmp_path).to_json() == now
    estimates = [e for trial in record.trials for c in trial.measurements for e in c.estimates]
    assert pd.read_parquet(tmp_path / "replicates.parquet").estimate.tolist() == estimates


def test_its_seeds_still_give_its_estimates(stored, tmp_path):
    for trial in [trial for trial in Record(tmp_path).trials if trial.job.stage == "grid"]:
        job = replace(trial.job, recipe=trial.job.recipe | {"precision": "float32"})
        [again], [recorded] = measure_jobs([job], UserCode(), "cpu")[0], trial.measurements
        assert again.estimates == pytest.approx(recorded.estimates, abs=0.02)


def test_it_stays_finished_and_can_be_extended(stored, tmp_path):
    study = load_study(str(stored / "tiny.toml"))
    record = Record.of(study, tmp_path)
    assert Scheduler(study, record).left == 0
    longer = study.with_budget(trials=3)
    scheduler, propose = Scheduler(longer, record), Proposer(longer, record)
    while trial := scheduler.start(propose):
        record.finish(trial, run_jobs([trial.job], study.code, 1, 0)[0])
        scheduler.finished(trial)
    guideline = Findings.of(Record(tmp_path)).regimes[0].guideline.confirmation
    assert (guideline.proposals, len(guideline.plain)) == (3, 2)
