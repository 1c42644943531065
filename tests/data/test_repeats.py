import numpy as np
import pytest

import studyrun
from studyrun.data.repeats import distinct_rows
from studyrun.data.variables import as_variable


def distinct(x, y):
    return distinct_rows([as_variable(x, "x"), as_variable(y, "y")])


def test_resampled_rows_count_once():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 200))
    again = np.r_[np.arange(200), rng.integers(0, 200, 800)]
    found = studyrun.estimate(x[again], y[again])
    assert (found.rows, found.rows_used, found.value) == (1000, 200, studyrun.estimate(x, y).value)
    assert any("800 of 1,000 rows are exact copies" in warning for warning in found.warnings)
    assert len(distinct(x[again].round(4), y[again] > 0)) == 200


@pytest.mark.parametrize("kind", ["rounded", "codes", "zeros", "skewed counts"])
def test_repeats_by_chance_are_kept(kind):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 20_000))
    codes, counts = rng.integers(0, 300, 5000), np.exp(2 * x).round()
    sides = {
        "rounded": (x.round(3), (x + y).round(3)),
        "codes": (codes, rng.permutation(300)[codes]),
        "zeros": (x * (x > 0), y * (x > 0)),
        "skewed counts": (counts, counts > 3),
    }
    assert distinct(*sides[kind]) is None


@pytest.mark.parametrize("drift", [0, 10])
def test_a_running_total_beside_another_series_is_noticed(drift):
    steps = np.random.default_rng(0).normal([10, drift], 1, (400, 2))
    found = studyrun.estimate(*steps.cumsum(0).T, recipe="cca")
    assert any("time series" in warning for warning in found.warnings)
