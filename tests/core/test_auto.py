import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special, stats
from scipy.interpolate import BSpline

from studyrun.errors import UsageError
from studyrun.estimators.auto import folds as folds_module
from studyrun.estimators.auto import mixtures
from studyrun.estimators.auto.elliptical import _Student
from studyrun.estimators.auto.folds import Candidate, Folds, contrasts
from studyrun.estimators.auto.penalised import Term, predictions
from studyrun.estimators.auto.screening import screened
from studyrun.estimators.auto.selection import ModelSelection
from studyrun.estimators.contrasts import log_sum_exp
from studyrun.estimators.estimator import Sample
from studyrun.estimators.recipe import RECIPES
from studyrun.estimators.replicates import measure
from studyrun.estimators.sides import Side
from studyrun.tasks.catalogue import SEARCHED
from studyrun.tasks.cell import Cell
from studyrun.tasks.gaussians import SparseGaussian
from studyrun.tasks.non_gaussian import Independent, Student

QUICK = RECIPES["auto"].replace(max_epochs=2, components=4)


def auto(x, y, knobs=RECIPES["auto"]):
    return knobs.estimate(Sample(x, y))


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize(
    "case", ["warped-mean", "sparse", "student", "mixture", "label", "labelled", "parity"]
)
def test_it_is_near_the_truth_in_each_family(case):
    task = SEARCHED[case]
    found, truth = auto(*task.sample(1500, rng())), task.truth()
    noise = 3 * math.sqrt(truth.pmi_variance / 1500)
    assert found.value == pytest.approx(truth.value, abs=noise + 0.06 * truth.value)
    assert found.low < found.value < found.high
    assert found.pointwise.mean() == pytest.approx(found.value)
    assert found.log_evidence > 10


@pytest.mark.slow
def test_on_a_warped_gaussian_it_keeps_up_with_the_formula_on_the_unwarped_one():
    table = {"task": "gaussian-mean", "quantity": "mi", "n": 5, "noise": 0.15, "samples": 500}
    found = measure(Cell.from_table(table | {"map": "warp"}), QUICK, 40)
    assert found.nmse < 2 * found.floor_nmse
    assert found.coverage >= 0.85


@pytest.mark.parametrize(("n", "through"), [(3, "warp"), (12, "none")])
def test_cmi_from_the_structure_of_a_supersample(n, through):
    table = {"task": "gaussian-mean", "quantity": "cmi", "n": n, "noise": 0.15, "samples": 1000}
    found = measure(Cell.from_table(table | {"map": through}), QUICK, 8)
    assert found.contexts == 1000
    assert found.nmse < 3 * found.floor_nmse


@pytest.mark.slow
def test_the_choice_among_candidates_adds_nothing_to_independent_pairs():
    found = [auto(*Independent(2, 3).sample(200, rng(seed)), knobs=QUICK) for seed in range(50)]
    values = [own.value for own in found]
    assert np.mean(values) < 2.5 * stats.sem(values)
    assert np.mean([own.low <= 0 <= own.high for own in found]) >= 0.9
    assert max(own.log_evidence for own in found) < math.log(1000)


def test_a_folds_winner_does_not_depend_on_that_folds_scores():
    names = "simple", "lucky"
    selection = ModelSelection(
        Folds(3, 300), 1, 10, [Candidate(n, None, None, [], None) for n in names]
    )
    selection.bounds = [torch.zeros(3, 100), torch.tensor([[1.0], [-0.1], [-0.1]]).expand(3, 100)]
    assert [selection.winner(fold).name for fold in range(3)] == ["simple", "lucky", "lucky"]


def test_the_gaussian_formula_is_not_trusted_where_it_overshoots():
    """Two distant clusters carry log 2 and no more, though their correlation says 2.3 nats."""
    sign = rng().choice([-10.0, 10.0], (1500, 1))
    x, y = sign + rng(1).normal(size=(2, 1500, 1))
    assert auto(x, y, knobs=QUICK.replace(components=1, margin=10)).value < math.log(2) + 0.02


def test_a_loudness_that_is_shared_along_hidden_directions():
    loudness = np.exp(rng().normal(size=(1500, 4))) / [1, 3, 9, 27]
    x, y = loudness * rng(1).normal(size=(2, 1500, 4)) @ stats.ortho_group.rvs(4, random_state=0)
    scores = auto(x, y, knobs=RECIPES["auto-quick"]).scores
    assert scores["Gaussian of sizes"] > 0.25 > scores["Gaussian of ranks"]


def test_the_ceiling():
    x = rng().normal(size=(400, 1))
    copy = auto(x, x, knobs=QUICK)
    assert (copy.at_ceiling, copy.high) == (True, math.inf)
    assert copy.ceiling - 0.1 < copy.low <= copy.value <= copy.ceiling + 1e-6 < math.log(400)
    task = SparseGaussian(12, 0.85, 12)
    gaussian = auto(*task.sample(400, rng()), knobs=QUICK)
    assert gaussian.at_ceiling
    assert gaussian.certified < math.log(400) < gaussian.low < 7.69 < gaussian.high < 9


@settings(max_examples=5, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), scale=st.sampled_from([1e-200, 1e-6, 1e3, 1e200]))
def test_order_scale_and_idle_columns_change_nothing(seed, scale):
    x, y = Student(2, 3, 0.4).sample(120, rng(seed))
    order, plain = y[:, 0].argsort(), auto(x, y, knobs=QUICK)
    padded = np.hstack([scale * x, np.ones((120, 1)), -x[:, :1]])
    found = auto(padded[order], y[order], knobs=QUICK)
    assert found.value == pytest.approx(plain.value, abs=1e-3)
    assert found.pointwise == pytest.approx(plain.pointwise[order], abs=0.02)


def test_rows_past_those_fitted_are_all_held_out(monkeypatch):
    monkeypatch.setattr(folds_module, "MOST_FITTED_ROWS", 600)
    task = SEARCHED["student"]
    found = auto(*task.sample(6000, rng()), knobs=QUICK)
    assert found.value == pytest.approx(task.truth().value, abs=0.05)
    assert np.count_nonzero(found.pointwise) == 6000


def test_more_columns_than_rows_give_a_number_and_too_few_rows_a_refusal():
    x, y = rng().normal(size=(2, 60, 70))
    found = auto(x, y, knobs=QUICK)
    assert (abs(found.value) < 0.1, found.high) == (True, math.inf)
    with pytest.raises(UsageError, match="at least"):
        auto(x[:6], y[:6])


@settings(max_examples=30, deadline=None, derandomize=True)
@given(rows=st.integers(50, 200), count=st.integers(2, 5), size=st.integers(2, 300))
def test_folds_keep_rows_apart_and_a_row_is_never_its_own_negative(rows, count, size):
    folds, places = Folds(count, rows), torch.arange(float(rows))[:, None]
    for fold, training in enumerate(folds.training()):
        held_out = folds.held_out(fold)
        assert not torch.isin(held_out, training).any()
        assert torch.isin(folds.held_out(fold + 1, folds.fitted), training).all()
        found = contrasts(lambda x, y: 50.0 * (y == x.T), places, places, held_out, size, 2**16)
        assert found.joint.tolist() == [50] * len(held_out)
        assert found.log_sum.exp() == pytest.approx(min(size, len(held_out)) - 1, rel=1e-4)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(sizes=st.lists(st.integers(1, 30), min_size=8, max_size=40), count=st.integers(2, 5))
def test_a_group_stays_in_one_fold(sizes, count):
    groups = rng().permutation(np.repeat(np.arange(len(sizes)), sizes))
    folds, order = Folds.of_groups(count, groups, rng())
    held_out = [folds.held_out(fold).numpy() for fold in range(count)]
    assert sorted(np.concatenate(held_out)) == sorted(order) == list(range(len(groups)))
    for rows, training in zip(held_out, folds.training().numpy(), strict=True):
        learned, checked = np.split(groups[order][training], [-folds.validation_rows or len(order)])
        assert not set(groups[order][rows]) & {*learned, *checked}
        assert count == 2 or not set(learned) & set(checked)


def assert_equal_but_for_a_term_of_y(scores, expected):
    apart = scores.double().numpy() - expected
    assert apart == pytest.approx(apart[:, :1].repeat(apart.shape[1], 1), abs=2e-3)


def all_pairs(x, y):
    return np.concatenate(np.broadcast_arrays(x[None], y[:, None]), 2)


def test_a_mixtures_critic_is_its_conditional_density():
    x, y = rng().normal(size=(2, 30, 2))
    weights, means = np.array([0.3, 0.7]), rng(1).normal(size=(2, 4))
    covariances = stats.wishart(6, np.eye(4) / 4).rvs(2, random_state=0)
    fitted = mixtures._Mixture(*map(torch.tensor, (np.log(weights), means, covariances, [[], []])))
    fitted = replace(fitted, log_chances=fitted.log_chances.double())
    scores = mixtures._scores(fitted, Side.of(x), Side.of(y), torch.tensor(x), torch.tensor(y))
    joint = marginal = 0
    for weight, mean, covariance in zip(weights, means, covariances, strict=True):
        joint += weight * stats.multivariate_normal(mean, covariance).pdf(all_pairs(x, y))
        marginal += weight * stats.multivariate_normal(mean[:2], covariance[:2, :2]).pdf(x)
    assert_equal_but_for_a_term_of_y(scores, np.log(joint / marginal))


def test_the_student_critic_finds_the_true_conditional_density():
    x, y = Student(2, 3, 0.6).sample(200_000, rng())
    critic = _Student(torch.tensor(np.hstack([x, y])), 2, 3)
    x, y = x[:20], y[:20]
    joint = stats.multivariate_t(shape=np.kron([[1, 0.6], [0.6, 1]], np.eye(2)), df=3)
    expected = joint.logpdf(all_pairs(x, y)) - stats.multivariate_t([0, 0], df=3).logpdf(x)
    assert np.ptp(critic(torch.tensor(x), torch.tensor(y)).numpy() - expected, 1).max() < 0.06


def test_screening_keeps_curved_relations_and_no_noise():
    x, y = rng().normal(size=(2, 1000, 15))
    assert screened(Side.of(x), Side.of(y), 1000) is None
    assert screened(Side.of(x), Side.of(y + x * np.linspace(0.3, 0.1, 15)), 1000) is None
    y[:, 3] += np.cos(2 * x[:, 7])
    assert [side.origins.tolist() for side in screened(Side.of(x), Side.of(y), 1000)] == [[7], [3]]


@pytest.mark.parametrize("flips", [0, 1, 3])
def test_a_copied_bit_with_a_few_typos(flips):
    x = rng(1).integers(0, 2, (1000, 1))
    y = x ^ (np.arange(1000) < flips)[:, None]
    truth = math.log(2) - stats.entropy([flips, 1000 - flips])
    assert auto(x, y).value == pytest.approx(truth, abs=0.02)


def test_one_typo_does_not_wreck_a_tight_relation():
    x, noise = rng().normal(size=(2, 1000, 1))
    y = x + 0.1 * noise
    y[0] += 8
    assert auto(x, y, knobs=QUICK).value == pytest.approx(0.5 * math.log(101), abs=0.15)


def test_whole_numbers_with_many_values_may_be_labels():
    x = rng().integers(0, 100, (1500, 1))
    assert auto(x, x % 2, knobs=QUICK).value == pytest.approx(math.log(2), abs=0.03)


@pytest.mark.parametrize("kind", ["wide", "sparse flags"])
@pytest.mark.slow
def test_awkward_independent_sides_are_covered(kind):
    def draw(own):
        return own.normal(size=(2, 100, 45)) if kind == "wide" else own.random((2, 500, 10)) < 0.01

    found = [auto(*draw(rng(seed)), knobs=QUICK) for seed in range(10)]
    assert sum(own.low <= 0 <= own.high for own in found) >= 8


@pytest.mark.parametrize(
    "sizes", [(3,), (3, 200), (3, 200, 20), (3, 40, 20, 20), (3, 20, 200), (3, 260, 270)]
)
@pytest.mark.parametrize("entries", [1, 3], ids=["labels", "splines"])
def test_penalised_fits_equal_the_normal_equations_solved_whole(sizes, entries):
    rng = np.random.default_rng(0)
    bands = [sum(np.eye(size, k=k) / (1 + k) for k in range(entries)) for size in sizes]
    designs = [band[rng.integers(len(band), size=600)] for band in bands]
    *settled, last = (
        Term(sparse.csr_array(design), sparse.csr_array(np.eye(len(design.T))))
        for design in designs
    )
    weights, targets = (0.01, 1, 100), rng.normal(size=(600, 2))
    trials = [last._replace(penalty=last.penalty * weight) for weight in weights]
    learn, at, whole = np.arange(500), np.arange(500, 600), np.hstack(designs)
    found = predictions(settled, trials, targets, learn, at)
    for weight, means in zip(weights, found, strict=True):
        penalty = np.diag(np.r_[np.ones(sum(sizes[:-1])), np.full(sizes[-1], weight)])
        gram = whole[learn].T @ whole[learn] + penalty
        expected = whole[at] @ np.linalg.solve(gram, whole[learn].T @ targets[learn])
        np.testing.assert_allclose(means, expected, atol=1e-4)


def test_a_stiff_spline_that_repeats_the_straight_part_gives_the_least_squares_line():
    x, noise = np.random.default_rng(0).random((2, 2000))
    line, y, rows = np.c_[np.ones(2000), x], (3 * x + noise)[:, None], np.arange(2000)
    bends = sparse.csr_array(np.diff(np.eye(13), 2, axis=0))
    spline = Term(BSpline.design_matrix(x, np.arange(-3, 14) / 10, 3), 1e9 * bends.T @ bends)
    straight = Term(sparse.csr_array(line), sparse.csr_array((2, 2)))
    [found] = predictions([straight], [spline], y, rows, rows)
    np.testing.assert_allclose(found, line @ np.linalg.lstsq(line, y)[0], atol=1e-4)


@pytest.mark.parametrize("spread", [1, 100, 1e6])
def test_the_floor_under_negligible_scores_changes_no_sum(spread):
    scores = torch.tensor(np.random.default_rng(0).normal(0, spread, (6, 50)))
    scores[0], scores[1, 3], scores[2, 3], scores[3, 3] = -math.inf, -math.inf, math.inf, math.nan
    expected = special.logsumexp(scores.numpy(), 1)
    assert log_sum_exp(scores).numpy() == pytest.approx(expected, rel=1e-14, nan_ok=True)
