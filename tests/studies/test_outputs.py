"""No command replaces or deletes a user's file, and each says so when it cannot write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from studyrun.errors import UsageError
from studyrun.outputs import save, written_by_studyrun
from studyrun.runtime import result_archive
from studyrun.runtime.folders import locked
from studyrun.tuning.folder import VIEWS

ROOT = Path(__file__).parents[2]
BOUNDS = "bounds ridge --n 4 --fits 20 --indices 0 --in-process"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "mine"),
    [
        ("publish tiny --to .", "tiny/README.md"),
        ("publish tiny --to .", "tiny/guidelines.json"),
        ("publish tiny --to .", "tiny/figure-2.svg"),
        ("index .", "README.md"),
        ("publish tiny --to .", "tiny/optuna.db.xz"),
        ("run tiny.toml --out .", "tiny/report.html"),
        *(("report tiny", f"results/tiny/{name}") for name in VIEWS),
        (BOUNDS, "results/bounds-ridge/report.html"),
        (BOUNDS, "results/bounds-ridge/bounds.json"),
        ("estimate unread.csv --x a --y b --report page.html", "page.html"),
        ("advise --samples 1000 --write mine.toml", "mine.toml"),
    ],
)
def test_a_users_file_stops_the_command_before_it_writes_any(cli, finished, tmp_path, line, mine):
    Path(mine).parent.mkdir(exist_ok=True)
    Path(mine).write_text("# The guideline that I follow with studyrun\n")
    before = contents(tmp_path)
    [said] = cli(line, status=2).splitlines()
    assert f"{mine} would be replaced, and studyrun did not write it. Move it" in said
    assert contents(tmp_path) == before


def test_publishing_again_removes_only_its_own_old_figures(cli, finished):
    folder = Path(shutil.copytree(ROOT / "dashboards" / "quick", "tiny"))
    shutil.copy(folder / "figure-1.svg", folder / "figure-mine.svg")
    (folder / "figure-99.svg").write_text("<svg/>")
    cli("publish tiny --to .")
    page = (folder / "README.md").read_text()
    unused = {path.name for path in folder.glob("*.svg") if path.name not in page}
    assert unused == {"figure-mine.svg", "figure-99.svg"}
    assert [path.name for path in folder.iterdir() if not written_by_studyrun(path)] == [
        "figure-99.svg"
    ]


def test_what_earlier_versions_wrote_is_known(tmp_path):
    old_page = tmp_path / "report.html"
    old_page.write_text(
        "<title>quick</title>\n<style>:root { color-scheme: light; --ink: #1d2329; --soft: #59636e;"
    )
    published = [
        path for end in ("md", "svg", "json", "xz") for path in ROOT.glob(f"dashboards/**/*.{end}")
    ]
    stored = [
        *ROOT.glob("tests/*/stored/*/*.json"),
        ROOT / "studyrun/estimators/auto/settings.toml",
    ]
    assert [path for path in [old_page, *published, *stored] if not written_by_studyrun(path)] == []
    assert not any(map(written_by_studyrun, ROOT.glob("*.*")))


def test_saving_spares_links_and_files_named_like_its_draft(tmp_path):
    (notes := tmp_path / ".a.html.draft-notes").write_text("mine")
    save(tmp_path / "a.html", "first")
    save(tmp_path / "*.html", "second")
    assert notes.exists()
    (link := tmp_path / "b.html").symlink_to("not yet there")
    with pytest.raises(UsageError, match="did not write it"):
        save(link, "third")


def test_fetched_files_replace_none_of_the_users(tmp_path, capsys):
    for name in VIEWS:
        (tmp_path / name).write_text("from the head")
    result_archive.pack(tmp_path, VIEWS)
    (here := tmp_path / "here").mkdir()
    (here / VIEWS[-1]).write_text("mine")
    with pytest.raises(UsageError, match="did not write it"):
        result_archive.unpack(capsys.readouterr().out, here, VIEWS)
    assert contents(here) == {here / VIEWS[-1]: b"mine"}


def test_another_programs_database_is_left_alone(cli, finished):
    (folder := Path("results/bounds-ridge")).mkdir()
    shutil.copy(finished / "optuna.db", folder / "fits.db")
    assert "another program's database" in cli(BOUNDS, status=2)


@pytest.mark.parametrize("kept", [100, 4096, -100])
def test_a_truncated_database_gets_one_message_from_each_command(cli, finished, kept):
    cut = (finished / "optuna.db").read_bytes()[:kept]
    (finished / "optuna.db").write_bytes(cut)
    Path("results/bounds-ridge").mkdir()
    Path("results/bounds-ridge/fits.db").write_bytes(cut)
    for line in (
        "run tiny.toml",
        "status tiny",
        "report tiny",
        "publish tiny",
        "rerun tiny 1",
        BOUNDS,
    ):
        [said] = cli(line, status=2).splitlines()
        assert "is damaged" in said
        assert "Restore it from a copy" in said


# Root ignores permissions, unless it gives up that capability.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
EACH_COMMAND = """
import sys
from studyrun.cli import main

for line in sys.argv[1:]:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as ended:
        print(f"{line}: {ended.code}")
"""


def test_a_read_only_folder_can_be_read_and_is_refused_for_writing(finished, tmp_path):
    prefix = AS_A_USER if os.geteuid() == 0 else []
    if prefix and not shutil.which("setpriv"):
        pytest.skip("root can write anywhere")
    (results := finished.parent).joinpath("bounds-ridge").mkdir()
    refused = ["run tiny.toml", "report tiny", "publish tiny --to results", "load", BOUNDS]
    refused += ["index results", "ui --port 1", "cluster --port 1", "run quick"]
    lines = ["status tiny", *refused]
    with locked(finished):
        for path in [results, *results.rglob("*")]:
            path.chmod(0o555)
        command = [*prefix, sys.executable, "-c", EACH_COMMAND, *lines]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.stdout.startswith("tiny: running."), done.stderr
    statuses = ["status tiny: 0", *(f"{line}: 2" for line in refused)]
    assert done.stdout.splitlines()[-len(lines) :] == statuses, done.stderr
    assert len(done.stderr.splitlines()) == len(refused)
    assert all("hoose another" in said for said in done.stderr.splitlines())
