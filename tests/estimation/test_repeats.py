import numpy as np
import pytest

import studyrun
from studyrun.estimation.inputs import as_variable
from studyrun.estimation.rows.repeats import repeats


def distinct(x, y):
    found = repeats([as_variable(x, "x"), as_variable(y, "y")])
    return found.distinct if found and found.are_copies else None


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


@pytest.mark.parametrize("key", ["label", "code", "postcode", "weight"])
def test_a_lookup_is_no_set_of_copies(key):
    rng = np.random.default_rng(0)
    product, (price, weight) = rng.integers(80, size=2000), rng.random((2, 80))
    postcode = rng.choice(90_000, 80, replace=False)
    keys = {"label": product.astype(str), "code": product}
    keys |= {"postcode": postcode[product], "weight": weight[product]}
    assert distinct(keys[key], price[product]) is None


@pytest.mark.parametrize("times", [2, 10])
def test_a_table_entered_several_times_is_copies(times):
    x, y = np.tile(np.random.default_rng(0).normal(size=(2, 100)), times)
    assert len(distinct(x, y)) == 100


@pytest.mark.parametrize("drift", [0, 10])
def test_a_running_total_beside_another_series_is_noticed(drift):
    steps = np.random.default_rng(0).normal([10, drift], 1, (400, 2))
    found = studyrun.estimate(*steps.cumsum(0).T, recipe="cca")
    assert any("time series" in warning for warning in found.warnings)
