"""The findings in dashboards/, and what is made from them."""

import json
import shutil
from pathlib import Path

from harness import mirrored, studyrun

from studyrun.reporting.drawing import compact

DASHBOARDS = Path(__file__).parents[2] / "dashboards"


def test_the_index_is_what_the_published_studies_give(tmp_path):
    copy = shutil.copytree(DASHBOARDS, tmp_path / "dashboards")
    (copy / "README.md").write_text("Notes of my own")
    assert "did not write it" in studyrun(tmp_path, "index", status=2).stderr
    (copy / "README.md").unlink()
    studyrun(tmp_path, "index")
    assert (copy / "README.md").read_text() == (DASHBOARDS / "README.md").read_text()
    shutil.rmtree(copy / "paper")
    assert "lacks a finished paper" in studyrun(tmp_path, "index", status=2).stderr


def test_they_stay_small():
    assert sum(path.stat().st_size for path in DASHBOARDS.rglob("*")) < 10_000_000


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
    assert Path(report).read_text().count("data:image/svg") == len(list(source.glob("*.svg")))


def test_a_compact_figure_keeps_its_text():
    words = b'a x="0.00123" style="bold"'
    text = b'<text x="1.23456" style="opacity: 0.25">%s</text>' % words
    short = b'<text x="1.2" class="s0">%s</text>' % words
    svg = b'<style></style>\n<g id="text_1">\n  %s\n  %s\n</g>' % (text, text)
    assert compact(svg) == b"<style>.s0{opacity: 0.25}</style><g>%s%s</g>" % (short, short)
