"""A user's knobs reach every view as they were spelt, with none of the user's code at hand."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic import HEADER, measurement, trial

from studyrun.reporting.html_page import as_html
from studyrun.reporting.tracking import Tracking
from studyrun.tuning.analysis.study import Findings, RegimeFindings
from studyrun.tuning.report.mirror import RecordMirror
from studyrun.tuning.report.page import study_page
from studyrun.tuning.report.views import replicate_table
from studyrun.tuning.trial import BASELINES, Outcome
from studyrun.tuning.wording import describe_recipe

# All but the first two are also the names of a setting, a column, a parameter or a shipped knob.
KNOBS = {"n_neighbors": 7, "beta": 0.5, "noise": 2.5, "estimate": "mean", "stage": 2}
KNOBS |= {"clip": 0.1, "penalty": 0.1, "contexts": 3, "critic": "quadratic", "width": 100}
MEANING = {
    "task": "task.py:Mine",
    "samples": 100,
    "search": {"noise": [0.1]},
    "confirm": {"noise": [0.2]},
    "space": {"n_neighbors": [3, 7], "clip": [0.1, 0.2]},
}
PLACE = {"processor": "any", "threads": 1, "device": "cpu", "torch": "2"}


@pytest.fixture(scope="module")
def findings():
    def ran(number, label, error, stage="confirmation"):
        estimates = 1 + error * np.resize([1, -1.1], 10)
        cells = [
            measurement({"noise": noise, "samples": 100}, 1.0, estimates) for noise in (0.1, 0.2)
        ]
        job = trial(label, cells, stage, after=int(stage == "confirmation")).job
        if label not in BASELINES:
            job = replace(job, recipe={"method": "object:knn", **KNOBS})
        return replace(trial(label, cells), id=number, job=job, outcome=Outcome(cells, place=PLACE))

    trials = [ran(0, "proposal 1", 0.1, "search"), ran(1, "proposal 1", 0.1)]
    trials += [ran(number, label, 0.5) for number, label in enumerate(BASELINES, 2)]
    header = HEADER | {"id": "1", "files": {"object:knn": ""}}
    header["study"] = HEADER["study"] | {"path": None}
    header["meaning"] = {"seed": 0, "regime": {"mi": MEANING}, "grid": {}}
    return Findings(header, trials, [RegimeFindings.of("mi", MEANING, trials)], [])


def test_in_the_report(findings):
    [guideline], page = findings.guidelines, as_html(study_page(findings))
    for knob, value in KNOBS.items():
        assert f"{knob} = {value}" in guideline.advice
    assert not any(word in " ".join(guideline.caveats) for word in ("drift", "M₀", "Gaussian fit"))
    assert '<td class="text">n_neighbors</td>' in page
    assert "τ" not in page
    assert "method=knn,\n    n_neighbors=7," in page
    assert "studyrun.run(study, trials=1)" in page


def test_a_variants_knob_is_not_taken_for_the_shipped_one_of_its_name():
    recipe = {"variant": "loss.py:mine", "alpha": 0.01, "learning_rate": 0.01}
    assert describe_recipe(recipe) == "loss.py:mine with alpha = 0.01 and learning rate = 0.01"


def test_in_the_table_of_replicates(findings):
    table = replicate_table(findings.trials)
    first = table.iloc[0]
    assert (first.n_neighbors, first.noise, first.task_noise) == (7, 2.5, 0.1)
    assert (first.knob_estimate, first.estimate, first.knob_contexts) == ("mean", 1.1, 3)
    paper = table[table.label == "paper"]
    assert (paper.noise.isna().all(), set(paper.task_noise)) == (True, {0.1, 0.2})


def test_in_mlflow(findings, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    tracking = Tracking(tmp_path, None)
    RecordMirror(tracking, findings.header).add(findings.trials[0])
    [run] = tracking.client().search_runs(["1"], "params.n_neighbors = '7'")
    wanted = {"stage": "search", "knob_stage": "2", "estimate": "mean", "noise": "2.5"}
    assert run.data.params.items() >= wanted.items()
