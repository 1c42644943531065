"""`studyrun.estimate`, against truths."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.signal import lfilter

import studyrun
from studyrun.errors import UsageError
from studyrun.estimation.inputs import as_variable
from studyrun.estimation.result import NATS, Verdict
from studyrun.estimation.verdicts import Evidence
from studyrun.estimators.information import Information
from studyrun.estimators.recipe import RECIPES

TRUTH = -0.5 * math.log(1 - 0.8**2)
ROWS = 600
X, NOISE, OTHER = np.random.default_rng(0).normal(size=(3, ROWS))
Y = 0.8 * X + 0.6 * NOISE


@pytest.fixture(scope="module")
def plain():
    return studyrun.estimate(X, Y)


def test_a_gaussian_pair(plain):
    assert plain.low < TRUTH < plain.high
    assert plain.value == pytest.approx(-0.5 * math.log(1 - np.corrcoef(X, Y)[0, 1] ** 2), abs=0.02)
    assert (plain.high - plain.low) / 2 == pytest.approx(1.96 * 0.8 / ROWS**0.5, rel=0.25)
    assert (plain.verdict, plain.warnings) == (Verdict.DEPENDENT, [])


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (X * 1000, Y),
        (X, Y * 1e-6),
        (X + 1e6, Y),
        (np.c_[X, np.ones(ROWS), X], Y),
        (np.sort(X), Y[np.argsort(X)]),
    ],
    ids=["times 1,000", "times 1e-6", "plus 1e6", "constant and repeated columns", "sorted"],
)
def test_what_changes_nothing(plain, x, y):
    found = studyrun.estimate(x, y)
    assert (found.value, found.low) == pytest.approx((plain.value, plain.low), abs=1e-4)
    assert (found.p_value, found.warnings) == (plain.p_value, [])


def test_independent_columns():
    found = studyrun.estimate(X, OTHER)
    assert found.value == pytest.approx(0, abs=0.01)
    assert found.low <= 0 <= found.high
    assert found.verdict == Verdict.INDEPENDENT


@pytest.mark.parametrize("recipe", ["auto", "ksg", "cca"])
def test_a_continuous_copy_is_only_at_least_so_much(recipe):
    found = studyrun.estimate(X, X, recipe=recipe)
    assert (found.verdict, found.high) == (Verdict.AT_LEAST, math.inf)
    assert str(found).startswith("at least ")
    assert found.low > 3


@pytest.mark.parametrize("x", [np.arange(400) % 4, np.repeat(list("gatc"), 100), np.argsort(X) % 4])
def test_a_copy_of_four_labels_is_two_bits(x):
    found = studyrun.estimate(x, x, bits=True)
    assert (found.value, found.unit) == (pytest.approx(2, abs=0.02), "bits")
    assert (found.verdict, found.high) == (Verdict.DEPENDENT, pytest.approx(2, abs=0.1))


@pytest.mark.parametrize("recipe", ["auto", "ksg", "mine"])
def test_a_constant_side(recipe):
    found = studyrun.estimate(X, np.ones(ROWS), recipe=recipe)
    assert (found.value, found.low, found.high, found.verdict) == (0, 0, 0, Verdict.INDEPENDENT)
    assert "All of y is constant" in found.warnings[-1]


def test_seven_columns_and_two():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(800, 7))
    found = studyrun.estimate(x, 0.8 * x[:, :2] + 0.6 * rng.normal(size=(800, 2)))
    assert found.low < 2 * TRUTH < found.high


@pytest.fixture(scope="module")
def wide():
    return studyrun.estimate(*np.random.default_rng(0).normal(size=(2, 200, 64)))


def test_wide_data_is_told_that_its_rows_are_too_few(wide):
    assert math.isfinite(wide.high)
    assert any("Too few rows: 200 for 128 columns" in warning for warning in wide.warnings)


def test_wide_independent_data_raises_no_alarm(wide):
    assert wide.verdict == Verdict.INDEPENDENT


CUBE = np.random.default_rng(0).integers(0, 2, (60, 3, 2))


@pytest.mark.parametrize(
    "data",
    [
        CUBE,
        CUBE.astype(bool),
        CUBE.tolist(),
        torch.tensor(CUBE, dtype=torch.bfloat16, requires_grad=True),
        CUBE.astype(object),
        sparse.csr_matrix(CUBE.reshape(60, 6)),
        sparse.coo_array(CUBE),
        torch.tensor(CUBE).to_sparse(),
        pd.DataFrame(CUBE.reshape(60, 6)).astype("Int64"),
    ],
    ids=lambda data: type(data).__name__,
)
def test_any_container_gives_one_row_a_sample(data):
    found = as_variable(data, "x")
    assert found.values.tolist() == [[value for step in row for value in step] for row in CUBE]
    assert not any(found.nominal)


FRAME = pd.DataFrame({"a": X, "b": Y})


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X[:6], Y[:6], "too few rows: 6. An estimate needs at least 50"),
        (X, Y[1:], "x has 600 rows and y has 599"),
        (
            X,
            np.c_[Y, np.r_[X[:-1], np.nan]],
            r"'y\[1\]' is empty in 1 of 600 rows, first in row 599",
        ),
        (np.ma.masked_less(X, 0), Y, "'x' is empty in"),
        (FRAME.assign(a=np.inf), Y, "'a' is infinite"),
        (FRAME, FRAME["b"], "'b' is on both sides"),
        (FRAME.reset_index(), Y, "'index' looks like an identifier"),
        (X * 1j, Y, "'x' is complex"),
        ([[1, 2], [3]], Y, "rows of x differ in length"),
        (np.zeros((2, 10_001)), Y, "more than 10,000 columns"),
        ("data.csv", Y, "x must be an array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named(x, y, message):
    with pytest.raises(UsageError, match=message):
        studyrun.estimate(x, y)


def test_a_time_series_is_used_whole_or_refused():
    rng = np.random.default_rng(0)
    x, noise = lfilter([1], [1, -0.9], rng.normal(size=(2, 4000)))
    found = studyrun.estimate(x, 0.8 * x + 0.6 * noise)
    assert found.rows_used == 4000
    assert found.low < TRUTH < found.high
    # Σρ² over all lags is 9.5, so the rows are worth 420 independent ones.
    assert found.value - found.low == pytest.approx(1.96 * 0.8 / 420**0.5, rel=0.3)
    assert "64 blocks" in found.warnings[0]
    assert 200 < studyrun.estimate(x, x + noise, recipe="ksg").rows_used < 400
    walks = rng.normal(size=(2, 1000)).cumsum(1)
    with pytest.raises(UsageError, match=r"as in a time series.*independent_rows=True"):
        studyrun.estimate(*walks)
    assert studyrun.estimate(*walks, recipe="cca", independent_rows=True).rows_used == 1000


def test_conditioning_removes_a_common_cause_and_keeps_a_direct_link():
    spurious = studyrun.estimate(OTHER + X, OTHER + NOISE, given=OTHER)
    assert spurious.value == pytest.approx(0, abs=0.02)
    assert spurious.verdict == Verdict.INDEPENDENT
    direct = studyrun.estimate(OTHER + X, Y - OTHER, given=OTHER)
    assert direct.low < TRUTH < direct.high < direct.low + 0.2
    assert "no bound" in direct.warnings[-1]


def test_conditioning_reveals_a_parity():
    x, z = X > 0, OTHER > 0
    assert studyrun.estimate(x, x ^ z, given=z).value == pytest.approx(math.log(2), abs=0.02)


@pytest.mark.slow
def test_a_condition_that_determines_a_side_gives_no_confident_value():
    found = studyrun.estimate(X, Y, given=Y**3)
    assert (found.low <= 0, found.high) == (True, math.inf)


def verdicts(value, half_value, p_value=0.005, **more):
    shares = np.random.default_rng(0).normal(size=(2, 2000))
    shares -= shares.mean(1, keepdims=True)
    found = Information.of_rows(value + shares[0], "made up")
    half = Information.of_rows(half_value + (shares[0] + shares[1] / 10)[:1000], "made up")
    found = Information(**{**vars(found), **more})
    return [verdict for verdict, _ in Evidence(found, p_value, 2, False, half).verdicts(NATS)]


def test_each_verdict_follows_from_its_measurement():
    assert verdicts(1, 1) == verdicts(1, 1.2) == []
    assert verdicts(1, 0.8) == [Verdict.RISING]
    assert verdicts(1, 0.8, reaches_entropy=True) == []
    assert verdicts(0.1, 0.05, low=0.07, high=0.11) == [Verdict.RISING]
    assert verdicts(0.1, 0.1) == [Verdict.TOO_FEW_ROWS]
    assert verdicts(0.1, 0.1, low=0.07, high=0.11) == [Verdict.WEAK]
    assert verdicts(1, 1, p_value=0.3) == [Verdict.INDEPENDENT]
    assert verdicts(1, 1, p_value=0.3, log_evidence=20.0) == []


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    value=st.floats(-0.5, 0.5),
    spread=st.floats(0.001, 5),
    p_value=st.integers(1, 200).map(lambda rank: rank / 200),
    log_evidence=st.floats(-50, 1000),
)
def test_the_value_the_test_and_the_verdict_agree(value, spread, p_value, log_evidence):
    found = Information.of_rows(value + spread * np.tile([-1, 1], 100), "made up")
    evidence = Evidence(replace(found, log_evidence=log_evidence), p_value, 2, False)
    (value, low, high), verdicts = evidence.estimate, dict(evidence.verdicts(NATS))
    assert low <= value <= high > 0
    assert (evidence.p_value <= 0.05) == (low > 0) == (Verdict.INDEPENDENT not in verdicts)
    if found.low <= 0 < low:
        assert "only the test saw" in "".join(verdicts.values())


def test_a_biased_estimate_of_independent_rows_is_called_bias():
    bend = OTHER**2
    found = studyrun.estimate(bend + X / 2, bend + NOISE / 2, given=OTHER, recipe="cca")
    assert found.value > 0.5
    assert (found.verdict, found.low) == (Verdict.INDEPENDENT, 0)
    assert "may be all bias" in found.warnings[0]


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode", "autocast", "float64"])
@pytest.mark.parametrize("recipe", ["auto", "smile"])
def test_the_callers_torch_settings_change_nothing(mode, recipe):
    recipe = RECIPES[recipe].replace(max_epochs=2)
    expected = studyrun.estimate(X[:100], X[:100] * NOISE[:100], recipe=recipe)
    modes = {"no_grad": torch.no_grad(), "inference_mode": torch.inference_mode()}
    with modes.get(mode, torch.autocast("cpu", enabled=mode == "autocast")):
        torch.set_default_dtype(dtype := torch.float64 if mode == "float64" else torch.float32)
        try:
            x, noise = torch.tensor(X[:100]), torch.tensor(NOISE[:100])
            assert studyrun.estimate(x, x * noise, recipe=recipe) == expected
            assert torch.get_default_dtype() == dtype
            assert torch.is_grad_enabled() == (mode not in modes)
        finally:
            torch.set_default_dtype(torch.float32)


def test_a_notebook_shows_it_briefly_and_escaped(plain):
    found = replace(plain, warnings=["In '<script>', rows depend"])
    assert repr(found) == f"<Estimate: {found.amount}, dependent>"
    assert found.amount in found._repr_html_()
    assert "&lt;script&gt;" in found._repr_html_()


def test_progress_rises_to_the_end():
    shares = []
    found = studyrun.estimate(X, Y, recipe="cca", curve=True, on_progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert [point.rows for point in found.curve] == [75, 150, 300, 600]
    assert max(abs(value) for value in found.curve[-1].shuffled) < 0.01


def test_arrays_need_no_pandas():
    code = (
        "import sys, numpy as np, studyrun;"
        "studyrun.estimate(*np.random.default_rng(0).normal(size=(2, 60)));"
        "print(sorted({'pandas', 'ray', 'optuna', 'mlflow', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("recipe", ["auto-quick", "cca"])
def test_each_row_gets_its_pmi_in_the_order_given(recipe):
    x, y = np.r_[X, X[:100]], np.r_[Y, Y[:100]]  # the last rows are copies
    found = studyrun.estimate(x, y, recipe=recipe, bits=True)
    used = ~np.isnan(found.pointwise)
    assert (used.sum(), found.pointwise[used].mean()) == (ROWS, pytest.approx(found.value))
    truth = (TRUTH + y**2 / 2 - (y - 0.8 * x) ** 2 / 0.72) / math.log(2)
    assert np.abs(found.pointwise - truth)[used].mean() < 0.15
