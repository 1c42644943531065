"""A tiny run of each released format. Its database is kept as SQL, which a diff can show.

It was written by `studyrun bounds tiny.py:learner --n 4 --fits 20 --masks 2 --seed 1`.
"""

import json
import sqlite3
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import pytest

import studyrun
from studyrun.gap_bounds import fitting
from studyrun.gap_bounds.cases import BoundsRequest
from studyrun.gap_bounds.store import FORMAT_VERSION, opened
from studyrun.generalization.supersamples import SupersampleFit, run_fits

STORED = Path(__file__).parent / "stored"
LEARNER = "tiny.py:learner"
RUN = {"n": 4, "fits": 20, "masks": 2, "seed": 1}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, monkeypatch):
    source = STORED / str(request.param)
    monkeypatch.chdir(source)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "unknown://")
    return source


@pytest.fixture
def folder(stored, tmp_path):
    (folder := tmp_path / "bounds-tiny-learner").mkdir()
    with closing(sqlite3.connect(folder / "fits.db")) as database:
        database.executescript((stored / "fits.sql").read_text())
    return folder


def test_it_gives_all_that_it_gave_then_when_its_fits_are_reused(stored, folder, monkeypatch):
    monkeypatch.setattr(fitting, "run_batch", lambda *given: pytest.fail("it fitted again"))
    studyrun.bounds(LEARNER, **RUN, out=folder.parent, in_process=True, reuse=True)
    old = (stored / "bounds.json").read_text(encoding="utf-8")
    old = old.replace("--masks 10", "masks=10")  # as a note names it to a caller in Python
    new = (folder / "bounds.json").read_text(encoding="utf-8")
    assert json.loads(new) == json.loads(old, parse_float=lambda text: pytest.approx(float(text)))


def test_it_is_kept_whole_when_its_fits_are_not_reused(folder, capsys):
    def rows():
        with closing(sqlite3.connect(folder / "fits.db")) as database:
            return set(database.execute("SELECT * FROM fits"))

    before = rows()
    studyrun.bounds(LEARNER, **RUN, indices=0, out=folder.parent, in_process=True)
    assert (
        "from before studyrun 0.5.0. If that changes no fit, reuse=True" in capsys.readouterr().err
    )
    assert before < rows()


def test_its_seeds_still_give_its_fits(folder):
    """Or a larger budget would add fits of another kind to the stored ones."""
    [case] = BoundsRequest(LEARNER, **RUN).cases
    with opened(folder / "fits.db") as store:
        [key] = store.earlier(case.key, case.identity)
        old = store.load(key, case.design, case.budget)
    new = run_fits(case.learner, case.design, case.budget)
    for item in fields(SupersampleFit):
        assert getattr(old, item.name).size, item.name
        assert getattr(old, item.name) == pytest.approx(getattr(new, item.name)), item.name
