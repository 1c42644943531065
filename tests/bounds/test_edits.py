"""Edits that must never meet stale fits."""

import subprocess
import sys

import pandas as pd

import studyrun
from studyrun.learning.fingerprint import Fingerprint

LEARNER = """
from studyrun.generalization import Learner

def fit(z, rng):
    from helper import SHARE
    return {scale} * SHARE * z.mean()

learner = Learner(lambda count, rng: rng.normal(size=count), fit, lambda w, z: (z - w) ** 2)
"""
QUICK = {"n": 5, "fits": 20, "indices": 0, "in_process": True, "quiet": True}


def test_a_module_that_is_imported_inside_the_fit(tmp_path):
    (tmp_path / "m.py").write_text(LEARNER.format(scale=1))
    code = f"import studyrun; print(studyrun.bounds('m.py:learner', **{QUICK}).gap.value)"
    gaps = []
    for share in "1", "2.0":
        (tmp_path / "helper.py").write_text(f"SHARE = {share}")
        gaps.append(float(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)))
    assert gaps[0] != gaps[1]


def test_a_file_that_is_edited_between_two_calls(tmp_path):
    (tmp_path / "helper.py").write_text("SHARE = 1")
    gaps = []
    for scale in "1", "2.0":
        (tmp_path / "m.py").write_text(LEARNER.format(scale=scale))
        gaps.append(studyrun.bounds(f"{tmp_path}/m.py:learner", out=tmp_path, **QUICK).gap.value)
    assert gaps[0] != gaps[1]


def test_a_columns_type():
    frame = pd.DataFrame({"a": [1, 2, 3]})
    assert Fingerprint(frame).text != Fingerprint(frame.astype("category")).text
