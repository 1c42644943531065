"""Edits that must never meet stale fits, and those that must cost no new ones."""

import importlib
import subprocess
import sys

import pandas as pd
import pytest

import studyrun
from studyrun.errors import UsageError
from studyrun.gap_bounds.cases import BoundsRequest
from studyrun.generalization.shipped import LEARNERS
from studyrun.runtime import fingerprint
from studyrun.runtime.fingerprint import Fingerprint

LEARNER = """
from dataclasses import dataclass
from studyrun.generalization import Learner

@dataclass
class Model:
    w: float

def fit(z, rng):
    {importing}
    return Model(SHARE * z.mean())

learner = Learner(lambda count, rng: rng.normal(size=count), fit, lambda m, z: -m.w * z)
"""
QUICK = {"n": 5, "fits": 20, "indices": 0, "in_process": True}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes a learner whose fit imports its one setting, and returns the file that holds that."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "unknown://")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(importing="from pkg.helper import SHARE"):
        (tmp_path / "pkg").mkdir()
        (tmp_path / "pkg/__init__.py").touch()
        (tmp_path / "pkg/relative.py").write_text(
            "def share():\n    from .helper import SHARE\n    return SHARE"
        )
        (tmp_path / "pkg/helper.py").write_text("SHARE = 1")
        (tmp_path / "m.py").write_text(LEARNER.format(importing=importing))
        return tmp_path / "pkg/helper.py"

    return write


def gap(capsys, learner="m.py:learner", **options):
    """With what was said on the way."""
    return studyrun.bounds(learner, **QUICK, **options).gap.value, capsys.readouterr().err


@pytest.mark.parametrize(
    "importing",
    [
        "from pkg.helper import SHARE",
        "from pkg import helper; SHARE = helper.SHARE",
        "from pkg.relative import share; SHARE = share()",
        "import importlib; SHARE = importlib.import_module('pkg.helper').SHARE",
    ],
)
def test_a_module_that_is_imported_inside_the_fit(project, capsys, importing):
    helper = project(importing)
    before, _ = gap(capsys)
    helper.write_text("SHARE = 2")
    after, said = gap(capsys)
    # The loss is linear in W, so the gap is in proportion to the share.
    assert after == pytest.approx(2 * before)
    assert "not used, since pkg/helper.py was edited" in said


@pytest.mark.slow
def test_a_script_counts_only_by_what_its_learner_uses(project, tmp_path):
    helper, script = project(), tmp_path / "m.py"
    call = f"import studyrun; print(studyrun.bounds(learner, **{QUICK}).gap.value)\n"
    script.write_text(script.read_text() + call)

    def run():
        return subprocess.run([sys.executable, "-B", script], capture_output=True, text=True)

    first = run()
    script.write_text("# A comment.\nTITLE = 'gaps'\n" + script.read_text())
    assert "to run" not in run().stderr
    helper.write_text("SHARE = 2")
    assert float(run().stdout) == pytest.approx(2 * float(first.stdout))


def test_a_comment_costs_no_fit_and_a_harmless_edit_none_on_request(project, capsys, tmp_path):
    helper, file = project(), tmp_path / "m.py"
    before, _ = gap(capsys)
    file.write_text('"""A docstring."""\n# A comment.\n\n' + file.read_text())
    assert "to run" not in gap(capsys)[1]

    helper.write_text("SHARE = 1\nUNUSED = 0")
    after, said = gap(capsys, reuse=True)
    assert (after, "to run" in said) == (before, False)
    helper.write_text("SHARE = 1.001")
    with pytest.raises(UsageError, match="now come out differently"):
        gap(capsys, reuse=True)


def test_another_version_of_a_library_is_named(project, capsys, monkeypatch):
    project("import scipy.stats; SHARE = 1")
    gap(capsys)
    installed = fingerprint.version
    monkeypatch.setattr(fingerprint, "version", lambda n: "99" if n == "scipy" else installed(n))
    assert f"since scipy was {installed('scipy')} and is now 99." in gap(capsys)[1]


def test_a_module_that_was_edited_and_not_reloaded_is_refused(project, capsys, monkeypatch):
    helper = project("from stale import SHARE").rename("stale.py")
    monkeypatch.syspath_prepend(".")
    stale = importlib.import_module("stale")
    try:
        before, _ = gap(capsys)
        helper.write_text("SHARE = 2")
        with pytest.raises(UsageError, match=r"stale\.py was edited after this program imported"):
            gap(capsys)
        importlib.reload(stale)
        assert gap(capsys)[0] != before
    finally:
        del sys.modules["stale"]


def test_each_shipped_learner_keeps_its_key():
    def keys():
        return [BoundsRequest(name, 5).cases[0].key for name in LEARNERS]

    assert keys() == keys()
    assert len(set(keys())) == len(LEARNERS)


def test_a_columns_type():
    frame = pd.DataFrame({"a": [1, 2, 3]})
    assert Fingerprint(frame).text != Fingerprint(frame.astype("category")).text
