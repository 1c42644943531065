"""`advise`, from the command line and from Python, and how a guideline shows itself."""

import json
import math
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from synthetic import HEADER, measurement, trial

from studyrun.cli import main
from studyrun.errors import UsageError
from studyrun.estimators.recipe import Recipe, load_recipe
from studyrun.tasks import TABLE_TASK
from studyrun.tuning.advice import published
from studyrun.tuning.advice.advice import advise
from studyrun.tuning.advice.nearest import Situation, nearest
from studyrun.tuning.analysis.study import Findings, RegimeFindings
from studyrun.tuning.report.views import guidelines_file
from studyrun.tuning.result import StudyResult
from studyrun.tuning.trial import BASELINES

X, NOISE = np.random.default_rng(0).normal(size=(2, 200))


@pytest.fixture
def studyrun(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"x": X, "y": 0.8 * X + 0.6 * NOISE}).to_csv("t.csv", index=False)

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["studyrun", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed
        return printed.err if status else printed.out

    return run


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


def regime(name, width, spread, **settings):
    """Its winner's estimates are `spread` off a truth of 1, so that is its relative error."""

    def cells(error, **more):
        estimates = 1 + error * np.resize([1, -1], 10)
        varied = [{**settings, **more, key: value} for value in (0.1, 0.2, 0.3)]
        return [measurement(cell, 1.0, estimates) for cell in varied]

    key = "noise" if "n" in settings else "information"
    trials = [trial(label, cells(0.9), "confirmation", 1) for label in BASELINES]
    trials.append(trial("proposal 1", cells(spread), "confirmation", 1, width=width))
    if name == "mi 50":
        larger = cells(spread / 4, samples=16_000)[2:]
        trials.append(trial("proposal 1", larger, "budget", 1, width=width))
    meaning = {"search": {key: [0.1, 0.2]}, "confirm": {key: [0.3]}, "space": {}}
    return RegimeFindings.of(name, {**settings, **meaning}, trials)


@pytest.fixture
def findings(studyrun, monkeypatch):
    learner, general = {"task": "gaussian-mean"}, {"task": "correlated-gaussian"}
    regimes = [
        regime("mi 5", 11, 0.1, **learner, quantity="mi", n=5, samples=1000),
        regime("mi 50", 12, 0.2, **learner, quantity="mi", n=50, samples=1000),
        regime("cmi", 13, 0.3, **learner, quantity="cmi", n=5, samples=1000),
        regime("small\n<script>", 14, 0.4, **general, dimension=2, samples=200),
        regime("large", 15, 0.5, **general, dimension=20, samples=20_000),
    ]
    found, path = Findings(HEADER, [], regimes, []), Path("guidelines.json")
    path.write_text(guidelines_file(found).to_json())
    monkeypatch.setattr(published, "shipped_findings", lambda: {"guidelines": path})
    return StudyResult(Path(), found, None)


@pytest.mark.parametrize(
    ("question", "width", "error", "outside"),
    [
        ("--n 8 --samples 1000", 11, 0.1, None),
        ("--n 30 --samples 1000 --dimension 1", 12, 0.2, None),
        ("--n 50 --samples 16000", 12, 0.05, None),
        ("--n 500 --samples 1000", 12, 0.2, "N = 500 lies outside what was studied, N = 5 to 50"),
        ("--n 5 --samples 1000 --dimension 3", 11, 0.1, "dimension = 3 lies outside"),
        ("--quantity CMI --n 5 --budget 50", 13, 0.3, "M = 50 lies outside"),
        ("--samples 1000 --dimension 3 --findings .", 14, 0.4, None),
        ("--samples 5000 --dimension 10 --findings guidelines", 15, 0.5, None),
        ("--samples 20000 --regime cmi", 13, 0.3, "M = 20,000 lies outside"),
    ],
)
def test_advice_is_the_nearest_guideline(studyrun, findings, question, width, error, outside):
    found = strictly(studyrun(f"advise {question} --json"))
    assert load_recipe(found["recipe_file"]) == Recipe(width=width)
    assert found["relative_error"]["value"] == pytest.approx(error)
    assert [cell["rmse"] for cell in found["evidence"]] == pytest.approx([error])
    assert found["outside"] == bool(outside)
    assert not outside or outside in found["warnings"][0]


@pytest.mark.parametrize("samples", [2000, 4000, 10_000])
def test_the_error_is_interpolated_between_the_budgets_that_were_run(findings, samples):
    found = advise(samples, n=50)
    assert found.relative_error.value == pytest.approx(0.2 * (1000 / samples) ** 0.5)
    assert "interpolated" in found.warnings[1]


def test_advice_gives_the_budget_for_an_error(studyrun, findings):
    # The error falls as 1/√M, from 20% at 1,000 rows.
    assert "10% takes about 4,000 rows" in " ".join(studyrun("advise --n 50 --samples 99").split())


def test_an_estimate_can_follow_a_study_of_a_table(studyrun):
    def on_a_table(method):
        cell = replace(measurement({"samples": 99}, math.nan, [0.3, 0.4]), intervals=[[0, 1]] * 2)
        trials = [
            trial("paper-honest", [cell], "confirmation", 1),
            trial("proposal 1", [cell], "confirmation", 1, method=method),
        ]
        meaning = {"task": TABLE_TASK, "search": {}, "confirm": {}, "space": {}}
        return RegimeFindings.of(method, meaning, trials)

    found = Findings(HEADER, [], [on_a_table("cca"), on_a_table("ksg")], [])
    Path("found.json").write_text(guidelines_file(found).to_json())
    assert "0.350 nats" in repr(published.read_guidelines("found.json").lower_bounds[0])
    assert "no guideline with an error" in studyrun("advise --samples 9 --findings found.json", 2)
    line = "estimate t.csv --x x --y y --recipe found.json --json"
    assert "--regime must be one of cca, ksg" in studyrun(line, status=2)
    assert strictly(studyrun(f"{line} --regime ksg"))["method"] == "ksg"


def test_the_error_is_that_at_the_nearest_n(studyrun, findings):
    table = json.loads(Path("guidelines.json").read_text())
    small, large = (entry["confirmation"]["finalist"]["cells"] for entry in table["guidelines"][:2])
    small += large
    Path("guidelines.json").write_text(json.dumps({**table, "guidelines": table["guidelines"][:1]}))
    found = strictly(studyrun("advise --n 40 --samples 1000 --json"))
    assert found["relative_error"] == {"value": pytest.approx(0.2), "low": None, "high": None}
    assert found["warnings"][0] == "You have N = 40, and this was measured at N = 50."


def test_advice_names_its_evidence_and_overwrites_no_recipe(studyrun, findings):
    Path("recipe.toml").write_text("width = 3\n")
    said = " ".join(studyrun("advise --n 8 --samples 1000").split())
    assert "error of 10.0% (10.0–10.0%) of the truth" in said
    assert "'mi 5' of the study '=1+1': 10 fresh draws" in said
    assert "You have N = 8, and this was measured at N = 5." in said
    assert (load_recipe("recipe.toml").width, load_recipe("recipe-2.toml").width) == (3, 11)
    assert "not of 'ismi'" in studyrun("advise --quantity ismi --samples 100", status=2)


def test_an_estimate_can_follow_a_studys_guideline(studyrun, findings):
    line = "estimate t.csv --x x --y y --recipe guidelines.json --json"
    found = strictly(studyrun(line))
    assert found["recipe"]["width"] == 14
    assert "dimension = 1 lies outside" in found["warnings"][-1]


def test_advice_from_python_takes_a_result_and_writes_no_file(findings):
    before = set(Path().iterdir())
    advice = advise(1000, dimension=3, findings=findings)
    assert (advice.regime, advice.recipe["width"]) == ("small\n<script>", 14)
    assert advise(1000, dimension=3, findings=[Path("guidelines.json")]).recipe == advice.recipe
    assert set(Path().iterdir()) == before
    with pytest.raises(UsageError, match="findings must be a study's result, folder or name"):
        advise(1000, findings=3)


def test_results_show_their_recipe_and_keep_names_as_text(findings):
    advice = advise(1000, dimension=3, findings=findings)
    for result in findings, findings.guidelines[3], advice:
        assert "width = 14" in " ".join(repr(result).split())
        assert "&lt;script&gt;" in result._repr_html_()
        assert "<script>" not in result._repr_html_()


def test_a_guideline_that_keeps_the_baseline_also_gives_the_best_searched_recipe():
    settings = {"task": "correlated-gaussian", "samples": 200}
    guideline = regime("behind", 7, 3.0, **settings).guideline
    assert (guideline.recipe["width"], guideline.nmse.value) == (100, pytest.approx(0.81))
    best = guideline.best_searched
    assert (best.recipe["width"], best.nmse.value) == (7, pytest.approx(9))
    assert (
        "best is MINE with batch fraction = 0.1, M₀ = 5 and width = 7. Its error is 300%"
        in " ".join(repr(guideline).split())
    )


@pytest.mark.parametrize(("question", "needs"), [({}, False), ({"quantity": "cmi", "n": 20}, True)])
def test_shipped_advice_knows_whether_its_recipe_runs_on_a_table(question, needs):
    assert advise(10_000, **question).needs_a_task == needs


def test_a_regime_of_several_budgets_gives_the_error_at_the_nearest():
    def cells(scale):
        return [
            measurement({**settings, "samples": m}, 1.0, 1 + scale * error * np.resize([1, -1], 10))
            for m, error in [(500, 0.4), (8000, 0.1)]
        ]

    settings = {"task": "correlated-gaussian", "dimension": 2}
    trials = [trial(label, cells(2), "confirmation", 1) for label in BASELINES]
    trials.append(trial("proposal 1", cells(1), "confirmation", 1, width=8))
    meaning = {"search": {"samples": [1000]}, "confirm": {"samples": [500, 8000]}, "space": {}}
    guideline = RegimeFindings.of("any", settings | meaning, trials).guideline
    study = replace(published.read_guidelines("auto"), guidelines=[guideline])
    found = [nearest([study], Situation(m)).precedent.nmse.value for m in (600, 7000)]
    assert found == pytest.approx([0.4**2, 0.1**2])
