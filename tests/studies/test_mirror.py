"""What MLflow is told, and where."""

import json
import tomllib
from pathlib import Path

import pytest

from studyrun.reporting.experiment import description
from studyrun.reporting.tracking import Tracking
from studyrun.tuning.advice.published import read_guidelines
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.record import Record
from studyrun.tuning.report.live_mirror import LiveMirror


@pytest.mark.parametrize(
    ("uri", "local"),
    [
        (None, True),
        ("sqlite:////data/mlflow.db", True),
        ("postgresql+psycopg2://db.example/mlflow", True),
        ("https://mlflow.example", False),
        ("databricks", False),
        ("databricks://profile", False),
        ("arn:aws:sagemaker:us-east-1:123:mlflow-tracking-server/mine", False),
        ("azureml://eastus.example/mlflow/v1.0/subscriptions/1", False),
    ],
)
def test_only_a_bare_database_is_given_a_folder_for_artifacts(tmp_path, uri, local):
    assert (Tracking(tmp_path, uri).artifact_location("id") is not None) == local


def test_a_description_ends_with_a_whole_paragraph_or_word():
    paragraph = "Use a recipe. " * 70 + "The end."
    *kept, last = description([paragraph] * 24).split("\n\n")
    assert (kept, last) == ([paragraph] * 4, "And 20 more, in report.html.")
    cut = description(["cross-fitted " * 1000])
    assert (len(cut) < 5000, cut[-15:]) == (True, " cross-fitted …")


def test_a_published_regime_that_is_hopeless_is_not_described_with_a_recipe_to_use():
    published = Path(__file__).parents[2] / "dashboards" / "guidelines" / "guidelines.json"
    entries = json.loads(published.read_bytes())["guidelines"]
    for entry, guideline in zip(entries, read_guidelines(published).guidelines, strict=True):
        doubted = any("answering 0" in caveat for caveat in entry["caveats"])
        if doubted:
            assert not guideline.advice.startswith(("Use", "Keep"))
        else:
            assert guideline.advice == entry["advice"]


def test_trials_are_nested_again_after_their_regimes_run_is_deleted(cli, finished):
    cli("report tiny")
    record, tracking = Record(finished), Tracking(finished.parent, None)
    client, findings = tracking.client(), Findings.of(record)
    running = LiveMirror(tracking, record, pytest.fail)
    assert running.publish(findings)

    def regime_and_trials():
        runs = client.search_runs(["1"])
        [regime] = (run.info.run_id for run in runs if run.info.run_name == "mi")
        return regime, [run for run in runs if run.data.tags.get("mlflow.parentRunId") == regime]

    count = len(regime_and_trials()[1])
    for mirror in running, LiveMirror(tracking, record, pytest.fail):
        regime, trials = regime_and_trials()
        client.delete_run(regime)
        client.delete_run(trials[0].info.run_id)
        assert mirror.publish(findings)
        assert len(regime_and_trials()[1]) == count > 1


def test_a_regimes_run_leads_to_its_recipe_and_to_trials_that_can_be_ranked(cli, finished):
    cli("report tiny")
    client = Tracking(finished.parent, None).client()
    tags, runs = client.get_experiment("1").tags, client.search_runs(["1"])
    [regime] = (run for run in runs if run.info.run_name == "mi")
    assert tags["mlflow.note.content"].startswith(
        f"[**Open the report**](#/experiments/1/runs/{regime.info.run_id}/artifacts/report.html"
    )
    recipe = Path(client.download_artifacts(regime.info.run_id, "recipe.toml")).read_text()
    assert tomllib.loads(recipe) == read_guidelines(finished).guidelines[0].recipe
    view = json.loads(tags[f"mlflow.sharedViewState.{regime.info.run_id}"])
    stages = {run.data.params["stage"] for run in client.search_runs(["1"], view["searchFilter"])}
    assert {"search", "confirmation"} <= stages <= {"search", "confirmation", "path"}
    assert len({run.info.run_name for run in runs}) == len(runs)
