"""Learners with known output noise: their brackets, their bounds, and the task made of them."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, special, stats

import studyrun
from studyrun.errors import UsageError
from studyrun.gap_bounds import bracketed_bounds
from studyrun.gap_bounds.assessment import assess
from studyrun.gap_bounds.bracketed_bounds import interval
from studyrun.gap_bounds.cases import BoundsRequest
from studyrun.gap_bounds.page import render
from studyrun.gap_bounds.result import BoundKind
from studyrun.generalization import Learner
from studyrun.generalization.brackets import bracket
from studyrun.generalization.mixtures import log_kernel_sum
from studyrun.generalization.refits import Refits
from studyrun.generalization.shipped import Mean, Median, RandomFeatures, TrimmedMean
from studyrun.generalization.supersamples import Design, run_fits
from studyrun.generalization.task import LearnerTask
from studyrun.tasks import GaussianMean, Need
from studyrun.tasks.cell import Cell
from studyrun.tuning.plan.study_file import load_study

MEAN = Learner(
    lambda count, rng: rng.normal(size=count),
    lambda z, rng: z.sum() / len(z),
    lambda w, z: (w - z) ** 2,
    loss_range=(0, math.inf),
    output_noise=0.2,
    refits=6000,
)
SHAKY = replace(MEAN, fit=lambda z, rng: z.sum() / len(z) + rng.normal(0, 0.3))
FILE = """
from studyrun.generalization import Learner
learner = Learner(
    lambda count, rng: rng.normal(size=count), lambda z, rng: 1 * z.mean(), lambda w, z: w - z
)
"""


def run(learner, n=5, fits=40):
    return assess(learner, run_fits(learner, Design(n), fits), indices=0)


def cell(**settings):
    table = {"task": "learner", "learner": MEAN, "quantity": "mi", "n": 5, "noise": 0.2}
    return Cell.from_table(table | {"samples": 50, "refits": 6000} | settings)


def test_the_kernel_sum_is_exact_even_far_from_every_centre():
    rng = np.random.default_rng(0)
    outputs, centres = rng.normal(0, 300, (2, 400, 3))
    scores = -0.5 * ((outputs[:, None] - centres) ** 2).sum(-1)
    np.fill_diagonal(scores, -np.inf)
    expected = special.logsumexp(scores, 1)
    assert log_kernel_sum(outputs, centres, True) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("quantity", ["mi", "cmi", "ismi"])
def test_a_bracket_holds_the_gaussian_means_truth(quantity):
    exact = GaussianMean(quantity, 5, 0.2).truth()
    found = bracket(Refits(MEAN, 5), quantity, 48_000)
    assert interval(found).low < exact.value < interval(found).high
    assert abs(found.truth.value - exact.value) < 3 * found.truth.standard_error
    assert found.truth.standard_error < (0.08 if quantity == "ismi" else 0.02) * exact.value
    assert found.truth.pmi_variance == pytest.approx(exact.pmi_variance, rel=0.25)
    assert found.truth.context_variance == pytest.approx(exact.context_variance, rel=0.5)


@pytest.mark.parametrize("quantity", ["mi", "cmi", "ismi"])
def test_its_standard_error_is_its_spread_over_seeds(quantity):
    found = [bracket(Refits(MEAN, 5), quantity, 2000, seed).upper for seed in range(16)]
    values, errors = np.array(found).T
    assert values.std(ddof=1) == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.4)
    assert values.mean() > GaussianMean(quantity, 5, 0.2).truth().value - 0.5 * errors.mean()


def test_the_medians_information_is_that_of_its_exact_density():
    g, w = np.linspace(-4, 4, 801), np.linspace(-5, 5, 1001)
    of_median = stats.beta(3, 3).pdf(stats.norm.cdf(g)) * stats.norm.pdf(g)
    density = integrate.trapezoid(of_median * stats.norm.pdf(w[:, None], g, 0.1), g)
    exact = integrate.trapezoid(special.entr(density), w) - stats.norm(0, 0.1).entropy()
    found = bracket(Refits(Median().learner(), 5), "mi", 48_000)
    assert [found.lower.value, found.upper.value] == pytest.approx([exact] * 2, rel=0.015)


def test_ismi_finds_a_leak_of_one_point_in_fifty():
    """The weights count the rare points, so that W is binomial with or without the first."""
    rare = replace(MEAN, draw=lambda count, rng: rng.random(count) < 0.02, output_noise=1e-3)
    exact = stats.binom(5, 0.02).entropy() - stats.binom(4, 0.02).entropy()
    for seed in range(3):
        found = interval(bracket(Refits(rare, 5), "ismi", 24_000, seed))
        assert found.low < exact < found.high


def test_ismi_bounds_the_gap_of_a_learner_that_keeps_only_its_last_point():
    last = replace(MEAN, fit=lambda z, rng: z[-1], refits=2000)
    for seed in range(3):
        bound = assess(last, run_fits(last, Design(40, seed=seed), 40), indices=0)["ISMI"]
        assert bound.high > 2 / 40
        assert "random place" in bound.note


def test_near_log_k_the_bracket_is_wide_and_says_so():
    vector = replace(
        MEAN,
        draw=lambda count, rng: rng.normal(size=(count, 4)),
        fit=lambda z, rng: z.mean(0),
        loss=lambda w, z: ((w - z) ** 2).sum(1),
        output_noise=0.02,
    )
    result, exact = run(vector), 4 * GaussianMean("mi", 5, 0.02).truth().value
    assert result["MI"].information.low < exact / 2
    assert exact < result["MI"].information.high < 1.1 * exact
    assert "The bracket is wide" in result["MI"].note
    assert result["CMI"].information.high <= 5 * math.log(2) + 1e-12
    assert result["ISMI"].information.high <= result["MI"].information.high / 5 + 1e-12


def test_the_bounds_are_upper_estimates_and_meet_the_analytic_ones():
    result = run(replace(Mean(0.2).learner(), refits=24_000), fits=200)
    assert {result[name].kind for name in ("MI", "ISMI", "CMI")} == {BoundKind.UPPER}
    for name in "MI", "ISMI":
        assert result[name].low < result[f"{name}, analytic"].value < result[name].high
    assert "wide" not in result["MI"].note
    assert "bracket, " in render("mean", [result])


def test_a_bound_on_the_weights_is_quoted_where_it_is_the_smallest():
    """The noise drowns the data, which the weights show long before the losses do."""
    deaf = replace(MEAN, loss=lambda w, z: np.cos(w + z), loss_range=(-1, 1), output_noise=100)
    result = run(deaf, fits=20)
    assert result["MI"].high < 0.003
    assert result.quoted_from in ("MI", "ISMI", "CMI") or "MI”" in result.reason


def test_a_random_fit_counts_its_seed():
    result = run(SHAKY)
    with_seed = 0.5 * math.log1p((1 / 5 + 0.09) / 0.04)
    assert result["MI"].information.value == pytest.approx(with_seed, rel=0.1)
    assert result["MI"].information.low == result["CMI"].information.low == 0
    assert "`fit` is random" in result["CMI"].note
    assert "is random" not in result["ISMI"].note + run(MEAN)["MI"].note


def test_a_random_fit_has_a_truth_for_ismi_alone():
    with pytest.raises(UsageError, match="has an upper bound but no truth"):
        cell(learner=SHAKY)
    truth = cell(learner=SHAKY, quantity="ismi", refits=30_000).task.truth()
    exact = GaussianMean("ismi", 5, math.hypot(0.2, 0.3)).truth().value
    assert abs(truth.value - exact) < 3 * truth.standard_error < exact / 2


def test_the_noise_is_added_before_the_loss():
    fits = run_fits(
        replace(MEAN, fit=lambda z, rng: 3, loss=lambda w, z: w + 0 * z), Design(2), 400
    )
    assert (fits.weights.mean(), fits.weights.std()) == pytest.approx((3, 0.2), abs=0.03)
    assert np.array_equal(fits.losses[:, 0, 0], fits.weights[:, 0])


def test_what_cannot_be_bracketed_says_why(monkeypatch):
    table = run(replace(MEAN, table_rows=100))
    assert (table["MI"].kind, table["CMI"].kind) == (BoundKind.NOT_APPLICABLE, BoundKind.UPPER)
    wide = replace(MEAN, fit=lambda z, rng: np.zeros(300), loss=lambda w, z: z**2)
    assert "300 weights" in run(wide)["MI"].note
    monkeypatch.setattr(bracketed_bounds, "_MOST_SECONDS", 0)
    assert "refits=2000" in run(replace(MEAN, refits=None))["CMI"].note
    assert "critics were switched off" in run(replace(MEAN, refits=0), fits=60)["CMI"].note


def test_a_learner_that_ignores_its_data_reveals_nothing():
    result = run(replace(MEAN, fit=lambda z, rng: 0.0))
    for name in "MI", "ISMI", "CMI":
        assert result[name].information.high == pytest.approx(0, abs=1e-6)
        assert "wide" not in result[name].note


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda z, rng: {"w": 1}, "must return the weights as a number or one array"),
        (lambda z, rng: z[z > -1], "must have one shape"),
        (lambda z, rng: math.nan, "fit returned NaN"),
    ],
)
def test_weights_that_take_no_noise_are_refused(fit, message):
    with pytest.raises(UsageError, match=message):
        run(replace(MEAN, fit=fit, loss=lambda w, z: z**2))


def test_only_the_noise_changes_a_stored_fits_key():
    def key(**changes):
        return BoundsRequest(replace(MEAN, **changes), 5).cases[0].key

    assert key() == key(refits=0) != key(output_noise=0.3) != key(output_noise=0)
    usual, none = BoundsRequest("median", 5, settings={"refits": [None, 0]}).cases
    assert (usual.key, none.learner.refits) == (none.key, 0)


def test_the_shipped_learners_fit_as_named():
    rng = np.random.default_rng(0)
    for z in rng.normal(size=(10, 3)), rng.normal(size=(11, 3)):
        assert Median().fit(z, rng) == pytest.approx(np.median(z, 0))
        assert TrimmedMean().fit(z, rng) == pytest.approx(stats.trim_mean(z, 0.2))
    learner = RandomFeatures(dimension=30).learner()
    points = learner.draw(5000, rng)
    assert 0.24 < learner.loss(learner.fit(points, rng), points).mean() < 0.27


def test_a_tasks_rows_are_the_learners_inputs_and_output():
    rng = np.random.default_rng(0)
    mi, ismi, cmi = (LearnerTask("median", q, 3, 1e-9, 2) for q in ("mi", "ismi", "cmi"))
    x, w = mi.sample(6, rng)
    assert w == pytest.approx(np.median(x.reshape(6, 3, 2), 1), abs=1e-6)
    assert ismi.sample(6, rng).x.shape == (6, 2)
    pairs = cmi.sample_contexts(2, 3, rng)
    w, plus, minus = pairs.selection(cmi.point_columns)
    selected = np.where(pairs.x.repeat(2, 1) > 0, plus, minus).reshape(6, 3, 2)
    assert w == pytest.approx(np.median(selected, 1), abs=1e-6)
    assert len(np.unique(plus, axis=0)) == 2
    assert cmi.offers == {Need.SELECTION, Need.EXCHANGEABLE}


def test_a_task_takes_a_learners_last_checkpoint():
    learner = replace(MEAN, fit=lambda z, rng: [0.0, z.mean()], checkpoints=[1, 2])
    x, w = LearnerTask(learner, "mi", 3, 1e-9).sample(4, np.random.default_rng(0))
    assert w == pytest.approx(x.mean(1, keepdims=True), abs=1e-6)


def test_a_task_draws_from_its_generator_alone():
    task = LearnerTask(replace(MEAN, draw=lambda count, rng: np.random.randn(count)), "mi", 3, 1)
    before = random.getstate(), np.random.get_state()[1].tolist()
    first, again, other = (np.hstack(task.sample(4, np.random.default_rng(s))) for s in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first[:, 0], other[:, 0])
    assert before == (random.getstate(), np.random.get_state()[1].tolist())


def test_an_estimator_is_scored_against_the_tasks_truth():
    settings = {"learner": MEAN, "quantity": "mi", "n": 2, "noise": 0.5, "refits": 24_000}
    found = studyrun.measure("learner", "cca", samples=500, replicates=20, **settings)
    assert found.truth.value == pytest.approx(0.5 * math.log(3), rel=0.04)
    assert found.floor_nmse / 3 < found.nmse < 3 * found.floor_nmse


def test_a_rough_truth_is_refused_with_a_remedy_that_works():
    with pytest.raises(UsageError, match=r"too rough .* Try refits = \d+, or at most") as refusal:
        cell(samples=1500)
    cell(samples=1500, refits=int(str(refusal.value).split("refits = ")[1].split(",")[0]))
    with pytest.raises(UsageError, match="Try more noise"):
        cell(noise=1e-6)


def test_a_study_carries_the_learners_file_and_sees_an_edit(tmp_path):
    grid = 'name = "g"\ntask = "learner"\nlearner = "own.py:learner"\nrecipes = ["ksg"]\n'
    grid += 'quantity = "mi"\nn = 2\nnoise = 0.5\nsamples = 20\nrefits = 6000'
    (tmp_path / "study.toml").write_text(f"[[grid]]\n{grid}")
    truths = []
    for scale in "1", "2.0":
        (tmp_path / "own.py").write_text(FILE.replace("1 *", f"{scale} *"))
        study = load_study(tmp_path / "study.toml")
        assert list(study.files) == ["own.py"]
        truths.append(study.grids[0].cells[0].task.truth().value)
    assert truths == pytest.approx([0.5 * math.log(3), 0.5 * math.log(9)], rel=0.1)
