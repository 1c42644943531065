import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from studyrun.errors import UsageError
from studyrun.estimators import time_limit as limits
from studyrun.estimators.density.flows import _Flow
from studyrun.estimators.density.maps import as_given, gaussianised, unmixed
from studyrun.estimators.density.students import StudentMixture, student_mixtures
from studyrun.estimators.estimator import Sample
from studyrun.estimators.recipe import RECIPES
from studyrun.estimators.sides import Side
from studyrun.tasks.non_gaussian import Student

DENSITY = RECIPES["density"].replace(flow_steps=0)
QUICK = RECIPES["auto-quick"]


def rng(seed=0):
    return np.random.default_rng(seed)


def gaussian_pairs(rows, columns, nats):
    correlation = math.sqrt(-math.expm1(-2 * nats / columns))
    x, noise = rng().normal(size=(2, rows, columns))
    return x, correlation * x + math.sqrt(1 - correlation**2) * noise


def assert_finds(found, truth, within):
    assert found.value == pytest.approx(truth, rel=within)
    assert found.certified <= found.low <= truth <= found.high < 2.5 * truth
    assert found.certified < math.log(len(found.pointwise))
    assert found.pointwise.mean() == pytest.approx(found.value)


def test_a_mixture_and_its_marginals_are_scipys():
    weights, means = np.array([0.3, 0.7]), rng().normal(size=(2, 3))
    scatters, points = stats.wishart(5, np.eye(3)).rvs(2, 0), rng(1).normal(size=(20, 3))
    mixture = StudentMixture(*map(torch.tensor, (np.log(weights), means, scatters)), 2.5)
    for columns in [0, 1, 2], [2, 0]:
        expected = sum(
            weight
            * stats.multivariate_t(mean[columns], s[np.ix_(columns, columns)], 2.5).pdf(
                points[:, columns]
            )
            for weight, mean, s in zip(weights, means, scatters, strict=True)
        )
        found = mixture.marginal(torch.tensor(columns)).log_density(
            torch.tensor(points[:, columns])
        )
        assert found.exp().numpy() == pytest.approx(expected)


def test_em_finds_the_tails_and_the_scatter():
    scatter = np.array([[1, 0.6], [0.6, 2]])
    points = torch.tensor(stats.multivariate_t(shape=scatter, df=2).rvs(20_000, 0))
    [fitted] = student_mixtures(points, 1)
    assert fitted.freedom == 2
    assert fitted.scatters[0].numpy() == pytest.approx(scatter, abs=0.08)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), unmix=st.booleans())
def test_a_maps_jacobian_is_that_of_its_differences(seed, unmix):
    learned, step = rng(seed).exponential(size=(500, 2)) @ [[1, 0.4], [0.2, 3]], 1e-6
    places = 3 * rng(seed + 1).normal(size=(10, 2))  # some lie past the outermost knots
    side = as_given(
        torch.tensor(np.vstack([learned, places, *(places + step * np.eye(2)[:, None])]))
    )
    mapped = unmixed(side, 500, rng()) if unmix else gaussianised(side, 500)
    here, *moved = mapped.points[500:].view(3, 10, 2)
    jacobians = (torch.stack(moved) - here).transpose(0, 1) / step
    assert jacobians.slogdet().logabsdet == pytest.approx(mapped.log_jacobian[500:510], abs=1e-3)


def test_a_flows_jacobian_is_autograds():
    torch.manual_seed(0)
    flow, point = _Flow(3, 4, 8), torch.randn(1, 3)
    for weight in flow.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    jacobian = torch.autograd.functional.jacobian(lambda p: flow(p)[0], point).squeeze()
    assert flow(point)[1].item() == pytest.approx(jacobian.slogdet().logabsdet.item(), abs=1e-4)


def test_warped_and_mixed_gaussians_far_past_the_ceiling():
    u, v = gaussian_pairs(4000, 8, 12)
    x, y = np.exp(u / 2) @ rng(1).normal(size=(8, 8)), np.sinh(v) @ rng(2).normal(size=(8, 8))
    found = QUICK.estimate(Sample(x, y))
    assert "unmixed" in found.method
    assert_finds(found, 12, within=0.1)


def test_heavy_tails_past_the_ceiling():
    task = Student(12, 1.4, 0.9)
    assert_finds(DENSITY.estimate(Sample(*task.sample(2000, rng()))), task.truth().value, 0.04)


def test_independent_blocks_are_modelled_apart():
    x, noise = rng().random((2, 3000, 6))
    found = DENSITY.replace(mixture_size=16).estimate(Sample(x, x + 0.2 * noise))
    assert "6 blocks" in found.method
    assert_finds(found, 6 * (0.1 - math.log(0.2)), within=0.08)


def test_a_curved_manifold_is_charted_and_its_bends_are_no_information():
    u, v = gaussian_pairs(2000, 2, 5)
    x, y = (np.tanh(0.4 * z @ rng(1).normal(size=(2, 30)) + rng(2).normal(size=30)) for z in (u, v))
    assert Side.of(x).chart.shape == (2000, 2)
    assert RECIPES["cca"].estimate(Sample(x, y)).value > 15
    assert_finds(DENSITY.estimate(Sample(x, y)), 5, within=0.12)
    assert Side.of(rng().standard_cauchy((2000, 30))).chart is None


def test_one_far_value_costs_no_column():
    x, y = gaussian_pairs(1000, 5, 8)
    x[0, 0] = 999
    assert_finds(QUICK.estimate(Sample(x, y)), 8, within=0.06)


def test_counts_are_modelled_and_a_model_that_does_not_fit_says_so():
    rates = rng().exponential(20, (2000, 8))
    grid, counts = np.linspace(0.01, 300, 6000)[:, None], np.arange(400)
    given = stats.entropy(stats.poisson.pmf(counts, grid), axis=1) @ stats.expon.pdf(
        grid[:, 0], 0, 20
    )
    truth = 8 * (stats.geom.entropy(1 / 21) - given * (grid[1, 0] - grid[0, 0]))
    sample = Sample(rates, rng(1).poisson(rates))
    assert_finds(DENSITY.estimate(sample), truth, within=0.06)

    x, noise = rng().random((2, 3000, 3))
    crude = DENSITY.replace(mixture_size=1).estimate(Sample(x, x + 0.5 * noise.round(0)))
    assert (crude.high, crude.low) == (math.inf, crude.certified)


def test_a_flow_straightens_what_mixtures_cannot():
    u, v = gaussian_pairs(2000, 4, 8)
    x = u + 0.7 * np.roll(np.c_[u[:, :2] ** 2, np.zeros((2000, 2))], 2, axis=1)
    small = DENSITY.replace(mixture_size=2)
    flowed = small.replace(flow_steps=300, flow_layers=4, flow_rate=0.01).estimate(Sample(x, v))
    assert small.estimate(Sample(x, v)).value + 1 < flowed.value < 8.3


def test_negatives_refute_a_model_that_takes_clusters_for_information():
    labels = rng().integers(20, size=2000)
    x, y = rng(1).normal(size=(20, 6))[labels] + 0.01 * rng(2).normal(size=(2, 2000, 6))
    found = DENSITY.replace(mixture_size=1, embed=False).estimate(Sample(x, y))
    assert (found.certified, found.high) == (None, math.inf)
    assert found.value < math.log(20)


@pytest.mark.parametrize("relation", [np.sin, np.abs, lambda x: x + np.roll(x, 1, axis=1) / 2])
def test_a_function_has_no_upper_limit(relation):
    x = rng().normal(size=(1500, 2))
    assert QUICK.estimate(Sample(x, relation(2 * x))).high == math.inf


@pytest.mark.parametrize("columns", [1, 30])
def test_independent_sides_hold_nothing(columns):
    x, y = rng().standard_t(3, (2, 1000, columns)) ** 2
    found = DENSITY.estimate(Sample(x, y))
    assert found.low <= 0 <= found.high
    assert abs(found.value) < 0.01 * (1 + columns)


def test_labels_alone_are_refused():
    with pytest.raises(UsageError, match="not only labels"):
        DENSITY.estimate(Sample(*rng().integers(3, size=(2, 500, 1)), ([True], None)))


def test_a_time_limit_reaches_the_work_within_it_and_no_other():
    x, y = gaussian_pairs(500, 2, 1)
    with limits.time_limit(math.inf) as outer:
        assert not limits.out_of_time()
        with limits.time_limit(0) as inner:
            found = RECIPES["auto"].estimate(Sample(x, y))
        assert not limits.out_of_time()
    assert (inner.reached, outer.reached) == (True, True)
    assert list(found.scores) == ["Gaussian of ranks"]
    assert found.value == pytest.approx(1, abs=0.15)
