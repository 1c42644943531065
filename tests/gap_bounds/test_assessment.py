"""From learners whose gap is known to the number that is quoted."""

import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from studyrun.errors import UsageError
from studyrun.estimators.auto import portfolio
from studyrun.estimators.information import Information
from studyrun.gap_bounds.assessment import assess
from studyrun.gap_bounds.page import render
from studyrun.gap_bounds.result import BoundKind, BoundsSweep, rounded_up
from studyrun.generalization import Learner, critics, from_estimator
from studyrun.generalization.shipped import LEARNERS, DigitsMlp, Logistic, Mean, Ridge, Sgld
from studyrun.generalization.supersamples import Design, run_fit, run_fits, selected_and_ghost

MEAN = Learner(
    lambda count, rng: rng.normal(size=count), lambda z, rng: z.mean(), lambda w, z: (w - z) ** 2
)
BY_CRITICS = replace(Mean().learner(), refits=0)
MEMORISER = Learner(
    lambda count, rng: rng.random(count),
    lambda z, rng: z,
    lambda kept, z: ~np.isin(z, kept),
    loss_range=(0, 1),
    exchangeable=True,
)
MEMORISER_OF_SYMBOLS = replace(MEMORISER, draw=lambda count, rng: rng.integers(8, size=count))


def run(learner, n, fits, seed=0, masks=1, indices=0):
    return assess(learner, run_fits(learner, Design(n, masks, seed), fits), indices)


@pytest.fixture(scope="module")
def gaussian():
    return run_fits(Mean().learner(), Design(20), 2000)


@pytest.mark.parametrize(
    ("learner", "gap"),
    [
        (replace(MEAN, exchangeable=True), 2 / 8),
        (MEMORISER_OF_SYMBOLS, (7 / 8) ** 8),
        (replace(MEMORISER, loss=lambda kept, z: z), 0),
    ],
    ids=["mean", "memorises", "ignores"],
)
@pytest.mark.slow
def test_the_quoted_bound_covers_the_gap(learner, gap):
    results = [run(learner, 8, 40, seed) for seed in range(30)]
    assert sum(result.quoted >= gap for result in results) >= 28
    assert sum(result.gap.low <= gap <= result.gap.high for result in results) >= 26
    assert np.median([result.quoted for result in results]) < gap + 0.4


def test_a_memoriser_has_only_vacuous_bounds():
    result = run(MEMORISER, 10, 20)
    assert (result.gap.value, result.quoted, result.quoted_from) == (1, 1, "loss range")
    assert {bound.kind for bound in result.bounds if bound.value} == {BoundKind.VACUOUS}
    assert result["loss difference"].information.value == pytest.approx(math.log(2))


def test_seeing_no_error_is_no_proof_of_none():
    result = run(replace(MEMORISER, loss=lambda kept, z: 0 * z), 10, 100)
    assert result["loss difference"].value == 0
    assert result.quoted_from == "measured gap"
    assert 1 - 0.05 ** (1 / 100) <= result.quoted < 0.05


@pytest.mark.parametrize("unit", [1e-95, 1e95])
def test_the_quoted_bound_scales_with_the_loss(unit):
    scaled = replace(MEAN, loss=lambda w, z: unit * (w - z) ** 2)
    assert run(scaled, 5, 60).quoted / unit == pytest.approx(run(MEAN, 5, 60).quoted)


def test_ridge_is_quoted_within_twice_its_gap():
    result = run(Ridge(penalty=0).learner(), 50, 300)
    gap = 0.25 * (10 / 39 + 10 / 50)
    assert result.gap.low < gap < result.gap.high
    assert gap < result.quoted < 2 * gap
    assert result["loss difference"].floor < gap / 4


def test_the_quoted_limit_allows_for_the_number_of_rivals():
    fits = run_fits(MEMORISER_OF_SYMBOLS, Design(8), 60)
    fewer = assess(replace(MEMORISER_OF_SYMBOLS, loss_range=(0, math.inf)), fits, 0)
    more = assess(MEMORISER_OF_SYMBOLS, fits, 0)
    assert more["loss difference"].value < fewer.quoted < more.quoted


def test_order_matters_only_to_a_learner_not_declared_exchangeable():
    first_only = replace(MEMORISER, fit=lambda z, rng: z[:1], exchangeable=False)
    result = run(first_only, 10, 100)
    assert result.gap.value == pytest.approx(0.1)
    by_index = result["loss difference by index"]
    assert by_index.value == pytest.approx(math.sqrt(2 * math.log(2)) / 10)
    assert run(MEMORISER, 10, 20).get("loss difference by index") is None


def test_the_gaussian_mean_meets_its_true_bounds(gaussian):
    result = assess(BY_CRITICS, gaussian)
    for name, truth in {"MI": 0.449, "ISMI": 0.309, "CMI": 0.502, "ICIMI": 0.294}.items():
        # Three standard errors. benchmarks/bound_truths.py counts how often the intervals cover.
        assert abs(result[name].value - truth) < 0.75 * (result[name].high - result[name].low), name
        assert result[name].kind is BoundKind.LOWER
        assert result[name].floor < truth / 2
    assert result["MI, analytic"].value == pytest.approx(0.449, abs=5e-4)
    assert result["ISMI, analytic"].value == pytest.approx(0.309, abs=5e-4)
    nats = {bound.name: bound.information.value for bound in result.bounds}
    assert nats["loss difference"] < nats["ICIMI"] < nats["ISMI"] < nats["CMI"] < nats["MI"]


@pytest.mark.slow
def test_more_indices_narrow_an_individual_estimate(gaussian):
    found = [rows.estimate() for rows in critics.of_point(gaussian, gaussian.mask, False, 3)]
    one, three = found[0], critics.average(found)
    assert three.low < 0.0213 < three.high
    assert three.high - three.low < 0.8 * (one.high - one.low)


@pytest.mark.slow
def test_a_noiseless_mean_is_past_the_ceiling(monkeypatch):
    nothing = SimpleNamespace(estimate=lambda recipe: Information(0, 0, 0, [], "none"))
    monkeypatch.setattr(critics, "of_point", lambda *given: [nothing])
    result = run(Mean(noise=0).learner(), 20, 400, indices=1)
    for name in "MI", "CMI":
        assert result[name].information.at_ceiling
        assert (result[name].value, result[name].kind) == (None, BoundKind.NOT_ESTIMABLE)


@pytest.mark.parametrize(
    ("point", "sample", "shown"),
    [
        (-0.01, -0.01, set()),
        (1e-4, 1e-3, set()),
        (0.02, 0.2, {"ISMI", "ICIMI"}),  # a sample cannot hold less than its points together
        (0.02, 0.6, {"ISMI", "ICIMI"}),  # repeated fits show 0.9
        (0.02, 0.9, {"ISMI", "ICIMI", "MI", "CMI"}),
    ],
)
def test_an_underfit_critic_gets_no_number(gaussian, monkeypatch, point, sample, shown):
    def critic(x, *rest, **knobs):
        value = point if x.shape[1] == 1 else sample
        return Information(value, value - 1e-5, value + 1e-5, np.zeros(len(x)), "fixed")

    monkeypatch.setattr(portfolio, "auto", critic)
    monkeypatch.setattr(portfolio, "auto_selection", critic)
    result = assess(BY_CRITICS, gaussian)
    lower = [bound for bound in result.bounds if bound.kind is BoundKind.LOWER]
    assert {bound.family for bound in lower} == shown
    assert all(bound.value > result.quoted for bound in lower)
    assert result.quoted == assess(BY_CRITICS, gaussian, indices=0).quoted


def test_critics_see_the_pair_that_the_mask_chose_from():
    """A long training set keeps only some pairs. They must still line up with the mask."""
    keeper = replace(
        MEAN,
        draw=lambda count, rng: rng.permutation(count),
        loss=lambda kept, z: np.isin(z, kept),
        weights=lambda kept: kept[0],
    )
    for n in 5, 300:
        design, seen = Design(n), []
        spy = replace(keeper, fit=lambda z, rng, seen=seen: seen.append(z) or z)
        fits = run_fits(spy, design, 10)
        selected = np.hstack([rows.selected for rows in critics.of_point(fits, fits.mask, True, 3)])
        assert all(np.isin(chosen, z).all() for chosen, z in zip(selected, seen, strict=True))


@pytest.mark.parametrize("name", list(LEARNERS))
def test_every_shipped_learner_is_reproducible_and_overfits(name):
    learner = (DigitsMlp(steps=20) if name == "mlp" else LEARNERS[name]()).learner()
    fits = run_fits(learner, Design(4), 20 if name == "mlp" else 100)
    assert np.array_equal(run_fit(learner, Design(4), 7).losses, fits.losses[7])
    result = assess(replace(learner, refits=2000), fits, indices=0)
    assert 0 < result.gap.low < result.gap.value < result.quoted
    for bound in result.bounds:
        assert bound.note if bound.value is None else bound.value >= result.gap.value


def test_every_shipped_learner_is_documented():
    text = (Path(__file__).parents[2] / "docs" / "learners.md").read_text()
    assert [name for name in LEARNERS if f"| `{name}`" not in text] == []


@pytest.mark.parametrize("dimension", [5, 80])
def test_logistic_agrees_with_scikit_learn(dimension):
    rng, ours = np.random.default_rng(0), Logistic(dimension, penalty=0.1)
    x, y = ours.draw(40, rng)
    theirs = LogisticRegression(alpha=0.1, fit_intercept=False, tol=1e-10).fit(x, y)
    assert ours.fit((x, y), rng) == pytest.approx(theirs.coef_[0], abs=1e-4)


def test_logistic_converges_on_separable_points():
    rng, learner = np.random.default_rng(0), Logistic(penalty=1e-6)
    for _ in range(400):
        x, y = learner.draw(10, rng)
        w = learner.fit((x, y), rng)
        assert x.T @ (special.expit(x @ w) - y) + 1e-6 * w == pytest.approx(0, abs=1e-6)


def test_one_step_of_sgld_is_a_gaussian_channel():
    assert Sgld(1, noise=1, rate=1, steps=1).information_limit() == pytest.approx(math.log(2) / 2)
    assert run(Sgld(noise=0, steps=2).learner(), 5, 20)["MI, analytic"].kind is BoundKind.VACUOUS


def test_a_table_leaves_its_ghosts_out_of_training():
    rng = np.random.default_rng(0)
    labels = rng.choice(["cat", "dog"], 60)
    learner = from_estimator(KNeighborsClassifier(1), rng.normal(size=(60, 2)), labels)
    result = run(learner, 30, 20)
    assert result.training_loss == 0
    assert result.gap.value == pytest.approx(0.5, abs=0.1)
    assert "table of 60 rows" in result.population
    assert result["MI"].kind is BoundKind.NOT_APPLICABLE


def test_a_pipeline_gets_its_data_frame():
    table = pd.DataFrame({"colour": ["red", "blue"] * 20}, index=range(100, 140))
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"]))
    model = make_pipeline(encoder, LinearRegression())
    learner = from_estimator(model, table, [1.0, 5.0] * 20, "absolute")
    assert run_fit(learner, Design(15), 0).losses == pytest.approx(0)


def test_the_brier_loss_counts_a_class_never_seen():
    learner = from_estimator(KNeighborsClassifier(1), np.eye(6), np.arange(6), "brier")
    fit = run_fit(learner, Design(3), 0)
    assert np.array_equal(selected_and_ghost(fit.losses, fit.mask), [[0] * 3, [1] * 3])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fit": lambda z, rng: 1 / 0}, "fit raised ZeroDivisionError at test_assessment.py, line"),
        ({"draw": lambda count, rng: [0] * count}, "draw must return an array"),
        ({"draw": lambda count, rng: np.zeros(3)}, r"each of the 8 points.*shape \(3,\)"),
        ({"loss": lambda w, z: z * np.nan}, "loss returned NaN"),
        ({"loss": lambda w, z: z * np.inf}, "loss returned an infinity"),
        ({"loss": lambda w, z: z.mean()}, "one number for each of the 8 points"),
        ({"loss": lambda w, z: ["a"] * 8}, "loss must return numbers"),
        ({"loss_range": (0, 1e-9)}, r"outside its declared range \[0, 1e-09\]"),
        ({"weights": lambda w: math.nan}, "weights returned NaN"),
    ],
)
def test_a_fault_names_the_fit_and_the_cause(change, message):
    with pytest.raises(UsageError, match=rf"^fit 3 \(seed 9\): .*{message}"):
        run_fit(replace(MEAN, **change), Design(4, seed=9), 3)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"draw": lambda count, rng: np.arange(count)}, "held the same points"),
        ({"draw": lambda count, rng: rng.standard_cauchy(count)}, "no second moment"),
        ({"loss": lambda w, z: 0 * z}, "Only 0 fits"),
        ({"proven": lambda n: {"MI": 0}, "subgaussian": lambda n: 1}, "under the measured gap"),
    ],
)
def test_doubtful_results_carry_a_warning(change, warning):
    assert not run(MEAN, 4, 200).warnings
    result = run(replace(MEAN, **change), 4, 200)
    assert any(warning in text for text in result.warnings)
    assert result.quoted >= result.gap.value


def test_a_page_keeps_a_users_text_as_text():
    flat = replace(MEAN, loss=lambda w, z: 0 * z)
    for learner in MEAN, flat, MEMORISER:
        fits = (run_fits(learner, Design(n), 20) for n in (3, 6))
        results = [assess(learner, each, 0, "<b>$x^$", {"<i>": "&"}) for each in fits]
        assert "&lt;b&gt;$x^$ at N = 6, &lt;i&gt; = &amp;" in BoundsSweep(results)._repr_html_()
        for page in render("<b>", results), render("<b>", results[:1]), results[0]._repr_html_():
            assert "<b>" not in page
            assert "<i>" not in page
            assert f"Quote {rounded_up(results[0].quoted)}" in page


def test_a_limit_is_printed_rounded_up():
    assert [rounded_up(value) for value in (0.12301, 0.123, 1.0)] == ["0.124", "0.123", "1.00"]
