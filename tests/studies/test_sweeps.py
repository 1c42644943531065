"""A study whose regime spans tasks, N and M, and which ends with sweeps."""

import json
import lzma
import socket
from collections import Counter

import pandas as pd
import pytest
from harness import mirrored, studyrun, write_study

from studyrun.errors import UsageError
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.replicates import measure
from studyrun.tasks.cell import Cell
from studyrun.tuning import run as running
from studyrun.tuning.advice.advice import advise
from studyrun.tuning.advice.published import read_guidelines
from studyrun.tuning.plan.study_file import load_study
from studyrun.tuning.record import Record
from studyrun.tuning.search.scheduler import Scheduler

SEARCH = """
[budget]
trials = 2
replicates = 2
confirmation_replicates = 8
finalists = 1
follow_ups = false
sweep_replicates = 16

[space]
variant = "smile"
clip = { low = 2, high = 20, log = true, digits = 1 }
batch_size = { low = 1, high = 2, digits = 1, times = "M^0.5" }
critic = "sets"
preprocess = "standardise"
debias = true
width = 4
depth = 1
learning_rate = 0.05
stopping = "fixed"
max_epochs = 12

[[regime]]
name = "mi"
quantity = "mi"
search = [
    { task = "gaussian-mean", n = 3, noise = 0.4, samples = 100 },
    { task = "vector-mean", n = 3, noise = 0.8, dimension = 2, samples = 100 },
]
confirm = { task = "gaussian-mean", n = [2, 4], noise = 0.3, samples = [64, 144] }
start = { clip = 5, batch_size = "2*M^0.5" }
"""
SWEEPS = """
[[sweep]]
knob = "clip"
values = [0.01, 3, 10]
cells = { task = "gaussian-mean", n = 2, noise = 0.3, samples = 144 }

[[sweep]]
knob = "variant"
values = ["smile", "demi"]
cells = { task = "gaussian-mean", n = 2, noise = 0.3, samples = 144 }
"""


def load(folder, text, name="tiny"):
    return load_study(folder / write_study(folder, text, name))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweeps")
    write_study(folder, SEARCH + SWEEPS)
    studyrun(folder, "run", "tiny.toml")
    studyrun(folder, "publish", "tiny")
    return folder


def test_the_search_begins_at_its_start_and_proposes_round_rules(folder):
    first, second = (t.job.recipe for t in Record(folder / "results/tiny").series("mi/search"))
    assert (first["clip"], first["batch_size"]) == (5, "2*M^0.5")
    assert second["clip"] in (*range(2, 11), 20)
    assert second["batch_size"] in ("1*M^0.5", "2*M^0.5")


def test_a_sweep_finds_that_a_tiny_clip_is_unsafe_from_shared_fits(folder):
    clips, variants = read_guidelines(folder / "results/tiny").guidelines[0].sweeps
    assert clips.values[0].status == "worse"
    assert clips.centre.value > 1
    assert variants.values[0].recipe["clip"] == clips.best.value
    trials = Record(folder / "results/tiny").series("mi/sweep")
    assert {t.outcome.place["stacked"] for t in trials if not t.job.first} == {len(clips.values)}
    job = trials[-1].job
    numbers = range(job.first, job.first + job.replicates)
    alone = measure(Cell.from_table(job.cells[0]), Recipe(**job.recipe), numbers, 0, "sweep")
    assert trials[-1].measurements[0].estimates == pytest.approx(alone.estimates, abs=1e-3)
    table = pd.read_parquet(folder / "results/tiny/replicates.parquet").query("stage == 'sweep'")
    assert not table.duplicated(["clip", "replicate"]).any()


def test_advice_and_mlflow_give_the_same_safe_range(folder):
    advice = advise(100, n=3, findings=folder / "results/tiny")
    assert advice.recipe["batch_size"] in (10, 20)
    assert "0.01 costs" in advice.knobs[0].safe or "undecided" in advice.knobs[0].safe
    _, parents, _ = mirrored(f"sqlite:///{folder}/results/mlflow.db", "tiny")
    assert advice.knobs[0].safe in parents["mi"].data.tags["mlflow.note.content"]


def test_a_published_record_names_no_machine_and_rebuilds_its_findings(folder):
    content = lzma.decompress((folder / "dashboards/tiny/optuna.db.xz").read_bytes())
    assert str(folder).encode() not in content
    assert f'"host": {json.dumps(socket.gethostname())}'.encode() not in content
    studyrun(folder, "unpack", "dashboards/tiny", "--out", "again")
    assert "already holds" in studyrun(folder, "unpack", "dashboards/tiny", status=2).stderr
    record, study = Record(folder / "again/tiny"), load_study(folder / "tiny.toml")
    assert Scheduler(study, record).left == 0
    assert Scheduler(study.with_budget(trials=3), record).left > 0
    studyrun(folder, "publish", "tiny", "--out", "again", "--to", "again/pages")
    for name in "README.md", "guidelines.json":
        pages = folder / "dashboards/tiny", folder / "again/pages/tiny"
        assert len({(page / name).read_text() for page in pages}) == 1


def test_loading_twice_puts_each_published_trial_in_mlflow_once(folder):
    for _ in range(2):
        studyrun(folder, "load", "dashboards", "--out", "loaded")
    _, parents, trials = mirrored(f"sqlite:///{folder}/loaded/mlflow.db", "tiny (published)")
    assert trials == Counter(t.id for t in Record(folder / "results/tiny").trials)
    [guideline] = read_guidelines(folder / "dashboards/tiny").guidelines
    assert parents["mi"].data.metrics["nmse"] == guideline.nmse.value


def test_results_of_an_earlier_shipped_file_go_on_from_that_file(tmp_path, capsys):
    earlier = load(tmp_path, SEARCH, "quick")
    Record.of(earlier, tmp_path)
    resumed = running._as_in(tmp_path, load_study("quick"))
    assert resumed.meaning() == earlier.meaning()
    assert "was begun from an earlier quick.toml" in capsys.readouterr().err
    edited = load(tmp_path, SEARCH.replace("width = 4", "width = 5"), "quick")
    assert running._as_in(tmp_path, edited) is edited


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('knob = "clip"\nvalues = [1]', "values must be a list of 2"),
        ('knob = "clip"\nvalues = [-1, 2]', "clip must be a number above 0"),
        ('knob = "penalty"\nvalues = [1, 2]', "penalty has no effect on the recipes here"),
        ('knob = "contexts"\nvalues = [1, 2]', "no regime has a use for contexts"),
        ('knob = "clip"\nvalues = [1, 2]\naround = "paper"', "clip = 1.0 has no effect"),
        ('knob = "clip"\nvalues = [1, 2]\nregimes = "cmi"', "unknown regime with a truth 'cmi'"),
        ('knob = "clip"\nvalues = [1, 2]\neach = "sample"', "Did you mean 'samples'"),
    ],
)
def test_a_sweep_that_could_not_run_is_refused(tmp_path, entry, message):
    with pytest.raises(UsageError, match=f"sweep 1.*{message}"):
        load(tmp_path, f"{SEARCH}\n[[sweep]]\n{entry}")
