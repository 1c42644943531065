import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from studyrun.generalization import gaussian_mean as bounds
from studyrun.tasks import CorrelatedGaussian, GaussianMean, Staircase
from studyrun.tasks.selection import given_supersamples

# N, σ_ε, I(W;S), I(W;Z_i), and I(W;R|S±) with its standard error over 40,000 supersamples.
TRUTHS = [
    (2, 0.0, math.inf, 0.34657359, 1.386294, 0),
    (50, 0.0, math.inf, 0.01010135, 34.657359, 0),
    (2, 0.3, 0.94015643, 0.27558846, 0.503024, 0.000300),
    (5, 0.05, 2.19722458, 0.11003094, 1.650887, 0.000531),
    (10, 0.1, 1.19894764, 0.04765509, 0.857569, 0.000027),
    (20, 0.1, 0.89587973, 0.02127981, 0.613369, 0.000002),
    (50, 0.05, 1.09861229, 0.00896885, 0.798221, 0),
]


@pytest.mark.parametrize(("n", "noise", "mi", "ismi", "cmi", "cmi_error"), TRUTHS)
def test_truths_match_values_computed_elsewhere(n, noise, mi, ismi, cmi, cmi_error):
    assert GaussianMean("mi", n, noise).truth().value == pytest.approx(mi, abs=1e-8)
    assert GaussianMean("ismi", n, noise).truth().value == pytest.approx(ismi, abs=1e-8)
    truth = GaussianMean("cmi", n, noise).truth()
    allowed = 3 * math.hypot(cmi_error, truth.standard_error) + 1e-6
    assert truth.value == pytest.approx(cmi, abs=allowed)
    assert truth.standard_error < 5e-4 * cmi


@pytest.mark.parametrize("noise", [0.01, 0.1, 1.0])
def test_the_fft_agrees_with_summing_the_mixture(noise):
    rng = np.random.default_rng(0)
    offsets = rng.normal(0, 0.15, 5)
    means = np.array(list(itertools.product([-1, 1], repeat=5))) @ offsets
    epsilon = rng.normal(0, noise, 100_000)
    w = rng.choice(means, len(epsilon)) + epsilon
    mixture = special.logsumexp(stats.norm.logpdf(w[:, None], means, noise), 1) - math.log(32)
    pmi = stats.norm.logpdf(epsilon, 0, noise) - mixture
    [information], [variance] = given_supersamples(offsets[None], noise)
    assert information == pytest.approx(pmi.mean(), abs=4 * stats.sem(pmi))
    assert variance == pytest.approx(pmi.var(), rel=0.04)


def test_cmi_approaches_its_gaussian_limit_at_large_n():
    truth = GaussianMean("cmi", 2000, 0.01).truth()
    assert truth.value == pytest.approx(0.5 * math.log1p(1 / (2 * 2000 * 0.01**2)), rel=1e-3)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(n=st.integers(6, 80), noise=st.floats(0.03, 3), sigma=st.floats(0.1, 10))
def test_informations_are_ordered_and_depend_only_on_relative_noise(n, noise, sigma):
    mi, ismi, cmi = (GaussianMean(q, n, noise).truth().value for q in ("mi", "ismi", "cmi"))
    assert n * ismi <= mi
    assert 0 < cmi <= min(mi, n * math.log(2))
    for quantity, value in ("mi", mi), ("ismi", ismi), ("cmi", cmi):
        scaled = GaussianMean(quantity, n, noise * sigma, sigma).truth().value
        assert scaled == pytest.approx(value, rel=2e-3)


@pytest.mark.parametrize(
    "task",
    [GaussianMean("mi", 7, 0.3, 2.0), GaussianMean("ismi", 3, 0.2), CorrelatedGaussian(4, 1.5)],
    ids=str,
)
def test_samples_have_the_stated_information_floor_and_densities(task):
    x, y = task.sample(200_000, np.random.default_rng(1))

    def fitted(rows):
        return stats.multivariate_normal(rows.mean(0), np.cov(rows.T)).logpdf(rows)

    joint = fitted(np.hstack([x, y]))
    pmi = joint - fitted(x) - fitted(y)
    assert pmi.mean() == pytest.approx(task.truth().value, rel=0.02)
    assert pmi.var() == pytest.approx(task.truth().pmi_variance, rel=0.03)
    assert -fitted(x).mean() == pytest.approx(task.entropy_x(), abs=0.02)
    conditional = task.log_conditional(torch.tensor(x), torch.tensor(y)).numpy()
    assert np.abs(conditional - (joint - fitted(x))).mean() < 0.02


def test_the_cubed_conditional_is_a_density_of_the_cubed_samples():
    task = CorrelatedGaussian(1, 0.5, cubed=True)
    root = torch.linspace(-8, 8, 20_000, dtype=torch.float64)[:, None]
    density = task.log_conditional(torch.tensor([[0.7]]), root**3).exp()
    assert torch.trapezoid(density * 3 * root[:, 0] ** 2, root[:, 0]).item() == pytest.approx(1)
    plain = CorrelatedGaussian(1, 0.5).sample(10, np.random.default_rng(0))
    assert task.sample(10, np.random.default_rng(0)).y == pytest.approx(plain.y**3)


def test_cmi_rows_share_supersamples_and_w_follows_the_mask():
    mask, y = GaussianMean("cmi", 4, 0.1).sample_contexts(3, 5000, np.random.default_rng(0))
    w, plus, minus = y[:, 0], y[:, 1:5], y[:, 5:]
    assert np.unique(y[:, 1:], axis=0, return_counts=True)[1].tolist() == [5000] * 3
    assert len(np.unique(mask, axis=0)) == 16
    residual = w - ((1 + mask) * plus + (1 - mask) * minus).mean(1) / 2
    assert residual.std() == pytest.approx(0.1, rel=0.03)


def test_a_staircase_climbs():
    assert [stage.truth().value for stage in Staircase().stages()] == [2, 4, 6, 8, 10]


def test_generalization_bounds_match_values_worked_out_elsewhere():
    mi, ismi, cmi = (GaussianMean(quantity, 20, 0.1) for quantity in ("mi", "ismi", "cmi"))
    found = [bounds.printed_bound(task, task.truth().value) for task in (mi, ismi, cmi)]
    found.append(bounds.sound_cmi_bound(cmi, cmi.truth().value))
    assert found == pytest.approx([0.449, 0.309, 0.371, 0.502], abs=1e-3)


def test_the_gap_and_its_second_moment_match_a_simulation():
    task, rng = GaussianMean("mi", 3, 0.8, 1.5), np.random.default_rng(0)
    sample, w = task.sample(2_000_000, rng)
    difference = (w[:, 0] - rng.normal(0, 1.5, len(w))) ** 2 - (w[:, 0] - sample[:, 0]) ** 2
    assert difference.mean() == pytest.approx(bounds.gap(task), rel=0.01)
    assert np.mean(difference**2) == pytest.approx(bounds.loss_difference_moment(task), rel=0.01)
