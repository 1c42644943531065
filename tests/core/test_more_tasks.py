"""Each truth against a route that shares none of its code, and each sampler against its truth."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from studyrun.errors import UsageError
from studyrun.estimators.estimator import Sample
from studyrun.estimators.recipe import RECIPES
from studyrun.tasks import GaussianMean
from studyrun.tasks.catalogue import KEPT_OUT, SEARCHED
from studyrun.tasks.cell import Cell
from studyrun.tasks.channels import LabelledGaussian, NoisyLabel, Parity, Volatility, Wave
from studyrun.tasks.gaussians import DenseGaussian, SparseGaussian
from studyrun.tasks.linear_learners import NoisyDescent, NoisyRidge, VectorMean
from studyrun.tasks.maps import MAPS, Mapped
from studyrun.tasks.non_gaussian import Independent, Mixture, Student, UniformNoise

ROWS = 40_000
normal = stats.norm.pdf


def draw(task, rows=ROWS):
    return task.sample(rows, np.random.default_rng(1))


def assert_truth(task, pmi):
    truth = task.truth()
    assert pmi.mean() == pytest.approx(truth.value, abs=3.5 * stats.sem(pmi) + 1e-9)
    assert pmi.var() == pytest.approx(truth.pmi_variance, rel=0.06, abs=1e-9)


def gaussian_pmi(x, y):
    def log_density(values):
        return stats.multivariate_normal(values.mean(0), np.cov(values.T)).logpdf(values)

    return log_density(np.hstack([x, y])) - log_density(x) - log_density(y)


@pytest.mark.parametrize("task", [DenseGaussian(7, 0.4), SparseGaussian(5, 0.8, 2)], ids=str)
def test_gaussians(task):
    assert_truth(task, gaussian_pmi(*draw(task)))


def trained(task, data, rng):
    """W, by running the learner."""
    shape = len(data), task.dimension
    if isinstance(task, VectorMean):
        return data.reshape(len(data), task.n, -1).mean(1) + rng.normal(0, task.noise, shape)
    features = task.design
    if isinstance(task, NoisyRidge):
        stacked = np.vstack([features, math.sqrt(task.n * task.regularisation) * np.eye(shape[1])])
        fitted = np.linalg.lstsq(stacked, np.hstack([data, np.zeros(shape)]).T)[0]
        return fitted.T + rng.normal(0, task.noise, shape)
    w, step = np.zeros(shape), task.rate * task.n / np.linalg.norm(features, 2) ** 2
    for _ in range(task.steps):
        w += step * (data - w @ features.T) @ features / task.n
        w += rng.normal(0, task.noise * math.sqrt(step), shape)
    return w


@pytest.mark.parametrize("quantity", ["mi", "ismi"])
@pytest.mark.parametrize("learner", [VectorMean, NoisyRidge, NoisyDescent])
def test_linear_learners_against_running_them(learner, quantity):
    task, rng = learner(quantity, 5, 0.2, 2), np.random.default_rng(0)
    data = rng.normal(size=(ROWS, 10 if learner is VectorMean else 5))
    seen = data[:, : data.shape[1] // (5 if quantity == "ismi" else 1)]
    assert_truth(task, gaussian_pmi(seen, trained(task, data, rng)))
    assert_truth(task, gaussian_pmi(*draw(task)))


def test_less_stability_means_more_information():
    ridge = [NoisyRidge("mi", 10, 0.1, 3, penalty).truth().value for penalty in (10, 1, 0)]
    descent = [NoisyDescent("mi", 10, 0.1, 3, steps).truth().value for steps in (1, 5, 50)]
    assert (ridge, descent) == (sorted(ridge), sorted(descent))
    assert VectorMean("ismi", 9, 0.1, 4).truth().value == pytest.approx(
        4 * GaussianMean("ismi", 9, 0.1).truth().value
    )


@pytest.mark.parametrize("task", [Student(1, 1), Student(3, 2.5, 0.5)], ids=str)
def test_student(task):
    x, y = draw(task)
    shape = np.kron([[1, task.correlation], [task.correlation, 1]], np.eye(task.dimension))
    side = stats.multivariate_t(shape=np.eye(task.dimension), df=task.freedom)
    joint = stats.multivariate_t(shape=shape, df=task.freedom).logpdf(np.hstack([x, y]))
    assert_truth(task, joint - side.logpdf(x) - side.logpdf(y))


@pytest.mark.parametrize("width", [0.2, 1, 1.5])
def test_uniform_noise(width):
    task = UniformNoise(width, 2)
    _, y = draw(task)
    assert_truth(task, -np.log(np.minimum(y, 1) - np.maximum(y - width, 0)).sum(1))


def test_mixture():
    task = Mixture(1, 3)
    x, y = draw(task)
    joint = of_x = of_y = 0
    for [a], [b], [r] in zip(*task.layout(), strict=True):
        joint += stats.multivariate_normal([a, b], [[1, r], [r, 1]]).pdf(np.hstack([x, y])) / 3
        of_x, of_y = of_x + normal(x[:, 0], a) / 3, of_y + normal(y[:, 0], b) / 3
    assert_truth(task, np.log(joint / of_x / of_y))


def test_labels():
    task = NoisyLabel(5, 0.3)
    x, y = draw(task)
    assert_truth(task, np.log(np.where(x == y, 0.7 * 5 + 0.3, 0.3))[:, 0])
    assert NoisyLabel(4, 0).truth().value == pytest.approx(math.log(4))

    task = LabelledGaussian(4, 0.5, 2)
    x, y = draw(task)
    levels = np.array([y[x[:, 0] == label, 0].mean().round() for label in range(4)])
    densities = normal(y[:, :1], levels, 0.5)
    assert_truth(task, np.log(densities[range(ROWS), x[:, 0].astype(int)] / densities.mean(1)))


def test_parity():
    task = Parity(4, 0.7, 3)
    x, y = draw(task)
    assert_truth(task, np.log(2 * special.expit(2 * y[:, 0] * np.sign(x[:, :3].prod(1)) / 0.49)))


def test_wave_and_volatility():
    task = Wave(2, 0.3, 2)
    x, y = draw(task, 20_000)
    marginal, _ = integrate.quad_vec(lambda t: normal(y[:, 0], np.sin(t), 0.3), 0, 2 * np.pi)
    conditional = normal(y[:, 0], np.sin(4 * np.pi * x[:, 0]), 0.3)
    assert_truth(task, np.log(conditional / marginal * 2 * np.pi))

    task = Volatility(0.8, 2)
    x, y = draw(task, 20_000)
    marginal, _ = integrate.quad_vec(lambda t: normal(t) * normal(y, 0, np.exp(0.8 * t)), -9, 9)
    assert_truth(task, np.log(normal(y, 0, np.exp(0.8 * x[:, :1])) / marginal)[:, 0])


def test_independent_sides_share_not_even_a_scale():
    x, y = draw(Independent(2, 1.5))
    assert abs(stats.spearmanr(np.abs(x[:, 0]), np.abs(y[:, 0])).statistic) < 0.015
    assert stats.spearmanr(np.abs(x[:, 0]), np.abs(x[:, 1])).statistic > 0.3


@pytest.mark.parametrize("name", MAPS)
@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), columns=st.integers(1, 6), side=st.integers(0, 1))
def test_a_map_folds_nothing(name, seed, columns, side):
    """Its Jacobian keeps full rank and, where it is square, one sign."""
    points = np.random.default_rng(seed).normal(size=(30, columns))
    mapped = MAPS[name](points, side)
    moved = [MAPS[name](points + 1e-6 * step, side) - mapped for step in np.eye(columns)]
    jacobians = np.stack(moved, 1) / 1e-6
    assert (np.linalg.matrix_rank(jacobians) == columns).all()
    if mapped.shape == points.shape:
        assert len(set(np.sign(np.linalg.det(jacobians)))) == 1


@pytest.mark.parametrize("name", [*MAPS, "rotate + twist"])
def test_a_map_keeps_the_information(name):
    task = Mapped(SparseGaussian(2, 0.5), name)
    assert RECIPES["ksg"].replace(neighbours=3).estimate(
        Sample(*draw(task, 6000))
    ).value == pytest.approx(task.truth().value, abs=0.045)


def test_a_warp_keeps_ranks_and_a_supersamples_structure():
    plain = GaussianMean("cmi", 6, 0.1)
    (mask, y), (same_mask, warped) = draw(plain, 500), draw(Mapped(plain, "warp"), 500)
    assert (mask == same_mask).all()
    assert (y.argsort(0) == warped.argsort(0)).all()
    assert ((y[:, 1:7] > y[:, 7:]) == (warped[:, 1:7] > warped[:, 7:])).all()
    plain, bent = (RECIPES["cca"].estimate(Sample(v[:, :1], v[:, 1:])) for v in (y, warped))
    assert plain.value > bent.value


def test_a_cell_takes_a_map_and_keeps_its_key_without_one():
    table = {"task": "gaussian-mean", "quantity": "cmi", "n": 3, "noise": 0.1, "samples": 100}
    assert "map" not in Cell.from_table(table).key
    warped = Cell.from_table(table | {"map": "warp"})
    assert Cell.from_table(warped.to_dict()) == warped
    for name, cause in ("twist", "on CMI"), ("wrap", "Did you mean 'warp'"):
        with pytest.raises(UsageError, match=cause):
            Cell.from_table(table | {"map": name})


def test_no_kept_out_case_shares_both_family_and_map_with_a_searched_one():
    def kinds(cases):
        return {(type(getattr(t, "task", t)), getattr(t, "map", "")) for t in cases.values()}

    assert not kinds(SEARCHED) & kinds(KEPT_OUT)
