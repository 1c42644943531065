"""The findings in dashboards/, and what is made from them."""

import json
import re
import shutil
import zlib
from pathlib import Path

import pytest
from harness import mirrored, studyrun

from studyrun.errors import UsageError
from studyrun.tuning.advice.published import findings_in, read_guidelines
from studyrun.tuning.report.index import write_index

DASHBOARDS = Path(__file__).parents[2] / "dashboards"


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
        ({"auto": "auto"}, ["Your own data", "How many samples"]),
        ({"guidelines": "guidelines"}, ["MINE's own variants and knobs"]),
        ({"paper": "paper", "staircase": "staircase"}, ["The paper's claims"]),
        # Studies of a user's own, which only share a shipped one's name.
        ({"auto": "quick", "wide": "auto"}, ["The study auto", "The study wide"]),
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


def test_they_stay_small_in_git_and_in_the_wheel():
    files = [path for path in DASHBOARDS.rglob("*") if path.is_file()]
    assert sum(len(zlib.compress(path.read_bytes())) for path in files) < 3_000_000


def test_loading_twice_puts_each_result_in_mlflow_once(tmp_path):
    source = shutil.copytree(DASHBOARDS / "auto", tmp_path / "published" / "auto")
    for _ in range(2):
        studyrun(tmp_path, "load", "published")
    client, parents, trials = mirrored(
        f"sqlite:///{tmp_path}/results/mlflow.db", "auto (published)"
    )
    [guideline] = json.loads((source / "guidelines.json").read_text())["guidelines"]
    assert set(trials.values()) == {1}
    assert parents["auto"].data.metrics["nmse"] == guideline["nmse"]["value"]
    report = client.download_artifacts(parents["auto"].info.run_id, "report.html", str(tmp_path))
    page = Path(report).read_text()
    assert page.count("data:image/svg") == 4
    assert "How many samples" in page
    assert "| command |" in page
