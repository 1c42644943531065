"""The findings in dashboards/, and what is made from them."""

import json
import re
import shutil
from pathlib import Path

import pytest
from harness import mirrored, studyrun

from studyrun.errors import UsageError
from studyrun.reporting.numbers import format_number
from studyrun.tuning.advice.advice import advise
from studyrun.tuning.advice.published import findings_in, read_guidelines
from studyrun.tuning.analysis.safe_ranges import finding
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.archive import unpack
from studyrun.tuning.plan.study_file import shipped_studies
from studyrun.tuning.record import Record
from studyrun.tuning.report.index import write_index
from studyrun.tuning.report.views import guidelines_file

DASHBOARDS = Path(__file__).parents[2] / "dashboards"
OF_GUIDELINES = [
    *("The settings", "The error to expect", "Safe ranges", "Each variant at its own best"),
    *("Knobs that interact", "When to trust no estimate"),
]


def test_the_index_is_what_the_published_studies_give(tmp_path):
    copy = shutil.copytree(DASHBOARDS, tmp_path / "dashboards")
    (copy / "README.md").write_text("Notes of my own")
    assert "did not write it" in studyrun(tmp_path, "index", status=2).stderr
    (copy / "README.md").unlink()
    studyrun(tmp_path, "index")
    assert (copy / "README.md").read_text() == (DASHBOARDS / "README.md").read_text()


@pytest.mark.parametrize(
    ("published", "sections"),
    [
        ({"auto": "auto"}, ["Your own data"]),
        ({"guidelines": "guidelines"}, OF_GUIDELINES),
        ({"paper": "paper"}, ["The paper's claims"]),
        ({"estimators": "estimators"}, ["Estimators compared"]),
        # Studies of a user's own, which only share a shipped one's name.
        ({"auto": "auto", "guidelines": "auto"}, ["Your own data", "The study guidelines"]),
        ({"auto": "quick", "guidelines": "auto"}, ["The study auto", "The study guidelines"]),
    ],
)
def test_the_index_has_sections_for_whatever_is_published(tmp_path, published, sections):
    with pytest.raises(UsageError, match="holds no published study"):
        write_index(tmp_path)
    for name, source in published.items():
        (tmp_path / name).mkdir()
        shutil.copy(DASHBOARDS / source / "guidelines.json", tmp_path / name)
    page = write_index(tmp_path).read_text()
    assert re.findall("^## (.*)", page, re.MULTILINE) == [*sections, "The studies"]
    assert set(re.findall(r"\((\w+)/README.md\)", page)) == published.keys()
    assert ("found the settings above" in page) == ("The settings" in sections)


@pytest.mark.parametrize("name", findings_in(DASHBOARDS))
def test_a_published_file_opens_whole_and_agrees_with_its_recommendations(name):
    def keys(value, place=""):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            yield f"{place}/{key}"
            if isinstance(item, dict | list):
                yield from keys(item, f"{place}/{key}")

    stored, study = (
        (DASHBOARDS / name / "guidelines.json").read_text(),
        read_guidelines(DASHBOARDS / name),
    )
    assert set(keys(json.loads(stored))) <= set(keys(json.loads(study.to_json())))
    for guideline in study.guidelines:
        chosen = guideline.recommended
        assert (chosen.recipe, chosen.nmse) == (guideline.recipe, guideline.nmse)


def test_they_stay_small():
    assert sum(path.stat().st_size for path in DASHBOARDS.rglob("*")) < 5_000_000


@pytest.mark.parametrize("name", [path.parent.name for path in DASHBOARDS.glob("*/optuna.db.xz")])
def test_findings_are_what_the_record_of_the_shipped_file_gives(name, tmp_path):
    unpack(DASHBOARDS / name, tmp_path)
    record = Record(tmp_path)
    assert record.header["study"]["source"] == shipped_studies()[name].read_text()
    rebuilt, stored = guidelines_file(Findings.of(record)), read_guidelines(name)
    for now, then in zip(rebuilt.guidelines, stored.guidelines, strict=True):
        assert (now.advice, now.caveats, now.recipe) == (then.advice, then.caveats, then.recipe)
        assert list(map(finding, now.sweeps)) == list(map(finding, then.sweeps))
        assert now.confirmation.replicates >= 16


def test_the_index_and_advise_give_one_answer():
    advice, page = advise(5000, quantity="cmi", n=20), (DASHBOARDS / "README.md").read_text()
    for knob in advice.knobs:
        assert f"- {knob.name}: {knob.use}" in page
    assert f"- error: {format_number(100 * advice.relative_error.value)}%" in page


def test_a_study_that_was_published_without_its_record_loads_once(tmp_path):
    (source := tmp_path / "published" / "tiny").mkdir(parents=True)
    shutil.copy(Path(__file__).parent / "stored/2/guidelines.json", source)
    (source / "README.md").write_text("| command |")
    for _ in range(2):
        studyrun(tmp_path, "load", "published")
    uri = f"sqlite:///{tmp_path}/results/mlflow.db"
    client, parents, trials = mirrored(uri, "tiny (published)")
    [guideline] = json.loads((source / "guidelines.json").read_text())["guidelines"]
    assert set(trials.values()) == {1}
    assert parents["mi"].data.metrics["nmse"] == guideline["nmse"]["value"]
    report = client.download_artifacts(parents["mi"].info.run_id, "report.html", str(tmp_path))
    page = Path(report).read_text()
    assert "How many samples" in page
    assert "| command |" in page
