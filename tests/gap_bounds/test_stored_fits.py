"""Storing, resuming and extending fits, and never taking another learner's for one's own."""

import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import Ridge

import studyrun
from studyrun.errors import UsageError
from studyrun.gap_bounds import fitting
from studyrun.gap_bounds.cases import BoundsRequest
from studyrun.gap_bounds.store import opened
from studyrun.generalization import Learner
from studyrun.generalization.supersamples import Design, run_fits
from studyrun.runtime.fingerprint import Fingerprint

MEAN = Learner(
    lambda count, rng: np.random.normal(size=count),  # the global generator is seeded too
    lambda z, rng: z.mean(),
    lambda w, z: (w - z) ** 2,
)
TABLE = pd.DataFrame({"x": np.arange(20.0), "y": np.arange(20.0) % 3, "word": "a"})
SOURCE = """
import numpy as np
SCALE, NAMES = 2, {"a", "b", "c"}
class Model:
    def __init__(self, z): self.w = shrink(z.mean())
def shrink(w): return w / SCALE + len(NAMES)
def fit(z, rng, power=1): return Model(z ** power)
"""


def request(learner, fits, **options):
    return BoundsRequest(learner, 4, fits, in_process=True, **options)


def fill(store, learner, fits):
    """Returns how many fits were missing."""
    said = []
    fitting.fit_missing(store, request(learner, fits), said.append, ExitStack())
    return int(said[0].split()[1]) if said else 0


def test_a_run_resumes_and_extends_to_the_same_fits(tmp_path):
    with opened(tmp_path / "fits.db") as store:
        interrupt = patch.object(fitting._Backlog, "resize", side_effect=KeyboardInterrupt)
        with interrupt, pytest.raises(KeyboardInterrupt):
            fill(store, MEAN, 20)
    with opened(tmp_path / "fits.db") as store:
        ran = [fill(store, MEAN, fits) for fits in (20, 20, 50, 30)]
        stored = store.load(request(MEAN, 30).cases[0].key, Design(4), 30)
    assert ran == [19, 0, 30, 0]
    direct = run_fits(MEAN, Design(4), 30)
    assert np.array_equal(stored.losses, direct.losses)
    assert np.array_equal(stored.mask, direct.mask)


def test_a_failure_keeps_the_fits_before_it(tmp_path):
    fragile = replace(MEAN, loss=lambda w, z: np.where(w > 0.9, np.nan, z))
    first = np.argmax(run_fits(replace(MEAN, weights=float), Design(4), 200).weights > 0.9)
    with opened(tmp_path / "fits.db") as store:
        message = rf"(?s)learner at N = 4: fit {first} .*NaN.*\n{first} finished fits kept"
        with pytest.raises(UsageError, match=message):
            fill(store, fragile, 200)
        assert store.missing(request(fragile, 200).cases[0].key, 200) == list(range(first, 200))


def test_a_range_declared_later_is_checked_against_the_stored_fits(tmp_path):
    narrow = replace(MEAN, loss_range=(0, 1), exchangeable=True)
    (tmp_path / "bounds-learner").mkdir()
    with opened(tmp_path / "bounds-learner" / "fits.db") as store:
        assert (fill(store, MEAN, 20), fill(store, narrow, 20)) == (20, 0)
    with pytest.raises(UsageError, match=r"fit \d+ .*outside its declared range"):
        studyrun.bounds(narrow, n=4, fits=20, out=tmp_path)


def test_another_format_or_a_damaged_store_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "new.db")) as database:
        database.execute("PRAGMA user_version = 99")
    (tmp_path / "torn.db").write_text("not a database " * 20)
    for name, message in ("new.db", "has format 99"), ("torn.db", "is damaged"):
        with pytest.raises(UsageError, match=message), opened(tmp_path / name):
            pass


def fingerprint(source):
    space = {"__name__": "__main__"}
    exec(source, space)
    return Fingerprint(space["fit"]).text


@pytest.mark.parametrize(
    "edit",
    [("= 2", "= 3"), ("mean", "max"), ("w /", "w *"), ("power=1", "power=2"), ('"c"', '"d"')],
)
def test_any_change_of_meaning_changes_the_fingerprint(edit):
    assert fingerprint(SOURCE.replace(*edit)) != fingerprint(SOURCE)


def test_a_comment_or_another_process_does_not():
    script = (
        "# A comment.\n\n"
        f"{SOURCE}\nfrom studyrun.runtime.fingerprint import Fingerprint\n"
        "from studyrun.gap_bounds.cases import BoundsRequest\n"
        "print(Fingerprint(fit).text, BoundsRequest('sgld', 4).cases[0].key)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert printed == [fingerprint(SOURCE), request("sgld", 20).cases[0].key]


def test_data_and_settings_are_part_of_the_key():
    def key(table=TABLE, **settings):
        return request(Ridge(), 20, settings=settings, table=table, target="y").cases[0].key

    assert key() == key(TABLE.copy())
    assert (
        len({key(), key(alpha=2), key(TABLE.replace(7.0, 8.0)), key(TABLE.replace("a", "b"))}) == 4
    )
    texts = [Fingerprint(torch.full((2,), value)).text for value in (1.0, 1.0, 2.0)]
    assert texts[0] == texts[1] != texts[2]


def test_the_stability_study_takes_both_learners_to_zero():
    cases = BoundsRequest("stability").cases
    last = {case.name: case.settings for case in cases}
    assert (last["ridge"]["penalty"], last["sgld"]["noise"]) == (0, 0)
    assert len({case.key for case in cases}) == 10


@pytest.mark.parametrize(
    ("learner", "options", "message"),
    [
        ("rigde", {}, "Did you mean 'ridge'"),
        ("mine.py", {}, "mine.py:learner"),
        ("ridge", {"n": None}, "as in n=100"),
        ("ridge", {"n": 0}, "n must be a whole number"),
        ("ridge", {"n": []}, "1 to 100"),
        ("ridge", {"fits": 3}, "fits must be a whole number from 20"),
        ("ridge", {"fits": 40, "masks": 10}, "at least 50"),
        ("ridge", {"fits": 10**6, "n": 1000}, "at most 5,000,000"),
        ("ridge", {"settings": {"penalti": 1}}, "Did you mean 'penalty'"),
        ("ridge", {"table": TABLE}, "`table` is for a scikit-learn estimator"),
        ("ridge", {"gpus": 2}, "gpus must be"),
        ("mlp", {"n": 900}, "at most 898"),
        (3, {}, "must be a Learner"),
        (MEAN, {"settings": {"a": 1}}, "has no settings"),
        (replace(MEAN, proven=lambda n: {"CMI": 1}), {}, "only 'MI' and 'ISMI'"),
        (Ridge, {}, "needs a `table`"),
        (Ridge, {"table": TABLE, "target": "z"}, "no column matches"),
        (Ridge, {"table": TABLE, "target": "word"}, "must be numbers"),
        (Ridge, {"table": TABLE.replace(1.0, np.nan), "target": "y"}, "missing in 7 rows"),
        (Ridge, {"table": TABLE, "target": "y", "loss": "brier"}, "one of squared, absolute"),
        (Ridge(), {"table": TABLE, "target": "y", "settings": {"alfa": 1}}, "Invalid parameter"),
    ],
)
def test_a_mistake_is_refused_before_any_work(tmp_path, learner, options, message):
    with pytest.raises(UsageError, match=message):
        studyrun.bounds(learner, **{"n": 5, **options}, out=tmp_path)
    assert not list(tmp_path.iterdir())
