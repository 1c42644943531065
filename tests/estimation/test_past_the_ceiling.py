import math

import numpy as np
import pytest

import studyrun
from studyrun import UsageError
from studyrun.estimation.verdicts import Evidence
from studyrun.estimators.information import Information


def pairs(rows, columns, noise):
    x, errors = np.random.default_rng(0).normal(size=(2, rows, columns))
    return x, x + noise * errors, columns * math.log1p(noise**-2) / 2


def test_the_result_says_that_it_rests_on_a_model_and_what_the_rows_certify():
    x, y, truth = pairs(1000, 10, 0.2)
    found = studyrun.estimate(x, y, bits=True)
    assert found.verdict == "rests on a density model"
    assert found.low < truth / math.log(2) < found.high < 1.1 * found.value
    assert 6 < found.certified < math.log2(1000)
    assert f"certify {found.certified:.1f} bits" in found.warnings[0]
    assert studyrun.estimate(*pairs(300, 1, 1)[:2]).certified is None


def test_a_conditional_estimate_can_pass_the_ceiling_too():
    x, y, truth = pairs(1000, 6, 0.2)
    z = np.random.default_rng(1).normal(size=(1000, 2))
    found = studyrun.estimate(x, y + z.sum(1, keepdims=True), given=z, recipe="auto-quick")
    assert found.low < truth < found.high < 1.3 * truth


@pytest.mark.parametrize(("columns", "is_limited"), [(2, True), (100, False)])
def test_what_only_the_test_sees_among_many_columns_has_no_upper_limit(columns, is_limited):
    nothing = Information.of_rows(np.random.default_rng(0).normal(0, 0.1, 5000), "no model")
    _, _, high = Evidence(nothing, 0.005, columns, conditional=False).estimate
    assert math.isfinite(high) == is_limited


@pytest.mark.parametrize("recipe", ["auto", "density", "mine"])
def test_out_of_time_it_gives_its_best_so_far_with_no_upper_limit(recipe):
    x, y, truth = pairs(400, 1, 1)
    found = studyrun.estimate(x, y, recipe=recipe, seconds=1e-6)
    assert (found.verdict, found.high) == ("stopped at the time limit", math.inf)
    assert found.value < truth + 0.15
    with pytest.raises(UsageError, match="seconds must be"):
        studyrun.estimate(x, y, seconds=-1)
