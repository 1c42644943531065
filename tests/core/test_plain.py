import numpy as np
import pytest
import torch
from sklearn.cross_decomposition import CCA
from sklearn.feature_selection import mutual_info_regression

from studyrun.estimators import baselines as plain
from studyrun.estimators.canonical import Canonical
from studyrun.estimators.estimator import Sample
from studyrun.estimators.recipe import Recipe
from studyrun.tasks.gaussians import DenseGaussian, SparseGaussian


def test_ksg_is_scikit_learns_where_that_applies():
    x, y = SparseGaussian(1, 0.6).sample(700, np.random.default_rng(0))
    [theirs] = mutual_info_regression(x, y[:, 0], n_neighbors=4, random_state=0)
    assert Recipe(method="ksg", neighbours=4).estimate(Sample(x, y)).value == pytest.approx(
        theirs, abs=1e-4
    )


def test_ksg_counts_the_same_by_tree_and_by_blocks():
    x, y = DenseGaussian(3, 0.5).sample(900, np.random.default_rng(0))
    assert (plain._counts_by_tree(x, y, 5) == plain._counts_by_blocks(x, y, 5)).all()


def test_canonical_correlations_are_scikit_learns():
    x, y = SparseGaussian(3, 0.7, 2).sample(500, np.random.default_rng(0))
    u, v = CCA(3, max_iter=5000, tol=1e-12).fit_transform(x, y)
    theirs = [np.corrcoef(a, b)[0, 1] for a, b in zip(u.T, v.T, strict=True)]
    found = Canonical.of(torch.tensor(x), torch.tensor(np.hstack([y, y.sum(1, keepdims=True)])))
    assert found.correlations.tolist() == pytest.approx(theirs, abs=1e-4)
    assert int(found.y_rank) == 3


def test_the_gaussian_formula_is_unbiased_even_with_few_rows():
    task, rng = DenseGaussian(8, 0.3), np.random.default_rng(0)
    found = [Recipe(method="cca").estimate(Sample(*task.sample(30, rng))).value for _ in range(400)]
    assert np.mean(found) == pytest.approx(task.truth().value, abs=3 * np.std(found) / 20)
    assert np.std(found) < 0.5  # beside a plain bias of 1.6


def test_shrunk_correlations_are_what_new_rows_show():
    task, rng = SparseGaussian(60, 0.75, 3), np.random.default_rng(0)
    fit = Canonical.of(*map(torch.tensor, task.sample(800, rng)))
    u, v = fit.variates(*map(torch.tensor, task.sample(20_000, rng)))
    new = torch.cosine_similarity(u, v, 0)
    assert abs(fit.shrunk[:3].mean() - new[:3].mean()) < 0.05
    assert fit.correlations[:3].mean() > new[:3].mean() + 0.08
    assert fit.shrunk[4:].max() == 0
