"""Comparisons of estimators, on real Ray, Optuna and MLflow."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from harness import mirrored, studyrun
from scipy import stats

from studyrun.errors import UsageError
from studyrun.tuning.plan.study_file import load_study

ESTIMATOR = """
import numpy as np

def scaled(x, y, *, scale=3.0):
    return -0.5 * scale * np.log(1 - np.corrcoef(x[:, 0], y[:, 0])[0, 1] ** 2)

def broken(x, y, *, knob=1):
    raise ValueError("no estimate")
"""
NAME = "=A_1 & {b} $5%"
STUDY = """
[budget]
trials = 2
replicates = 2
confirmation_replicates = 12

[comparison.tasks]
search = { task = "correlated-gaussian", dimension = 1, information = [0.3, 1], samples = 200 }
confirm = { task = "correlated-gaussian", dimension = 1, information = [0.5, 0.8], samples = 200 }

[comparison.estimators]
KSG = "ksg"
Formula = "cca"
"=A_1 & {b} $5%" = { method = "own.py:scaled", scale = { low = 1.9, high = 2 } }
Broken = { method = "own.py:broken", knob = [1, 2] }
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    (folder / "own.py").write_text(ESTIMATOR)
    (folder / "versus.toml").write_text(STUDY)
    studyrun(folder, "run", "versus.toml", status=3)
    assert (
        "Broken has no tuned score"
        in studyrun(folder, "run", "versus.toml", "--trials", 3, status=3).stdout
    )
    return folder / "results" / "versus"


def test_each_estimator_keeps_its_own_score_from_the_same_budget_and_data(folder):
    table = pd.read_csv(folder / "comparison.csv").set_index(["estimator", "settings"])
    # It answers twice the truth when tuned, and three times untuned. No baseline stands in for it.
    assert table.bias_percent[f"'{NAME}"].tolist() == pytest.approx([95, 200], abs=15)
    assert table.index[-1] == (f"'{NAME}", "untuned")
    assert table.nmse.to_numpy() == pytest.approx(table.bias2 + table.variance)

    rows = pd.read_parquet(folder / "replicates.parquet")
    searched = rows[rows.stage == "search"].groupby("group").trial.nunique()
    assert searched.to_dict() == {NAME: 3, "KSG": 3}
    latest = rows[rows.after == 3].set_index(["group", "label"]).sort_index().estimate
    paired = latest[NAME, "untuned"].to_numpy() / 3 - latest["Formula", "untuned"].to_numpy()
    assert np.ptp(paired) < 1e-6


def test_the_ratios_intervals_allow_for_every_pair(folder):
    ratios = pd.read_csv(folder / "ratios.csv").set_index(
        ["estimator", "settings", "other_estimator"]
    )
    rows = pd.read_parquet(folder / "replicates.parquet").query("after == 3 and label == 'untuned'")
    one, other = (
        rows[rows.group == name].relative_error.to_numpy().reshape(2, 12) ** 2
        for name in ("KSG", "Formula")
    )
    left_out = np.log((one.sum(1)[:, None] - one) / (other.sum(1)[:, None] - other))
    error = math.sqrt(11 * left_out.var(1).sum()) / 2
    found = ratios.loc["KSG", "untuned", "Formula"]
    assert len(ratios) == 5 * 4
    assert found.ratio == pytest.approx(stats.gmean(one.mean(1) / other.mean(1)))
    t = math.log(found.high / found.low) / 2 / error
    assert stats.t.isf(0.025 / 10, 22) - 1e-6 <= t <= stats.t.isf(0.025 / 10, 11) + 1e-6


def test_names_stay_text_in_every_file_and_in_mlflow(folder):
    assert r"=A\_1 \& \{b\} \$5\% & tuned" in (folder / "comparison.tex").read_text()
    assert r"| =A\_1 &amp; {b} \$5% | tuned" in (folder / "comparison.md").read_text()
    assert (folder / "comparison.pdf").read_bytes().startswith(b"%PDF")
    assert (folder / "report.html").read_text().count("<img") == 1
    assert json.loads((folder / "guidelines.json").read_text())["comparison"]["proposals"] == 3
    client, parents, _ = mirrored(f"sqlite:///{folder.parent}/mlflow.db", "versus")
    artifacts = {each.path for each in client.list_artifacts(parents[NAME].info.run_id)}
    assert {"report.html", "comparison.png", "comparison.tex"} <= artifacts


@pytest.mark.parametrize("tasks", ["low-dimensional", "learners", "high-information"])
def test_the_shipped_tasks_suit_the_shipped_spaces(tasks):
    comparison = {"estimators": ["smile", "ksg", "auto", "paper"], "tasks": tasks}
    regimes = load_study({"name": "versus", "comparison": comparison}).regimes
    assert [(r.name, r.space.varies) for r in regimes] == [
        *(("SMILE", True), ("KSG", True), ("auto", False), ("paper", False))
    ]


def test_another_recipe_under_the_same_name_is_another_study():
    def meaning(recipe):
        comparison = {"estimators": {"A": recipe, "B": "ksg"}}
        return load_study({"name": "versus", "comparison": comparison}).meaning()

    assert meaning("paper") != meaning("demine")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"estimators": ["ksg"]}, "two or more"),
        ({"estimators": ["ksg", "smyle"]}, "Did you mean 'smile'"),
        ({"estimators": ["ksg", "leave-one-out"]}, "needs a known conditional"),
        ({"tasks": "learner"}, "Did you mean 'learners'"),
    ],
)
def test_mistakes_are_named_before_any_work(changes, cause):
    with pytest.raises(UsageError, match=cause):
        load_study({"name": "versus", "comparison": {"estimators": ["ksg", "cca"]} | changes})


def test_two_estimators_cannot_share_a_name(cli):
    assert "A is given twice" in cli("compare A=mine A=smile ksg", status=2)


def test_the_command_can_retry_failed_trials(cli, monkeypatch):
    def refuse(*given, **options):
        raise UsageError(f"retry_failed is {options['retry_failed']}")

    monkeypatch.setattr("studyrun.tuning.comparison.compare.run", refuse)
    assert "retry_failed is True" in cli("compare ksg cca --retry-failed", status=2)
